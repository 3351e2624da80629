package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// checkOldServerIsFenced starts today's server on a Redis that the release's server is still using.
// From then on the old server takes no write, in any tenant or partition, and is not ready.
func checkOldServerIsFenced(t *testing.T, released, today version) {
	dir := t.TempDir()
	tokenFile := filepath.Join(dir, "tokens.jsonl")
	schema := filepath.Join(released.source, "schemas", "examples", "Battery_v1.0.avsc")
	tokens := map[string]string{}
	for _, tenant := range []string{"default", "acme", "new"} {
		tokens[tenant] = strings.TrimSpace(mustRun(t, dir, released.statestored, "token", "new",
			"--token-file", tokenFile, "--identity", "ops", "--tenant", tenant, "--scope", "admin"))
	}
	register := func(s server, tenant string) {
		mustRun(t, dir, released.statestored, "schema", "add", schema, "--server", s.url, "--token", tokens[tenant])
	}
	// want sends a request as a tenant, and checks that the answer has a status and contains a text.
	want := func(s server, tenant string, r request, text string) {
		t.Helper()
		r.header += "Content-Type: application/json\nAuthorization: Bearer " + tokens[tenant]
		if got := r.send(t, s.url); got.status != r.status || !strings.Contains(got.body, text) {
			t.Errorf("%s %s in %s: got %d %s, want %d and %q", r.method, r.path, tenant, got.status, got.body, r.status, text)
		}
	}
	paths := []string{"/v1/state/Site.1.Battery", "/v1/state/Site.2.Battery", "/v1/state/Site.3.Battery", "/v1/state/Site.4.Battery"}
	const firstID = "Idempotency-Key: first\n"

	store := testkit.StartRedis(t).URL()
	old := released.serve(t, store, "--token-file", tokenFile, "--partitions", "3")
	for _, tenant := range []string{"default", "acme"} {
		register(old, tenant)
		for _, path := range paths {
			want(old, tenant, request{201, "PUT", path, firstID, `{"percent":1}`}, "applied")
		}
	}

	// Today's server has not been asked for the tenant acme yet, but must have fenced it.
	upgraded := today.serve(t, store, "--token-file", tokenFile)
	register(upgraded, "new")
	if ready := (request{method: "GET", path: "/readyz"}).send(t, old.url); ready.status < 500 {
		t.Errorf("the old server is ready: %d %s", ready.status, ready.body)
	}
	for tenant := range tokens {
		for _, path := range paths {
			want(old, tenant, request{500, "PUT", path, "", `{"percent":2}`}, "internal")
			want(old, tenant, request{500, "DELETE", path, "", ""}, "internal")
		}
	}
	testkit.Eventually(t, "the old server's log says what to do", func() bool {
		return strings.Contains(old.log.String(), "upgrade statestored")
	})

	for _, tenant := range []string{"default", "acme"} {
		for _, path := range paths {
			want(upgraded, tenant, request{200, "GET", path, "", ""}, `{"percent":1}`)
			want(upgraded, tenant, request{200, "PUT", path, "Idempotency-Key: second\n", `{"percent":3}`}, "applied")
			want(upgraded, tenant, request{200, "PUT", path, firstID, `{"percent":1}`}, "duplicate")
			// Until it is replaced, the old server still reads what the new one writes.
			want(old, tenant, request{200, "GET", path, "", ""}, `{"percent":3}`)
		}
	}
	mustRun(t, dir, today.statestored, "verify", "--store", store)
}

// checkOldServerDeliversNothing asks a fenced server for a message whose schema it cannot know.
// If it leased that message, it would use up the message's only delivery.
// It cannot settle the message either, nor count the backlog.
func checkOldServerDeliversNothing(t *testing.T, released, today version) {
	want := func(s server, r request, text string) (body string) {
		t.Helper()
		r.header = "Content-Type: application/json"
		got := r.send(t, s.url)
		if got.status != r.status || !strings.Contains(got.body, text) {
			t.Fatalf("%s %s: got %d %s, want %d and %q", r.method, r.path, got.status, got.body, r.status, text)
		}
		return got.body
	}
	// The status is 503 until the old server has polled the registry and met the fence there, and may then be 500.
	wantFailure := func(s server, method, path string) {
		t.Helper()
		if got := (request{method: method, path: path}).send(t, s.url); got.status < 500 {
			t.Fatalf("%s %s: got %d %s, want a failure", method, path, got.status, got.body)
		}
	}
	const jobs = "/v1/subscriptions/jobs"

	redis := testkit.StartRedis(t)
	store := redis.URL()
	old := released.serve(t, store)
	want(old, request{201, "PUT", jobs, "", `{"pattern":"Site.>","lease":"1h","max_deliveries":1}`}, "jobs")

	upgraded := today.serve(t, store)
	schema := filepath.Join(released.source, "schemas", "examples", "Battery_v1.0.avsc")
	mustRun(t, t.TempDir(), today.statestored, "schema", "add", schema, "--server", upgraded.url)
	want(upgraded, request{201, "PUT", "/v1/state/Site.1.Battery", "", `{"percent":1}`}, "applied")

	wantFailure(old, "POST", jobs+"/receive")
	received := want(upgraded, request{200, "POST", jobs + "/receive", "", ""}, `"delivery_count":1`)

	completion := `{"settlements":[{"action":"complete",` + receiptField.FindString(received) + `}]}`
	want(old, request{200, "POST", jobs + "/settle", "", completion}, "outcome_unknown")
	wantFailure(old, "GET", jobs)
	want(upgraded, request{200, "GET", jobs, "", ""}, `"in_flight":1`)
	want(upgraded, request{200, "POST", jobs + "/settle", "", completion}, "Site.1.Battery")
	want(upgraded, request{200, "GET", jobs, "", ""}, `"in_flight":0`)

	want(upgraded, request{204, "DELETE", jobs, "", ""}, "")
	testkit.Eventually(t, "the queue's keys are gone, with its fences", func() bool {
		return len(testkit.Must(redis.Admin.Keys(t.Context(), "*:queue:*").Result())) == 0
	})
}

// checkNewStoreIsRefused has the release open a store that today's build has upgraded, and import today's export.
func checkNewStoreIsRefused(t *testing.T, released, today version) {
	for name, newStore := range engines {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			store := newStore(t)
			released.serve(t, store).Kill()
			mustRun(t, dir, today.statestored, "export", "backup.jsonl", "--store", store)

			got := run(t, dir, released.statestored, "serve", "--listen", "127.0.0.1:0", "--store", store)
			if got.exitCode == 0 || !strings.Contains(got.stderr, "the store has format 2, but this build reads only up to format 1") {
				t.Errorf("serve: got %+v", got)
			}
			got = run(t, dir, released.statestored, "import", "backup.jsonl", "--store", newFile(t))
			if got.exitCode == 0 || !strings.Contains(got.stderr, "line 2 of the export") {
				t.Errorf("import: got %+v", got)
			}
		})
	}
}
