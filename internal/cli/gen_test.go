package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/statestored/statestored/internal/cli/gogen"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

// generated runs gen go on a folder or a server, and returns the file that it writes.
func generated(t *testing.T, from string) []byte {
	out := filepath.Join(t.TempDir(), "new", "fleet")
	wantOutput(t, 0, "gen go "+from+" --package fleet --out "+out, "Wrote")
	return testkit.Read(t, filepath.Join(out, gogen.FileName))
}

func TestTheQuickStartsGeneratedCodeIsCurrent(t *testing.T) {
	dir := testkit.Root("examples", "quickstart")
	if !bytes.Equal(generated(t, dir), testkit.Read(t, filepath.Join(dir, "fleet", gogen.FileName))) {
		t.Error("run go generate ./examples/quickstart")
	}
}

func TestAServerAndItsFolderGiveTheSameCode(t *testing.T) {
	dir := testkit.Root("internal", "cli", "gogen", "testdata", "hard")
	server := "--server " + teststore.Serve(t, teststore.Bolt(t).Open(statestore.Options{}))
	wantOutput(t, 1, "gen go --package p --out "+t.TempDir()+" "+server, "no schemas")
	run(t, 0, "sync "+dir+" "+server)
	if !bytes.Equal(generated(t, dir), generated(t, server)) {
		t.Error("the code differs")
	}
}

func TestGenGoReplacesOnlyItsOwnFileAndOnlyOnSuccess(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile := func(name, content string) { testkit.Check(t, os.WriteFile(name, []byte(content), 0o600)) }
	wantContent := func(want string) {
		t.Helper()
		if got := string(testkit.Read(t, gogen.FileName)); got != want {
			t.Errorf("the file holds %q, want %q", got, want)
		}
	}
	const gen = "gen go . --package pumps --out ."
	writeFile("1.avsc", teststore.Pump10)
	wantOutput(t, 0, gen, "Wrote")
	wantOutput(t, 0, gen, "up to date")
	writeFile("2.avsc", teststore.Pump20)
	wantOutput(t, 0, gen, "Wrote")

	before := string(testkit.Read(t, gogen.FileName))
	writeFile("3.avsc", "{")
	wantOutput(t, 1, gen, "3.avsc")
	wantContent(before)

	testkit.Check(t, os.Remove("3.avsc"))
	writeFile(gogen.FileName, "package mine\n")
	wantOutput(t, 1, gen, "was not generated")
	wantContent("package mine\n")
}

func TestGenGoUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	wantOutput(t, 2, "gen go . --package func --out .", "--package")
	wantOutput(t, 2, "gen go . --package my-types --out .", "--package")
	wantOutput(t, 2, "gen go --package p --out .", "either")
	wantOutput(t, 2, "gen go . --server unused --package p --out .", "either")
}
