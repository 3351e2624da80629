package httpapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/topicpath"
)

// A request is one HTTP request, together with its answer and its way to the store.
type request struct {
	*http.Request
	api    *api
	w      http.ResponseWriter
	caller caller.Caller

	query         url.Values // nil until parseQuery has run
	carriesValues bool       // as in route
	status        int        // 0 until the answer has begun
}

// begin starts a request. Call its end method when it has been answered.
func (a *api) begin(w http.ResponseWriter, r *http.Request, counted caller.Route) *request {
	return &request{Request: r, api: a, w: w, caller: a.gateway.Begin(r.Context(), counted, r.Method, r.URL.Path)}
}

func (r *request) end() { r.caller.End(r.status) }

// answerBegun reports whether the status has been sent, after which it cannot report an error.
func (r *request) answerBegun() bool { return r.status != 0 }

// Interrupt is part of budget.Client.
func (r *request) Interrupt() { caller.InterruptHTTP(r.w, r.answerBegun()) }

// uncancelled returns the context for a short read. Finishing such a read is cheaper than
// watching for the client to leave.
func (r *request) uncancelled() context.Context { return context.WithoutCancel(r.Context()) }

// param returns a named part of the path, without its escapes.
func (r *request) param(name string) string {
	text := chi.URLParam(r.Request, name)
	// chi matches the raw path if the URL has one, which is when it was escaped in an unusual way.
	if r.URL.RawPath == "" {
		return text
	}
	unescaped, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return unescaped
}

// topic returns the topic at the end of a path such as /v1/state/*.
func (r *request) topic() (topicpath.Topic, error) { return topicpath.Parse(r.param("*")) }

// readBody returns the request's body, which may have at most limit bytes. what names the body
// in error messages.
func (r *request) readBody(what string, limit int) ([]byte, error) {
	return caller.ReadHTTPBody(&r.caller, r, r.w, r.Request, what, limit)
}

// readJSON decodes a body of at most limit bytes into a T. It refuses unknown fields.
func readJSON[T any](r *request, limit int) (T, error) {
	var value T
	body, err := r.readBody("body", limit)
	if err != nil {
		return value, err
	}
	if err := jsontext.Unmarshal(body, &value); err != nil {
		return value, errcode.InvalidRequest.Errorf("invalid body: %w", err)
	}
	return value, nil
}
