package statestore

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// A Resolver rewrites entries as values of a reader's schema. It picks that
// schema once for each type, so it is for one request or stream, in one goroutine.
type Resolver struct {
	store    *Store
	selector string
	fixed    *schemareg.Schema            // if a fingerprint was given
	readers  map[string]*schemareg.Schema // by type
}

// A fingerprint may drop its leading zeros, but hardly so many as to pass for a major.
var versionSelector = regexp.MustCompile(`^([0-9]{1,9}(\.[0-9]+)?|latest)$`)

// As returns a Resolver into a fingerprint, or into a version of each entry's
// own type: "1.2", "1" for that major's newest minor, or "latest". With "" it
// changes nothing.
func (s *Store) As(ctx context.Context, reader string) (*Resolver, error) {
	if reader == "" || versionSelector.MatchString(reader) {
		return &Resolver{store: s, selector: reader}, nil
	}
	fp, err := fingerprint.Parse(reader)
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf("cannot read as %s: give a version such as 1.2, a major such as 1, or a fingerprint", errcode.Quote(reader))
	}
	fixed, err := s.Schema(ctx, fp)
	return &Resolver{store: s, fixed: fixed}, err
}

// Resolve rewrites an entry's payload, fingerprint and version. A value of
// another major is ErrMajorMismatch. One behind a DataRef stays as it is.
func (r *Resolver) Resolve(ctx context.Context, e *Entry) error {
	if r.selector == "" && r.fixed == nil {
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
	if reader = cmp.Or(r.fixed, r.readers[typ]); reader != nil {
		return reader, nil
	}
	reader, err = r.store.registry.Version(ctx, typ, r.selector)
	if r.readers == nil {
		r.readers = map[string]*schemareg.Schema{}
	}
	r.readers[typ] = reader
	return reader, err
}
