package schemareg_test

import (
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func TestKeepingLessHistoryGivesAWarning(t *testing.T) {
	registry := teststore.Bolt(t).Open(statestore.Options{}).Registry()
	for _, step := range []struct {
		settings string
		warns    bool
	}{
		{"", false},
		{", history: 5", false},
		{", history: 9", false},
		{", history: 8", true},
		{", history: 8, history_for: 1d", true},
		{", history_for: 2d", false},
		{", history_for: 1h", true},
		{", ttl: 1h", true},
		{"", false},
	} {
		folder := fstest.MapFS{
			"pump.avsc":   {Data: []byte(teststore.Pump10)},
			"topics.yaml": {Data: []byte("topics: [{name: pumps, pattern: Site.*.Pump, producer: plc" + step.settings + "}]")},
		}
		for _, check := range []bool{true, false} {
			warnings := testkit.Must(registry.Sync(t.Context(), folder, schemareg.SyncOptions{Check: check})).Warnings
			if warns := len(warnings) == 1 && warnings[0].Code == "history_shortened"; warns != step.warns {
				t.Errorf("with %q, the warnings are %v", step.settings, warnings)
			}
		}
	}
}
