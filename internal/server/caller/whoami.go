package caller

import (
	"context"

	"github.com/statestored/statestored/statestore"
)

// SeeOwnToken allows asking whose token a request has. Every token may.
var SeeOwnToken = Permission{"any token", func(*Credential) bool { return true }}

// A Principal says who a caller is, and what the caller may do.
type Principal struct {
	Identity string   `json:"identity,omitempty"` // "" if the server has no authentication
	Tenant   string   `json:"tenant"`
	Scopes   []string `json:"scopes"`
}

// Identity returns the tenant and the identity of an authenticated caller. On a server without
// authentication, they are the default tenant and "".
func (c *Caller) Identity() (tenant, identity string) {
	if c.credential == nil {
		return statestore.DefaultTenant, ""
	}
	return c.credential.Tenant, c.credential.Identity
}

// WhoAmI describes the caller. It needs [SeeOwnToken].
func (c *Caller) WhoAmI(ctx context.Context) (Principal, error) {
	if err := c.Require(ctx, SeeOwnToken); err != nil {
		return Principal{}, err
	}
	if !c.gateway.NeedsToken() {
		return Principal{Tenant: statestore.DefaultTenant, Scopes: []string{"admin"}}, nil
	}
	return Principal{Identity: c.credential.Identity, Tenant: c.credential.Tenant, Scopes: c.credential.scopes()}, nil
}

// scopes writes the grant's scopes as Add reads them. It leaves out those that admin includes.
func (g *Grant) scopes() []string {
	if g.Admin {
		return []string{"admin"}
	}
	scopes := []string{}
	for _, pattern := range g.Read {
		scopes = append(scopes, "read:"+pattern.String())
	}
	for _, pattern := range g.Write {
		scopes = append(scopes, "write:"+pattern.String())
	}
	for _, pattern := range g.Delegate {
		scopes = append(scopes, "delegate:"+pattern.String())
	}
	for _, subscription := range g.Work {
		scopes = append(scopes, "work:"+subscription)
	}
	if g.Registry {
		scopes = append(scopes, "registry")
	}
	if g.Metrics {
		scopes = append(scopes, "metrics")
	}
	return scopes
}
