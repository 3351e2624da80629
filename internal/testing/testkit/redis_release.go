package testkit

import (
	"go/build"
	"os"
	"path/filepath"
	"testing"
)

// The releases that [UseRedis] knows. .ci/run installs each in the folder of its name, below GOPATH/tools.
const (
	Redis8  = "redis-8"
	Valkey9 = "valkey-9"
)

// UseRedis makes the servers that a test starts from here on run the given release, in place of the redis-server
// on the PATH. If the release is not installed, it calls [Missing]. The test cannot be a parallel one.
func UseRedis(t testing.TB, release string) {
	t.Helper()
	folder := filepath.Join(build.Default.GOPATH, "tools", release, "bin")
	if _, err := os.Stat(filepath.Join(folder, "redis-server")); err != nil {
		Missing(t, release+" is not installed in "+folder+"; .ci/run installs it")
	}
	t.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}
