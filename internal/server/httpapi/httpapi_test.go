package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/caller"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var record, field = testkit.Record, testkit.Field

var quiet = slog.New(slog.DiscardHandler)

const pump = "/v1/state/Site.1.Pump"

// A server is a test together with its store and the store's URL.
type server struct {
	*testing.T
	url   string
	store *statestore.Store
}

// serve starts a server without authentication, on a new store that has the schemas.
func serve(t *testing.T, schemas ...string) server { return serveTo(t, caller.Access{}, schemas...) }

func serveTo(t *testing.T, access caller.Access, schemas ...string) server {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), schemas...)
	return server{t, teststore.ServeTo(t, store, access), store}
}

type response struct {
	header http.Header
	body   string
}

func (s server) request(line, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	req := testkit.Must(http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	req.Host = req.Header.Get("Host")
	return testkit.Must(http.DefaultClient.Do(req))
}

// do makes a request, and stops the test unless the answer has that status. It takes a line such
// as "GET /healthz", and headers such as "Accept: */*".
func (s server) do(status int, line, body string, headers ...string) response {
	s.Helper()
	resp := s.request(line, body, headers...)
	defer func() { testkit.Check(s, resp.Body.Close()) }()
	r := response{resp.Header, string(testkit.Must(io.ReadAll(resp.Body)))}
	if resp.StatusCode != status {
		s.Fatalf("%s %v: status %d, want %d: %.300s", line, headers, resp.StatusCode, status, r.body)
	}
	return r
}

// refused is do for a request that must fail with a code, and with a detail that contains says.
func (s server) refused(status int, code, says, line, body string, headers ...string) wire.Problem {
	s.Helper()
	r := s.do(status, line, body, headers...)
	var p wire.Problem
	testkit.Check(s, json.Unmarshal([]byte(r.body), &p))
	s.equal(r.header.Get("Content-Type"), "application/problem+json")
	if p.Code != code || p.Status != status || !strings.Contains(p.Detail, says) {
		s.Errorf("%s: got %s; want %s that says %q", line, r.body, code, says)
	}
	return p
}

// field returns a member of the JSON body, as JSON.
func (r response) field(name string) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(r.body), &fields); err != nil {
		panic(err)
	}
	return string(fields[name])
}

func (r response) text(name string) string { return strings.Trim(r.field(name), `"`) }

func (s server) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEveryFormatReadsEveryOther(t *testing.T) {
	schema := record("Pump_v1", field("note", `["null","string"]`),
		field("at", testkit.Logical("long", "timestamp-millis")))
	s, fp := serve(t, schema), testkit.Must(fingerprint.Of(schema))
	const payload, plain = "\x02\x06<é\x02", `{"note":"<é","at":"1970-01-01T00:00:00.001Z"}`
	env := testkit.WithAllFields(avroenv.Envelope{Topic: topicpath.MustParse("Site.1.Pump"), Fingerprint: fp,
		Payload: []byte(payload)})
	env.MessageID, env.Sequence = "", 0 // each would refuse a second write
	bodies := map[wire.Format]string{
		wire.JSON:         plain + "\n",
		wire.AvroJSON:     `{"note":{"string":"<é"},"at":1}` + "\n",
		wire.Avro:         payload,
		wire.SingleObject: string(avroenv.AppendSingleObject(nil, fp, env.Payload)),
		wire.Envelope:     string(testkit.Must(env.MarshalBinary())),
		wire.Entry:        string(testkit.Must(json.Marshal(avroenv.JSONEntry{Envelope: env, Value: []byte(plain)}))),
	}
	sent := http.Header{}
	env.WriteHeader(sent)
	for in, body := range bodies {
		headers := []string{"Content-Type: " + in.MediaType}
		for name := range sent {
			if in != wire.Envelope && in != wire.Entry {
				headers = append(headers, name+": "+sent.Get(name))
			}
		}
		s.do(204, "DELETE "+pump, "")
		s.do(201, "PUT "+pump, body, headers...)
		revision := s.do(200, "PUT "+pump+"?format="+in.Name, body,
			append(headers[1:], "Content-Type: image/png")...).field("revision")
		for out, want := range bodies {
			got := s.do(200, "GET "+pump, "", "Accept: "+out.MediaType)
			s.equal(s.do(200, "GET "+pump+"?format="+out.Name, "").body, got.body)
			s.equal(fmt.Sprint(got.header["Etag"], got.header["Avro-Type"], got.header["Avro-Version"],
				got.header["Content-Type"]),
				`["`+revision+`"] [Pump] [1.0] [`+out.MediaType+`]`)
			for name := range sent {
				s.equal(got.header.Get(name), sent.Get(name))
			}
			if out == wire.Entry {
				want = fmt.Sprintf(`{"revision":%s,"type":"Pump","version":"1.0","expires_at":%s,"stored_at":%s,%s`,
					revision, got.field("expires_at"), got.field("stored_at"), want[1:])
				testkit.WantJSON(t, got.body, want)
				revision = s.do(200, "PUT "+pump+"?format=entry",
					got.body).field("revision") // an entry can be put back
				continue
			}
			s.equal(got.body, want)
		}
	}
}

