package cli

import (
	"github.com/spf13/pflag"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
)

// accessFlags say who may use a server. The commands serve and demo share them.
type accessFlags struct {
	tokenFile      string
	issuer         auth.IssuerOptions
	insecure       bool
	hosts          []string
	origins        []string
	maxConnections int
	maxMemory      byteSize
}

func (f *accessFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokenFile, "token-file", "", "a `file` of token hashes, as 'statestored token new' writes it")
	flags.StringVar(&f.issuer.URL, "oidc-issuer", "", "the `URL` of an OpenID Connect issuer whose JWTs to take")
	flags.StringVar(&f.issuer.Audience, "oidc-audience", "", "the audience that a JWT must have")
	flags.StringVar(&f.issuer.IdentityClaim, "oidc-identity-claim", "sub", "the claim that holds the identity")
	flags.StringVar(&f.issuer.TenantClaim, "oidc-tenant-claim", "tenant",
		`the claim that holds the tenant; with "", every JWT is of the default tenant`)
	flags.StringSliceVar(&f.issuer.ScopeClaims, "oidc-scope-claim", nil,
		"the `name` of a claim that holds scopes or roles, in place of scope and scp; may be repeated")
	flags.StringArrayVar(&f.issuer.Roles, "oidc-role", nil,
		"the scopes that a role gives, as `ROLE=SCOPES` with commas between the scopes; may be repeated")
	flags.BoolVar(&f.insecure, "insecure-no-auth", false, "listen beyond this machine without authentication")
	flags.StringSliceVar(&f.hosts, "allow-host", nil,
		"a `name` by which to reach a server without authentication, besides localhost")
	flags.StringSliceVar(&f.origins, "cors-origin", nil,
		"an `origin`, such as https://app.example.com, whose pages may call the server; may be repeated")
	flags.IntVar(&f.maxConnections, "max-connections", caller.DefaultMaxConnections,
		"the most connections to hold open; watches may take nine tenths of them")
	f.maxMemory = caller.DefaultMaxMemory
	flags.Var(&f.maxMemory, "max-memory", "the memory that requests and watches may take together")
}
