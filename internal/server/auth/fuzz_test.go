package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// A token file is accepted for reading exactly when it is accepted for appending, but for
// repeated hashes. Appending then keeps every token, and adds one.
func FuzzTokenFile(f *testing.F) {
	const existing = `{"identity":"ops","scopes":["admin"],"sha256":"%s"}`
	line := strings.Replace(existing, "%s", strings.Repeat("ab", sha256.Size), 1)
	for _, saved := range testkit.SavedForms("# für ops\n\n" + line) {
		f.Add(saved)
	}
	f.Add([]byte(line + "\n" + line))
	f.Add([]byte("sst_pasted\n"))

	f.Fuzz(func(t *testing.T, saved []byte) {
		newHash := sha256.Sum256(saved) // The file cannot contain its own hash.
		newLine := testkit.Must(jsontext.Marshal(
			Token{Identity: "jörg", Scopes: []string{"registry"}, SHA256: hex.EncodeToString(newHash[:])}))

		before, readErr := parseTokenFile(saved, nil)
		addition, appendErr := bytesToAppend(saved, newLine)
		if readErr != nil {
			if appendErr == nil && !strings.Contains(readErr.Error(), "the same sha256") {
				t.Fatalf("a token is appended to a file that cannot be read: %v", readErr)
			}
			return
		}
		testkit.Check(t, appendErr)

		after, err := parseTokenFile(append(saved[:len(saved):len(saved)], addition...), before)
		testkit.Check(t, err)
		if after[newHash] == nil || after[newHash].credential.Identity != "jörg" {
			t.Fatal("the new token is missing")
		}
		delete(after, newHash)
		if len(after) != len(before) {
			t.Fatalf("%d tokens became %d", len(before), len(after))
		}
		for hash, token := range before {
			if after[hash] != token {
				t.Errorf("the line %s has changed", token.line)
			}
		}
	})
}

// Claims give a valid tenant and identity or an error, and scopes mean the same as a list and as a string.
func FuzzClaims(f *testing.F) {
	f.Add(`{"sub":"7","tenant":"acme"}`, "openid read:Site.> write:Sensor.{identity}.>")
	f.Add(`{"sub":"7","tenant":"acme","scp":["registry",1]}`, "admin")
	f.Add(`{"sub":7,"tenant":null}`, "")
	opts := IssuerOptions{IdentityClaim: "sub", TenantClaim: "tenant"}

	f.Fuzz(func(t *testing.T, payload, scopes string) {
		var claims claimSet
		if json.Unmarshal([]byte(payload), &claims) != nil || claims == nil {
			t.Skip("go-oidc would have refused the payload")
		}
		claims["scope"] = testkit.Must(json.Marshal(scopes))
		fromString, err := claims.credential(opts, nil, time.Time{})
		if err != nil {
			return
		}
		if fromString.Identity == "" || storage.CheckTenant(fromString.Tenant) != nil {
			t.Errorf("the claims give %+v", fromString)
		}
		claims["scope"] = testkit.Must(json.Marshal(strings.Fields(scopes)))
		fromList := testkit.Must(claims.credential(opts, nil, time.Time{}))
		if !reflect.DeepEqual(fromString, fromList) {
			t.Errorf("the string gives %+v, and the list %+v", fromString, fromList)
		}
	})
}

// Roles that are accepted have names, and only valid scopes.
func FuzzRoles(f *testing.F) {
	f.Add("Operator=read:>,registry; CN=Ops,DC=plant=write:Site.{identity}.> metrics")
	f.Add("=admin")
	f.Fuzz(func(t *testing.T, text string) {
		roles, _ := parseRoles([]string{text})
		for name, scopes := range roles {
			if name == "" || len(scopes) == 0 {
				t.Errorf("the role %q has the scopes %q", name, scopes)
			}
			for _, scope := range scopes {
				grant := caller.Grant{Identity: "a"}
				testkit.Check(t, grant.Add(scope))
			}
		}
	})
}
