package httpapi_test

import (
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
)

const asEventSource = "Accept: text/event-stream"

func TestAnEventSourceIsAskedToReconnect(t *testing.T) {
	s := serveTo(t, caller.Access{MaxConnections: 10})
	for range 9 { // as many streams as the server admits
		s.watch("").want(synced)
	}
	for _, path := range []string{"/v1/watch", "/v1/events"} {
		s.stream(path, asEventSource).want("retry: 1000\nevent: stale\ndata: .*\"overloaded\".*")
	}
	s.refused(429, "overloaded", "", "GET /v1/watch", "")
	s.refused(429, "overloaded", "", "GET /v1/watch", "", asEventSource+", application/problem+json")
	s.refused(429, "overloaded", "", "GET /v1/watch?format=avro", "", asEventSource)
	s.refused(400, "invalid_request", "", "GET /v1/watch?colour=red", "", asEventSource)
	const counted = `statestored_requests_total{route="GET /v1/watch",status="429"} 4`
	testkit.Eventually(t, "every refusal is counted", func() bool {
		return strings.Contains(s.do(200, "GET /metrics", "").body, counted)
	})
}
