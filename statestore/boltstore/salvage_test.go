package boltstore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/boltstore/internal/boltfile"
)

// pagesInUse returns the bytes of a file up to its last page.
func pagesInUse(t testing.TB, path string) []byte {
	var size int64
	db := testkit.Must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	}))
	testkit.Check(t, db.Close())
	return testkit.Must(os.ReadFile(path))[:size]
}

// rootPage returns the number of the page at the top of a bucket.
func rootPage(t *testing.T, path string, names ...string) (page int) {
	db := testkit.Must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	testkit.Check(t, db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Cursor().Bucket()
		for _, name := range names {
			bucket = bucket.Bucket([]byte(name))
		}
		page = int(bucket.Root())
		return nil
	}))
	testkit.Check(t, db.Close())
	return page
}

func withoutPages(file []byte, pages ...int) []byte {
	file = bytes.Clone(file)
	for _, page := range pages {
		clear(file[page*os.Getpagesize():][:os.Getpagesize()])
	}
	return file
}

// mend does with a file what an operator would, and returns the repaired store.
func mend(t *testing.T, file []byte) (store *statestore.Store, wasRefused bool) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "damaged.db")
	testkit.Check(t, os.WriteFile(path, file, 0o600))
	store, err := Open(t.Context(), path, quietly)
	if wasRefused = err != nil; wasRefused {
		testkit.WantError(t, err, statestore.ErrDamaged, path)
		testkit.Check(t, Salvage(t.Context(), path, path+".new", nil))
		if !bytes.Equal(testkit.Read(t, path), file) {
			t.Error("the damaged file was changed")
		}
		store = testkit.Must(Open(t.Context(), path+".new", quietly))
	}
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	discard := func([]statestore.DamagedData) error { return nil }
	testkit.Must(store.Repair(t.Context(), statestore.RepairOptions{AllTenants: true, Save: discard}))
	return store, wasRefused
}

// countNotes returns the number of values in a store that must be sound once it has the schema of putNotes.
func countNotes(t *testing.T, store *statestore.Store) int {
	t.Helper()
	putNotes(t, store, 0, "")
	report := testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{}))
	if report.FaultCount > 0 {
		t.Errorf("got %.500v", fmt.Sprint(report))
	}
	return int(report.Values)
}

func TestSalvageSavesTheValuesBelowALostPage(t *testing.T) {
	const notes = 200
	path := fileOfNotes(t, notes)
	file := pagesInUse(t, path)
	for name, pages := range map[string][]int{
		"headers":   {0, 1},
		"tenant":    {rootPage(t, path, "tenant:default")},
		"partition": {rootPage(t, path, "tenant:default", "0")},
		"values":    {rootPage(t, path, "tenant:default", "0", "values")},
		"shapes":    {rootPage(t, path, "tenant:default", "0", "shapes")},
	} {
		t.Run(name, func(t *testing.T) {
			store, wasRefused := mend(t, withoutPages(file, pages...))
			if got := countNotes(t, store); !wasRefused || got != notes {
				t.Errorf("refused: %t; saved %d values", wasRefused, got)
			}
		})
	}
}

func TestSalvageOfAFileThatIsCut(t *testing.T) {
	file := pagesInUse(t, fileOfNotes(t, 400))
	for _, size := range []int{100, 3*os.Getpagesize() + 1, len(file) / 2, len(file) * 3 / 4, len(file) - 1} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			store, wasRefused := mend(t, file[:size])
			// The log has the topics too, but only the leaves of the values have a revision right after one.
			whole := 0
			for i := range 400 {
				if bytes.Contains(file[:size-size%os.Getpagesize()], fmt.Appendf(nil, "Site.%d.Note1", i)) {
					whole++
				}
			}
			if got := countNotes(t, store); !wasRefused || got < whole {
				t.Errorf("refused: %t; saved %d values of the %d that are left", wasRefused, got, whole)
			}
		})
	}
}

func TestSalvageKeepsTenantsApartAndDeletedValuesDeleted(t *testing.T) {
	path := fileOfNotes(t, 100)
	store := testkit.Must(Open(t.Context(), path, quietly))
	putNotes(t, testkit.Must(store.Tenant(t.Context(), "acme")), 200, "acme's")
	for _, entry := range testkit.Must(store.List(t.Context(), statestore.ListOptions{Limit: 3})).Entries {
		testkit.Check(t, store.Delete(t.Context(), entry.Envelope.Topic))
	}
	testkit.Check(t, store.Close())
	own, acme := rootPage(t, path, "tenant:default", "0", "values"), rootPage(t, path, "tenant:acme", "0", "values")

	for want, pages := range map[[2]int][]int{{97, 200}: {own}, {0, 0}: {own, acme}} {
		store, _ := mend(t, withoutPages(pagesInUse(t, path), pages...))
		if got := [2]int{countNotes(t, store), countNotes(t, testkit.Must(store.Tenant(t.Context(), "acme")))}; got != want {
			t.Errorf("without the pages %v, the tenants have %v values, want %v", pages, got, want)
		}
	}
}

// A file that passes the check must be safe for bbolt, and any other must be safe to salvage.
func TestFlippedBitsInThePages(t *testing.T) {
	file := pagesInUse(t, fileOfNotes(t, 60))
	random := rand.New(rand.NewPCG(1, 2))
	refused := 0
	for range 40 {
		damaged := bytes.Clone(file)
		for range 3 { // A page's structure is at its start.
			page := 2 + random.IntN(len(file)/os.Getpagesize()-2)
			damaged[page*os.Getpagesize()+random.IntN(64)] ^= 1 << random.IntN(8)
		}
		store, wasRefused := mend(t, damaged)
		if wasRefused {
			refused++
		}
		putNotes(t, store, 60, "again")
		if got := countNotes(t, store); got != 60 {
			t.Errorf("got %d values", got)
		}
	}
	if refused == 0 {
		t.Error("no flip has hit a page in use")
	}
}

func FuzzWalk(f *testing.F) {
	file := pagesInUse(f, fileOfNotes(f, 30))
	f.Add(file)
	f.Add(withoutPages(file, 0, 1))
	f.Add([]byte(strings.Repeat("x", 100)))
	f.Fuzz(func(t *testing.T, data []byte) {
		pages, err := boltfile.Open(bytes.NewReader(data), int64(len(data)))
		if errors.Is(err, boltfile.ErrNotBolt) {
			return
		}
		testkit.Check(t, pages.Walk(boltfile.Visitor{
			Entry: func(_ []string, entry boltfile.Entry) error {
				if len(entry.Key) == 0 || len(entry.Key)+len(entry.Value) > len(data) {
					return fmt.Errorf("an entry has %d and %d bytes", len(entry.Key), len(entry.Value))
				}
				return nil
			},
			Damage: func(boltfile.Damage) error { return nil },
		}))
		testkit.Check(t, pages.LooseLeaves(func([]boltfile.Entry, bool) error { return nil }))
	})
}
