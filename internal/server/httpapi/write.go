package httpapi

import (
	"net/http"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// putValue serves PUT /v1/state/{topic}.
func putValue(r *request) error {
	op, err := r.readPut()
	if err != nil {
		return err
	}
	result, err := r.apply(op)
	if err != nil {
		return err
	}
	return r.sendJSON(createdOrOK(result.Created), result)
}

// deleteValue serves DELETE /v1/state/{topic}.
func deleteValue(r *request) error {
	topic, err := r.topic()
	if err != nil {
		return err
	}
	op, err := wire.DeleteOp(topic, r.Header)
	if err != nil {
		return err
	}
	_, err = r.apply(op)
	return r.sendNoContent(err)
}

// apply makes one write, and sets the headers that describe it.
func (r *request) apply(op statestore.Op) (statestore.Result, error) {
	result, err := r.caller.Apply(r.Context(), op)
	r.setDeprecationHeaders(op.Envelope.Topic)
	if err == nil {
		wire.WriteRevision(r.w.Header(), result.Revision)
	}
	return result, err
}

// validateValue serves POST /v1/validate/{topic}.
func validateValue(r *request) error {
	op, err := r.readPut()
	if err != nil {
		return err
	}
	result, err := r.caller.Validate(r.Context(), op)
	r.setDeprecationHeaders(op.Envelope.Topic)
	return r.sendResult(result, err)
}

// readPut gathers a put from the request's path, query, headers and body.
func (r *request) readPut() (statestore.Op, error) {
	topic, err := r.topic()
	if err != nil {
		return statestore.Op{}, err
	}
	format, err := oneValueFormats.ofBody(r)
	if err != nil {
		return statestore.Op{}, err
	}
	keepExpiry, err := r.boolParam("keep_expiry", false)
	if err != nil {
		return statestore.Op{}, err
	}
	limit := r.api.gateway.MaxEnvelope()
	if format == wire.JSON || format == wire.AvroJSON || format == wire.Entry {
		limit *= caller.JSONGrowth
	}
	body, err := r.readBody("value", limit)
	if err != nil {
		return statestore.Op{}, err
	}
	if avroenv.IsConfluent(body) && r.leavesFramingToBody() {
		format = wire.Confluent
	}
	parts := wire.PutRequest{Topic: topic, Query: r.query, Header: r.Header, Format: format, Body: body}
	op, err := parts.Op()
	op.KeepExpiry = keepExpiry
	return op, err
}

// deleteValues serves DELETE /v1/state.
func deleteValues(r *request) error {
	pattern, err := r.pattern()
	if err != nil {
		return err
	}
	dryRun, err := r.dryRun()
	if err != nil {
		return err
	}
	opts := statestore.DeleteOptions{Match: pattern, Where: r.query.Get("where"), As: r.query.Get("as"), DryRun: dryRun}
	if r.query.Has("where") && opts.Where == "" { // This comes from a shell variable that is not set.
		return errcode.InvalidRequest.Errorf("where is empty; to delete every value of the pattern, leave it out")
	}
	deleted, err := r.caller.DeleteAll(r.Context(), opts)
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, wire.Deleted{Deleted: deleted})
}
