package cli_test

import (
	"errors"
	"sync"

	"context"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/cli"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func noEnvironment(string) string { return "" }

// run returns a command's output, and checks its exit code.
func run(t *testing.T, want int, line string) string {
	t.Helper()
	var out strings.Builder
	if code := cli.Run(t.Context(), strings.Fields(line), noEnvironment, nil, &out, &out); code != want {
		t.Fatalf("%s: exit %d, want %d: %s", line, code, want, &out)
	}
	return out.String()
}

// serve runs a server on a free port until the test ends, or until stop is called.
// stop waits for the server to end, and checks its exit code.
func serve(t *testing.T, flags string) (url string, log *testkit.Buffer, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	log = new(testkit.Buffer)
	exited := make(chan int, 1)
	go func() {
		exited <- cli.Run(ctx, strings.Fields("serve --listen 127.0.0.1:0 "+flags), noEnvironment, nil, log, log)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if code := <-exited; code != 0 {
			t.Errorf("the server exited with %d: %s", code, log)
		}
	})
	t.Cleanup(stop)
	listening := regexp.MustCompile(`url=(\S+)`)
	testkit.Eventually(t, "the server listens", func() bool {
		if len(exited) > 0 {
			t.Fatal("the server has ended")
		}
		return listening.MatchString(log.String())
	})
	return listening.FindStringSubmatch(log.String())[1], log, stop
}

// certify writes a new cert.pem and key.pem, and returns a client that trusts only them.
func certify(t *testing.T) *http.Client {
	config := testkit.Certify(t, ".").Config
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
}

// firstWatchError returns the error that comes with the first event of a watch.
func firstWatchError(t *testing.T, c *client.Client) error {
	for _, err := range c.Watch(t.Context(), statestore.WatchOptions{}) {
		return err
	}
	return errors.New("the watch ended without an event")
}

func TestTLSAndTokens(t *testing.T) {
	t.Chdir(t.TempDir())
	trusting := certify(t)
	issuer := testkit.StartIssuer(t)
	static := strings.TrimSpace(run(t, 0, "token new --token-file tokens --identity ops --scope admin --expires-in 1d"))
	url, log, stop := serve(t, "--log-level debug --tls-cert cert.pem --tls-key key.pem --token-file tokens "+
		"--oidc-audience statestored --oidc-issuer "+issuer.URL)

	wantErrors := map[string]error{
		static: nil,
		issuer.Sign(testkit.Claims{"scope": "admin"}): nil,
		issuer.Sign(testkit.Claims{"aud": "other"}):   statestore.ErrUnauthenticated,
		"sst_mistyped": statestore.ErrUnauthenticated,
	}
	for token, want := range wantErrors {
		c := teststore.ConnectWith(t, url, client.Options{HTTPClient: trusting, Token: token})
		for range 101 { // After 100 calls, the client opens its persistent connection.
			testkit.WantError(t, firstWatchError(t, c), want)
		}
	}
	renewed := teststore.ConnectWith(t, url, client.Options{HTTPClient: certify(t)})
	testkit.Eventually(t, "the new certificate is served", func() bool { return renewed.Ping(t.Context()) == nil })

	stop() // A request is logged when it ends, so only now is the log whole.
	for token := range wantErrors {
		if strings.Contains(log.String(), token) {
			t.Errorf("the log holds a token: %s", log)
		}
	}
}

func TestSync(t *testing.T) {
	t.Chdir(t.TempDir())
	admin := run(t, 0, "token new --token-file tokens --identity ops --scope admin")
	url, _, _ := serve(t, "--token-file tokens")
	checker := run(t, 0, "token new --token-file tokens --identity ci --scope registry")
	testkit.Check(t, os.Mkdir("registry", 0o700))
	testkit.Check(t, os.WriteFile("registry/pump.avsc", []byte(teststore.Pump10), 0o600))
	const catalogue = "topics: [{name: pumps, pattern: Site.*.Pump, producer: plc}]"
	testkit.Check(t, os.WriteFile("registry/topics.yaml", []byte(catalogue), 0o600))
	want := func(code int, flags, token, output string) {
		t.Helper()
		if got := run(t, code, "sync registry --server "+url+" --token "+token+flags); !strings.HasPrefix(got, output) {
			t.Errorf("got  %s\nwant %s", got, output)
		}
	}
	const changes = "+ schema_published plant.Pump 1.0 (initial)\n" +
		"+ topic_registered pumps (Site.*.Pump holds plant.Pump)\n"
	want(3, "--check", checker, changes+"Changes to apply: 2.")
	want(1, "", checker, `statestored: the token of "ci" may not`)
	want(0, "", admin, changes+"Changes applied: 2.")
	want(0, "--check", checker, "The folder and the server agree.")
	testkit.Check(t, os.Remove("registry/topics.yaml"))
	want(3, "--check", checker, "- only on the server: the definition pumps")
}

func TestRolesGiveScopes(t *testing.T) {
	t.Chdir(t.TempDir())
	wantOutput(t, 1, "serve --oidc-role ops=admin", "need --oidc-issuer")
	issuer := testkit.StartIssuer(t)
	url, _, _ := serve(t, "--oidc-scope-claim roles --oidc-role reader=registry,read:> --oidc-role ops=metrics "+
		"--oidc-audience statestored --oidc-issuer "+issuer.URL)
	for role, want := range map[string]error{"reader": nil, "ops": statestore.ErrForbidden} {
		token := issuer.Sign(testkit.Claims{"roles": []string{role}})
		_, err := teststore.ConnectWith(t, url, client.Options{Token: token}).Registry().Types(t.Context())
		testkit.WantError(t, err, want)
	}
}
