package httpapi

import (
	"strconv"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
)

// getSchemaByID serves GET /v1/schema-ids/{id}.
func getSchemaByID(r *request) error {
	r.w.Header()["Cache-Control"] = noStore
	id, err := strconv.ParseUint(r.param("id"), 10, 31)
	if err != nil {
		return errcode.InvalidRequest.Errorf(
			"a schema id is a whole number from 0 to 2^31-1, not %s", errcode.Quote(r.param("id")))
	}
	return r.sendResult(r.caller.FrameSchema(r.Context(), int(id)))
}

// getSchemaID serves GET /v1/schemas/{hash}/id.
func getSchemaID(r *request) error {
	r.w.Header()["Cache-Control"] = noStore // An import can give the schema another id.
	schema, err := r.caller.SchemaByHash(r.Context(), r.param("hash"))
	if err != nil {
		return err
	}
	id, err := r.caller.FrameID(r.Context(), schema.Fingerprint())
	return r.sendResult(wire.SchemaID{ID: id, Fingerprint: schema.Fingerprint()}, err)
}

// confluentFrame returns an envelope's payload behind the id of its schema.
func (r *request) confluentFrame(env *avroenv.Envelope) ([]byte, error) {
	id, err := r.caller.FrameID(r.Context(), env.Fingerprint)
	if err != nil {
		return nil, err
	}
	return avroenv.AppendConfluent(nil, id, env.Payload), nil
}
