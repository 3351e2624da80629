package caller

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
)

// ErrNoToken is the error for a request without a token, on a server that needs one.
// A front end can add how its protocol carries a token.
var ErrNoToken = errcode.Unauthenticated.Errorf("this server needs a token")

var errNotAuthenticated = errcode.Unauthenticated.Errorf("the request has not been authenticated")

// A Caller is one client for the length of one request. Every method that reaches the store
// or the registry fails until Authenticate has succeeded.
//
// A Caller is for one goroutine, and must not be copied once it is in use.
type Caller struct {
	gateway      *Gateway
	route        Route
	method, path string // name the request in refusals and in the log
	began        time.Time

	authenticated bool
	credential    *Credential       // nil if the server has no authentication
	store         *statestore.Store // the tenant's, within the scopes; nil until it is first needed

	connection *connection // nil if the gateway did not accept the request's connection
	busy       bool        // whether the request counts in connection.busyRequests
	memory     memory
	wrote      bool // whether a call was made that may have changed something
	streamed   bool // whether a stream was opened
}

// Begin starts a request, which lasts until End is called. ctx should derive from the context
// that Accept returned for the request's connection. method and path are the protocol's words
// for the request, such as "GET" and "/v1/types".
//
// The Caller is returned by value, so that a front end can keep it without an allocation.
func (g *Gateway) Begin(ctx context.Context, route Route, method, path string) Caller {
	conn, _ := ctx.Value(connectionKey{}).(*connection)
	if conn != nil {
		conn.busyRequests.Add(1)
	}
	return Caller{
		gateway: g, route: route, method: method, path: path, began: time.Now(),
		connection: conn, busy: true,
		memory: memory{account: budget.Account{Budget: g.budget}},
	}
}

// End counts the request, and gives back what it held. Call it once, after the answer has been
// sent. status is the outcome as an HTTP status, whatever the protocol: 200, or a problem's status.
func (c *Caller) End(status int) {
	c.setBusy(false)
	c.releaseMemory()

	took := time.Since(c.began)
	c.route.metrics.Count(status)
	if c.route.timed && !c.streamed {
		c.route.metrics.Time(took)
	}
	if log := c.gateway.log; log.Enabled(context.Background(), slog.LevelDebug) {
		log.Debug("request", "method", c.method, "path", c.path, "status", status, "took", took)
	}
}

// Authenticate finds out who the caller is. token is "" if the client sent none.
//
// A server without authentication ignores the token, and refuses web pages of other sites
// instead. For that, web must be the HTTP request that carried the call or opens its
// connection. It is nil only on a connection whose opening request has passed this check, and
// for a protocol that does not run over HTTP.
func (c *Caller) Authenticate(ctx context.Context, token string, web *http.Request) error {
	credential, err := c.gateway.identify(ctx, token, web)
	c.authenticated = err == nil
	c.credential = credential
	c.store = nil
	return err
}

// identify returns a nil credential for a caller that a server without authentication lets in.
func (g *Gateway) identify(ctx context.Context, token string, web *http.Request) (*Credential, error) {
	switch {
	case !g.NeedsToken() && web == nil:
		return nil, nil
	case !g.NeedsToken():
		return nil, checkBrowser(web, g.access.Hosts, g.access.Origins)
	case token == "":
		return nil, ErrNoToken
	}
	return g.access.Auth.Authenticate(ctx, token)
}

// Require returns an error unless the caller has a permission and its tenant can be opened.
// Every method makes this check itself. A front end calls Require only to refuse a request
// early, before it reads the body.
func (c *Caller) Require(ctx context.Context, permission Permission) error {
	_, err := c.forReading(ctx, permission)
	return err
}

// has reports whether an authenticated caller has a permission.
func (c *Caller) has(permission Permission) bool {
	return !c.gateway.NeedsToken() || permission.isGrantedTo(c.credential)
}

// forReading checks a permission, and returns the caller's store. The tenant is opened only
// after the check, so that a refused request creates no tenant.
func (c *Caller) forReading(ctx context.Context, permission Permission) (*statestore.Store, error) {
	if !c.authenticated {
		return nil, errNotAuthenticated
	}
	if !c.has(permission) {
		return nil, c.credential.refuse(c.method+" "+errcode.Quote(c.path), permission.needs)
	}
	if !c.gateway.NeedsToken() {
		return c.gateway.anonymousStore, nil
	}
	if c.store == nil {
		tenant, err := c.gateway.store.Tenant(ctx, c.credential.Tenant)
		if err != nil {
			return nil, err
		}
		c.store = c.gateway.access.restrict(tenant, c.credential)
	}
	return c.store, nil
}

// forWriting is forReading for a call that may change something. HoldAnswer never refuses the
// answer to such a call, because the client must learn the outcome.
func (c *Caller) forWriting(ctx context.Context, permission Permission) (*statestore.Store, error) {
	c.wrote = true
	return c.forReading(ctx, permission)
}

// Metrics returns the handler that serves the server's metrics to Prometheus. It needs [ReadMetrics].
func (c *Caller) Metrics(ctx context.Context) (http.Handler, error) {
	if err := c.Require(ctx, ReadMetrics); err != nil {
		return nil, err
	}
	return c.gateway.metrics.Handler, nil
}
