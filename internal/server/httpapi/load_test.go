package httpapi_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/httpapi"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func (s server) hasMetric(line string) bool {
	return strings.Contains(s.do(200, "GET /metrics", "").body, "\nstatestored_"+line+"\n")
}

func TestAWatchKeepsItsConnectionOnAFullServer(t *testing.T) {
	s := serveTo(t, caller.Access{MaxConnections: 2}, teststore.Pump10)
	watch := s.watch("")
	watch.want(synced)

	address := strings.TrimPrefix(s.url, "http://")
	silent := testkit.Must(net.Dial("tcp", address))
	newcomer := testkit.Must(net.Dial("tcp", address))
	_, _ = io.ReadAll(silent) // It ends with or without an error, once the server hangs up.
	testkit.Check(t, errors.Join(silent.Close(), newcomer.Close()))

	testkit.Must(s.store.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
	watch.want("event: put\n.*")
}

func TestTooManyStreamsAreRefused(t *testing.T) {
	s := serveTo(t, caller.Access{MaxConnections: 10})
	for range 9 {
		s.watch("").want(synced)
	}
	s.equal(s.do(429, "GET /v1/watch", "").header.Get("Retry-After"), "1")
	s.do(200, "GET /v1/state", "")
}

func TestLargeBodiesAreShed(t *testing.T) {
	t.Parallel() // Each refusal comes after a wait.
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	gateway := caller.NewGateway(store, caller.Access{}, quiet)
	web := httptest.NewServer(httpapi.New(gateway, quiet))
	defer web.Close()
	s := server{t, web.URL, store}
	large := `{"rpm":1,"site":"` + strings.Repeat("x", 200_000) + `"}`
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", large)))

	hog := gateway.Begin(t.Context(), gateway.UnknownRoute(), "GET", "/")
	testkit.Check(t, hog.HoldAnswer(caller.DefaultMaxMemory))
	s.refused(429, "overloaded", "large", "PUT "+pump, large)
	s.equal(s.do(429, "GET "+pump, "").header.Get("ETag"), "")
	s.do(201, "PUT /v1/state/Site.2.Pump", `{"rpm":1}`)
	s.do(200, "GET /v1/state/Site.2.Pump", "")

	hog.End(http.StatusOK)
	s.do(200, "PUT "+pump, large)
	s.do(200, "GET "+pump, "")
}

func TestMetrics(t *testing.T) {
	s := serve(t, teststore.Pump10)
	s.do(201, "PUT /v1/topics/pumps", `{"pattern":"Site.*.Pump","producer":"plc"}`)
	watch := s.watch("")
	watch.want(synced)
	s.do(201, "PUT "+pump, `{"rpm":1}`, "Envelope-Producer: plc")
	s.do(403, "PUT "+pump, `{"rpm":1}`)
	s.do(200, "POST /v1/batch/put",
		`{"entries":[{"topic":"Yard.1.Pump","value":{}},{"topic":"Yard.1.Madeup","value":{}}]}`)
	s.do(200, "GET "+pump, "")
	s.do(404, "GET /madeup", "")
	watch.want("event: put\n.*")
	for _, line := range []string{
		`requests_total{route="PUT /v1/state/*",status="201"} 1`,
		`requests_total{route="(none)",status="404"} 1`,
		`request_duration_seconds_count{route="PUT /v1/state/*"} 2`,
		`batch_size_sum{kind="commit"} 1`,
		`batch_size_sum{kind="read"} 1`,
		`rejections_total{code="forbidden",definition="pumps",tenant="default",type="plant.Pump"} 1`,
		`rejections_total{code="invalid_payload",definition="",tenant="default",type="plant.Pump"} 1`,
		`rejections_total{code="type_not_found",definition="",tenant="default",type=""} 1`,
		`watchers 1`,
		`watch_lag_seconds_count 1`,
		`definitions{state="active"} 1`,
		`definitions{state="retired"} 0`,
		`storage_losses_total{what="values"} 0`,
	} {
		testkit.Eventually(t, line, func() bool { return s.hasMetric(line) })
	}
	if body := s.do(200, "GET /metrics", "").body; strings.Contains(strings.ToLower(body), "madeup") {
		t.Errorf("a label comes from a request:\n%s", body)
	}
}
