package statestore_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

const isSlow = "value.rpm < 10"

func watchWhere(t *testing.T, api teststore.API, where string, cursor statestore.Cursor) watcher {
	return watchWith(t.Context(), t, api, statestore.WatchOptions{Match: allPumps, Where: where, Cursor: cursor})
}

func watchWith(ctx context.Context, t *testing.T, api teststore.API, opts statestore.WatchOptions) watcher {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	next, stop := iter.Pull2(api.Watch(ctx, opts))
	t.Cleanup(func() { stop(); cancel() })
	return watcher{t, next, stop}
}

func TestAFilteredWatchSendsOnlyWhatChangesItsView(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		apply(t, w, pumpAt("slow", 1))
		apply(t, w, pumpAt("fast", 99))
		watch := watchWhere(t, w, isSlow, "")
		watch.want("put Site.slow.Pump", "synced")

		apply(t, w, pumpAt("fast", 98))
		apply(t, w, deleteOp("Site.fast.Pump"))
		faster := apply(t, w, pumpAt("slow", 50))
		if e := watch.want("delete Site.slow.Pump"); !e.Unmatched || e.Expired || e.Entry.Revision != faster.Revision {
			t.Errorf("got %+v", e)
		}
		apply(t, w, pumpAt("slow", 51))
		testkit.Must(w.Txn(t.Context(), []statestore.Op{pumpAt("slow", 2), jsonOp("Site.slow.Hall.1.Pump", `{"rpm":99}`)}))
		if e := watch.want("put Site.slow.Pump"); e.More {
			t.Error("the run does not end with the last change that is sent")
		}
		apply(t, w, deleteOp("Site.slow.Pump"))
		if e := watch.want("delete Site.slow.Pump"); e.Unmatched {
			t.Errorf("got %+v", e)
		}
	})
}

func TestAResumedFilteredWatchKnowsWhatItsWatcherHolds(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10)
		for _, op := range []statestore.Op{pumpAt("a", 1), pumpAt("b", 1), pumpAt("c", 99)} {
			apply(t, w, op)
		}
		cursor := watchWhere(t, w, isSlow, "").want("put Site.a.Pump", "put Site.b.Pump", "synced").Cursor
		apply(t, w, pumpAt("a", 50))
		apply(t, w, pumpAt("a", 51))

		watch := watchWhere(t, w, isSlow, cursor)
		watch.want("delete Site.a.Pump", "synced")
		for _, op := range []statestore.Op{pumpAt("a", 52), pumpAt("c", 98), pumpAt("b", 50)} {
			apply(t, w, op)
		}
		watch.want("delete Site.b.Pump")

		watchWhere(t, w, "value.rpm == 98", cursor).want("reset", "put Site.c.Pump", "synced")
		watchWhere(t, w, "", cursor).want("reset")
	})
}

// When the watch resumes, the value has expired, but no sweep has logged that yet.
func TestAResumedFilteredWatchReportsAnExpiry(t *testing.T) {
	redis := miniredis.RunT(t)
	store := teststore.At(t, "redis://"+redis.Addr()).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	op := pumpAt("a", 1)
	op.Envelope.TTL = time.Hour
	apply(t, store, op)
	cursor := watchWhere(t, store, isSlow, "").want("put Site.a.Pump", "synced").Cursor

	redis.SetTime(time.Now().Add(2 * time.Hour))
	resumed := watchWhere(t, store, isSlow, cursor)
	for e := resumed.news(); !e.Expired; e = resumed.news() {
		if e.Kind != statestore.EventSynced {
			t.Fatalf("got %+v", e)
		}
	}
}

func TestANewMinorResetsAFilteredWatch(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, pump10, pump11)
		op := pumpAt("a", 1)
		op.Version = "1.0"
		apply(t, w, op)
		const where = `value.site == "here"`
		watch := watchWhere(t, w, where, "")
		cursor := watch.want("put Site.a.Pump", "synced").Cursor

		teststore.Register(t, w.Registry, pump20, record("Valve_v1"), record("Valve_v1", field("n", "int", `"default":0`)))
		apply(t, w, op)
		watch.want("put Site.a.Pump")

		site, load := field("site", "string", `"default":"there"`), field("load", "int", `"default":0`)
		teststore.Register(t, w.Registry, record("plant.Pump_v1", field("rpm", "int"), site, load))
		watch.want("reset", "synced")
		watchWhere(t, w, where, cursor).want("reset", "synced")
	})
}

func TestAFilteredWatchWithoutMemoryStillSendsEveryDelete(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	const pumps = 200
	putPumps(t, store, pumps)
	memory := budget.New(512<<20, statestore.DefaultMaxEnvelope)
	for memory.ShareForLong(1 << 10) {
	}
	ctx := budget.WithClaim(t.Context(), &budget.Claim{Account: &budget.Account{Budget: memory}})
	watch := watchWith(ctx, t, store, statestore.WatchOptions{Where: "value.rpm >= 0"})
	for range pumps {
		watch.news()
	}
	watch.want("synced")
	for _, site := range []string{"00000", "00199", "never"} {
		apply(t, store, pumpAt(site, -1))
		watch.want("delete Site." + site + ".Pump")
	}
}
