package httpapi_test

import (
	"regexp"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

func (s server) matches(got, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		s.Errorf("got  %s\nwant %s", got, pattern)
	}
}

func serveSilos(t *testing.T) server {
	s := serve(t, teststore.Silo1, teststore.Silo2)
	teststore.SetConversions(t, s.store, teststore.SiloDown)
	s.do(201, "PUT /v1/subscriptions/all", `{"pattern":">"}`)
	s.do(201, "PUT /v1/state/Site.1.Silo?version=2", `{"kilos":1000}`)
	s.do(201, "PUT /v1/state/Site.2.Silo?version=2", teststore.HugeSilo)
	return s
}

const hugeSiloFails = `{"topic":"Site.2.Silo","revision":\d+,"problem":{[^}]*"code":"invalid_payload"[^}]*tonnes[^}]*}}`

func TestAsConvertsInJSON(t *testing.T) {
	s := serveSilos(t)
	// A conversion can change while the revision stays, so a converted value is always sent.
	etag := s.do(200, "GET /v1/state/Site.1.Silo", "").header.Get("ETag")
	s.equal(s.do(200, "GET /v1/state/Site.1.Silo?as=1.0", "", "If-None-Match: "+etag).body, `{"tonnes":1}`+"\n")
	s.refused(422, "invalid_payload", "tonnes", "GET /v1/state/Site.2.Silo?as=1", "")

	page := s.do(200, "GET /v1/state?as=1", "")
	s.matches(page.field("entries"), `^\[{"topic":"Site.1.Silo".*"version":"1.0".*"value":{"tonnes":1}}\]$`)
	s.matches(page.field("unreadable"), `^\[`+hugeSiloFails+`\]$`)
	s.equal(s.do(200, "GET /v1/state", "", "Accept-Majors: Silo_v1").body, page.body)

	stream := s.watch("as=1")
	stream.want(`event: put\ndata: .*"value":{"tonnes":1}}`)
	stream.want(`event: unreadable\ndata: ` + hugeSiloFails)

	messages := s.do(200, "POST /v1/subscriptions/all/receive?max=2&as=1", "").body
	s.matches(messages, `"kind":"put".*"value":{"tonnes":1}`)
	s.matches(messages, `"kind":"unreadable","topic":"Site.2.Silo","revision":\d+,"problem":{.*"receipt":"`)
}

func TestTheFirstBinaryMessagesDoNotHideAFailedConversion(t *testing.T) {
	s := serveSilos(t)
	s.refused(422, "invalid_payload", "Site.2.Silo", "GET /v1/state?as=1&format=avro", "")
	body := s.do(200, "POST /v1/subscriptions/all/receive?max=2&as=1&format=avro", "").body
	if m := testkit.Must(wire.ReadMessages([]byte(body)))[1]; m.Kind != statestore.EventUnreadable {
		t.Errorf("got %+v", m)
	}
}

func TestMigrateInJSON(t *testing.T) {
	s := serveSilos(t)
	const migrate = "POST /v1/types/Silo/migrate"
	s.refused(400, "invalid_request", "a major to go to", migrate, "")
	s.refused(400, "invalid_request", "whole number", migrate+"?to=1.0", "")
	s.refused(400, "invalid_request", "convert", migrate+"?to=1&dry_run", `{"convert":{}}`)
	s.equal(s.do(200, migrate+"?to=1&under=Site.1&dry_run", "").body, `{"migrated":1,"failed":[],"samples":[`+
		`{"topic":"Site.1.Silo","from":"2.0","to":"1.0","before":{"kilos":1000},"after":{"tonnes":1}}]}`+"\n")

	first := s.do(200, migrate+"?to=1&limit=1", "")
	s.equal(first.field("migrated"), "1")
	s.matches(s.do(200, migrate+"?to=1&cursor="+first.text("next"), "").body, `^{"migrated":0,"failed":\[`+hugeSiloFails+`\]}`)
}
