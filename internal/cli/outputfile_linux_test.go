package cli

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
)

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	if got := testkit.Must(filepath.Glob("*")); !slices.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}

// What a folder shows in the middle of a write is what a kill at that moment would leave.
func TestAFileHasNoNameWhileItIsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	probe, ok := createUnnamed(".", "probe")
	if !ok {
		t.Skip("this file system has no files without a name")
	}
	testkit.Check(t, probe.Close())

	testkit.Check(t, os.WriteFile("backup", []byte("old"), 0o600))
	testkit.Check(t, writeAtomically("backup", func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		wantFiles(t, "backup")
		return err
	}))
	wantFiles(t, "backup")
	if got := string(testkit.Read(t, "backup")); got != "new" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAbandonedPartialFilesAreRemoved(t *testing.T) {
	t.Chdir(t.TempDir())
	longAgo := time.Now().Add(-2 * abandonedAfter)
	for _, name := range []string{".backup.1", ".backup.OLD.partial", ".other.OLD.partial"} {
		testkit.Check(t, os.WriteFile(name, nil, 0o600))
		testkit.Check(t, os.Chtimes(name, longAgo, longAgo))
	}
	testkit.Check(t, os.WriteFile(".backup.BUSY.partial", nil, 0o600))
	testkit.Check(t, writeAtomically("backup", func(io.Writer) error { return nil }))
	wantFiles(t, ".backup.1", ".backup.BUSY.partial", ".other.OLD.partial", "backup")
}

func TestTheCopyOfAPipeHasNoName(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	file, remove, err := copyToTemporaryFile(strings.NewReader("piped"))
	testkit.Check(t, err)
	defer remove()
	wantFiles(t)
	if got := string(testkit.Must(io.ReadAll(file))); got != "piped" {
		t.Errorf("got %q", got)
	}
}
