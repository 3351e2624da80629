package confluent_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/confluent"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func newGuardedServer(t *testing.T) (anonymous client, tokens *teststore.Tokens) {
	tokens = teststore.NewTokens(t)
	return client{t: t, url: teststore.ServeTo(t, teststore.Bolt(t).Open(statestore.Options{}), tokens.Access)}, tokens
}

func (c client) withPassword(password string) client {
	return c.withHeader("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("anybody:"+password)))
}

// scopes has the scopes of the tested tokens. On these routes, each allows all that those before it do.
var scopes = []string{"metrics", "write:>", "read:>", "registry", "admin"}

// probes has, for each route, the first of the scopes that allows its probe.
var probes = map[string]string{
	"GET /subjects":                                           "registry",
	"POST /subjects/{subject}":                                "write:>",
	"DELETE /subjects/{subject}":                              "admin",
	"GET /subjects/{subject}/versions":                        "write:>",
	"POST /subjects/{subject}/versions":                       "admin",
	"GET /subjects/{subject}/versions/{version}":              "write:>",
	"DELETE /subjects/{subject}/versions/{version}":           "admin",
	"GET /subjects/{subject}/versions/{version}/schema":       "write:>",
	"GET /subjects/{subject}/versions/{version}/referencedby": "registry",
	"GET /subjects/{subject}/metadata":                        "write:>",
	"POST /subjects/{subject}/versions/{version}/tags":        "admin",

	"GET /schemas":                   "registry",
	"GET /schemas/types":             "write:>",
	"GET /schemas/ids/{id}":          "write:>",
	"GET /schemas/ids/{id}/schema":   "write:>",
	"GET /schemas/ids/{id}/subjects": "write:>",
	"GET /schemas/ids/{id}/versions": "write:>",
	"GET /schemas/guids/{guid}":      "write:>",
	"GET /schemas/guids/{guid}/ids":  "write:>",
	"GET /contexts":                  "write:>",

	"POST /compatibility/subjects/{subject}/versions":           "registry",
	"POST /compatibility/subjects/{subject}/versions/{version}": "registry",

	"GET /config": "write:>", "PUT /config": "admin", "DELETE /config": "admin",
	"GET /mode": "write:>", "PUT /mode": "admin", "DELETE /mode": "admin",
	"GET /config/{subject}": "write:>", "PUT /config/{subject}": "admin", "DELETE /config/{subject}": "admin",
	"GET /mode/{subject}": "write:>", "PUT /mode/{subject}": "admin", "DELETE /mode/{subject}": "admin",
}

func TestEveryRouteChecksItsPermission(t *testing.T) {
	anonymous, tokens := newGuardedServer(t)
	var callers []client
	for i, scope := range scopes {
		callers = append(callers, anonymous.withPassword(tokens.For(fmt.Sprint("caller", i), scope)))
	}
	for i, route := range confluent.Routes() {
		firstAllowed := slices.Index(scopes, probes[route])
		if firstAllowed < 0 {
			t.Fatalf("%s has no probe", route)
		}
		request := strings.NewReplacer("{subject}", fmt.Sprint("s", i), "{version}", "1", "{id}", "1", "{guid}", "g").Replace(route)
		body := draft(order1)
		switch {
		case strings.HasPrefix(route, "PUT /config"):
			body = `{"compatibility": "FULL"}`
		case strings.HasPrefix(route, "PUT /mode"):
			body = `{"mode": "READWRITE"}`
		}

		anonymous.wantError(request, body, 401, "Basic")
		for _, c := range callers[:firstAllowed] {
			c.wantError(request, body, 40301, "scope")
		}
		for j, c := range callers[firstAllowed:] {
			if got := c.do(request, body); !slices.Contains([]int{200, 404, 422}, got.status) {
				t.Errorf("%s with the scope %s: %d %s", request, scopes[firstAllowed+j], got.status, got.body)
			}
		}
	}
}

func TestAWriterMayAskForWhatIsSoAlready(t *testing.T) {
	anonymous, tokens := newGuardedServer(t)
	admin := anonymous.withHeader("Authorization", "Bearer "+tokens.For("ops", "admin"))
	writer := anonymous.withPassword(tokens.For("service", "write:>"))
	id := admin.register("orders", order1).ID

	if got := writer.register("orders", order1).ID; got != id {
		t.Errorf("the writer got the id %d, want %d", got, id)
	}
	writer.wantError("POST /subjects/orders/versions", draft(order2), 40301, "admin")
	writer.wantError("POST /subjects/others/versions", draft(order1), 40301, "admin")
	writer.want("PUT /config/orders", `{"compatibility": "BACKWARD"}`, `{"compatibility": "BACKWARD"}`)
	admin.wantError("GET /config/orders", "", 40408, "")
	admin.want("GET /subjects/orders/versions", "", `[1]`)
}

func TestTenantsShareNoSubjectsOrIDs(t *testing.T) {
	anonymous, tokens := newGuardedServer(t)
	id := anonymous.withPassword(tokens.For("ops", "admin")).register("orders", order1).ID
	other := anonymous.withPassword(tokens.Add(auth.Token{Identity: "acme", Tenant: "acme", Scopes: []string{"admin"}}))
	other.want("GET /subjects", "", `[]`)
	other.wantError(fmt.Sprint("GET /schemas/ids/", id), "", 40403, "")
}

func TestRequestsWithoutAValidToken(t *testing.T) {
	anonymous, _ := newGuardedServer(t)
	anonymous.withPassword("wrong").wantError("GET /subjects", "", 401, "token")
	anonymous.wantError("GET /associations/resources/-/orders?resourceType=topic", "", http.StatusNotFound, "associations")

	// After a Basic challenge, a browser would remember the token, and send it for the pages of other sites too.
	if challenge := anonymous.do("GET /subjects", "").header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Bearer") {
		t.Errorf("the challenge is %q", challenge)
	}
}
