package confluent

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/server/caller"
)

const mediaType = "application/vnd.schemaregistry.v1+json"

// A request is one HTTP request, together with its answer and its way to the registry.
type request struct {
	*http.Request
	params
	w      http.ResponseWriter
	caller caller.Caller
	status int // 0 until the answer has begun
}

// Interrupt is part of budget.Client.
func (r *request) Interrupt() { caller.InterruptHTTP(r.w, r.status != 0) }

// readBody returns the request's body, which may have at most limit bytes.
func (r *request) readBody(limit int) ([]byte, error) {
	return caller.ReadHTTPBody(&r.caller, r, r.w, r.Request, "body", limit)
}

// schemaText is an answer that is sent as it is, and not as a JSON string.
type schemaText string

// send answers with a value in JSON. If it returns an error, it has sent nothing.
func (r *request) send(status int, answer any) error {
	body, err := encode(answer)
	if err != nil {
		return err
	}
	if err := r.caller.HoldAnswer(len(body)); err != nil {
		return err
	}
	header := r.w.Header()
	header.Set("Content-Type", r.answerType())
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	r.status = status
	r.w.WriteHeader(status)
	_, _ = caller.WriteInPieces(&r.caller, r, r.w, body) // If the client has gone, there is nobody to tell.
	return nil
}

func encode(answer any) ([]byte, error) {
	if text, ok := answer.(schemaText); ok {
		return []byte(text), nil
	}
	body, err := jsontext.Marshal(answer)
	return append(body, '\n'), err
}

// answerType returns Confluent's media type, unless the client asks for plain JSON and not for that type.
func (r *request) answerType() string {
	accept := r.Header.Get("Accept")
	if strings.Contains(accept, "application/json") && !strings.Contains(accept, mediaType) {
		return "application/json"
	}
	return mediaType
}
