package auth_test

import (
	"fmt"
	"testing"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestDelegateScopesInAJWT(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	a := &auth.Authenticator{Issuer: testkit.Must(auth.OpenIssuer(t.Context(), auth.IssuerOptions{
		URL:           issuer.URL,
		Audience:      testkit.Audience,
		IdentityClaim: "sub",
		ScopeClaims:   []string{"scope", "roles"},
		Roles:         []string{"gateway=write:>,delegate:Site.{identity}.>"},
	}))}
	for want, claims := range map[string]testkit.Claims{
		"[Yard.>]":     {"scope": "write:> delegate:Yard.>"},
		"[Site.job.>]": {"roles": []string{"gateway"}},
		"[>]":          {"scope": "admin"},
		"[]":           {"scope": "write:>", "roles": []string{"delegate:>"}},
	} {
		credential := testkit.Must(a.Authenticate(t.Context(), issuer.Sign(claims)))
		if got := fmt.Sprint(credential.Delegate); got != want {
			t.Errorf("%v delegates %s, want %s", claims, got, want)
		}
	}
}
