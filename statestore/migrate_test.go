package statestore_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A migrator is a store or a client.
type migrator interface {
	Migrate(context.Context, statestore.MigrateOptions) (statestore.MigrateStep, error)
}

// migrateAll takes every step of a migration, and returns their sum.
func migrateAll(t testing.TB, m migrator, opts statestore.MigrateOptions) (sum statestore.MigrateStep) {
	t.Helper()
	for {
		step, err := m.Migrate(t.Context(), opts)
		testkit.Check(t, err)
		sum.Migrated += step.Migrated
		sum.Failed = append(sum.Failed, step.Failed...)
		sum.Samples = append(sum.Samples, step.Samples...)
		if step.Next == "" {
			return sum
		}
		opts.Cursor = step.Next
	}
}

func wantMigrated(t testing.TB, got statestore.MigrateStep, migrated, failed int) {
	t.Helper()
	if got.Migrated != migrated || len(got.Failed) != failed {
		t.Fatalf("%d were migrated and %v failed; want %d and %d", got.Migrated, got.Failed, migrated, failed)
	}
}

// siloPuts returns a put of major 1 for each of the first sites. Its tonnes are the site's number.
func siloPuts(sites int) []statestore.Op {
	ops := make([]statestore.Op, sites)
	for site := range ops {
		ops[site] = teststore.JSONIn("1", siloTopic(site).String(), fmt.Sprintf(`{"tonnes":%d}`, site))
	}
	return ops
}

func applyInBatches(t testing.TB, store *statestore.Store, ops []statestore.Op) {
	for batch := range slices.Chunk(ops, statestore.MaxPageEntries) {
		for _, item := range testkit.Must(store.ApplyBatch(t.Context(), batch)) {
			testkit.Check(t, item.Err)
		}
	}
}

func fillSilos(t testing.TB, store *statestore.Store, sites int) {
	applyInBatches(t, store, siloPuts(sites))
}

var silosToTwo = statestore.MigrateOptions{Type: "Silo", To: 2}

func TestMigrateKeepsAllButTheValueAndTheRevision(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Silo1, teststore.Silo2)
		teststore.SetConversions(t, w.Store, teststore.SiloUp)
		put := teststore.JSONIn("1", "Site.1.Silo", `{"tonnes":1}`)
		put.Envelope = avroenv.Envelope{
			Topic: siloTopic(1), Producer: avroenv.Producer{ID: "plc"}, Sequence: 7, MessageID: "m", TTL: time.Hour,
			SessionID: "s", Attributes: map[string]string{"k": "v"}, ProducedAt: time.UnixMilli(5),
		}
		first := apply(t, w, put)
		before := testkit.Must(w.Get(ctx, siloTopic(1)))
		watch := startWatch(t, w, ">", "")
		watch.want("put Site.1.Silo", "synced")
		_, _, err := w.Subscribe(ctx, schemareg.Subscription{
			Name: "new", Pattern: topicpath.MustParsePattern(">"), Start: schemareg.FromNow,
		})
		testkit.Check(t, err)
		time.Sleep(2 * time.Millisecond) // A renewed TTL would end later.

		wantMigrated(t, migrateAll(t, w.API.(migrator), silosToTwo), 1, 0)
		after := testkit.Must(w.Get(ctx, siloTopic(1)))
		received := testkit.Must(w.Receive(ctx, "new", statestore.ReceiveOptions{}))[0].Entry
		for _, entry := range []statestore.Entry{after, watch.want("put Site.1.Silo").Entry, received} {
			wantValues(t, w, `2.0 {"kilos":1000}`, entry)
		}
		want := before.Envelope
		want.Fingerprint, want.Payload = after.Envelope.Fingerprint, after.Envelope.Payload
		if !reflect.DeepEqual(after.Envelope, want) || !after.ExpiresAt.Equal(before.ExpiresAt) || after.Revision <= before.Revision {
			t.Errorf("%+v became %+v", before, after)
		}

		if again := apply(t, w, put); again.Outcome != statestore.Duplicate || again.Revision != first.Revision {
			t.Errorf("the repeated put gives %+v", again)
		}
		put.Envelope.MessageID = ""
		wantRefused(t, w, put, statestore.ErrStaleSequence)
		wantMigrated(t, migrateAll(t, w.API.(migrator), silosToTwo), 0, 0)
		teststore.WantSound(t, w.Store)
	})
}

