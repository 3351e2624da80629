package demo_test

import (
	"path/filepath"
	"testing"

	"github.com/statestored/statestored/internal/cli/demo"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/boltstore"
	"github.com/statestored/statestored/topicpath"
)

func TestTheDemoHasARuleHistoryAndAConversion(t *testing.T) {
	ctx := t.Context()
	store := testkit.Must(boltstore.Open(ctx, filepath.Join(t.TempDir(), "demo.db"), boltstore.Options{}))
	defer func() { testkit.Check(t, store.Close()) }()
	testkit.Must(demo.Start(ctx, store))

	const battery = "Site.berlin.Sensor.7.Battery"
	_, err := store.Apply(ctx, teststore.JSON(battery, `{"percent":101}`))
	testkit.WantError(t, err, statestore.ErrRuleViolated)

	testkit.Must(store.Apply(ctx, teststore.JSON(battery, `{"percent":3}`)))
	history := testkit.Must(store.History(ctx, topicpath.MustParse(battery), statestore.HistoryOptions{}))
	if len(history.Changes) != 2 {
		t.Errorf("the battery has %d changes, want 2", len(history.Changes))
	}

	readings := topicpath.MustParsePattern("Site.*.Sensor.*.Reading")
	page := testkit.Must(store.List(ctx, statestore.ListOptions{Match: readings, As: "2", Where: `value.unit == "CELSIUS"`}))
	if len(page.Entries) != 24 {
		t.Errorf("%d readings were converted, want 24", len(page.Entries))
	}
}