func TestNegotiation(t *testing.T) {
	s, fp := serve(t, teststore.Pump10), testkit.Must(fingerprint.Of(teststore.Pump10))
	s.do(201, "PUT "+pump, `{"rpm":1}`, "Content-Type: application/x-www-form-urlencoded")
	s.do(200, "PUT "+pump, `{"rpm":1}`, "Content-Type: Text/Plain; charset=utf-8")
	s.do(200, "PUT "+pump, "\x02", "Content-Type: application/octet-stream",
		"Avro-Fingerprint: "+strings.ToUpper(fp.String()))
	s.do(200, "PUT "+pump, string(avroenv.AppendSingleObject(nil, fp, []byte{2})),
		"Content-Type: application/octet-stream")
	for accept, want := range map[string]wire.Format{
		"text/html,application/xhtml+xml,*/*;q=0.8":      wire.JSON,
		"*/*, application/avro":                          wire.Avro,
		"application/avro; q=0.5, application/avro+json": wire.AvroJSON,
		"application/json;q=0, application/octet-stream": wire.SingleObject,
	} {
		s.equal(s.do(200, "GET "+pump, "", "Accept: "+accept).header.Get("Content-Type"), want.MediaType)
	}
	head := s.do(200, "HEAD "+pump, "")
	s.equal(head.body+head.header.Get("Content-Length"), fmt.Sprint(len(`{"rpm":1}`+"\n")))
	s.do(304, "GET "+pump, "", `If-None-Match: "1", W/`+head.header.Get("ETag"))
	s.do(200, "GET "+pump, "", `If-None-Match: "1"`)
}

func TestSavedFormsGiveTheSameResult(t *testing.T) {
	s := serve(t, teststore.Pump11)
	s.do(201, "PUT "+pump, `{"rpm":0}`)
	for path, text := range map[string]string{pump: "{\n\"rpm\":1,\"site\":\"Köln\"\n}",
		pump + "?format=entry": "{\"value\":\n{\"rpm\":1,\"site\":\"Köln\"}}"} {
		for _, saved := range testkit.SavedForms(text) {
			s.do(200, "PUT "+path, string(saved))
			s.equal(s.do(200, "GET "+pump, "").body, `{"rpm":1,"site":"Köln"}`+"\n")
		}
	}
}

