// Package httpapi serves a store over HTTP. It only translates: the rules are the store's.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

type api struct {
	store *statestore.Store
	log   *slog.Logger
	// stopping ends when the server shuts down, which watches would never let it.
	stopping context.Context
}

// A route is one method on one path.
type route struct {
	method, path string
	handle       func(*request) error
	params       []string // the query parameters that it takes
	many         bool     // it writes many topics, so a header cannot guard it
	writes       bool     // it takes values, so an unknown schema is a fault of the body
}

func (a *api) routes() []route {
	const state = "/v1/state/*"
	return []route{
		{method: http.MethodGet, path: "/healthz", handle: a.health},
		{method: http.MethodGet, path: "/readyz", handle: a.ready},

		{method: http.MethodPost, path: "/v1/schemas", handle: a.register, params: []string{"dry_run"}},
		{method: http.MethodGet, path: "/v1/schemas/{hash}", handle: a.schema},
		{method: http.MethodGet, path: "/v1/types", handle: a.types},
		{method: http.MethodGet, path: "/v1/types/{type}", handle: a.oneType},
		{method: http.MethodGet, path: "/v1/types/{type}/versions/{version}", handle: a.version},
		{method: http.MethodPut, path: "/v1/types/{type}/config", handle: a.configure},

		{method: http.MethodPut, path: state, handle: a.put, params: []string{"format", "version", "ttl"}, writes: true},
		{method: http.MethodGet, path: state, handle: a.get, params: []string{"format", "as"}},
		{method: http.MethodDelete, path: state, handle: a.delete},
		{method: http.MethodGet, path: "/v1/state", handle: a.list, params: []string{"match", "under", "limit", "cursor", "values", "as", "format"}},
		{method: http.MethodDelete, path: "/v1/state", handle: a.deleteAll, params: []string{"match", "under", "dry_run"}, many: true},
		{method: http.MethodPost, path: "/v1/validate/*", handle: a.validate, params: []string{"format", "version", "ttl"}, writes: true},
		{method: http.MethodPost, path: "/v1/batch/get", handle: a.batchGet, params: []string{"format", "as"}},
		{method: http.MethodPost, path: "/v1/batch/put", handle: a.batchPut, params: []string{"format"}, many: true, writes: true},
		{method: http.MethodPost, path: "/v1/txn", handle: a.txn, params: []string{"format"}, many: true, writes: true},
		{method: http.MethodGet, path: "/v1/watch", handle: a.watch, params: []string{"match", "under", "cursor", "as", "format"}},
		{method: http.MethodGet, path: "/v1/tree", handle: a.tree, params: []string{"under", "limit", "cursor"}},
	}
}

// NewServer returns a server for a store, with timeouts, so that slow and idle
// clients cannot hold connections for good.
func NewServer(store *statestore.Store, log *slog.Logger) *http.Server {
	stopping, stop := context.WithCancel(context.Background())
	a := &api{store: store, log: log, stopping: stopping}
	server := &http.Server{
		Handler:           a.router(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	server.RegisterOnShutdown(stop)
	return server
}

func (a *api) router() *chi.Mux {
	mux := chi.NewRouter()
	for _, r := range a.routes() {
		mux.Method(r.method, r.path, a.handler(r))
		if r.method == http.MethodGet {
			mux.Method(http.MethodHead, r.path, a.handler(r))
		}
	}
	refuse := func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete} {
			if mux.Match(chi.NewRouteContext(), method, r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		err := errcode.RouteNotFound.Errorf("nothing is served at %s; try /v1/types or /v1/state", errcode.Quote(r.URL.Path))
		if allowed != nil {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			err = errcode.MethodNotAllowed.Errorf("%s takes %s, not %s", errcode.Quote(r.URL.Path), w.Header().Get("Allow"), errcode.Quote(r.Method))
		}
		a.fail(&request{Request: r, w: w}, err, false)
	}
	mux.NotFound(refuse)
	mux.MethodNotAllowed(refuse)
	return mux
}

func (a *api) handler(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r, start := &request{Request: httpRequest, w: w}, time.Now()
		if err := run(rt, r); err != nil {
			a.fail(r, err, rt.writes)
		}
		if a.log.Enabled(r.Context(), slog.LevelDebug) {
			a.log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", r.status, "took", time.Since(start))
		}
	}
}

func run(rt route, r *request) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if err := r.parseQuery(rt.params); err != nil {
		return err
	}
	for _, guard := range []string{"Idempotency-Key", "If-Match", "If-None-Match"} {
		if rt.many && r.Header[guard] != nil {
			return errcode.InvalidRequest.Errorf("%s guards one topic, so it cannot guard this request; a batch's or transaction's elements take message_id and if_revision", guard)
		}
	}
	return rt.handle(r)
}

// problem describes an error for the caller. One without a code is a bug, and
// its text is for the log alone.
func (a *api) problem(r *request, err error, write bool) wire.Problem {
	p := wire.ProblemOf(err, write)
	if p.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		a.log.Error("request failed", "method", r.Method, "path", r.URL.Path, "code", p.Code, "error", err)
	}
	if p.Code == errcode.Internal.Name && !errors.Is(err, errcode.Internal) {
		p.Detail = "the server failed; its log has the cause"
	}
	return p
}

func (a *api) fail(r *request, err error, write bool) {
	p := a.problem(r, err, write)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		r.w.Header().Set("Retry-After", "1")
	}
	_ = r.sendAs(p.Status, wire.ProblemMediaType, p) // A Problem always marshals.
}

type status struct {
	Status string `json:"status"`
}

func (a *api) health(r *request) error { return r.sendJSON(http.StatusOK, status{"ok"}) }

func (a *api) ready(r *request) error {
	if err := a.store.Ping(r.Context()); err != nil {
		return err
	}
	return a.health(r)
}
