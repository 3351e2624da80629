// Package framing turns a Confluent frame, which names its schema by an id, into the fingerprint and the
// payload of an envelope. The store, the Go client and the commands all read frames through it.
package framing

import (
	"context"
	"errors"
	"fmt"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// A Lookup finds the schema that an id stands for. A store and a client are both Lookups.
type Lookup interface {
	SchemaByID(ctx context.Context, id int) (*schemareg.Schema, error)
}

// Open sets env's fingerprint and payload from a frame. The payload is part of frame, and is not
// checked. If env has a fingerprint already, the id must stand for it.
func Open(ctx context.Context, lookup Lookup, frame []byte, env *avroenv.Envelope) error {
	id, payload, err := avroenv.ParseConfluent(frame)
	if err != nil {
		return err
	}
	schema, err := lookup.SchemaByID(ctx, id)
	if err != nil {
		return err
	}
	if env.Fingerprint.IsValid() && env.Fingerprint != schema.Fingerprint() {
		return errcode.InvalidRequest.Errorf(
			"the frame's schema id %d is that of %s, whose fingerprint is %s and not %s; leave out the fingerprint",
			id, schema, schema.Fingerprint(), env.Fingerprint)
	}
	env.Fingerprint = schema.Fingerprint()
	env.Payload = payload
	return nil
}

// WithID adds a frame's id to a type mismatch, which names only the fingerprint that the id stands for.
// It returns err as it is if that is another error, or if frame is nil.
func WithID(err error, frame []byte) error {
	if frame == nil || !errors.Is(err, errcode.TypeMismatch) {
		return err
	}
	id, _, _ := avroenv.ParseConfluent(frame) // The frame has been opened.
	return fmt.Errorf("the frame's schema id %d is of another type: %w", id, err)
}
