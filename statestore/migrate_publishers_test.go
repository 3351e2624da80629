package statestore_test

import (
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// These tests are about what a migration means for publishers that know nothing of it.

func TestOnWriteKeepsAMigratedTopicOpenToPutsWithoutAVersion(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, teststore.Silo1, teststore.Silo2)
		onlyForReaders := teststore.SiloUp
		onlyForReaders.OnWrite = false
		teststore.SetConversions(t, w.Store, onlyForReaders)
		put := teststore.JSON(siloTopic(1).String(), `{"tonnes":1}`)
		apply(t, w, put)
		wantMigrated(t, migrateAll(t, w.Store, silosToTwo), 1, 0)
		_, err := w.Apply(t.Context(), put)
		testkit.WantError(t, err, statestore.ErrMajorMismatch)

		teststore.SetConversions(t, w.Store, teststore.SiloUp)
		if got := apply(t, w, put).Version.String(); got != "1.0" {
			t.Errorf("the put was stored as %s, want 1.0", got)
		}
	})
}

func TestAPatchIsNotMisreadAfterAMigration(t *testing.T) {
	fields := []string{
		field("label", "string"),
		`{"name":"fill","type":{"type":"record","name":"Fill","fields":[
			{"name":"level","type":"int"},{"name":"dry","type":"boolean"}]}}`,
	}
	everywhere(t, func(t *testing.T, w way) {
		teststore.Register(t, w.Registry, record("Valve_v1", fields...), record("Valve_v2", fields...))
		teststore.SetConversions(t, w.Store, schemareg.Conversion{
			Type: "Valve", From: 1, To: 2,
			Fields: map[string]string{"fill.level": "old.fill.level * 100", "label": "old.label"},
		})
		apply(t, w, teststore.JSON(valveTopic, `{"label":"a","fill":{"level":1,"dry":false}}`))
		setLevel := valvePatch(`{"fill":{"level":2}}`)
		mustPatch(t, w, setLevel)
		wantMigrated(t, migrateAll(t, w.Store, statestore.MigrateOptions{Type: "Valve", To: 2}), 1, 0)

		wantPatchRefused(t, w, setLevel, statestore.ErrMajorMismatch, "fill.level", "name the version")
		mustPatch(t, w, valvePatch(`{"label":"b","fill":{"dry":true}}`))
		oldHeartbeat := valvePatch(`{}`)
		oldHeartbeat.Version = "1"
		mustPatch(t, w, oldHeartbeat)
		if got, want := valveJSON(t, w), `{"label":"b","fill":{"level":200,"dry":true}}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		setLevel.Version = "2"
		mustPatch(t, w, setLevel)
	})
}

func TestRulesSeeTheTimeAtWhichAMigratedValueWasStored(t *testing.T) {
	everywhere(t, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Silo1, teststore.Silo2)
		teststore.SetConversions(t, w.Store, teststore.SiloUp)
		put := teststore.JSON(siloTopic(1).String(), `{"tonnes":1}`)
		put.Envelope.Producer = avroenv.Producer{ID: "plc"}
		apply(t, w, put)
		storedAt := testkit.Must(w.Get(ctx, siloTopic(1))).StoredAt
		_, _, err := w.Store.Registry().Define(ctx, schemareg.Definition{
			Name: "silos", Pattern: topicpath.MustParsePattern("Site.*.Silo"), Producer: "plc",
			Rules: []string{`stored_at == timestamp("` + storedAt.Format(time.RFC3339Nano) + `")`},
		})
		testkit.Check(t, err)
		wantMigrated(t, migrateAll(t, w.Store, silosToTwo), 1, 0)
	})
}
