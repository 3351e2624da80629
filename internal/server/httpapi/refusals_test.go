package httpapi_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

// answerAs sends a request with a token, and returns the answer's JSON.
func (s server) answerAs(token, request, body string, headers ...string) (answer json.RawMessage) {
	resp := s.request(request, body, append(headers, "Authorization: Bearer "+token)...)
	testkit.Check(s, json.NewDecoder(resp.Body).Decode(&answer))
	testkit.Check(s, resp.Body.Close())
	return answer
}

func serveWithTokens(t *testing.T) (server, *teststore.Tokens) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	tokens := teststore.NewTokens(t)
	return server{t, teststore.ServeTo(t, store, tokens.Access), store}, tokens
}

func TestRecentRefusals(t *testing.T) {
	s, tokens := serveWithTokens(t)
	admin := tokens.For("ops", "admin")
	writer := tokens.For("plc", "write:Site.>")
	reader := tokens.For("r", "read:Site.1.>")
	outsider := tokens.Add(auth.Token{Identity: "ops", Tenant: "acme", Scopes: []string{"admin"}})
	list := func(token string) (lines []string) {
		var answer struct{ Refusals []caller.Refusal }
		testkit.Check(t, json.Unmarshal(s.answerAs(token, "GET /v1/refusals", ""), &answer))
		for _, r := range answer.Refusals {
			lines = append(lines, fmt.Sprint(r.Topic, " ", r.Identity, " ", r.Code, " ", r.Count))
		}
		return lines
	}

	const good, bad = `{"rpm":1}`, `{"rpm":"fast"}`
	pair := func(first, second string) string {
		return fmt.Sprintf(`[{"topic":%q,"value":%s},{"topic":%q,"value":%s}]`, first, good, second, bad)
	}
	s.answerAs(writer, "PUT /v1/state/Site.1.Pump", bad)
	s.answerAs(writer, "PUT /v1/state/Yard.1.Pump", good)
	s.answerAs(writer, "POST /v1/batch/put", `{"entries":`+pair("Site.2.Pump", "Site.3.Pump")+`}`)
	s.answerAs(writer, "POST /v1/txn", `{"ops":`+pair("Site.4.Pump", "Site.4.Line.1.Pump")+`}`)
	s.answerAs(admin, "PATCH /v1/state/Site.2.Pump", bad)
	s.answerAs(writer, "PUT /v1/state/Site.1.Pump", bad)
	// These are not listed.
	s.answerAs(writer, "POST /v1/validate/Site.9.Pump", bad)
	s.answerAs(admin, "PATCH /v1/state/Site.2.Pump?dry_run", bad)
	s.answerAs(writer, "PUT /v1/state/Site.2.Pump", good, "If-None-Match: *")

	all := []string{
		"Site.1.Pump plc invalid_payload 2",
		"Site.2.Pump ops invalid_payload 1",
		"Site.4.Line.1.Pump plc invalid_payload 1",
		"Site.3.Pump plc invalid_payload 1",
		"Yard.1.Pump plc forbidden 1",
	}
	for token, want := range map[string][]string{admin: all, reader: all[:1], outsider: nil} {
		if got := list(token); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	for i := range 101 {
		s.answerAs(writer, fmt.Sprintf("PUT /v1/state/Site.n%d.Pump", i), bad)
	}
	if got := list(admin); len(got) != 100 || !strings.HasPrefix(got[99], "Site.n1.Pump") {
		t.Errorf("got %q", got)
	}
}

func TestARefusalNamesNoOtherTopic(t *testing.T) {
	s, tokens := serveWithTokens(t)
	const ops = `{"ops":[{"topic":"Site.hidden.Pump","value":{"rpm":1}},{"topic":"Site.1.Pump","value":{"rpm":1}}]}`
	s.answerAs(tokens.For("plc", "write:Site.>"), "POST /v1/txn", ops)
	got := string(s.answerAs(tokens.For("r", "read:Site.1.>"), "GET /v1/refusals", ""))
	if !strings.Contains(got, "one root entity") || strings.Contains(got, "hidden") {
		t.Errorf("got %s", got)
	}
}

func TestWhoAmI(t *testing.T) {
	s, tokens := serveWithTokens(t)
	token := tokens.For("plc", "registry", "write:Host.{identity}.>", "read:Site.>", "work:jobs")
	testkit.WantJSON(t, s.answerAs(token, "GET /v1/whoami", ""),
		`{"identity":"plc","tenant":"default","scopes":["read:Site.>","write:Host.plc.>","work:jobs","registry"]}`)

	s.url = teststore.Serve(t, s.store)
	testkit.WantJSON(t, s.answerAs("any", "GET /v1/whoami", ""), `{"tenant":"default","scopes":["admin"]}`)
}
