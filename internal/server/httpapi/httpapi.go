// Package httpapi is the HTTP front end. It only translates: a handler parses a request, makes a
// call through package caller, and writes the answer. It holds no rule of the store or of access.
//
// routes.go lists every route with its handler, and openapi.yaml describes them to users.
package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
)

// api is what all requests share.
type api struct {
	gateway *caller.Gateway
	log     *slog.Logger
}

// New returns the handler of every route.
func New(gateway *caller.Gateway, log *slog.Logger) http.Handler {
	a := &api{gateway: gateway, log: log}
	mux := chi.NewRouter()
	for _, rt := range routes() {
		handler := a.handler(rt, gateway.Route(rt.method+" "+rt.path))
		mux.Method(rt.method, rt.path, handler)
		if rt.method == http.MethodGet {
			mux.Method(http.MethodHead, rt.path, handler)
		}
	}
	unknownRoute := gateway.UnknownRoute()
	refuse := func(w http.ResponseWriter, httpRequest *http.Request) {
		r := a.begin(w, httpRequest, unknownRoute)
		defer r.end()
		r.sendError(unroutedError(mux, r))
	}
	mux.NotFound(refuse)
	mux.MethodNotAllowed(refuse)
	return mux
}

// handler serves one route, and counts its requests under counted.
func (a *api) handler(rt route, counted caller.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		r := a.begin(w, httpRequest, counted)
		defer r.end()
		r.carriesValues = rt.carriesValues
		err := rt.serve(r)
		switch {
		case err == nil:
		case r.answerBegun():
			r.breakOff(err)
		case rt.servesEvents && r.isFromEventSource() && mayPass(err):
			r.askToReconnect(err)
		default:
			r.sendError(err)
		}
	}
}

// breakOff ends an answer that has failed after its status was sent. It leaves out the mark that ends
// a body, so that no HTTP client takes the part for the whole. It does not return.
func (r *request) breakOff(err error) {
	r.api.log.Warn("an answer broke off", "path", r.URL.Path, "error", err)
	_ = http.NewResponseController(r.w).Flush() // The client may have gone.
	panic(http.ErrAbortHandler)
}

// serve makes the checks that all routes share, and then runs the route's handler. The checks
// come before any of the body is read, in this order: the token (401), the query (400), the
// permission (403) and the headers (400).
func (rt *route) serve(r *request) (err error) {
	defer caller.Recover(&err)
	if !rt.public {
		if err := r.authenticate(); err != nil {
			return err
		}
	}
	if err := r.parseQuery(rt.params); err != nil {
		return err
	}
	if !rt.public {
		if err := r.caller.Require(r.Context(), rt.needs(r)); err != nil {
			return err
		}
	}
	if rt.writesManyTopics {
		if err := refuseOneTopicHeaders(r.Header); err != nil {
			return err
		}
	}
	return rt.handle(r)
}

// authenticate hands the request's bearer token, if it has one, to its caller.
func (r *request) authenticate() error {
	token := wire.BearerToken(r.Header)
	err := r.caller.Authenticate(r.Context(), token, r.Request)
	if errors.Is(err, caller.ErrNoToken) {
		return fmt.Errorf("%w; send it as Authorization: Bearer TOKEN", err)
	}
	return err
}

// oneTopicHeaders guard a write to one topic. To ignore them on a write to many topics would
// leave the client believing in a guard that it does not have.
var oneTopicHeaders = []string{"Idempotency-Key", "If-Match", "If-None-Match"}

func refuseOneTopicHeaders(header http.Header) error {
	for _, name := range oneTopicHeaders {
		if header[name] != nil {
			return errcode.InvalidRequest.Errorf("%s guards one topic, so it cannot guard this request; "+
				"a batch's or transaction's elements take message_id and if_revision", name)
		}
	}
	return nil
}

// routedMethods are all the methods that routes have, in the order of an Allow header.
var routedMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete,
}

// unroutedError returns the error for a request that matches no route. If the path takes
// other methods, it also sets the Allow header.
func unroutedError(mux *chi.Mux, r *request) error {
	var methods []string
	for _, method := range routedMethods {
		if mux.Match(chi.NewRouteContext(), method, r.URL.Path) {
			methods = append(methods, method)
		}
	}
	path := errcode.Quote(r.URL.Path)
	if len(methods) == 0 {
		return errcode.RouteNotFound.Errorf("nothing is served at %s; try /v1/types or /v1/state", path)
	}
	allowed := strings.Join(methods, ", ")
	r.w.Header().Set("Allow", allowed)
	return errcode.MethodNotAllowed.Errorf("%s takes %s, not %s", path, allowed, errcode.Quote(r.Method))
}
