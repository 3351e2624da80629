//go:build unix

package packaging_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const pump = "/v1/state/Site.1.Pump"

// mainConfig keeps nginx to one process and to its own folder.
const mainConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include site.conf;
}
`

// A proxy is a test together with its nginx.
type proxy struct {
	*testing.T
	url, dir string
}

// startNginx runs nginx with a site's configuration, in which 127.0.0.1:8080 becomes a free port.
func startNginx(t *testing.T, site string) proxy {
	program := testkit.Program(t, "nginx")
	addr := testkit.FreeAddr(t)
	dir := t.TempDir()
	site = replace(t, site, "127.0.0.1:8080", addr)
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "site.conf"), []byte(site), 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(mainConfig), 0o600))

	var log testkit.Buffer
	cmd := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = &log
	process := testkit.Start(t, cmd)
	testkit.Eventually(t, "nginx listens", func() bool {
		if process.Exited() {
			t.Fatalf("nginx ended:\n%s", &log)
		}
		_, err := os.Stat(filepath.Join(dir, "nginx.pid")) // nginx writes it once it has the port.
		return err == nil
	})
	return proxy{t, "http://" + addr, dir}
}

// replace stops the test if text lacks old, so that nginx never runs with an address that is not the test's.
func replace(t *testing.T, text, old, with string) string {
	if !strings.Contains(text, old) {
		t.Fatalf("the configuration has no %q", old)
	}
	return strings.ReplaceAll(text, old, with)
}

// startShipped runs the shipped configuration in front of two addresses. nginx tries the first one first.
func startShipped(t *testing.T, first, second string) proxy {
	site := string(testkit.Read(t, "nginx.conf"))
	site = replace(t, site, "127.0.0.1:7470", first)
	site = replace(t, site, "127.0.0.1:7471", second)
	return startNginx(t, site)
}

// startServers serves one store at two addresses.
func startServers(t *testing.T) (store *statestore.Store, first, second string) {
	store = teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10, teststore.Pump11)
	serve := func() string { return strings.TrimPrefix(teststore.Serve(t, store), "http://") }
	return store, serve(), serve()
}

// open makes a request such as "GET /healthz", and fails the test unless the answer has the status.
func (p proxy) open(status int, line, body string, header http.Header) *http.Response {
	p.Helper()
	method, path, _ := strings.Cut(line, " ")
	req := testkit.Must(http.NewRequestWithContext(p.Context(), method, p.url+path, strings.NewReader(body)))
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(p, err)
	p.Cleanup(func() { testkit.Check(p, resp.Body.Close()) })
	if resp.StatusCode != status {
		p.Fatalf("%s: got %s, want %d", line, resp.Status, status)
	}
	return resp
}

// want is open for an answer whose body must have a phrase. It returns the answer's headers.
func (p proxy) want(status int, phrase, line, body string, header http.Header) http.Header {
	p.Helper()
	resp := p.open(status, line, body, header) //nolint:bodyclose // open closes it when the test ends.
	if got := string(testkit.Must(io.ReadAll(resp.Body))); !strings.Contains(got, phrase) {
		p.Errorf("%s: got %.300q, want %.300q", line, got, phrase)
	}
	return resp.Header
}

// largeEnvelope has headers that are close to the largest possible.
func largeEnvelope() avroenv.Envelope {
	return avroenv.Envelope{
		Topic:         topicpath.MustParse("Site.1.Pump"),
		MessageID:     strings.Repeat("m", 256),
		CorrelationID: strings.Repeat("c", 128),
		SessionID:     strings.Repeat("s", 128),
		Producer:      avroenv.Producer{ID: strings.Repeat("p", 1024)},
		Causation: avroenv.Causation{
			Topic:     topicpath.MustParse(strings.Repeat("Site."+strings.Repeat("é", 60)+".", 7) + "Pump"),
			MessageID: strings.Repeat("&", 256),
		},
		Attributes: map[string]string{"a": strings.Repeat("x", 8<<10-len("a="))},
	}
}

func TestNginxPassesWhatIsLarge(t *testing.T) {
	_, first, second := startServers(t)
	p := startShipped(t, first, second)
	sent := http.Header{}
	largeEnvelope().WriteHeader(sent)
	p.want(201, "revision", "PUT "+pump, `{"rpm":1}`, sent)
	got := p.want(200, "rpm", "GET "+pump, "", nil)
	for name := range sent {
		if got.Get(name) != sent.Get(name) {
			t.Errorf("%s has changed", name)
		}
	}
	p.want(200, "revision", "PUT "+pump, `{"rpm":2}`+strings.Repeat(" ", 2<<20), nil)
}

func TestNginxWithItsDefaultsPassesWholeEnvelopes(t *testing.T) {
	store, addr, _ := startServers(t)
	p := startNginx(t, fmt.Sprintf("server { listen 127.0.0.1:8080; location / { proxy_pass http://%s; } }", addr))
	env := largeEnvelope()
	testkit.Must(store.Apply(t.Context(), statestore.Op{Envelope: env, JSON: []byte(`{"rpm":1}`)}))
	p.want(200, env.Attributes["a"], "GET "+pump+"?format=entry", "", nil)
	p.want(200, env.Attributes["a"], "GET "+pump+"?format=envelope", "", nil)

	// At some size the attributes lose their header. No size falls between that one and nginx's limit.
	for size := 3400; size < 4100; size += 20 {
		op := teststore.JSON("Site.1.Pump", `{"rpm":1}`)
		op.Envelope.Attributes = map[string]string{"a": strings.Repeat("x", size)}
		testkit.Must(store.Apply(t.Context(), op))
		p.want(200, op.Envelope.Attributes["a"], "GET "+pump+"?format=envelope", "", nil)
	}
}

func TestNginxRepeatsNoWrite(t *testing.T) {
	for _, test := range []struct {
		line, body string
		header     http.Header
	}{
		{"PUT /v1/state/Site.2.Pump", `{"rpm":2}`, http.Header{"If-None-Match": {"*"}}},
		{"DELETE " + pump, "", http.Header{"If-Match": {"*"}}},
		{"POST /v1/txn", `{"ops":[{"topic":"Site.2.Pump","if_revision":0,"value":{"rpm":2}}]}`, nil},
	} {
		store, first, second := startServers(t)
		testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
		lossy := testkit.StartProxy(t, first)
		lossy.DropReplyTo("Site.")
		p := startShipped(t, lossy.Addr, second)
		p.want(504, `"outcome_unknown"`, test.line, test.body, test.header)
		p.want(412, `"revision_mismatch"`, test.line, test.body, test.header) // so the first one was stored
	}
}

func TestNginxRepeatsWhatIsSafe(t *testing.T) {
	_, first, second := startServers(t)
	startShipped(t, closedAddr(t), second).want(201, "revision", "PUT "+pump, `{"rpm":7}`, nil)

	for line, body := range map[string]string{"GET " + pump: "", "POST /v1/batch/get": `{"topics":["Site.1.Pump"]}`} {
		lossy := testkit.StartProxy(t, first)
		lossy.DropReplyTo("Site.")
		startShipped(t, lossy.Addr, second).want(200, `"rpm":7`, line, body, nil)
	}
}

// closedAddr returns an address that refuses connections. The port is the local end of a connection, so
// that no other test's server takes it meanwhile.
func closedAddr(t *testing.T) string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	conn := testkit.Must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() {
		testkit.Check(t, conn.Close())
		testkit.Check(t, listener.Close())
	})
	return conn.LocalAddr().String()
}

func TestNginxWithoutServers(t *testing.T) {
	p := startShipped(t, closedAddr(t), closedAddr(t))
	for range 2 { // By the second time, nginx has marked both servers as down.
		header := p.want(503, `"unavailable"`, "PUT /v1/state/Site.1.html", `{"rpm":1}`, nil)
		if got := header.Get("Content-Type"); got != "application/problem+json" {
			t.Errorf("the problem is in %s", got)
		}
	}
	_, err := teststore.Connect(t, p.url).Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`))
	testkit.WantError(t, err, statestore.ErrUnavailable)

	header := p.want(200, "retry: 1000\nevent: stale\n", "GET /v1/watch", "",
		http.Header{"Accept": {"text/event-stream"}})
	if got := header.Get("Content-Type"); got != "text/event-stream" {
		t.Errorf("an EventSource gets %s", got)
	}
}

