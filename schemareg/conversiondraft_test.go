package schemareg_test

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
)

func TestDraftConversionCanBeSetAsItIs(t *testing.T) {
	r := newRegistry(t)
	register := func(text string) *schemareg.Schema {
		return testkit.Must(r.Schema(t.Context(), teststore.Register(t, r, text)))
	}
	v1 := register(record("M_v1", field("fillLevel", "int"), field("spare", "int")))
	v2 := register(record("M_v2", field("fill_level", "long")))
	other := register(record("N_v2", field("fill_level", "long")))

	draft, notes := v1.DraftConversion(v2)
	if draft.Fields["fill_level"] != "old.fillLevel" || len(draft.Drops) != 1 || notes["spare"] == "" {
		t.Fatal(draft, notes)
	}
	if _, _, err := r.SetConversion(t.Context(), *draft); err != nil {
		t.Fatal(err)
	}
	if draft, _ := v1.DraftConversion(v1); draft != nil {
		t.Error("a draft within one major:", draft)
	}
	if draft, _ := v1.DraftConversion(other); draft != nil {
		t.Error("a draft to another type:", draft)
	}
}
