package httpapi

import (
	"net/http"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// sseRetry tells an EventSource to wait a second before it reconnects, as Retry-After tells other clients.
const sseRetry = "retry: 1000\n"

// isFromEventSource reports whether the request looks like one of a browser's EventSource.
func (r *request) isFromEventSource() bool {
	format := r.URL.Query().Get("format") // The request may have failed before its query was parsed.
	return r.Method == http.MethodGet &&
		r.Header.Get("Accept") == wire.EventStream.MediaType &&
		(format == "" || format == wire.EventStream.Name)
}

// mayPass reports whether the same request may succeed a little later.
func mayPass(err error) bool {
	code := errcode.Of(err)
	return code == errcode.Unavailable || code == errcode.Overloaded
}

// askToReconnect answers with a stream that has one stale event, and then ends. An EventSource reconnects
// when a stream ends, but gives up for good on any status other than 200.
func (r *request) askToReconnect(err error) {
	problem := r.problem(err)
	body, _ := appendServerSentEvent([]byte(sseRetry), string(statestore.EventStale), problem) // It always marshals.
	r.w.Header()["Cache-Control"] = noStore
	r.send(http.StatusOK, wire.EventStream.MediaType, body)
	r.status = problem.Status // The metrics and the log must show a failure.
}