func TestAs(t *testing.T) {
	s := serve(t, teststore.Pump10, teststore.Pump11, teststore.Pump20, record("Valve_v1"))
	fp11 := testkit.Must(fingerprint.Of(teststore.Pump11)).String()
	s.do(201, "PUT "+pump+"?version=1.0", `{"rpm":5}`)
	for _, as := range []string{"1.1", "1", fp11} {
		got := s.do(200, "GET "+pump+"?as="+as, "")
		s.equal(got.body+got.header.Get("Avro-Version")+got.header.Get("Avro-Fingerprint"),
			`{"rpm":5,"site":"here"}`+"\n1.1"+fp11)
	}
	cached := "If-None-Match: " + s.do(200, "GET "+pump, "").header.Get("ETag")
	s.do(304, "GET "+pump+"?as=1.1", "", cached)
	s.do(200, "GET "+pump+"?as=1", "", cached) // may have meant 1.0 when it was cached
	s.equal(s.do(200, "GET "+pump+"?as=1&format=avro", "").body, "\x0a\x08here")
	if list := s.do(200, "GET /v1/state?as=1.1", "").body; !strings.Contains(list, `"value":{"rpm":5,"site":"here"}`) {
		t.Errorf("got %s", list)
	}
	s.refused(409, "major_mismatch", "Site.1.Pump", "GET "+pump+"?as=2", "")
	s.refused(409, "major_mismatch", "Site.1.Pump", "GET /v1/state?as=2.0", "")
	s.refused(409, "type_mismatch", "Valve",
		"GET "+pump+"?as="+testkit.Must(fingerprint.Of(record("Valve_v1"))).String(), "")
	s.refused(404, "schema_not_found", "1.7", "GET "+pump+"?as=1.7", "")

	// An old reader would see its default for the renamed field, so it is refused.
	s.do(200, "PUT /v1/types/Pump/config", `{"compatibility":"backward"}`)
	s.do(201, "POST /v1/schemas",
		record("plant.Pump_v1", field("rpm", "int"), field("place", "string", `"default":""`, `"aliases":["site"]`)))
	s.do(200, "PUT "+pump, `{"rpm":5,"place":"there"}`)
	s.equal(s.do(200, "GET "+pump+"?as=1.0", "").body, `{"rpm":5}`+"\n")
	s.refused(409, "incompatible_schema", "field site", "GET "+pump+"?as=1.1", "")
}

func TestRegistryRoutes(t *testing.T) {
	s := serve(t)
	s.equal(s.do(200, "GET /v1/types", "").body, `{"types":[]}`+"\n")
	s.do(201, "POST /v1/schemas?dry_run=true", teststore.Pump10)
	created := s.do(201, "POST /v1/schemas", teststore.Pump10)
	fp := testkit.Must(fingerprint.Of(teststore.Pump10))
	publication := fmt.Sprintf(`"type":"plant.Pump","name":"plant.Pump_v1","version":"1.0","fingerprint":"%s"`, fp)
	publication += `,"id":1795726795`
	changedAt := `"status_changed_at":` + created.field("published_at")
	status := `"compatibility":"initial","status":"active","published_at":` + created.field("published_at") + `,` +
		changedAt
	testkit.WantJSON(t, created.body, "{"+publication+","+status+"}")
	s.equal(s.do(200, "POST /v1/schemas", teststore.Pump10).body, created.body)

	sha := fmt.Sprintf("%x", testkit.Must(fingerprint.SHA256(teststore.Pump10)))
	schema := fmt.Sprintf(`%s,"sha256":%q,"canonical":%q,"schema":%s`, publication, sha,
		testkit.Must(fingerprint.Canonical(teststore.Pump10)),
		`{"type":"record","name":"Pump_v1","namespace":"plant","fields":[{"name":"rpm","type":"int"}]}`)
	for _, hash := range []string{fp.String(), sha,
		fmt.Sprintf("%X", testkit.Must(fingerprint.MD5(teststore.Pump10)))} {
		got := s.do(200, "GET /v1/schemas/"+hash, "")
		testkit.WantJSON(t, got.body, "{"+schema+"}")
		s.equal(got.header.Get("Cache-Control"), "max-age=31536000, immutable")
	}
	testkit.WantJSON(t, s.do(200, "GET "+created.header.Get("Location"), "").body, "{"+schema+","+status+"}")
	testkit.WantJSON(t, s.do(200, "GET /v1/types/Pump", "").body,
		`{"type":"plant.Pump","attribute":"Pump","compatibility":"full","default_major":1,`+
			`"majors":[{"type":"plant.Pump","major":1,"status":"active",`+changedAt+`}],`+
			`"versions":[`+created.body+`]}`)

	p := s.refused(409, "incompatible_schema", "plant.Pump_v2", "POST /v1/schemas",
		record("plant.Pump_v1", field("site", "string")))
	if len(p.Problems) != 2 {
		t.Errorf("got %+v", p.Problems)
	}
}

