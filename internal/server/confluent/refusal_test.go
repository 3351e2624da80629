package confluent_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestWhatIsNotSupportedIsRefused(t *testing.T) {
	c := newClient(t)
	const rules = `{"domainRules": [{"name": "positive"}]}`
	for _, request := range []string{"POST /subjects/s/versions", "POST /subjects/s", "POST /compatibility/subjects/s/versions?verbose=true"} {
		c.wantError(request, with(draft("message M {}"), `"schemaType": "PROTOBUF"`), 42201, "PROTOBUF")
		c.wantError(request, with(draft(`{"type":"string"}`), `"schemaType": "JSON"`), 42201, "only AVRO")
		c.wantError(request, with(draft(order1), `"ruleSet": `+rules), 42210, "rule sets")
		c.wantError(request, with(draft(order1), `"metadata": {"properties": {"owner": "shop"}}`), 42205, "metadata")
		c.wantError(request, with(draft(order1), `"schemaTagsToAdd": [{}]`), 42205, "schemaTagsToAdd")
		c.wantError(request, draft(parcel, subjects.Reference{Name: "a", Subject: ":.prod:a", Version: 1}), 42205, "contexts")
	}
	c.wantError("PUT /config", `{"compatibility": "NONE", "defaultRuleSet": `+rules+`}`, 42210, "defaultRuleSet")
	for _, member := range []string{`"alias": "other"`, `"normalize": true`, `"compatibilityGroup": "major"`, `"defaultMetadata": {"tags": {"a": ["b"]}}`} {
		c.wantError("PUT /config/s", `{"compatibility": "NONE", `+member+`}`, 42205, strings.Split(member, `"`)[1])
	}
	for _, request := range []string{
		"POST /subjects/:.prod:s/versions", "POST /contexts/.prod/subjects/s/versions", "PUT /config/:.prod:",
		"GET /subjects?subjectPrefix=:.prod:", "GET /schemas/ids/1?subject=:.prod:s", "DELETE /contexts/.prod",
	} {
		c.wantError(request, draft(order1), 42205, "contexts")
	}
	c.wantError("GET /subjects/s/metadata?key=a&value=b", "", 42205, "metadata")
	c.wantError("POST /subjects/s/versions/1/tags", "{}", 42205, "tags")
	c.wantError("GET /schemas/ids/1?fetchMaxId=true", "", 42205, "fetchMaxId")
	c.wantError("GET /exporters", "", 404, "does not support")

	c.want("GET /contexts", "", `["."]`)
	c.want("GET /subjects?deleted=true", "", `[]`)
	c.want("GET /config/s?defaultToGlobal=true", "", reported("BACKWARD"))
}

func TestEmptyFieldsSayNothing(t *testing.T) {
	c := newClient(t)
	const empty = `"schemaType": "AVRO", "references": null, "id": -1, "version": 0, "metadata": null, "ruleSet": {"domainRules": []}`
	c.ok("POST /subjects/s/versions", "\uFEFF"+with(draft(order1), empty))
	c.ok("PUT /config", `{"compatibility": "FULL", "normalize": false, "alias": ""}`)
}

func TestBadRequests(t *testing.T) {
	c := newClient(t)
	const register = "POST /subjects/s/versions"
	c.wantError(register, "", 400, "invalid body")
	c.wantError(register, `[]`, 400, "expected an object")
	c.wantError(register, `{"schema": {"type": "int"}}`, 400, "schema cannot be the object")
	c.wantError(register, `{}`, 42201, "no schema")
	c.wantError(register, draft(`"int"`+strings.Repeat(" ", 1<<20)), 42209, "limit")
	c.withHeader("Content-Encoding", "gzip").wantError(register, "{}", 415, "gzip")
	c.wantError("GET /subjects/s/nothing", "", 404, "nothing is served")
	c.wantError("PUT /subjects/s", "", 405, "takes POST, DELETE")
	c.wantError("PUT /mode", `{"mode": "IMPORT"}`+strings.Repeat(" ", 64<<10), 42209, "limit of 65536")
}

func TestMediaTypes(t *testing.T) {
	c := newClient(t)
	const own = "application/vnd.schemaregistry.v1+json"
	for accept, want := range map[string]string{"*/*": own, own + ", application/json": own, "application/json": "application/json"} {
		for _, request := range []string{"GET /subjects", "GET /schemas/ids/1"} {
			if got := c.withHeader("Accept", accept).do(request, "").header.Get("Content-Type"); got != want {
				t.Errorf("%s with Accept %s has the type %s", request, accept, got)
			}
		}
	}
}

func TestPagesOfOtherSitesAreRefused(t *testing.T) {
	c := newClient(t)
	c.withHeader("Sec-Fetch-Site", "cross-site").wantError("POST /subjects/s/versions", draft(order1), 40301, "another origin")
	c.withHeader("Host", "rebound.example").wantError("GET /subjects", "", 40301, "--allow-host")
}

func TestRequestsAreCountedByRoute(t *testing.T) {
	c := newClient(t)
	c.wantError("GET /subjects/secret/versions", "", 40401, "")
	const want = `requests_total{route="GET /subjects/{subject}/versions",status="404"} 1`
	testkit.Eventually(t, "the request is counted", func() bool { return strings.Contains(c.ok("GET /metrics", ""), want) })
}

// The answer is larger than the buffers of a socket, so a client that reads nothing leaves it in the server.
func TestALargeListingCountsAndHasALimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it registers a megabyte many times")
	}
	c := newClient(t)
	large := with(order1, fmt.Sprintf(`"doc": %q`, strings.Repeat("x", 1_000_000)))
	for i := range 17 {
		c.register(fmt.Sprint("s", i), large)
	}
	c.wantError("GET /schemas", "", 400, "offset and limit")

	stalled := testkit.Stall(t, c.url, "GET /schemas?limit=16", "")
	if status := stalled.Status(t); status != http.StatusOK {
		t.Fatalf("got the status %d", status)
	}
	used := func() float64 { return testkit.Metric(t, c.url, "memory_used_bytes") }
	testkit.Eventually(t, "the answer counts", func() bool { return used() > 15_000_000 })
	testkit.Check(t, stalled.Close())
	testkit.Eventually(t, "the budget is free", func() bool { return used() == 0 })
}
