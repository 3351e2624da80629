package schemareg_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// documentedID computes an id as docs/storage.md describes it.
func documentedID(storedText string) int {
	sum := sha256.Sum256([]byte(storedText))
	return 1<<30 + int(binary.BigEndian.Uint32(sum[:4])&(1<<30-1))
}

// clashingSchemas returns two schemas, in their stored form, that hash to one id.
var clashingSchemas = sync.OnceValues(func() (string, string) {
	seen := map[int]string{}
	for i := 0; ; i++ {
		text := fmt.Sprintf(`{"type":"fixed","name":"F%d","size":1}`, i)
		if other, clashes := seen[documentedID(text)]; clashes {
			return other, text
		}
		seen[documentedID(text)] = text
	}
})

func newStore(t *testing.T) *statestore.Store {
	return teststore.Miniredis(t).Open(statestore.Options{})
}

func wantTextOfID(t *testing.T, r *schemareg.Registry, id int, want string) {
	t.Helper()
	schema, err := r.Subjects().SchemaByID(t.Context(), id)
	testkit.Check(t, err)
	if schema.Resolved != want || schema.ID != id {
		t.Errorf("the id %d stands for %+v, want %s", id, schema, want)
	}
}

func copyStore(t *testing.T, from, to *statestore.Store) error {
	var export bytes.Buffer
	testkit.Must(from.Export(t.Context(), &export, statestore.ExportOptions{}))
	_, err := to.Import(t.Context(), &export, statestore.ImportOptions{})
	return err
}

func TestEveryVersionHasAnID(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		registered := testkit.Must(w.Registry.Register(ctx, pump10))
		schema := testkit.Must(w.Registry.Version(ctx, "Pump", "1.0"))
		listed := testkit.Must(w.Registry.Type(ctx, "Pump")).Versions[0]
		published := testkit.Must(w.Registry.Events(ctx, schemareg.EventOptions{})).Events[0]
		for i, id := range []int{registered.ID, schema.ID(), listed.ID, published.ID} {
			if want := documentedID(schema.Text()); id != want {
				t.Errorf("answer %d has the id %d, want %d", i, id, want)
			}
		}
	})
}

func TestSchemasOfFormat1HaveIDs(t *testing.T) {
	store, ctx := newStore(t), t.Context()
	export := testkit.Read(t, testkit.Root("testdata", "format1", "file.jsonl"))
	testkit.Must(store.Import(ctx, bytes.NewReader(export), statestore.ImportOptions{}))
	r := store.Registry()
	types := testkit.Must(r.Types(ctx))
	if len(types) == 0 {
		t.Fatal("the export has no types")
	}
	for _, typ := range types {
		for _, p := range typ.Versions {
			schema := testkit.Must(r.SchemaByID(ctx, p.ID))
			if schema.Version() != p.Version || p.ID != documentedID(schema.Text()) {
				t.Errorf("%s %s has the id %d, which stands for %s", p.Type, p.Version, p.ID, schema)
			}
			if v := add(t, r, p.Type+p.Version.String(), schema.Text()); v.ID != p.ID {
				t.Errorf("%s has the id %d, but %d in a subject", schema, p.ID, v.ID)
			}
		}
	}
}

func TestTenantsShareNoIDs(t *testing.T) {
	store := newStore(t)
	other := testkit.Must(store.Tenant(t.Context(), "other")).Registry()
	_, err := other.SchemaByID(t.Context(), add(t, store.Registry(), "pumps", pump10).ID)
	testkit.WantError(t, err, schemareg.ErrSchemaNotFound)
}

func TestTwoServersNeverGiveOneIDToTwoSchemas(t *testing.T) {
	a, b := clashingSchemas()
	texts := []string{a, b}
	engine := teststore.Miniredis(t)
	servers := []*schemareg.Registry{
		engine.Open(statestore.Options{}).Registry(), engine.Open(statestore.Options{}).Registry(),
	}
	var ids [2]int
	var registering sync.WaitGroup
	for i, r := range servers {
		registering.Go(func() {
			v, _, err := r.Subjects().Register(t.Context(), fmt.Sprint("s", i), subjects.Draft{Text: texts[i]})
			if err != nil {
				t.Error(err)
			}
			ids[i] = v.ID
		})
	}
	registering.Wait()
	if hash := documentedID(a); min(ids[0], ids[1]) != hash || max(ids[0], ids[1]) != hash+1 {
		t.Fatalf("got the ids %v for the hash %d", ids, hash)
	}
	for _, r := range append(servers, engine.Open(statestore.Options{}).Registry()) {
		wantTextOfID(t, r, ids[0], a)
		wantTextOfID(t, r, ids[1], b)
	}
}

