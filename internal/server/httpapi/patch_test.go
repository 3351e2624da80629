package httpapi_test

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestPatchOverHTTP(t *testing.T) {
	s := serve(t, teststore.Pump10, teststore.Pump11)
	const path = " /v1/state/Site.1.Pump"
	s.refused(404, "topic_not_found", "", "PATCH"+path, `{"rpm":1}`)
	s.do(200, "PATCH"+path+"?dry_run", `{"rpm":1}`, "If-None-Match: *")
	s.do(201, "PATCH"+path+"?ttl=1h", `{"rpm":1}`, "If-None-Match: *")

	patched := s.do(200, "PATCH"+path, `{"site":"there"}`, "Content-Type: application/merge-patch+json")
	s.do(200, "PATCH"+path, `{"rpm":2}`, `If-Match: "`+patched.field("revision")+`"`)
	s.equal(s.do(200, "GET"+path, "").field("site"), `"there"`)

	s.equal(s.refused(422, "invalid_payload", "expected int", "PATCH"+path, `{"rpm":null}`).Field, "rpm")
	s.refused(422, "invalid_payload", "not JSON", "PATCH"+path, ``)
	s.refused(415, "unsupported_format", "merge-patch", "PATCH"+path, `[]`, "Content-Type: application/json-patch+json")
}
