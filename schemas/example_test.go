package schemas_test

import (
	"fmt"
	"log"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemas"
)

// Stored values and running programs depend on these fingerprints, so they never change.
func Example() {
	for _, name := range schemas.Names() {
		fp, err := fingerprint.Of(schemas.Text(name))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name, fp)
	}
	// Output:
	// DamagedPage_v1 2bb66d9eb9f4d131
	// Envelope_v1 3d48f5c4422c4c6b
	// Event_v1 fe891057cc12345f
	// Event_v2 432adef28b967f6d
	// History_v1 238fa53bea20efb1
	// Messages_v1 f4de94ce96cdcd55
	// Messages_v2 d2392a0d1c447ff8
	// Ops_v1 15e3877a32aaeb08
	// Page_v1 2e2195730cc157a5
	// Page_v2 0796d258535076c3
	// Results_v1 8233f85b4e35beb2
	// Results_v2 1cf412f8bfe7eba9
	// Topics_v1 bf77b224cb6e1662
}
