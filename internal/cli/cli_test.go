package cli_test

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/cli"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestBadCommandLines(t *testing.T) {
	t.Chdir(t.TempDir())
	taken := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { testkit.Check(t, taken.Close()) })
	testkit.Check(t, os.Mkdir("bad", 0o700))
	testkit.Check(t, os.WriteFile("bad/1.avsc", []byte(teststore.Pump10), 0o600))
	incompatible := testkit.Record("plant.Pump_v1", testkit.Field("site", "string"))
	testkit.Check(t, os.WriteFile("bad/2.avsc", []byte(incompatible), 0o600))

	for _, c := range []struct {
		line, env string
		code      int
		says      string
	}{
		{"serv", "", 2, "Did you mean this?"},
		{"serve --stor x", "", 2, "Try 'statestored serve --help'"},
		{"serve --max-envelope 1GB", "", 2, "512KiB"},
		{"serve", "STATESTORED_LOG_LEVEL=loud", 2, "STATESTORED_LOG_LEVEL: write one of"},
		{"serve --max-envelope 9MiB", "", 1, "8 MiB"},
		{"serve --listen 7470", "", 1, "host:port"},
		{"serve --listen " + taken.Addr().String(), "", 1, "another address"},
		{"serve --store localhost:1", "", 1, "redis://"},
		{"serve --store postgres://u:s3cret@localhost:1", "", 1, "redis://"},
		{"serve --store missing/store.db", "", 1, "missing/store.db"},
		{"serve --schemas nowhere", "", 1, `"nowhere" is no folder`},
		{"serve --listen 0.0.0.0:0", "", 1, "--insecure-no-auth"},
		{"serve --listen :0", "", 1, "--insecure-no-auth"},
		{"serve --token-file nowhere", "", 1, "token new"},
		{"serve --token-file bad/1.avsc", "", 1, "line 1"},
		{"serve --oidc-audience a", "", 1, "go together"},
		{"serve --oidc-audience a --oidc-issuer https://u:s3cret@127.0.0.1:0", "", 1, "no password"},
		{"serve --tls-cert a", "", 1, "go together"},
		{"serve --tls-cert bad/1.avsc --tls-key bad/1.avsc", "", 1, "PEM"},
		{"serve --dedup-window 400d", "", 1, "365d"},
		{"verify --store missing.db", "STATESTORED_REPAIR=unread", 1, "missing.db"},
		{"token old", "", 2, "unknown command"},
		{"token new --identity a --scope admin", "", 2, "token-file"},
		{"token new --identity a --scope all", "STATESTORED_TOKEN_FILE=tokens", 1, "unknown scope"},
		{"sync", "", 2, "1 arg"},
		{"sync nowhere", "", 1, "no folder"},
		{"serve --schemas bad", "", 3, "rpm (forward, against 1.0)"},
	} {
		var stdout, stderr strings.Builder
		name, value, _ := strings.Cut(c.env, "=")
		env := map[string]string{"STATESTORED_LISTEN": "127.0.0.1:0", name: value}
		getenv := func(name string) string { return env[name] }
		code := cli.Run(t.Context(), strings.Fields(c.line), getenv, nil, &stdout, &stderr)
		leaksPassword := strings.Contains(stderr.String(), "s3cret")
		if code != c.code || !strings.Contains(stderr.String(), c.says) || leaksPassword || stdout.Len() > 0 {
			t.Errorf("%s: exit %d: %s%s", c.line, code, &stdout, &stderr)
		}
	}
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	store := filepath.Join(t.TempDir(), "store.db")
	env := map[string]string{
		"STATESTORED_LISTEN":       "nonsense",
		"STATESTORED_STORE":        store + "\r",
		"STATESTORED_LOG_FORMAT":   "json",
		"STATESTORED_MAX_ENVELOPE": "1KiB",
	}
	ctx, stop := context.WithCancel(t.Context())
	var log testkit.Buffer
	exited := make(chan int)
	go func() {
		getenv := func(name string) string { return env[name] }
		exited <- cli.Run(ctx, []string{"serve", "--listen", "127.0.0.1:0"}, getenv, nil, &log, &log)
	}()
	testkit.Eventually(t, "the server logs", func() bool { return log.String() != "" })
	var line struct{ URL, Store string }
	testkit.Check(t, json.NewDecoder(strings.NewReader(log.String())).Decode(&line))

	c := teststore.Connect(t, line.URL)
	teststore.Register(t, c.Registry(), teststore.Pump11)
	_, err := c.Apply(ctx, teststore.JSON("Site.1.Pump", `{"rpm":1,"site":"`+strings.Repeat("x", 1024)+`"}`))
	testkit.WantError(t, err, statestore.ErrTooLarge, "1024")
	stop()
	if code := <-exited; code != 0 || line.Store != store {
		t.Errorf("exit %d: %s", code, &log)
	}
}
