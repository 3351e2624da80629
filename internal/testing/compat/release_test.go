package compat

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// releases lists the commit of every release, oldest first.
var releases = []string{
	"95446c1fed527e46ff8f5e8d61b7535588709228",
}

const (
	modulePath = "github.com/statestored/statestored"
	packageDir = "internal/testing/compat"
)

// checks are run for each release.
var checks = []struct {
	name string
	run  func(t *testing.T, released, today version)
}{
	{"GoAPI", checkGoAPI},
	{"Library", checkLibrary},
	{"GoClient", checkGoClient},
	{"FiltersAreNotIgnored", checkFiltersAreNotIgnored},
	{"TypedReadersNeedNoConversions", checkTypedReadersNeedNoConversions},
	{"NewRequestsAreRefused", checkNewRequestsAreRefused},
	{"CommandLine", checkCommandLine},
	{"CommandsAndFlags", checkCommandsAndFlags},
	{"Export", checkExport},
	{"HTTP", checkHTTP},
	{"OpenAPI", checkOpenAPI},
	{"ErrorCodes", checkErrorCodes},
	{"BinaryMessages", checkBinaryMessages},
	{"StoredData", checkStoredData},
	{"OldServerIsFenced", checkOldServerIsFenced},
	{"OldServerDeliversNothing", checkOldServerDeliversNothing},
	{"NewStoreIsRefused", checkNewStoreIsRefused},
	{"Backup", checkBackup},
	{"Tenants", checkTenants},
}

func TestReleases(t *testing.T) {
	skipIfShort(t)
	trackSource(t)
	for _, commit := range releases {
		t.Run(commit[:7], func(t *testing.T) {
			released := build(t, checkOut(t, commit))
			today := build(t, testkit.Root())
			for _, check := range checks {
				t.Run(check.name, func(t *testing.T) { check.run(t, released, today) })
			}
		})
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the tests that build programs")
	}
}

// trackSource reads every folder of the repository, so that go test reruns the test after any change.
// Its cache does not see the files that a child process, such as go build, reads.
func trackSource(t *testing.T) {
	testkit.Check(t, filepath.WalkDir(testkit.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return err
	}))
}

// checkOut returns a temporary folder with a commit's source and today's scenario program.
func checkOut(t *testing.T, commit string) string {
	git := testkit.Program(t, "git")
	if run(t, testkit.Root(), git, "cat-file", "-e", commit).exitCode != 0 {
		testkit.Missing(t, "this copy lacks the release's commit "+commit+"; use a clone with the full history")
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	mustRun(t, testkit.Root(), git, "archive", "--output", archive, commit)
	source := t.TempDir()
	mustRun(t, source, testkit.Program(t, "tar"), "-xf", archive)

	scenario := filepath.Join(source, packageDir, "scenario")
	testkit.Check(t, os.RemoveAll(scenario))
	testkit.Check(t, os.CopyFS(scenario, os.DirFS(testkit.Root(packageDir, "scenario"))))
	return source
}

// A version is the source and the programs of a release, or of today's working tree.
type version struct {
	source      string // the folder that has go.mod
	statestored string // the path of the command
	scenario    string // the path of the scenario program
}

func build(t *testing.T, source string) version {
	bin := t.TempDir()
	mustRun(t, source, "go", "build", "-o", bin, "./cmd/statestored", "./"+packageDir+"/scenario")
	return version{source, filepath.Join(bin, "statestored"), filepath.Join(bin, "scenario")}
}

// A server is a running "statestored serve".
type server struct {
	*testkit.Process
	url string
	log *testkit.Buffer
}

var listening = regexp.MustCompile(`msg=listening url=(\S+) `)

// serve starts a server on a free loopback port. The store is a file's path or a Redis URL.
func (v version) serve(t *testing.T, store string, flags ...string) server {
	var log testkit.Buffer
	args := append([]string{"serve", "--listen", "127.0.0.1:0", "--store", store}, flags...)
	cmd := exec.Command(v.statestored, args...)
	cmd.Env = environment()
	cmd.Stderr = &log
	process := testkit.Start(t, cmd)
	testkit.Eventually(t, "the server listens", func() bool {
		if process.Exited() {
			t.Fatalf("the server ended:\n%s", &log)
		}
		return listening.MatchString(log.String())
	})
	return server{process, listening.FindStringSubmatch(log.String())[1], &log}
}

// newFile returns the path for a new store in a file.
func newFile(t *testing.T) string { return filepath.Join(t.TempDir(), "store.db") }

// environment returns the environment for a child process. It has no setting that could name a real store
// or server. Its build settings are those of packaging/release, so the two share Go's build cache.
func environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "STATESTORED_")
	})
	return append(inherited, "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off")
}

// An outcome is how a program ended, and what it printed.
type outcome struct {
	exitCode       int
	stdout, stderr string
}

// run runs a program in a folder, and waits for it to end.
func run(t *testing.T, dir, program string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = environment()
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		testkit.Check(t, err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// mustRun runs a program that must succeed, and returns its standard output.
func mustRun(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	result := run(t, dir, program, args...)
	if result.exitCode != 0 {
		t.Fatalf("%s %q exited with %d:\n%s", program, args, result.exitCode, result.stderr)
	}
	return result.stdout
}
