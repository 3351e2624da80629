package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestHistoryInJSON(t *testing.T) {
	const history = "/v1/history/Site.1.Pump"
	s := serve(t)
	teststore.Register(t, s.store.Registry(), teststore.Pump10)
	s.do(201, "PUT /v1/topics/kept", `{"pattern":"Site.*.Pump","producer":"plc","history":5,"history_for":"1h"}`)
	s.equal(s.do(200, "GET "+history, "").body, `{"changes":[]}`+"\n")
	s.do(201, "PUT "+pump, `{"rpm":1}`, "Envelope-Producer: plc")
	entry := s.do(200, "GET "+pump+"?format=entry", "")
	storedAt := strings.Trim(entry.field("stored_at"), `"`)
	s.equal(s.do(200, "GET "+pump+"?at="+storedAt, "").body, `{"rpm":1}`+"\n")
	s.do(204, "DELETE "+pump, "")

	first := s.do(200, "GET "+history+"?limit=1", "")
	if !strings.Contains(first.body, `"actor":"anonymous","reason":"deleted"}],"next":`) {
		t.Error(first.body)
	}
	second := s.do(200, "GET "+history+"?cursor="+strings.Trim(first.field("next"), `"`), "")
	testkit.WantJSON(t, second.body, fmt.Sprintf(
		`{"changes":[{"kind":"put","revision":%s,"stored_at":%q,"actor":"plc","entry":%s}]}`,
		entry.field("revision"), storedAt, entry.body))

	s.refused(404, "history_not_kept", "2001-01-01", "GET "+pump+"?at=2001-01-01T00:00:00Z", "")
	s.refused(404, "topic_not_found", "held no value", "GET "+pump+"?at=9999-01-01T00:00:00Z", "")
	s.refused(400, "invalid_request", "is no time", "GET "+pump+"?at=", "")
	s.refused(400, "invalid_request", "since", "GET "+history+"?since=monday", "")
	s.refused(400, "invalid_request", "", "GET "+history+"?limit=1001", "")
}
