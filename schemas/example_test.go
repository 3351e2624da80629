package schemas_test

import (
	"fmt"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemas"
)

// Stored values and running programs depend on these fingerprints, so they never change.
func Example() {
	fmt.Println(fingerprint.Of(schemas.Envelope()))
	fmt.Println(fingerprint.Of(schemas.Page()))
	// Output:
	// 3d48f5c4422c4c6b <nil>
	// 2e2195730cc157a5 <nil>
}
