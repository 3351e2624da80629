package httpapi_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestWhere(t *testing.T) {
	s := serve(t, teststore.Pump10)
	s.do(201, "PUT /v1/state/Site.1.Pump", `{"rpm":1}`)
	s.do(201, "PUT /v1/state/Site.2.Pump", `{"rpm":20}`)
	slow := "under=Site&where=" + url.QueryEscape("value.rpm < 10")

	testkit.WantJSON(t, s.do(200, "GET /v1/count", "").body, `{"count":2}`)
	testkit.WantJSON(t, s.do(200, "GET /v1/count?type=Pump&"+slow, "").body, `{"count":1}`)
	if body := s.do(200, "GET /v1/state?values=false&as=1&"+slow, "").body; strings.Count(body, `"topic"`) != 1 {
		t.Errorf("got %s", body)
	}
	s.refused(400, "invalid_expression", "column", "GET /v1/watch?where=value.rmp", "")
	s.refused(400, "invalid_request", "where is empty", "DELETE /v1/state?under=Site&where=", "")

	stream := s.watch(slow)
	stream.want(`event: put\ndata: {"topic":"Site.1.Pump".*`)
	stream.want(synced)
	revision := strings.Trim(s.do(200, "PUT /v1/state/Site.1.Pump", `{"rpm":10}`).header.Get("ETag"), `"`)
	stream.want(`event: delete\ndata: {"topic":"Site.1.Pump","revision":` + revision + `,"reason":"unmatched"}`)

	s.do(200, "PUT /v1/state/Site.2.Pump", `{"rpm":2}`)
	testkit.WantJSON(t, s.do(200, "DELETE /v1/state?"+slow, "").body, `{"deleted":1}`)
	s.do(200, "GET /v1/state/Site.1.Pump", "")
}
