package httpapi_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestDefinitionRoutes(t *testing.T) {
	s := serve(t, teststore.Pump10)
	const fields = `"pattern":"Site.*.Pump","producer":"plc-{Site}","consumers":[{"id":"web","majors":[1]}],"ttl":"30d"`
	created := s.do(201, "PUT /v1/topics/pumps", "{"+fields+"}")
	testkit.WantJSON(t, created.body, `{"name":"pumps","type":"plant.Pump","state":"active",`+fields+"}")
	s.equal(s.do(200, "PUT /v1/topics/pumps", created.body).body, created.body)
	testkit.WantJSON(t, s.do(200, "GET /v1/topics?producer=plc-1&consumer=web&type=Pump&state=active", "").body,
		`{"topics":[`+created.body+`]}`)
	s.refused(400, "invalid_request", "the request is for the name", "PUT /v1/topics/other", created.body)
	s.refused(400, "invalid_request", `"owner"`, "PUT /v1/topics/other", `{"owner":"me"}`)
	s.refused(400, "invalid_request", "ttl must be a string", "PUT /v1/topics/other", `{"ttl":60}`)
	s.refused(409, "definition_conflict", "both match", "PUT /v1/topics/other", "{"+fields+"}")
	s.refused(404, "definition_not_found", "other", "GET /v1/topics/other", "")
	s.refused(403, "forbidden", "plc-1", "PUT "+pump, `{"rpm":1}`)
	s.equal(s.do(201, "PUT "+pump, `{"rpm":1}`, "Envelope-Producer: plc-1").header.Get("Sunset"), "")

	s.do(201, "POST /v1/schemas", teststore.Pump20)
	refusal := s.refused(409, "not_active", "pending", "PUT "+pump+"?version=2", `{"hertz":1}`,
		"Envelope-Producer: plc-1")
	s.equal(fmt.Sprint(refusal.WaitingFor), "[web]")
	s.equal(s.do(200, "GET /v1/types/Pump/versions/2", "").field("waiting_for"), `["web"]`)
	s.equal(s.do(200, "GET /v1/resolve/Site.1.Pump", "").text("version"), "1.0")
	s.refused(400, "invalid_request", "whole number", "PUT /v1/types/Pump/majors/v2/acknowledgements/web", "")

	deprecatedAt := testkit.Must(time.Parse(time.RFC3339, s.do(200, "PUT /v1/topics/pumps/state",
		`{"state":"deprecated","deprecation_window":"7d"}`).text("deprecated_at")))
	for _, line := range []string{"GET " + pump, "PUT " + pump, "POST /v1/validate/Site.1.Pump",
		"GET /v1/resolve/Site.1.Pump"} {
		h := s.do(200, line, `{"rpm":1}`, "Envelope-Producer: plc-1").header
		s.equal(h.Get("Deprecation"), fmt.Sprint("@", deprecatedAt.Unix()))
		s.equal(h.Get("Sunset"), deprecatedAt.AddDate(0, 0, 7).Format(http.TimeFormat))
	}
}

func TestEventsArePagedAndFollowed(t *testing.T) {
	s := serve(t, teststore.Pump10, teststore.Pump11)
	page := s.do(200, "GET /v1/events?limit=1", "")
	first := testkit.Must(s.store.Registry().Type(t.Context(), "Pump")).Versions[0]
	testkit.WantJSON(t, page.body,
		fmt.Sprintf(`{"latest":2,"events":[{"sequence":1,"kind":"schema_published","at":%q,"actor":"local",`+
			`"type":"plant.Pump","version":"1.0","fingerprint":"%s","id":1795726795,"compatibility":"initial"}]}`,
			first.PublishedAt.Format(time.RFC3339Nano), first.Fingerprint))
	s.equal(s.do(200, "GET /v1/events?after=2&wait=1ms", "").field("events"), "[]")
	s.refused(400, "invalid_request", "from 0 to 2", "GET /v1/events?after=3&format=sse", "")
	s.refused(400, "invalid_request", "a minute", "GET /v1/events?wait=1h", "")

	stream := s.stream("/v1/events?after=0", "Accept: text/event-stream", "Last-Event-ID: 1")
	stream.want(`id: 2\nevent: schema_published\ndata: .*"1\.1".*`)
	s.do(200, "PUT /v1/types/Pump/config", `{"compatibility":"backward"}`)
	stream.want(`id: 3\nevent: type_configured\ndata: .*"actor":"anonymous".*`)
}

func TestAFolderIsBounded(t *testing.T) {
	s := serve(t)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	testkit.Must(testkit.Must(archive.Create("a.avsc")).Write(make([]byte, folder.MaxSize+1)))
	testkit.Check(t, archive.Close())
	s.refused(413, "too_large", "together", "POST /v1/sync", packed.String())
	s.refused(400, "invalid_request", "zip", "POST /v1/sync", "topics: []")
}
