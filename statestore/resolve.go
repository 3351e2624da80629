package statestore

import (
	"context"
	"fmt"
	"strings"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
)

// A Resolver rewrites entries as values of a reader's schema. It picks that
// schema once for each type, so it is for one request or stream, in one goroutine.
type Resolver struct {
	store   *Store
	as      string
	readers map[string]*schemareg.Schema // by type
}

// As returns a Resolver into a fingerprint, or into a version of each entry's
// own type: "1.2", "1" for that major's newest minor, or "latest". With "" it
// changes nothing.
func (s *Store) As(reader string) *Resolver { return &Resolver{store: s, as: reader} }

// Resolve rewrites an entry's payload, fingerprint and version. A value of
// another major is ErrMajorMismatch. One behind a DataRef stays as it is.
func (r *Resolver) Resolve(ctx context.Context, e *Entry) error {
	if r.as == "" {
		return nil
	}
	if err := r.resolve(ctx, e); err != nil {
		return fmt.Errorf("%s: %w", e.Envelope.Topic, err)
	}
	return nil
}

func (r *Resolver) resolve(ctx context.Context, e *Entry) error {
	env := &e.Envelope
	if !env.DataRef.IsZero() {
		return nil
	}
	reader, err := r.reader(ctx, e.Type)
	if err != nil {
		return err
	}
	writer, err := r.store.Schema(ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	payload, err := reader.Resolve(writer, env.Payload)
	if err == nil {
		env.Payload, env.Fingerprint, e.Version = payload, reader.Fingerprint(), reader.Version()
	}
	return err
}

func (r *Resolver) reader(ctx context.Context, typ string) (reader *schemareg.Schema, err error) {
	if reader = r.readers[typ]; reader != nil {
		return reader, nil
	}
	// A fingerprint may drop its leading zeros, but hardly so many as to pass for a major.
	const longestMajor = 9
	if len(r.as) <= longestMajor || strings.Contains(r.as, ".") {
		reader, err = r.store.registry.Version(ctx, typ, r.as)
	} else {
		var fp fingerprint.Fingerprint
		if fp, err = fingerprint.Parse(r.as); err == nil {
			reader, err = r.store.Schema(ctx, fp)
		}
	}
	if r.readers == nil {
		r.readers = map[string]*schemareg.Schema{}
	}
	r.readers[typ] = reader
	return reader, err
}
