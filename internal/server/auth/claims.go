package auth

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
)

// standardScopeClaims are the claims in which most issuers put scopes.
var standardScopeClaims = []string{"scope", "scp"}

// A claimSet is the payload of a JWT whose signature has been verified.
type claimSet map[string]json.RawMessage

// credential reads the tenant, the identity and the scopes.
func (c claimSet) credential(opts IssuerOptions, roles roleScopes, expiresAt time.Time) (*caller.Credential, error) {
	tenant, err := c.requiredString(opts.TenantClaim)
	if err != nil {
		return nil, err
	}
	identity, err := c.requiredString(opts.IdentityClaim)
	if err != nil {
		return nil, err
	}
	credential, err := newCredential(tenant, identity, expiresAt)
	if err != nil {
		return nil, err
	}
	scopeClaims := opts.ScopeClaims
	if len(scopeClaims) == 0 {
		scopeClaims = standardScopeClaims
	}
	for _, name := range scopeClaims {
		for _, scope := range c.scopes(name, roles) {
			_ = credential.Add(scope) // A scope that is not ours may be meant for another service.
		}
	}
	return credential, nil
}

// scopes returns the scopes that one claim gives.
//
// Once roles are configured, a claim that is not a standard one holds only names of roles. Otherwise a
// group or a user who happens to be called "admin" would have that scope.
func (c claimSet) scopes(name string, roles roleScopes) []string {
	holdsOnlyRoles := len(roles) > 0 && !slices.Contains(standardScopeClaims, name)
	elements := c.list(name)
	var whole string
	if holdsOnlyRoles && json.Unmarshal(c.find(name), &whole) == nil {
		elements = []string{whole} // One role, whose name may have spaces.
	}
	var scopes []string
	for _, element := range elements {
		if given, isRole := roles[element]; isRole {
			scopes = append(scopes, given...)
		} else if !holdsOnlyRoles {
			scopes = append(scopes, element)
		}
	}
	return scopes
}

// find returns the claim with a name, or nil. If no claim has that very name, dots lead into objects.
// So "kubernetes.io.namespace" finds the member "namespace" of the claim "kubernetes.io".
func (c claimSet) find(name string) json.RawMessage {
	if claim, ok := c[name]; ok {
		return claim
	}
	for i, char := range name {
		var inner claimSet
		if char == '.' && json.Unmarshal(c[name[:i]], &inner) == nil {
			return inner.find(name[i+1:])
		}
	}
	return nil
}

// requiredString returns a claim that must be a string, and not empty. A name of "" asks for
// no claim, and returns "".
func (c claimSet) requiredString(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	var value string
	if err := json.Unmarshal(c.find(name), &value); err != nil || value == "" {
		return "", fmt.Errorf("it needs the claim %s, as a string", errcode.Quote(name))
	}
	return value, nil
}

// list returns the elements of a claim that is an array, or a string with spaces between the
// elements. An element that is not a string is returned as "". Any other claim has no elements.
func (c claimSet) list(name string) []string {
	var joined string
	if json.Unmarshal(c.find(name), &joined) == nil {
		return strings.Fields(joined)
	}
	var elements []string
	_ = json.Unmarshal(c.find(name), &elements) // It decodes the elements that it can.
	return elements
}
