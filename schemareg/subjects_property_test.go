package schemareg_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// Two servers take random changes of subjects. Afterwards each id that was ever answered still stands for its
// schema, and for a version that gives its values the same meaning. That also holds for a new server, and for
// the copies that an export and an import of subjects make.
func TestIDsSurviveRandomChanges(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			engine := teststore.Miniredis(t)
			servers := []*statestore.Store{engine.Open(statestore.Options{}), engine.Open(statestore.Options{})}
			answered := changeSubjectsAtRandom(t, seed, servers)
			if len(answered) < 3 {
				t.Fatalf("only %d ids were answered", len(answered))
			}

			merged := newStore(t)
			teststore.Register(t, merged.Registry(), pump10)
			testkit.Check(t, copyStore(t, servers[0], merged))
			want := dumpSubjects(t, servers[0].Registry())
			for _, store := range append(servers, engine.Open(statestore.Options{}), merged) {
				if got := dumpSubjects(t, store.Registry()); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
				for id, text := range answered {
					wantSameMeaning(t, store.Registry(), id, text)
				}
			}

			copied := newRegistry(t)
			versions := allVersions(t, servers[0].Registry())
			importVersions(t, copied, versions...)
			for _, v := range versions {
				wantSameMeaning(t, copied, v.ID, v.Text)
			}
		})
	}
}

// changeSubjectsAtRandom returns the text of each id that was answered.
func changeSubjectsAtRandom(t *testing.T, seed uint64, servers []*statestore.Store) map[int]string {
	random, ctx := rand.New(rand.NewPCG(seed, 0)), t.Context()
	levels := []subjects.Level{subjects.None, subjects.None, subjects.Backward, subjects.FullTransitive, ""}
	answered := map[int]string{}
	for range 60 {
		r := servers[random.IntN(len(servers))].Registry().Subjects()
		subject := fmt.Sprint("s", random.IntN(4))
		text := randomavro.Schema(seed+random.Uint64N(2), random.Uint64N(8), random.IntN(2) == 0)
		var schema subjects.Schema
		var err error
		switch random.IntN(8) {
		case 0:
			_, err = r.SetLevel(ctx, subject, levels[random.IntN(len(levels))])
		case 1:
			_, err = r.DeleteVersion(ctx, subject, 1+random.IntN(3), random.IntN(2) == 0)
		case 2:
			_, err = r.DeleteSubject(ctx, subject, random.IntN(2) == 0)
		case 3:
			schema, err = r.Adopt(ctx, subjects.Foreign{ID: 1 + random.IntN(6), Text: text})
		default:
			var v subjects.Version
			v, _, err = r.Register(ctx, subject, subjects.Draft{Text: text})
			schema = v.Schema
		}
		if _, hasCode := subjects.CodeOf(err); err != nil && !hasCode {
			t.Fatalf("an error without a code of Confluent's: %v", err)
		}
		if schema.ID == 0 {
			continue
		}
		normalized := string(codec.MustParse(text).Root.Text())
		if earlier, seen := answered[schema.ID]; seen && earlier != normalized {
			t.Fatalf("the id %d was given to\n%s\nand to\n%s", schema.ID, earlier, normalized)
		}
		answered[schema.ID] = normalized
	}
	return answered
}

func allVersions(t *testing.T, r *schemareg.Registry) []subjects.ImportedVersion {
	var all []subjects.ImportedVersion
	for _, name := range testkit.Must(r.Subjects().Names(t.Context(), subjects.LiveAndDeleted)) {
		for _, v := range testkit.Must(r.Subjects().Versions(t.Context(), name, subjects.LiveAndDeleted)) {
			all = append(all, imported(name, v.Number, v.ID, v.Text))
		}
	}
	return all
}

// wantSameMeaning checks that a value which is written with an id is stored, and framed again, with its meaning.
func wantSameMeaning(t *testing.T, r *schemareg.Registry, id int, text string) {
	t.Helper()
	wantTextOfID(t, r, id, text)
	fp := testkit.Must(r.Subjects().SchemaByID(t.Context(), id)).Fingerprint
	if !fp.IsValid() {
		return
	}
	stored := testkit.Must(r.Schema(t.Context(), fp)).Text()
	frameID := testkit.Must(r.Subjects().FrameID(t.Context(), fp))
	framed := testkit.Must(r.Subjects().SchemaByID(t.Context(), frameID)).Resolved
	for _, other := range []string{stored, framed} {
		if !codec.SameMeaning(codec.MustParse(text), codec.MustParse(other)) {
			t.Errorf("values of the id %d, which is\n%s\nare read as\n%s", id, text, other)
		}
	}
}

// Whatever a subject accepts, it finds again by the text that it answers.
func FuzzRegisterInSubject(f *testing.F) {
	for _, seed := range []string{pump10, `"string"`, `["null","plant.Pump_v2"]`, with(order(), `"x-version":"2"`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := newRegistry(t)
		add(t, r, "pumps", pump20)
		draft := subjects.Draft{Text: text, References: []subjects.Reference{refersTo("pumps", 1)}}
		v, _, err := r.Subjects().Register(t.Context(), "fuzz", draft)
		if err != nil {
			return
		}
		if again := add(t, r, "fuzz", v.Resolved); again.ID != v.ID || again.Number != 1 {
			t.Errorf("got %+v, and then %+v", v, again)
		}
	})
}