func TestListAndTree(t *testing.T) {
	s := serve(t, teststore.Pump10)
	s.equal(s.do(200, "GET /v1/state", "").body, `{"entries":[]}`+"\n")
	for _, topic := range []string{"Site.1.Pump", "Site.1.Hall.k%C3%B6ln~2f.Pump", "Site.10.Pump"} {
		s.do(201, "PUT /v1/state/"+topic, `{"rpm":1}`)
	}
	entry := func(topic string) string { return s.do(200, "GET /v1/state/"+topic+"?format=entry", "").body }
	first := s.do(200, "GET /v1/state?under=Site.1&limit=1", "")
	testkit.WantJSON(t, first.field("entries"), "["+entry("Site.1.Hall.ko%CC%88ln%7E2F.Pump")+"]")
	testkit.WantJSON(t, s.do(200, "GET /v1/state?match=Site.1.>&limit=1&cursor="+first.text("next"), "").body,
		`{"entries":[`+entry("Site.1.Pump")+"]}")
	if body := s.do(200, "GET /v1/state?values=false", "").body; strings.Contains(body, `"value"`) ||
		strings.Count(body, `"revision"`) != 3 {
		t.Errorf("got %s", body)
	}
	testkit.WantJSON(t, s.do(200, "GET /v1/tree?under=Site.1", "").body, `{"children":[
		{"segment":"Hall","path":"Site.1.Hall","has_value":false,"has_children":true},
		{"segment":"Pump","path":"Site.1.Pump","has_value":true,"has_children":false}]}`)
}

func TestAPageOfJSONIsBoundedInBytes(t *testing.T) {
	s := serve(t, teststore.Pump11)
	for i := range 4 {
		s.do(201, fmt.Sprintf("PUT /v1/state/Site.%d.Pump", i),
			`{"rpm":1,"site":"`+strings.Repeat(`\u0001`, 1_000_000)+`"}`)
	}
	first := s.do(200, "GET /v1/state", "")
	second := s.do(200, "GET /v1/state?cursor="+first.text("next"), "")
	s.equal(fmt.Sprint(strings.Count(first.body, `"topic"`), strings.Count(second.body, `"topic"`),
		second.field("next")), "2 2")
}

