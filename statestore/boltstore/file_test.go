package boltstore

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var quietly = Options{Options: statestore.Options{Logger: slog.New(slog.DiscardHandler)}}

// putNotes puts the topics Site.<i>.Note, each with the given text.
func putNotes(t testing.TB, store *statestore.Store, count int, text string) {
	testkit.Must(store.Registry().Register(t.Context(), testkit.Record("Note_v1", testkit.Field("text", "string"))))
	var ops []statestore.Op
	for i := range count {
		topic := topicpath.MustParse(fmt.Sprintf("Site.%d.Note", i))
		ops = append(ops, statestore.Op{Envelope: avroenv.Envelope{Topic: topic}, JSON: fmt.Appendf(nil, `{"text":%q}`, text)})
		if len(ops) == statestore.MaxPageEntries || i == count-1 {
			for _, item := range testkit.Must(store.ApplyBatch(t.Context(), ops)) {
				testkit.Check(t, item.Err)
			}
			ops = nil
		}
	}
}

// fileOfNotes returns the path of a closed store that putNotes has filled.
func fileOfNotes(t testing.TB, count int) string {
	path := filepath.Join(t.TempDir(), "store.db")
	store := testkit.Must(Open(t.Context(), path, quietly))
	putNotes(t, store, count, strings.Repeat("x", 100))
	testkit.Check(t, store.Close())
	return path
}

func TestAFileThatIsCutWhileItIsOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be cut")
	}
	for _, pagesLeft := range []int{0, 2, 8} {
		path := fileOfNotes(t, 300)
		store := testkit.Must(Open(t.Context(), path, quietly))
		testkit.Check(t, os.Truncate(path, int64(pagesLeft*os.Getpagesize())))

		_, err := store.List(t.Context(), statestore.ListOptions{})
		testkit.WantError(t, err, statestore.ErrDamaged, path)
		testkit.WantError(t, store.Delete(t.Context(), topicpath.MustParse("Site.1.Note")), statestore.ErrDamaged, path)
		testkit.WantError(t, store.Ping(t.Context()), statestore.ErrDamaged, path)
		testkit.Check(t, store.Close())
	}
}

func TestAFullDiskFailsTheProbeUntilThereIsRoom(t *testing.T) {
	root := testkit.Must(openFile(filepath.Join(t.TempDir(), "store.db"), statestore.Options{}))
	t.Cleanup(func() { testkit.Check(t, root.Close()) })
	e := testkit.Must(root.Tenant(t.Context(), storage.DefaultTenant))
	put := func(size int) error {
		op := storage.Op{Action: storage.Put, Topic: pump, SchemaName: "Pump_v1", Fingerprint: "f", Body: make([]byte, size)}
		_, err := e.Commit(t.Context(), 0, []storage.Txn{{op}})
		return err
	}
	root.file.db.MaxSize = 1 << 20
	testkit.Check(t, e.Probe(t.Context(), 0))

	for puts := 0; put(50<<10) == nil; puts++ { // Each put adds to the change log.
		if puts == 100 {
			t.Fatal("the file has grown beyond its limit")
		}
	}
	// A write of a few pages still fits, and must not make the file look healthy.
	testkit.Check(t, root.file.tryWrite(1))
	testkit.WantError(t, e.Probe(t.Context(), 0), statestore.ErrUnavailable, "is its disk full?")

	root.file.db.MaxSize = 0
	time.Sleep(trialInterval)
	testkit.Check(t, e.Probe(t.Context(), 0))
	testkit.Check(t, put(1<<20))
}

func TestCompact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	opts := quietly
	opts.ChangeLogBytes = 1
	store := testkit.Must(Open(t.Context(), path, opts))
	putNotes(t, store, 200, strings.Repeat("x", 10_000))
	putNotes(t, store, 200, "short")
	want := testkit.Must(store.List(t.Context(), statestore.ListOptions{Limit: 200})).Entries
	_, _, err := Compact(t.Context(), path)
	testkit.WantError(t, err, storage.ErrLocked, path)
	testkit.Check(t, store.Close())

	testkit.Check(t, os.Chmod(path, 0o640))
	mode := testkit.Must(os.Stat(path)).Mode()
	testkit.Check(t, os.WriteFile(path+".compacting", []byte("left by a crash"), 0o600))
	before, after, err := Compact(t.Context(), path)
	info := testkit.Must(os.Stat(path))
	if err != nil || after > before/10 || info.Size() != after || info.Mode() != mode {
		t.Fatalf("from %d to %d bytes, %v; the file has %d and the mode %v", before, after, err, info.Size(), info.Mode())
	}
	if left := testkit.Must(os.ReadDir(filepath.Dir(path))); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}

	store = testkit.Must(Open(t.Context(), path, opts))
	defer store.Close() //nolint:errcheck // The test has ended.
	if got := testkit.Must(store.List(t.Context(), statestore.ListOptions{Limit: 200})).Entries; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Error("the values have changed")
	}
	testkit.Must(store.Registry().Register(t.Context(), testkit.Record("Other_v1")))
	if report := testkit.Must(store.Verify(t.Context(), statestore.VerifyOptions{})); report.FaultCount > 0 {
		t.Errorf("got %+v", report)
	}
}

// A process that waits for the lock during a compaction must not write to the file that was replaced.
func TestOpenFollowsAReplacedFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be replaced")
	}
	path, replacement := fileOfNotes(t, 1), fileOfNotes(t, 2)
	holder := testkit.Must(bbolt.Open(path, 0, nil))
	replaced := make(chan error)
	time.AfterFunc(100*time.Millisecond, func() { replaced <- errors.Join(os.Rename(replacement, path), holder.Close()) })
	f := testkit.Must(lockFile(path))
	testkit.Check(t, <-replaced)
	if !os.SameFile(testkit.Must(f.handle.Stat()), testkit.Must(os.Stat(path))) {
		t.Error("the open file is the one that was replaced")
	}
	testkit.Check(t, f.close())
}

func BenchmarkCheckPages(b *testing.B) {
	path := fileOfNotes(b, 50_000)
	b.SetBytes(testkit.Must(os.Stat(path)).Size())
	for b.Loop() {
		testkit.Must(checkPages(b.Context(), path))
	}
}
