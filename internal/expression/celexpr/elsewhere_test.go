package celexpr_test

import (
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/expression/celexpr"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// Otherwise a filtered delete would remove values whose fields the server has never seen.
func TestNothingIsKnownOfTheFieldsOfAValueKeptElsewhere(t *testing.T) {
	schema := codec.MustParse(`{"type":"record","name":"Photo","fields":[{"name":"owner","type":["null","string"]}]}`)
	scope := expression.Scope{Schemas: []*codec.Schema{schema}}
	for text, want := range map[string]bool{
		`value.owner == null`:  false,
		`value.owner != "a"`:   false,
		`!has(value.owner)`:    false,
		`producer == "camera"`: true,
	} {
		condition := testkit.Must(celexpr.New().Condition(text, scope))
		if got := testkit.Must(condition.Holds(&expression.Input{Producer: "camera"})); got != want {
			t.Errorf("%s is %v", text, got)
		}
	}
}
