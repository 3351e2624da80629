package caller

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/server/metrics"
	"github.com/statestored/statestored/statestore"
)

// DefaultMaxConnections is how many connections a server holds unless it is told otherwise.
const DefaultMaxConnections = 10_000

// JSONGrowth is how many times larger than an envelope its JSON may be. Avro's JSON takes six
// characters for one byte.
const JSONGrowth = 8

// Access says who may use a server, and how many clients at once. The zero value lets
// everybody in, except web pages of other sites.
type Access struct {
	// Auth checks tokens. If it is nil, the server has no authentication.
	Auth Authenticator
	// Hosts are the server's names besides localhost. They matter only if Auth is nil.
	Hosts []string
	// Origins are the other sites whose pages may call the server, spelled as in an Origin header.
	Origins []string
	// MaxConnections bounds the connections of all front ends together.
	// 0 means DefaultMaxConnections.
	MaxConnections int
	// MaxMemory is the memory budget of all front ends together, in bytes. 0 means DefaultMaxMemory.
	MaxMemory int
	// Upstream is the registry to which the server leaves its schema ids, or nil.
	Upstream *foreign.Upstream
}

// A Gateway stands between a server's front ends and its store. It holds what all
// clients share: the limits, the metrics and the log. It is safe for concurrent use.
type Gateway struct {
	store   *statestore.Store // of the default tenant, with no restrictions
	access  Access
	metrics *metrics.Metrics
	log     *slog.Logger

	// anonymousStore is the store of every caller, if the server has no authentication.
	anonymousStore *statestore.Store

	connections connectionTable
	streams     atomic.Int64 // how many are open
	budget      *budget.Budget
	refusals    refusalLog

	stopping      context.Context // ends when StopStreams is called
	stop          context.CancelFunc
	lastFailureAt atomic.Int64 // the Unix second of the last request that failed on the server's side
}

// NewGateway returns the gateway to a store, and starts to collect the store's metrics.
func NewGateway(store *statestore.Store, access Access, log *slog.Logger) *Gateway {
	access.MaxConnections = cmp.Or(access.MaxConnections, DefaultMaxConnections)
	memory := budget.New(cmp.Or(access.MaxMemory, DefaultMaxMemory), store.MaxEnvelope())
	g := &Gateway{
		store:          store,
		access:         access,
		metrics:        metrics.New(store, memory),
		budget:         memory,
		log:            log,
		anonymousStore: access.restrict(store, nil),
		connections:    connectionTable{open: map[net.Conn]*connection{}},
	}
	g.stopping, g.stop = context.WithCancel(context.Background())
	return g
}

// NeedsToken reports whether the server has authentication.
func (g *Gateway) NeedsToken() bool { return g.access.Auth != nil }

// MaxEnvelope returns the store's limit on a binary envelope, in bytes.
func (g *Gateway) MaxEnvelope() int { return g.store.MaxEnvelope() }

// Ping returns an error unless storage would take a write. Anybody may ask, so on a server
// with authentication the error says nothing about the storage. The store logs the cause.
func (g *Gateway) Ping(ctx context.Context) error {
	err := g.store.Ping(ctx)
	if err != nil && g.NeedsToken() {
		return errcode.Unavailable.Errorf("storage is not ready; the server's log has the cause")
	}
	return err
}

// StopStreams ends every open stream, and any that is opened later. A server calls it when
// it shuts down, because a watch would never end by itself.
func (g *Gateway) StopStreams() { g.stop() }

// A Route is one kind of request, such as "PUT /v1/state/*". Requests are counted by route.
type Route struct {
	metrics *metrics.Route
	timed   bool // whether the duration of its requests is recorded
}

// Route returns the route with a name. A front end calls it when it starts, once for each
// kind of request. The name becomes a label in the metrics, so it must not come from a client.
func (g *Gateway) Route(name string) Route {
	return Route{metrics: g.metrics.Route(name), timed: true}
}

// UnknownRoute returns the route under which to count requests that match no other.
func (g *Gateway) UnknownRoute() Route {
	return Route{metrics: g.metrics.Route("(none)")}
}