func TestMigrateGoesOnPastValuesThatFail(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		teststore.SetConversions(t, w.Store, teststore.SiloDown)
		apply(t, w, teststore.JSONIn("2", "Site.4.Silo", `{"kilos":-4000}`))
		apply(t, w, teststore.JSONIn("2", "Site.5.Silo", `{"kilos":5000}`))
		apply(t, w, teststore.JSONIn("2", "Yard.1.Silo", `{"kilos":6000}`))
		_, _, err := w.Registry.Define(t.Context(), schemareg.Definition{
			Name: "silos", Pattern: topicpath.MustParsePattern("Site.*.Silo"), Producer: "plc",
			Rules: []string{"!has(value.tonnes) || value.tonnes >= 0"},
		})
		testkit.Check(t, err)

		opts := statestore.MigrateOptions{Type: "Silo", To: 1, Match: topicpath.MustParsePattern("Site.>"), Limit: 1}
		sum := migrateAll(t, w.API.(migrator), opts)
		wantMigrated(t, sum, 2, 2)
		testkit.WantError(t, sum.Failed[0].Cause, statestore.ErrInvalidPayload, "tonnes")
		testkit.WantError(t, sum.Failed[1].Cause, statestore.ErrRuleViolated)
		if sum.Failed[0].Topic != siloTopic(3) || sum.Failed[1].Topic != siloTopic(4) {
			t.Errorf("got %+v", sum.Failed)
		}
		wantValues(t, w,
			`1.0 {"tonnes":1}, 1.0 {"tonnes":2}, 2.0 `+teststore.HugeSilo+`, 2.0 {"kilos":-4000}, 1.0 {"tonnes":5}, 2.0 {"kilos":6000}`,
			testkit.Must(w.List(t.Context(), statestore.ListOptions{})).Entries...)
	})
}

func TestADryRunTriesAConversionThatIsNotRegistered(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		m := w.API.(migrator)
		fillSilos(t, w.Store, 9)
		before := testkit.Must(w.List(t.Context(), statestore.ListOptions{}))
		tried := teststore.SiloUp
		opts := statestore.MigrateOptions{Type: "Silo_v1", To: 2, DryRun: true, Conversion: &tried}
		sum := migrateAll(t, m, opts)
		wantMigrated(t, sum, 9, 0)
		s := sum.Samples[1]
		got := fmt.Sprintf("%d %s %s %s %s %s", len(sum.Samples), s.Topic, s.From, s.Before, s.To, s.After)
		if got != `5 Site.1.Silo 1.0 {"tonnes":1} 2.0 {"kilos":1000}` {
			t.Errorf("got %s", got)
		}
		if !reflect.DeepEqual(testkit.Must(w.List(t.Context(), statestore.ListOptions{})), before) {
			t.Error("the dry run has written")
		}

		tried.Fields = nil
		_, err := m.Migrate(t.Context(), opts)
		testkit.WantError(t, err, schemareg.ErrInvalidConversion, "kilos")
		opts.DryRun = false
		_, err = m.Migrate(t.Context(), opts)
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "dry run")
		_, err = m.Migrate(t.Context(), silosToTwo)
		testkit.WantError(t, err, statestore.ErrMajorMismatch, "no conversion")
	})
}

func TestMigrateRefusesWhatCannotWork(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		m := w.API.(migrator)
		teststore.SetConversions(t, w.Store, teststore.SiloUp, teststore.SiloDown)
		ofDryRun := testkit.Must(m.Migrate(t.Context(), statestore.MigrateOptions{Type: "Silo", To: 1, DryRun: true, Limit: 1}))
		testkit.Must(w.Registry.SetStatus(t.Context(), "Silo", 2, schemareg.StatusChange{Status: schemareg.Retired, Force: true}))
		for _, c := range []struct {
			opts statestore.MigrateOptions
			want error
		}{
			{statestore.MigrateOptions{To: 1}, statestore.ErrInvalidRequest},
			{statestore.MigrateOptions{Type: "Silo"}, statestore.ErrInvalidRequest},
			{statestore.MigrateOptions{Type: "Silo", To: 1, Limit: 1001}, statestore.ErrInvalidRequest},
			{statestore.MigrateOptions{Type: "Silo", To: 1, Cursor: ofDryRun.Next}, statestore.ErrInvalidRequest},
			{statestore.MigrateOptions{Type: "Sail", To: 1}, schemareg.ErrTypeNotFound},
			{statestore.MigrateOptions{Type: "Silo", To: 3}, schemareg.ErrSchemaNotFound},
			{statestore.MigrateOptions{Type: "Silo_v1", To: 1}, statestore.ErrMajorMismatch},
			{silosToTwo, schemareg.ErrNotActive},
		} {
			_, err := m.Migrate(t.Context(), c.opts)
			testkit.WantError(t, err, c.want)
		}
	})
}

