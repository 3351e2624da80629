package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/budget"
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

// Interrupt fails the read of the body, or the write of the answer, that waits for the client. It is part of
// budget.Client. A deadline leaves the other requests of an HTTP/2 connection alone.
func (r *request) Interrupt() {
	control := http.NewResponseController(r.w)
	setDeadline := control.SetReadDeadline
	if r.answerBegun() {
		setDeadline = control.SetWriteDeadline
	}
	_ = setDeadline(time.Now()) // It fails only for a writer that has no deadlines.
}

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
	encoding := r.Header.Get("Content-Encoding")
	if encoding != "" && encoding != "identity" {
		return nil, errcode.UnsupportedFormat.Errorf(
			"Content-Encoding %s is not supported; send the body as it is", errcode.Quote(encoding))
	}
	if r.ContentLength > int64(limit) {
		return nil, bodyTooLarge(what, limit)
	}
	body, err := r.caller.ReadBody(http.MaxBytesReader(r.w, r.Body, int64(limit)), r.ContentLength, r)
	if err == nil || errors.Is(err, budget.ErrFull) {
		return body, err
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, bodyTooLarge(what, limit)
	}
	return nil, errcode.InvalidRequest.Errorf("reading the %s: %w", what, err)
}

func bodyTooLarge(what string, limit int) error {
	return errcode.TooLarge.Errorf("the %s is larger than the limit of %d bytes", what, limit)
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
