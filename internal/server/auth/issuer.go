package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
)

const (
	issuerTimeout = 10 * time.Second
	maxRedirects  = 5
	// verifierLifetime is how long a key stays trusted after the issuer has withdrawn it.
	verifierLifetime = 10 * time.Minute
	// maxRememberedTokens bounds the memory of tokens that have been verified.
	maxRememberedTokens = 1 << 16
)

// signingAlgorithms are the asymmetric ones. With a shared secret, or none, anybody could sign.
var signingAlgorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512,
	oidc.ES256, oidc.ES384, oidc.ES512,
	oidc.PS256, oidc.PS384, oidc.PS512,
	oidc.EdDSA,
}

// IssuerOptions say whose JWTs to accept, and how to read them.
type IssuerOptions struct {
	// URL is the issuer's, exactly as its tokens have it in the claim iss.
	URL string
	// Audience must be among a token's audiences.
	Audience string
	// IdentityClaim names the claim that holds the identity.
	IdentityClaim string
	// TenantClaim names the claim that holds the tenant, which every token must then have.
	// If it is "", every token is of the default tenant.
	TenantClaim string
	// ScopeClaims name the claims that hold scopes or roles. With none, they are scope and scp.
	ScopeClaims []string
	// Roles say which scopes each role gives, in the form ROLE=SCOPES.
	Roles []string
}

// An Issuer checks the JWTs of an OpenID Connect provider. It is safe for concurrent use.
type Issuer struct {
	opts     IssuerOptions
	roles    roleScopes
	keys     *keyFetcher
	verifier atomic.Pointer[verifier]
}

// A verifier holds the issuer's keys, and remembers the tokens that they have verified.
// The Issuer replaces it from time to time, which forgets both.
type verifier struct {
	oidc      *oidc.IDTokenVerifier
	createdAt time.Time

	remembered      sync.Map // tokenHash → *caller.Credential
	rememberedCount atomic.Int64
}

// OpenIssuer reads an issuer's discovery document and its keys. It fails if the issuer does not answer.
func OpenIssuer(ctx context.Context, opts IssuerOptions) (*Issuer, error) {
	if err := checkTrustworthy(opts.URL); err != nil {
		return nil, err
	}
	roles, err := parseRoles(opts.Roles)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Timeout: issuerTimeout, CheckRedirect: checkRedirect}
	keysURL, err := discoverKeys(ctx, client, opts.URL)
	if err != nil {
		return nil, fmt.Errorf("asking the OIDC issuer for its keys: %w", err)
	}
	keys, err := newKeyFetcher(ctx, client, keysURL)
	if err != nil {
		return nil, fmt.Errorf("fetching the OIDC issuer's keys from %s: %w", keysURL, err)
	}
	issuer := &Issuer{opts: opts, roles: roles, keys: keys}
	issuer.verifier.Store(issuer.newVerifier())
	return issuer, nil
}

// discoverKeys returns the URL at which an issuer publishes its keys.
func discoverKeys(ctx context.Context, client *http.Client, issuerURL string) (string, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), issuerURL)
	if err != nil {
		return "", err
	}
	var document struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&document); err != nil {
		return "", err
	}
	return document.KeysURL, checkTrustworthy(document.KeysURL)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return errors.New("too many redirects")
	}
	return checkTrustworthy(next.URL.String())
}

var errUntrustworthyURL = errors.New(
	"an OIDC issuer's URLs must start with https://, unless they are on this machine, and hold no password")

// checkTrustworthy refuses a URL from which forged keys could come. It also refuses a URL
// with a password, which could end up in the log.
func checkTrustworthy(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.Host == "" {
		return errUntrustworthyURL
	}
	if u.Scheme == "https" || (u.Scheme == "http" && isLoopback(u.Hostname())) {
		return nil
	}
	return errUntrustworthyURL
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && addr.IsLoopback())
}

func (i *Issuer) newVerifier() *verifier {
	ctx := oidc.ClientContext(context.Background(), &http.Client{Transport: i.keys})
	keys := oidc.NewRemoteKeySet(ctx, i.keys.url)
	config := &oidc.Config{ClientID: i.opts.Audience, SupportedSigningAlgs: signingAlgorithms}
	return &verifier{oidc: oidc.NewVerifier(i.opts.URL, keys, config), createdAt: time.Now()}
}

// currentVerifier returns the verifier, and first replaces it if it is too old or too full.
func (i *Issuer) currentVerifier() *verifier {
	v := i.verifier.Load()
	if time.Since(v.createdAt) <= verifierLifetime && v.rememberedCount.Load() <= maxRememberedTokens {
		return v
	}
	i.verifier.CompareAndSwap(v, i.newVerifier()) // Another request may have replaced it first.
	return i.verifier.Load()
}

// find returns a JWT's credential. A remembered credential may have expired since.
func (i *Issuer) find(ctx context.Context, token string, hash tokenHash) (*caller.Credential, error) {
	v := i.currentVerifier()
	if remembered, ok := v.remembered.Load(hash); ok {
		return remembered.(*caller.Credential), nil // The map holds no other type.
	}
	verified, err := v.oidc.Verify(ctx, token)
	if err != nil {
		return nil, i.explainRejection(err)
	}
	var claims claimSet
	if err := verified.Claims(&claims); err != nil {
		return nil, invalidToken(err)
	}
	credential, err := claims.credential(i.opts, i.roles, verified.Expiry)
	if err != nil {
		return nil, invalidToken(err)
	}
	v.remembered.Store(hash, credential)
	v.rememberedCount.Add(1)
	return credential, nil
}

// explainRejection turns an error of go-oidc into the error for the client.
func (i *Issuer) explainRejection(err error) error {
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return caller.ErrExpired
	}
	// While the issuer is down, a token may be signed by a new key that cannot be fetched.
	// go-oidc has no error type for a signature that fits no key.
	fetchErr := i.keys.lastError()
	if fetchErr != nil && strings.Contains(err.Error(), "verify signature") {
		return errcode.Unavailable.Errorf(
			"the token fits no known key, and the issuer's cannot be fetched: %v", fetchErr)
	}
	return invalidToken(err)
}

func invalidToken(cause error) error {
	return errcode.Unauthenticated.Errorf("the token is not valid: %v", cause)
}
