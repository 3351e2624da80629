package statestore_test

import (
	"slices"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func TestAFilterSeesValuesAsAnotherMajor(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, pump10, pump20)
		upgraded := jsonOp("Site.new.Pump", `{"hertz":50}`)
		upgraded.Version = "2"
		for _, op := range []statestore.Op{pumpAt("a", 60), pumpAt("b", 6), pumpAt("zero", 0), upgraded} {
			apply(t, w, op)
		}
		const where = "value.hertz >= 50"
		_, err := counter(w).Count(ctx, statestore.CountOptions{Where: where, As: "2"})
		testkit.WantError(t, err, statestore.ErrMajorMismatch)

		convert := func(hertz string) {
			c := schemareg.Conversion{Type: "Pump", From: 1, To: 2, Fields: map[string]string{"hertz": hertz}}
			_, _, err := w.Store.Registry().SetConversion(ctx, c)
			testkit.Check(t, err)
		}
		convert("double(600 / old.rpm)") // It fails for the pump that stands still.
		page := testkit.Must(w.List(ctx, statestore.ListOptions{Where: where, As: "2"}))
		counted := count(t, w, statestore.CountOptions{Where: where, As: "2"})
		if len(page.Entries) != 2 || len(page.Unreadable) != 1 || counted != (statestore.Count{Count: 2, Unreadable: 1}) {
			t.Errorf("got %+v and %+v", page, counted)
		}

		watch := watchWith(ctx, t, w, statestore.WatchOptions{Where: where, As: "2"})
		watch.want("put Site.b.Pump", "put Site.new.Pump", "unreadable Site.zero.Pump", "synced")
		convert("double(old.rpm)")
		watch.want("reset", "put Site.a.Pump", "put Site.new.Pump", "synced")

		deleted := testkit.Must(w.DeleteAll(ctx, statestore.DeleteOptions{Match: allPumps, Where: where, As: "2"}))
		left, _ := listAll(t, w, statestore.ListOptions{}, func() {})
		if deleted != 2 || !slices.Equal(left, []string{"Site.b.Pump", "Site.zero.Pump"}) {
			t.Errorf("deleted %d, and left %v", deleted, left)
		}
	})
}

func TestAFilterDoesNotHideAMajorThatTheReaderLacks(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, pump10, pump20)
		apply(t, w, pumpAt("old", 6000))
		apply(t, w, teststore.JSONIn("2", "Site.new.Pump", `{"hertz":50}`))
		const where, as = "value.hertz >= 50", "Pump_v2"

		page := testkit.Must(w.List(ctx, statestore.ListOptions{Where: where, As: as}))
		counted := count(t, w, statestore.CountOptions{Where: where, As: as})
		if len(page.Entries) != 1 || len(page.Unreadable) != 1 || counted != (statestore.Count{Count: 1, Unreadable: 1}) {
			t.Fatalf("got %+v and %+v", page, counted)
		}
		testkit.WantError(t, page.Unreadable[0].Cause, statestore.ErrMajorMismatch, "Site.old.Pump", "major 1")
		watch := watchWith(ctx, t, w, statestore.WatchOptions{Where: where, As: as})
		watch.want("put Site.new.Pump", "unreadable Site.old.Pump", "synced")

		both := count(t, w, statestore.CountOptions{Where: where, As: "Pump_v2,Pump_v1"})
		if both != (statestore.Count{Count: 1}) {
			t.Errorf("with both majors listed, got %+v", both)
		}
	})
}
