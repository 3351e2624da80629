package httpapi_test

import (
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestADefinitionWithWarningsCanBePutBack(t *testing.T) {
	s := serve(t, teststore.Pump10)
	const definition = `{"pattern":"Site.*.Pump","producer":"plc","consumers":[{"id":"web","majors":[1,2]}]}`
	answer := s.do(201, "PUT /v1/topics/pumps", definition)
	if !strings.Contains(answer.field("warnings"), "major_not_registered") {
		t.Fatalf("got %s", answer.body)
	}
	s.equal(s.do(200, "PUT /v1/topics/pumps", answer.body).body, answer.body)
	s.refused(400, "invalid_request", "body: ttl must be a string", "PUT /v1/topics/pumps", `{"ttl":1}`)
}
