package httpapi

import (
	"net/http"
	"strconv"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/topicpath"
)

// send answers with a body. If the server has no memory left for a large answer to a read,
// it answers with that error instead.
func (r *request) send(status int, mediaType string, body []byte) {
	header := r.w.Header()
	if err := r.caller.HoldAnswer(len(body)); err != nil {
		clear(header)
		r.sendError(err)
		return
	}
	// The three headers share one allocation.
	values := []string{mediaType, strconv.Itoa(len(body)), "nosniff"}
	header["Content-Type"] = values[0:1:1]
	header["Content-Length"] = values[1:2:2]
	header["X-Content-Type-Options"] = values[2:3:3]
	r.sendStatus(status)
	_, _ = r.write(body) // If the client has gone, there is nobody to tell.
}

// write adds data to an answer that has begun.
func (r *request) write(data []byte) (int, error) {
	return caller.WriteInPieces(&r.caller, r, r.w, data)
}

// sendStatus sends the status and the headers. For an answer without a body, that is all.
func (r *request) sendStatus(status int) {
	r.status = status
	r.w.WriteHeader(status)
}

// sendJSON answers with a value in JSON.
func (r *request) sendJSON(status int, value any) error {
	return r.sendJSONAs(status, wire.JSON.MediaType, value)
}

func (r *request) sendJSONAs(status int, mediaType string, value any) error {
	body, err := jsontext.Marshal(value)
	if err != nil {
		return err
	}
	r.send(status, mediaType, append(body, '\n'))
	return nil
}

// sendResult takes the two results of a call. It answers 200 with the value in JSON, or
// returns the error.
func (r *request) sendResult(value any, err error) error {
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, value)
}

// sendNoContent takes the result of a call. It answers 204, or returns the error.
func (r *request) sendNoContent(err error) error {
	if err != nil {
		return err
	}
	r.sendStatus(http.StatusNoContent)
	return nil
}

// sendError answers with the problem that describes an error.
func (r *request) sendError(err error) {
	problem := r.problem(err)
	problem.WriteHeader(r.w.Header())
	_ = r.sendJSONAs(problem.Status, wire.ProblemMediaType, problem) // A Problem always marshals.
}

// problem describes an error of the request, or of one of its elements, for the client.
func (r *request) problem(err error) wire.Problem {
	return r.caller.Problem(r.Context(), err, r.carriesValues)
}

// setDeprecationHeaders sets Deprecation and Sunset, if the topic's definition is deprecated.
func (r *request) setDeprecationHeaders(topic topicpath.Topic) {
	deprecatedAt, sunsetAt, err := r.caller.Deprecation(r.Context(), topic)
	if err == nil { // The headers are advice, so their failure must not hide a write's outcome.
		wire.WriteDeprecation(r.w.Header(), deprecatedAt, sunsetAt)
	}
}

func createdOrOK(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}