func TestProblems(t *testing.T) {
	s := serve(t, teststore.Pump10)
	fp := testkit.Must(fingerprint.Of(teststore.Pump10))
	stored := s.do(201, "PUT "+pump+"?ttl=1h", `{"rpm":1}`)
	const value = `{"rpm":2}`
	elsewhere := string(testkit.Must(avroenv.Envelope{Topic: topicpath.MustParse("Site.2.Pump"), Fingerprint: fp,
		DataRef: testkit.DataRef()}.MarshalBinary()))
	s.do(201, "PUT /v1/state/Site.2.Pump?format=envelope", elsewhere)

	s.refused(400, "invalid_topic", "~2E", "PUT /v1/state/Host.10.0.0.1.Pump", value)
	s.refused(400, "invalid_topic", "~2F", "GET /v1/state/Site.a/b.Pump", "")
	s.refused(400, "invalid_topic", "control character", "GET /v1/state/Site.%0A.Pump", "")
	s.refused(400, "invalid_topic", "only come last", "GET /v1/state?match=>.A", "")
	s.refused(400, "invalid_request", `"tll"`, "PUT "+pump+"?tll=5s", value)
	s.refused(400, "invalid_request", "empty", "PUT "+pump+"?ttl=", value)
	s.refused(400, "invalid_request", "values=false", "GET /v1/state?values=false&as=1", "")
	s.refused(400, "invalid_request", "90s", "PUT "+pump+"?ttl=5", value)
	s.refused(400, "invalid_request", "Avro-Fingerprint", "PUT "+pump+"?format=avro", "\x02")
	s.refused(400, "invalid_request", "hex", "PUT "+pump, value, "Avro-Fingerprint: -8867914740705555212")
	s.refused(400, "invalid_request", "needs a producer", "PUT "+pump, value, "Envelope-Sequence: 1")
	s.refused(400, "invalid_request", "If-Match", "PUT "+pump, value, `If-Match: "1", "2"`)
	s.refused(400, "invalid_request", "If-Match", "DELETE "+pump, "", `If-None-Match: "1"`)
	s.refused(400, "invalid_request", "Site.2.Pump", "PUT "+pump+"?format=envelope", elsewhere)
	s.refused(400, "invalid_request", "format=envelope", "PUT "+pump+"?format=single-object", elsewhere)
	s.refused(400, "invalid_request", "neither", "PUT "+pump+"?format=entry", "{}")
	s.refused(400, "invalid_request", "limit", "GET /v1/state?limit=0", "")
	s.refused(400, "invalid_request", "not both", "GET /v1/state?under=A&match=>", "")
	s.refused(400, "invalid_request", "true or false", "POST /v1/schemas?dry_run=yes", teststore.Pump11)
	s.refused(400, "invalid_request", "policy", "PUT /v1/types/Pump/config", `{"policy":"full"}`)
	s.refused(404, "topic_not_found", "Site.3.Pump", "GET /v1/state/Site.3.Pump", "")
	s.refused(404, "schema_not_found", "register", "GET /v1/schemas/1", "")
	s.refused(404, "type_not_found", "write Pump", "GET /v1/types/Pump_v1", "")
	s.refused(404, "route_not_found", "/v2", "GET /v2", "")
	s.refused(405, "method_not_allowed", "GET, HEAD, PUT, PATCH, DELETE", "POST "+pump, value)
	s.refused(412, "revision_mismatch", stored.field("revision"), "PUT "+pump, value, "If-None-Match: *")
	s.refused(413, "too_large", "limit", "PUT "+pump, strings.Repeat(" ", 8<<20+1))
	s.refused(413, "too_large", "limit", "POST /v1/schemas", strings.Repeat(" ", 1<<20+1))
	s.refused(415, "unsupported_format", "avro-json", "PUT "+pump, value, "Content-Type: application/xml")
	s.refused(415, "unsupported_format", "gzip", "PUT "+pump, value, "Content-Encoding: gzip")
	s.refused(415, "unsupported_format", "yaml", "GET "+pump+"?format=yaml", "")
	s.refused(415, "unsupported_format", "text/html", "GET "+pump, "", "Accept: text/html")
	s.refused(415, "unsupported_format", "format=entry", "GET /v1/state/Site.2.Pump", "")
	s.refused(422, "invalid_payload", "line 1, column 8", "PUT "+pump, `{"rpm":}`)
	s.refused(422, "invalid_payload", "C3 01", "PUT "+pump+"?format=single-object", value)
	s.refused(422, "invalid_payload", "truncated", "PUT "+pump+"?format=envelope", elsewhere[:20])
	s.refused(422, "invalid_schema", "field a.a", "POST /v1/schemas", testkit.Doubling("Bomb_v1", 30, `"default":{}`))
	s.refused(422, "schema_not_found", "register", "PUT "+pump, value, "Avro-Fingerprint: 1")
	s.refused(422, "type_not_found", "Valve_v1", "PUT /v1/state/Site.1.Valve", value)

	s.equal(s.do(200, "GET "+pump, "").header.Get("ETag"), stored.header.Get("ETag"))
	s.do(200, "GET /readyz", "")
	testkit.Check(t, s.store.Close())
	s.refused(503, "unavailable", "storage", "GET /readyz", "")
	s.do(200, "GET /healthz", "")
}
