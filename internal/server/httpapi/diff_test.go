package httpapi_test

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestDiffAcrossMajorsHasAConversionThatCanBePut(t *testing.T) {
	s := server{T: t, url: teststore.Serve(t, teststore.Bolt(t).Open(statestore.Options{}))}
	s.do(201, "POST /v1/schemas", testkit.Record("Tank_v1", testkit.Field("fillLevel", "int"), testkit.Field("spare", "int")))
	s.do(201, "POST /v1/schemas", testkit.Record("Tank_v2", testkit.Field("fill_level", "long")))

	diff := s.do(200, "GET /v1/types/Tank/diff?from=1&to=2", "")
	testkit.WantJSON(t, diff.field("conversion"),
		`{"type":"Tank","from":1,"to":2,"fields":{"fill_level":"old.fillLevel"},"drops":["spare"]}`)
	testkit.WantJSON(t, diff.field("conversion_notes"),
		`{"fill_level":"taken for a rename, because the names are alike","spare":"int, which has no place in the target"}`)
	s.do(201, "PUT /v1/types/Tank/conversions/1/2", diff.field("conversion"))

	s.equal(s.do(200, "GET /v1/types/Tank/diff?from=1&to=1", "").field("conversion"), "")
}
