package statestore_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// finishedSites is enough values for an import to need three commits.
const finishedSites = 2*storage.MaxCommitOps + 1

// withFinishedWork returns a store whose subscription has nothing to do but Site.open.Pump.
func withFinishedWork(t *testing.T) *statestore.Store {
	source := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, source.Registry(), pump10)
	var ops []statestore.Op
	for i := range finishedSites {
		ops = append(ops, jsonOp(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1}`))
	}
	testkit.Must(source.ApplyBatch(t.Context(), ops))
	subscribe(t, source, schemareg.Subscription{Start: schemareg.FromNow})
	putPump(t, source, "open")
	return source
}

// interruptImport imports so much of an export that one commit of values is stored.
func interruptImport(t *testing.T, store *statestore.Store, file []byte) {
	t.Helper()
	report, err := store.Import(t.Context(), bytes.NewReader(file[:len(file)*3/4]), statestore.ImportOptions{})
	if err == nil || report.Restored != storage.MaxCommitOps {
		t.Fatalf("got %+v, %v", report, err)
	}
}

func TestAnInterruptedImportEndsWithTheExportsBacklog(t *testing.T) {
	file := export(t, withFinishedWork(t))
	for name, opts := range map[string]statestore.Options{"new store": {}, "merge": {DedupWindow: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := e.Open(opts)
				interruptImport(t, store, file)
				testkit.Check(t, store.Close())

				store = e.Open(opts)
				wantImported(t, store, file, finishedSites+1-storage.MaxCommitOps, storage.MaxCommitOps)
				wantJobs(t, store, schemareg.FromNow, "put Site.open.Pump #1")
			})
		})
	}
}

func TestAnotherExportAfterAnInterruptedImportLosesNoWork(t *testing.T) {
	source := withFinishedWork(t)
	putPump(t, source, 0) // among the values that the interrupted import restores
	store := teststore.Bolt(t).Open(statestore.Options{})
	interruptImport(t, store, export(t, source))

	opts := statestore.ImportOptions{Match: topicpath.MustParsePattern("Site.0.>")}
	testkit.Must(store.Import(t.Context(), bytes.NewReader(export(t, source)), opts))
	wantJobs(t, store, schemareg.FromNow, "put Site.0.Pump #1")
}

func TestARerunImportDeliversToASubscriptionThatWasMadeMeanwhile(t *testing.T) {
	file := export(t, withFinishedWork(t))
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		interruptImport(t, store, file)
		testkit.Check(t, store.Unsubscribe(t.Context(), "jobs"))
		jobs := subscribe(t, store, schemareg.Subscription{Start: schemareg.FromNow})

		const remaining = finishedSites + 1 - storage.MaxCommitOps
		wantImported(t, store, file, remaining, storage.MaxCommitOps)
		jobs.wantState(remaining, 0, 0)
	})
}

func TestAnAbandonedImportDoesNotRepeatTheWorkOfALaterSubscription(t *testing.T) {
	abandoned := export(t, withFinishedWork(t))
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{})
		interruptImport(t, store, abandoned)
		testkit.Check(t, store.Unsubscribe(t.Context(), "jobs"))
		jobs := subscribe(t, store, schemareg.Subscription{Start: schemareg.FromNow})
		putPump(t, store, "late")
		file := export(t, store)
		jobs.complete(jobs.want("put Site.late.Pump #1")...)

		wantImported(t, store, file, 0, storage.MaxCommitOps+1)
		wantJobs(t, store, schemareg.FromNow)
	})
}

func TestARefusedImportLeavesNoNote(t *testing.T) {
	withDefinition := func(store *statestore.Store, name string) {
		teststore.Register(t, store.Registry(), pump10)
		def := schemareg.Definition{Name: name, Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: "{Site}"}
		_, _, err := store.Registry().Define(t.Context(), def)
		testkit.Check(t, err)
	}
	source := teststore.Bolt(t).Open(statestore.Options{})
	withDefinition(source, "theirs")
	subscribe(t, source, schemareg.Subscription{Start: schemareg.FromNow})
	redis := miniredis.RunT(t)
	store := teststore.At(t, "redis://"+redis.Addr()).Open(statestore.Options{})
	withDefinition(store, "ours")

	_, err := store.Import(t.Context(), bytes.NewReader(export(t, source)), statestore.ImportOptions{})
	testkit.WantError(t, err, schemareg.ErrDefinitionConflict)
	for _, key := range redis.Keys() {
		if strings.HasSuffix(key, ":imports") {
			t.Errorf("%s is left", key)
		}
	}
}

func TestARepeatedImportDeliversOnlyWhatItRestores(t *testing.T) {
	source := teststore.Bolt(t).Open(statestore.Options{})
	addWork(t, source, schemareg.FromCurrent)
	file := export(t, source)
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{DedupWindow: time.Minute})
		jobs := queue{store, t}
		wantImported(t, store, file, 2, 0)
		apply(t, store, deleteOp("Site.1.Pump"))
		jobs.complete(jobs.want("delete Site.1.Pump #1", "put Site.2.Pump #1")...)

		wantImported(t, store, file, 1, 1)
		wantJobs(t, store, schemareg.FromCurrent, "put Site.1.Pump #1")
	})
}

func TestAMergingImportKeepsTheLimitOfSubscriptions(t *testing.T) {
	source := teststore.Bolt(t).Open(statestore.Options{})
	addWork(t, source, schemareg.FromNow)
	store := teststore.Miniredis(t).Open(statestore.Options{})
	for i := range 100 {
		_, _, err := store.Subscribe(t.Context(), schemareg.Subscription{
			Name: fmt.Sprint("s", i), Pattern: topicpath.MustParsePattern("Yard.>"), Start: schemareg.FromNow,
		})
		testkit.Check(t, err)
	}
	file := export(t, source)
	_, err := store.Import(t.Context(), bytes.NewReader(file), statestore.ImportOptions{})
	testkit.WantError(t, err, statestore.ErrSubscriptionConflict, "100 subscriptions", "jobs")

	testkit.Check(t, store.Unsubscribe(t.Context(), "s0"))
	wantImported(t, store, file, 2, 0)
	wantJobs(t, store, schemareg.FromNow, "put Site.2.Pump #1")
}

func TestExpiredValuesShareTheirTripsToStorage(t *testing.T) {
	file := editValues(t, export(t, withFinishedWork(t)), func(line *exportfile.Line) { line.ExpiresAt = 1 })
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	wantImported(t, store, file, 0, finishedSites+1)

	var scripts int
	_, stats, _ := bytes.Cut(fmt.Append(nil, redis.Do(t, "info", "commandstats")), []byte("cmdstat_evalsha:"))
	testkit.Must(fmt.Sscanf(string(stats), "calls=%d", &scripts))
	if scripts > finishedSites/2 {
		t.Errorf("%d expired values took %d scripts", finishedSites+1, scripts)
	}
	queue{store, t}.wantState(finishedSites+1, 0, 0)
}

func TestOverwriteBringsOneSiteBack(t *testing.T) { teststore.EachEngine(t, testOverwrite) }

func testOverwrite(t *testing.T, e *teststore.Engine) {
	store := e.Open(statestore.Options{})
	teststore.Register(t, store.Registry(), pump10)
	const changed, deleted, same, elsewhere = "Site.1.A.1.Pump", "Site.1.A.2.Pump", "Site.1.A.3.Pump", "Site.2.Pump"
	get := func(topic string) statestore.Entry {
		return testkit.Must(store.Get(t.Context(), topicpath.MustParse(topic)))
	}
	for _, topic := range []string{changed, deleted, same, elsewhere} {
		op := jsonOp(topic, `{"rpm":1}`)
		op.Envelope.TTL = time.Hour
		apply(t, store, op)
	}
	original := get(changed)
	file := export(t, store)

	mistake := apply(t, store, jsonOp(changed, `{"rpm":2}`))
	apply(t, store, deleteOp(deleted))
	newer := apply(t, store, jsonOp(elsewhere, `{"rpm":2}`))
	subscribe(t, store, schemareg.Subscription{Start: schemareg.FromNow})

	opts := statestore.ImportOptions{Match: topicpath.MustParsePattern("Site.1.>"), Overwrite: true}
	for _, want := range []statestore.ImportReport{{Restored: 2, Skipped: 1, Unmatched: 1}, {Skipped: 3, Unmatched: 1}} {
		if got := testkit.Must(store.Import(t.Context(), bytes.NewReader(file), opts)); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	back := get(changed)
	if !bytes.Equal(back.Envelope.Payload, original.Envelope.Payload) || back.Revision <= mistake.Revision {
		t.Errorf("got %+v, want the value of %+v above revision %d", back, original, mistake.Revision)
	}
	if back.ExpiresAt.Sub(original.ExpiresAt).Abs() > time.Minute {
		t.Errorf("it expires at %v, want %v", back.ExpiresAt, original.ExpiresAt)
	}
	if got := get(elsewhere); got.Revision != newer.Revision {
		t.Errorf("the other site has %+v", got)
	}
	wantJobs(t, store, schemareg.FromNow, "put "+changed+" #1", "put "+deleted+" #1")

	// A value that has expired since the export replaces nothing.
	expired := editValues(t, file, func(line *exportfile.Line) { line.ExpiresAt = 1 })
	report := testkit.Must(store.Import(t.Context(), bytes.NewReader(expired), statestore.ImportOptions{Overwrite: true}))
	if report.Restored != 0 || get(elsewhere).Revision != newer.Revision {
		t.Errorf("got %+v", report)
	}
}

func TestImportOneTenant(t *testing.T) {
	source := teststore.Bolt(t).Open(statestore.Options{})
	furnish(t, source, 2)
	store := teststore.Bolt(t).Open(statestore.Options{})
	report, err := store.Import(t.Context(), bytes.NewReader(export(t, source)), statestore.ImportOptions{Tenant: "acme"})
	if err != nil || report != (statestore.ImportReport{Restored: 1, Unmatched: 5}) {
		t.Errorf("got %+v, %v", report, err)
	}
	if types := testkit.Must(store.Registry().Types(t.Context())); len(types) != 0 {
		t.Errorf("the default tenant got %+v", types)
	}
}