func TestNginxPassesEventsAsTheyCome(t *testing.T) {
	_, first, second := startServers(t)
	p := startShipped(t, first, second)
	resp := p.open(200, "GET /v1/watch", "", nil) //nolint:bodyclose // open closes it when the test ends.
	lines := bufio.NewScanner(resp.Body)
	await := func(line string) {
		for lines.Text() != line {
			if !lines.Scan() {
				t.Fatalf("the stream ended before %q: %v", line, lines.Err())
			}
		}
	}
	await("event: synced")
	p.want(201, "revision", "PUT "+pump, `{"rpm":1}`, nil)
	await("event: put")
}

func TestNginxPassesThePersistentConnection(t *testing.T) {
	_, first, second := startServers(t)
	p := startShipped(t, first, second)
	c := teststore.Connect(t, p.url)
	for event, err := range c.Watch(t.Context(), statestore.WatchOptions{}) {
		testkit.Check(t, err)
		if event.Kind == statestore.EventPut {
			break
		}
		if event.Kind == statestore.EventSynced {
			testkit.Must(c.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
		}
	}
	testkit.Check(t, c.Close())

	var log string
	testkit.Eventually(t, "nginx logs the connection", func() bool {
		log = string(testkit.Read(t, filepath.Join(p.dir, "access.log")))
		return strings.Contains(log, "/v1/connect")
	})
	if !strings.Contains(log, `/v1/connect HTTP/1.1" 101`) {
		t.Errorf("nginx passed no WebSocket:\n%s", log)
	}
}