func TestClashingIDsSurviveAnImportInEitherOrder(t *testing.T) {
	a, b := clashingSchemas()
	hash := documentedID(a)
	r := newRegistry(t)
	importVersions(t, r, imported("b", 1, hash+1, b), imported("a", 1, hash, a))
	wantTextOfID(t, r, hash, a)
	wantTextOfID(t, r, hash+1, b)
	if schema := testkit.Must(r.SchemaByID(t.Context(), hash+1)); schema.ID() != hash+1 {
		t.Errorf("%s has the id %d", schema, schema.ID())
	}
}

func TestAnAdoptedIDIsTheOneThatAnswersCarry(t *testing.T) {
	r, ctx := newRegistry(t), t.Context()
	own := add(t, r, "pumps", pump10)
	schema := testkit.Must(r.SchemaByID(ctx, own.ID))

	batch := subjects.Batch{Versions: []subjects.ImportedVersion{imported("other", 1, 9, pump10)}}
	testkit.Must(r.Subjects().Import(ctx, batch, true))
	if schema.ID() != own.ID {
		t.Errorf("a dry run changed the id to %d", schema.ID())
	}

	for _, id := range []int{7, 8, 7} {
		testkit.Must(r.Subjects().Adopt(ctx, subjects.Foreign{ID: id, Text: pump10}))
		wantTextOfID(t, r, id, schema.Text())
	}
	wantTextOfID(t, r, own.ID, schema.Text())
	framed := testkit.Must(r.Subjects().FrameID(ctx, schema.Fingerprint()))
	if again := add(t, r, "pumps", pump10); schema.ID() != 7 || framed != 7 || again.ID != 7 {
		t.Errorf("got the ids %d, %d and %d, want 7", schema.ID(), framed, again.ID)
	}

	_, err := r.Subjects().Adopt(ctx, subjects.Foreign{ID: 7, Text: pump20})
	testkit.WantError(t, err, subjects.NotPermitted, "id 7", "plant.Pump 1.0")
	_, err = r.Subjects().Adopt(ctx, subjects.Foreign{Text: pump20})
	testkit.WantError(t, err, subjects.InvalidSchema, "not 0")

	site := subjects.Foreign{ID: 20, Text: record("Site", field("pump", "plant.Pump_v2")), Referenced: []string{pump20}}
	if adopted := testkit.Must(r.Subjects().Adopt(ctx, site)); !adopted.Fingerprint.IsValid() {
		t.Errorf("got %+v", adopted)
	}
}

func TestExportsKeepSubjectsAndBothIDs(t *testing.T) {
	ctx := t.Context()
	source := newStore(t)
	own := add(t, source.Registry(), "pumps", pump10)
	importVersions(t, source.Registry(), imported("pumps", 1, 7, pump10), imported("keys", 4, 8, `"string"`),
		imported("sites", 1, 9, record("Site", field("pump", "plant.Pump_v1")), refersTo("pumps", 1)))
	add(t, source.Registry(), "pumps", pump11)
	testkit.Must(source.Registry().Subjects().DeleteVersion(ctx, "pumps", 2, false))
	setLevel(t, source.Registry(), "pumps", subjects.Full)

	// A store with a history of its own takes the export by merging.
	empty, inUse := newStore(t), newStore(t)
	teststore.Register(t, inUse.Registry(), record("Other"))
	for _, target := range []*statestore.Store{empty, inUse, inUse} {
		testkit.Check(t, copyStore(t, source, target))
		if got, want := dumpSubjects(t, target.Registry()), dumpSubjects(t, source.Registry()); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		wantTextOfID(t, target.Registry(), own.ID, own.Resolved)
		wantTextOfID(t, target.Registry(), 7, own.Resolved)
	}

	conflicting := newStore(t)
	importVersions(t, conflicting.Registry(), imported("numbers", 1, 8, `"int"`))
	testkit.WantError(t, copyStore(t, source, conflicting), schemareg.ErrVersionConflict, "id 8", "new store")
	wantTextOfID(t, conflicting.Registry(), 8, `"int"`)
}
