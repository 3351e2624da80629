// Package confluent is the front end that serves Confluent's Schema Registry API. It only translates: a handler
// parses a request, makes a call through package caller, and writes the answer in Confluent's form.
//
// routes.go lists every route, and docs/confluent.md each difference from Confluent's registry.
package confluent

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
)

// Serves reports whether a path belongs to Confluent's API, whether or not it is supported.
func Serves(path string) bool {
	root := rootOf(path)
	return slices.Contains(supportedRoots, root) || slices.Contains(unsupportedRoots, root)
}

// rootOf returns the first segment of a path.
func rootOf(path string) string {
	root, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return root
}

// New returns the handler of all paths for which [Serves] is true.
func New(gateway *caller.Gateway) http.Handler {
	mux := chi.NewRouter()
	mux.Use(routeByEscapedPath)
	for _, rt := range routes {
		mux.Method(rt.method, rt.path, handler(gateway, gateway.Route(rt.method+" "+rt.path), rt.serve))
	}
	// These need no token. Confluent's serializers ask for /associations first, and go on only after a 404.
	mux.NotFound(handler(gateway, gateway.UnknownRoute(), refusePath))
	mux.MethodNotAllowed(handler(gateway, gateway.UnknownRoute(), func(r *request) error {
		return refuseMethod(mux, r)
	}))
	return mux
}

// routeByEscapedPath makes the router match the path as it was sent, so that a subject can hold an escaped slash.
// It also drops a final slash, which some clients send after /config.
func routeByEscapedPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		chi.RouteContext(r.Context()).RoutePath = strings.TrimSuffix(r.URL.EscapedPath(), "/")
		next.ServeHTTP(w, r)
	})
}

// handler runs serve for each request, sends its error, and counts the request under counted.
func handler(gateway *caller.Gateway, counted caller.Route, serve func(*request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r := &request{Request: httpRequest, w: w}
		r.caller = gateway.Begin(r.Context(), counted, r.Method, r.URL.Path)
		defer func() { r.caller.End(r.status) }()
		if err := serve(r); err != nil {
			r.sendError(err)
		}
	}
}

// serve checks the token, the permission and the URL, all before any of the body is read. It then runs the
// route's handler, and sends what that returns.
func (rt route) serve(r *request) (err error) {
	defer caller.Recover(&err)
	if err := r.authenticate(); err != nil {
		return err
	}
	if err := r.caller.Require(r.Context(), rt.needs); err != nil {
		return err
	}
	if r.params, err = parseParams(chi.RouteContext(r.Context()).URLParams, r.URL.RawQuery); err != nil {
		return err
	}
	answer, err := rt.handle(r)
	if err != nil {
		return err
	}
	return r.send(http.StatusOK, answer)
}

// authenticate takes the token from the Basic password, or from a bearer header. The Basic user is ignored.
func (r *request) authenticate() error {
	_, token, isBasic := r.BasicAuth()
	if !isBasic {
		token = wire.BearerToken(r.Header)
	}
	err := r.caller.Authenticate(r.Context(), token, r.Request)
	if errors.Is(err, caller.ErrNoToken) {
		return fmt.Errorf("%w; send it as the password of Basic authentication, or as a bearer token", err)
	}
	return err
}

// refusePath returns the error for a path that no route has.
func refusePath(r *request) error {
	root := rootOf(r.URL.Path)
	switch {
	case root == "contexts":
		// A 404 would tell a serializer that its subject or schema is missing.
		return errContexts
	case slices.Contains(unsupportedRoots, root):
		return errcode.RouteNotFound.Errorf("/%s is a part of Confluent's API that this server does not support", root)
	}
	return errcode.RouteNotFound.Errorf("nothing is served at %s; try /subjects", errcode.Quote(r.URL.Path))
}

// refuseMethod returns the error for a path that takes other methods, and names those in the Allow header.
func refuseMethod(mux *chi.Mux, r *request) error {
	path := chi.RouteContext(r.Context()).RoutePath
	methods := slices.DeleteFunc([]string{get, put, post, del}, func(method string) bool {
		return !mux.Match(chi.NewRouteContext(), method, path)
	})
	if len(methods) == 0 {
		return refusePath(r)
	}
	allowed := strings.Join(methods, ", ")
	r.w.Header().Set("Allow", allowed)
	return errcode.MethodNotAllowed.Errorf(
		"%s takes %s, not %s", errcode.Quote(r.URL.Path), allowed, errcode.Quote(r.Method))
}
