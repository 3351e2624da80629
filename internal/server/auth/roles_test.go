package auth_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestRightsInOtherClaims(t *testing.T) {
	const account = "system:serviceaccount:plant:gateway"
	issuer := testkit.StartIssuer(t)
	for _, test := range []struct {
		name, claim string
		roles       []string
		token       testkit.Claims
		want        string
	}{
		{"Entra", "roles", []string{"State.Read=read:Site.>,registry", "State.Write=write:Site.{identity}.>"},
			testkit.Claims{"roles": []string{"State.Read", "State.Write"}}, "[Site.>] [Site.job.>] true false"},
		{"Auth0", "permissions", nil,
			testkit.Claims{"permissions": []string{"read:Site.>"}, "scope": "admin"}, "[Site.>] [] false false"},
		{"Keycloak", "realm_access.roles", []string{"a=registry; b=read:> write:Site.>"},
			testkit.Claims{"realm_access": testkit.Claims{"roles": []string{"b"}}}, "[>] [Site.>] false false"},
		{"Kubernetes account", "sub", []string{account + "=registry"},
			testkit.Claims{"sub": account}, "[] [] true false"},
		{"Kubernetes namespace", "kubernetes.io.namespace", []string{"plant=registry"},
			testkit.Claims{"kubernetes.io": testkit.Claims{"namespace": "plant"}}, "[] [] true false"},
		{"a claim named by a URL", "https://plant.example/groups", []string{"CN=Plant Ops,DC=plant=registry"},
			testkit.Claims{"https://plant.example/groups": "CN=Plant Ops,DC=plant"}, "[] [] true false"},
		{"a group is no scope", "groups", []string{"ops=registry"},
			testkit.Claims{"groups": []string{"admin", "read:>"}}, "[] [] false false"},
		{"part of a name is no role", "groups", []string{"ops=registry"},
			testkit.Claims{"groups": "former ops"}, "[] [] false false"},
		{"roles beside scopes", "scp", []string{"ops=registry"},
			testkit.Claims{"scp": "ops read:>"}, "[>] [] true false"},
	} {
		t.Run(test.name, func(t *testing.T) {
			opts := auth.IssuerOptions{URL: issuer.URL, Audience: testkit.Audience, IdentityClaim: "sub",
				ScopeClaims: []string{test.claim}, Roles: test.roles}
			a := &auth.Authenticator{Issuer: testkit.Must(auth.OpenIssuer(t.Context(), opts))}
			identity, _ := test.token["sub"].(string)
			wantCredential(t, a, issuer.Sign(test.token), "default/"+cmp.Or(identity, "job")+" "+test.want)
		})
	}
}

func TestBadRoles(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	for role, says := range map[string]string{
		"admin":           "ROLE=SCOPES",
		"=admin":          "ROLE=SCOPES",
		"ops=":            "ROLE=SCOPES",
		"ops=root":        "unknown scope",
		"ops=read:Site.1": `"read:Site.1"`,
	} {
		_, err := auth.OpenIssuer(t.Context(), auth.IssuerOptions{URL: issuer.URL, Roles: []string{role}})
		testkit.WantError(t, err, errcode.InvalidRequest, "--oidc-role", says)
	}
}

func TestKeysAreFetchedAtTheStart(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	a := trusting(t, issuer, "tenant")
	issuer.Down.Store(true)
	wantCredential(t, a, issuer.Sign(nil), "default/job [] [] false false")

	keyless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, `{"issuer": "http://%s", "jwks_uri": "http://%[1]s/keys"}`, r.Host)
	}))
	defer keyless.Close()
	_, err := auth.OpenIssuer(t.Context(), auth.IssuerOptions{URL: keyless.URL})
	if !strings.Contains(fmt.Sprint(err), "/keys: it answers with the status 403") {
		t.Errorf("got %v", err)
	}
}