func TestAnAdminMigratesTheValuesOfEveryProducer(t *testing.T) {
	store, tokens := teststore.Bolt(t).Open(statestore.Options{}), teststore.NewTokens(t)
	teststore.Register(t, store.Registry(), teststore.Silo1, teststore.Silo2)
	teststore.SetConversions(t, store, teststore.SiloUp)
	definition := schemareg.Definition{Name: "silos", Pattern: topicpath.MustParsePattern("Site.*.Silo"), Producer: "plc"}
	_, _, err := store.Registry().Define(t.Context(), definition)
	testkit.Check(t, err)
	url := teststore.ServeTo(t, store, tokens.Access)
	plc := teststore.ConnectWith(t, url, client.Options{Token: tokens.For("plc", "read:>", "write:>")})
	apply(t, plc, siloPuts(1)[0])

	_, err = plc.Migrate(t.Context(), silosToTwo)
	testkit.WantError(t, err, statestore.ErrForbidden, "admin")
	admin := teststore.ConnectWith(t, url, client.Options{Token: tokens.For("ops", "admin")})
	wantMigrated(t, migrateAll(t, admin, silosToTwo), 1, 0)
	if e := testkit.Must(plc.Get(t.Context(), siloTopic(0))); e.Envelope.Producer.ID != "plc" || e.WrittenBy != "ops" {
		t.Errorf("got %+v", e)
	}
}

// Each round, a publisher replaces or deletes every value while a migration runs, and the registry changes too.
func TestMigrateNeverOverwritesANewerWrite(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		const sites, rounds = 100, 5
		store := engine.Open(statestore.Options{Partitions: 2})
		teststore.Register(t, store.Registry(), teststore.Silo1, teststore.Silo2)
		teststore.SetConversions(t, store, teststore.SiloUp)
		newer := make([]statestore.Op, sites)
		for site := range newer {
			newer[site] = teststore.JSONIn("1", siloTopic(site).String(), `{"tonnes":-1}`)
			if site%2 == 0 {
				newer[site] = statestore.Op{Action: statestore.Delete, Envelope: newer[site].Envelope}
			}
		}
		for round := range rounds {
			fillSilos(t, store, sites)
			var others sync.WaitGroup
			others.Go(func() { applyInBatches(t, store, newer) })
			others.Go(func() { teststore.Register(t, store.Registry(), record(fmt.Sprint("Other", round))) })
			if failed := migrateAll(t, store, silosToTwo).Failed; len(failed) > 0 {
				t.Errorf("got %v", failed)
			}
			others.Wait()
			page := testkit.Must(store.List(t.Context(), statestore.ListOptions{As: "2"}))
			wantValues(t, store, strings.Repeat(`, 2.0 {"kilos":-1000}`, sites/2)[2:], page.Entries...)
		}
	})
}

func TestAStepOfAMigrationIsBoundedByItsResults(t *testing.T) {
	const sites = 60
	store := teststore.Bolt(t).Open(statestore.Options{})
	padding := field("padding", "string", `"default":"`+strings.Repeat("x", 100_000)+`"`)
	teststore.Register(t, store.Registry(), teststore.Silo1, record("plant.Silo_v2", field("kilos", "long"), padding))
	teststore.SetConversions(t, store, teststore.SiloUp)
	fillSilos(t, store, sites)

	opts := silosToTwo
	first := testkit.Must(store.Migrate(t.Context(), opts))
	if first.Migrated == sites || first.Next == "" {
		t.Fatalf("got %+v", first)
	}
	opts.Cursor = first.Next
	wantMigrated(t, migrateAll(t, store, opts), sites-first.Migrated, 0)
}

// The rate of a migration, beside that of putting the same 10,000 values in batches of 1,000.
func BenchmarkMigrate(b *testing.B) {
	const sites = 10_000
	for _, engine := range []string{"redis", "bolt"} {
		b.Run(engine, func(b *testing.B) {
			store := openForBenchmark(b, engine)
			label := field("label", "string")
			old := testkit.Must(store.Registry().Register(b.Context(), record("plant.Silo_v1", field("tonnes", "int"), label)))
			testkit.Must(store.Registry().Register(b.Context(), record("plant.Silo_v2", field("kilos", "long"), label)))
			teststore.SetConversions(b, store, teststore.SiloUp)
			schema := testkit.Must(store.Schema(b.Context(), old.Fingerprint))
			value := `{"tonnes":7,"label":"` + strings.Repeat("x", 197) + `"}` // 200 bytes in Avro
			payload := testkit.Must(schema.FromJSON([]byte(value), schemareg.PlainJSON))
			puts := make([]statestore.Op, sites)
			for site := range puts {
				puts[site].Envelope = avroenv.Envelope{Topic: siloTopic(site), Fingerprint: old.Fingerprint, Payload: payload}
			}
			applyInBatches(b, store, puts)

			var putting, migrating time.Duration
			for b.Loop() {
				start := time.Now()
				applyInBatches(b, store, puts)
				putting += time.Since(start)
				start = time.Now()
				wantMigrated(b, migrateAll(b, store, silosToTwo), sites, 0)
				migrating += time.Since(start)
			}
			b.ReportMetric(float64(b.N*sites)/putting.Seconds(), "puts/s")
			b.ReportMetric(float64(b.N*sites)/migrating.Seconds(), "migrated/s")
			b.ReportMetric(putting.Seconds()/migrating.Seconds(), "ratio")
		})
	}
}
