package httpapi_test

import (
	"fmt"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

const (
	confluentType = "application/vnd.statestored.confluent"
	octetStream   = "Content-Type: application/octet-stream"
)

// frame returns a payload as a Confluent frame of a registered schema.
func (s server) frame(schema, payload string) string {
	id := testkit.Must(s.store.SchemaID(s.Context(), testkit.Must(fingerprint.Of(schema))))
	return string(avroenv.AppendConfluent(nil, id, []byte(payload)))
}

func TestConfluentFramesOverHTTP(t *testing.T) {
	s := serve(t, teststore.Pump10, teststore.Pump11, record("Fan_v1", field("rpm", "int")))
	frame := func(payload string) string { return s.frame(teststore.Pump10, payload) }

	s.do(201, "PUT "+pump+"?format=confluent", frame("\x02"))
	s.equal(s.do(200, "GET "+pump, "").field("rpm"), "1")
	s.do(200, "PUT "+pump, frame("\x04"), "Content-Type: "+confluentType)
	s.equal(s.do(200, "GET "+pump, "", "Accept: "+confluentType).body, frame("\x04"))
	s.do(200, "PUT "+pump, frame("\x06"), octetStream)
	got := s.do(200, "GET "+pump+"?format=confluent", "")
	s.equal(got.body, frame("\x06"))
	s.equal(got.header.Get("Content-Type"), confluentType)
	s.equal(s.do(200, "GET "+pump+"?format=confluent&as=1.1", "").body, s.frame(teststore.Pump11, "\x06\x08here"))

	s.refused(422, "schema_not_found", "id 7", "PUT "+pump, "\x00\x00\x00\x00\x07\x02", octetStream)
	s.refused(422, "invalid_payload", "too short", "PUT "+pump, "\x00\x00\x07", octetStream)
	s.refused(422, "invalid_payload", "too short", "PUT "+pump+"?format=confluent", "")
	s.refused(409, "type_mismatch", "of another type", "PUT /v1/state/Site.1.Fan", frame("\x02"), octetStream)
}

func TestALeadingZeroKeepsItsMeaningInOtherFormats(t *testing.T) {
	s := serve(t, teststore.Pump10)
	header := "Avro-Fingerprint: " + testkit.Must(fingerprint.Of(teststore.Pump10)).String()
	s.do(201, "PUT "+pump, "\x00", octetStream, header)
	s.equal(s.do(200, "GET "+pump, "").field("rpm"), "0")
	s.equal(s.do(200, "GET "+pump, "", "Accept: application/octet-stream").body[:2], "\xC3\x01")
	s.refused(422, "invalid_payload", "not a single-object message",
		"PUT "+pump+"?format=single-object", s.frame(teststore.Pump10, "\x02"), octetStream)
}

func TestSchemasAreFoundByID(t *testing.T) {
	s := serve(t, teststore.Pump10)
	fp := testkit.Must(fingerprint.Of(teststore.Pump10))
	id := s.do(200, fmt.Sprintf("GET /v1/schemas/%s/id", fp), "").field("id")
	s.equal(s.do(200, "GET /v1/schema-ids/"+id, "").text("fingerprint"), fp.String())
	s.refused(404, "schema_not_found", "id 7", "GET /v1/schema-ids/7", "")
	s.refused(400, "invalid_request", "whole number", "GET /v1/schema-ids/2147483648", "")
}
