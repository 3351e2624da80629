package httpapi

import (
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

var patchFormats = formatSet{formats: []wire.Format{wire.MergePatch, wire.JSON}, octetStream: wire.MergePatch}

// patchValue serves PATCH /v1/state/{topic}.
func patchValue(r *request) error {
	given, err := r.readPatch()
	if err != nil {
		return err
	}
	result, err := r.caller.Patch(r.Context(), given)
	r.setDeprecationHeaders(given.Envelope.Topic)
	if err != nil {
		return err
	}
	if !given.DryRun {
		wire.WriteRevision(r.w.Header(), result.Revision)
	}
	return r.sendJSON(createdOrOK(result.Created && !given.DryRun), result)
}

// readPatch gathers a patch from the request. Its path, query and headers are those of a put.
func (r *request) readPatch() (statestore.Patch, error) {
	topic, err := r.topic()
	if err != nil {
		return statestore.Patch{}, err
	}
	dryRun, err := r.dryRun()
	if err != nil {
		return statestore.Patch{}, err
	}
	if _, err := patchFormats.ofBody(r); err != nil {
		return statestore.Patch{}, err
	}
	body, err := r.readBody("patch", r.api.gateway.MaxEnvelope()*caller.JSONGrowth)
	if err != nil {
		return statestore.Patch{}, err
	}
	parts := wire.PutRequest{Topic: topic, Query: r.query, Header: r.Header, Format: wire.JSON, Body: body}
	op, err := parts.Op()
	return statestore.Patch{Envelope: op.Envelope, JSON: op.JSON, If: op.If, Version: op.Version, DryRun: dryRun}, err
}
