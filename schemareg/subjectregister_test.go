package schemareg_test

import (
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestTheModeImportKeepsAKnownSchemasNewNumber(t *testing.T) {
	r := newRegistry(t)
	testkit.Must(r.Subjects().SetMode(t.Context(), "pumps", subjects.Import, false))
	for _, number := range []int{1, 3, 1, 3} {
		v, _, err := r.Subjects().Register(t.Context(), "pumps", subjects.Draft{Text: pump10, ID: 7, Version: number})
		if err != nil || v.Number != number || v.ID != 7 {
			t.Errorf("version %d: got %+v, %v", number, v, err)
		}
	}
	wantNumbers(t, r, "pumps", subjects.Live, 1, 3)
}
