package statestore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// A Resolver rewrites entries as values of a reader's schema. Within a major it follows Avro's
// rules of schema resolution, and between majors it runs the registered conversions.
//
// It chooses the reader's schema once for each writer's schema, so make a new Resolver for each
// request. It is not safe for concurrent use.
type Resolver struct {
	store *Store
	// At most one of fixed, version and majors is set. If none is, entries stay as they are.
	fixed   *schemareg.Schema // the schema for every entry
	version string            // selects a version of each entry's own type
	majors  majorList

	// outlastsOutages makes the Resolver go by the registry in memory while storage cannot be reached.
	outlastsOutages bool
	// readers has what was chosen for each writer's schema so far. nil leaves its values as they are.
	readers map[*schemareg.Schema]*schemareg.Schema
}

// As returns a Resolver for a reader's schema. reader is one of:
//
//   - a fingerprint
//   - a version of each entry's own type, such as "1.2"
//   - a major, such as "1", for its newest minor
//   - "latest", for each type's newest version
//   - a list of the majors that the reader can decode by itself, such as "Reading_v2,Battery_v1". A
//     value of one of those types, but of another major, becomes the first of them that
//     a conversion leads to. All other values stay as they were written. With a filter, a
//     value that stays in an unlisted major of those types is unreadable, with ErrMajorMismatch.
//   - "", for a Resolver that changes nothing
func (s *Store) As(ctx context.Context, reader string) (*Resolver, error) {
	if reader == "" || versionSelector.MatchString(reader) {
		return &Resolver{store: s, version: reader}, nil
	}
	if majors, ok := parseMajorList(reader); ok {
		return &Resolver{store: s, majors: majors}, nil
	}
	fp, err := fingerprint.Parse(reader)
	if err != nil {
		return nil, errcode.InvalidRequest.Errorf(
			"cannot read as %s: give a version such as 1.2, a major such as 1, a fingerprint, "+
				"or up to %d majors by name, such as Reading_v2,Battery_v1", errcode.Quote(reader), maxListedMajors)
	}
	fixed, err := s.Schema(ctx, fp)
	return &Resolver{store: s, fixed: fixed}, err
}

// GetAs is [Store.Get], with the value rewritten for a reader's schema. [Store.As] lists the forms of reader.
func (s *Store) GetAs(ctx context.Context, topic topicpath.Topic, reader string) (Entry, error) {
	resolver, err := s.As(ctx, reader)
	if err != nil {
		return Entry{}, err
	}
	entry, err := s.Get(ctx, topic)
	if err != nil {
		return Entry{}, err
	}
	if err := resolver.Resolve(ctx, &entry); err != nil {
		return Entry{}, err
	}
	return entry, nil
}

// Resolve rewrites an entry's payload, fingerprint and version. A value of a major from which no
// conversion leads to the reader's is ErrMajorMismatch. An entry whose payload is behind a DataRef
// stays as it is, and so does any entry after an error.
func (r *Resolver) Resolve(ctx context.Context, e *Entry) error {
	if r.changesNothing() || !e.Envelope.DataRef.IsZero() {
		return nil
	}
	if err := r.rewrite(ctx, e); err != nil {
		return fmt.Errorf("%s: %w", e.Envelope.Topic, err)
	}
	return nil
}

// resolveListed is Resolve for an entry of a listing. In a filtered listing, it also fails for a value
// that the filter could not test.
func (r *Resolver) resolveListed(ctx context.Context, e *Entry, isFiltered bool) error {
	if err := r.Resolve(ctx, e); err != nil || !isFiltered || !e.Envelope.DataRef.IsZero() {
		return err
	}
	if err := r.majors.checkFilterable(e.Type, e.Version); err != nil {
		return fmt.Errorf("%s: %w", e.Envelope.Topic, err)
	}
	return nil
}

func (r *Resolver) changesNothing() bool { return r.fixed == nil && r.version == "" && r.majors == nil }

// errConversionFailed marks the error of a conversion that exists, but has no result for one value.
var errConversionFailed = errors.New("the conversion failed")

func (r *Resolver) rewrite(ctx context.Context, e *Entry) error {
	writer, err := r.store.Schema(ctx, e.Envelope.Fingerprint)
	if err != nil {
		return err
	}
	reader, err := r.readerFor(ctx, writer)
	if err != nil || reader == nil {
		return err
	}
	payload, err := newRewriter(r.store.tenant.Rules.Current(), writer, reader).rewrite(e.Envelope.Payload)
	if err != nil {
		return err
	}
	e.Envelope.Payload = payload
	e.Envelope.Fingerprint = reader.Fingerprint()
	e.Version = reader.Version()
	return nil
}

// A rewriter turns payloads of a writer's schema into those of a reader's. The zero rewriter changes nothing.
type rewriter struct {
	conversion   expression.Conversion
	changesMajor bool
	err          error // why no payload can be rewritten
}

func newRewriter(registry tenant.Rules, writer, reader *schemareg.Schema) rewriter {
	conversion, err := registry.Converter(writer, reader)
	if errors.Is(err, errcode.InvalidConversion) { // The conversion does not fit this writer's minor.
		err = errcode.Tag(errConversionFailed, err)
	}
	return rewriter{conversion: conversion, changesMajor: writer.Version().Major != reader.Version().Major, err: err}
}

func (r rewriter) rewrite(payload []byte) ([]byte, error) {
	if r.err != nil || r.conversion == nil {
		return payload, r.err
	}
	converted, err := r.conversion.Convert(payload)
	if err != nil && r.changesMajor {
		return nil, errcode.Tag(errConversionFailed, err)
	}
	return converted, err
}

// readerFor returns the schema to rewrite a writer's values in, or nil to leave them as they are.
func (r *Resolver) readerFor(ctx context.Context, writer *schemareg.Schema) (*schemareg.Schema, error) {
	if reader, ok := r.readers[writer]; ok {
		return reader, nil
	}
	reader, err := r.chooseReader(ctx, writer)
	if err != nil {
		return nil, err
	}
	if r.readers == nil {
		r.readers = map[*schemareg.Schema]*schemareg.Schema{}
	}
	r.readers[writer] = reader
	return reader, nil
}

func (r *Resolver) chooseReader(ctx context.Context, writer *schemareg.Schema) (reader *schemareg.Schema, err error) {
	if r.majors != nil {
		return r.chooseFromList(ctx, writer)
	}
	reader = r.fixed
	if reader == nil {
		reader, err = r.lookUp(ctx, writer.Type(), r.version)
		if err != nil {
			return nil, err
		}
	}
	// An exact version comes from memory, but another server may just have changed the conversion.
	if isExactSelector(r.version) && writer.Version().Major != reader.Version().Major {
		err = r.refresh(ctx)
	}
	return reader, err
}

// chooseFromList returns the newest minor of the first listed major that a conversion leads to.
// It returns nil if the writer's own major is listed, or if there is no such conversion.
func (r *Resolver) chooseFromList(ctx context.Context, writer *schemareg.Schema) (*schemareg.Schema, error) {
	if r.majors.has(writer.Type(), writer.Version().Major) {
		return nil, nil
	}
	for _, listed := range r.majors {
		if !listed.isOfType(writer.Type()) {
			continue
		}
		reader, err := r.lookUp(ctx, writer.Type(), strconv.Itoa(listed.major))
		if errors.Is(err, errcode.SchemaNotFound) { // A reader may start before its major is registered.
			continue
		}
		if err != nil {
			return nil, err
		}
		if _, err := r.store.tenant.Rules.Current().Converter(writer, reader); !errors.Is(err, errcode.MajorMismatch) {
			return reader, nil
		}
	}
	return nil, nil
}

// lookUp returns the version of a type that a selector stands for.
func (r *Resolver) lookUp(ctx context.Context, typ, selector string) (*schemareg.Schema, error) {
	schema, err := r.store.tenant.Registry.Version(ctx, typ, selector)
	if r.outlastsOutages && errors.Is(err, errcode.Unavailable) {
		return r.store.tenant.Rules.Current().Version(typ, selector)
	}
	return schema, err
}

// refresh reads the changes that other servers have made to the registry.
func (r *Resolver) refresh(ctx context.Context) error {
	err := r.store.tenant.Registry.Refresh(ctx)
	if r.outlastsOutages {
		return nil
	}
	return err
}

// mayConvertTo reports whether the Resolver could ever convert a value into a major.
func (r *Resolver) mayConvertTo(typ string, major int) bool {
	switch {
	case r.fixed != nil:
		return typ == r.fixed.Type() && major == r.fixed.Version().Major
	case r.version != "":
		return selectsMajor(r.version, major)
	}
	return r.majors.has(typ, major)
}

// isStoreFault reports whether an error of Resolve comes from storage or from a bug, and not from the value.
func isStoreFault(err error) bool {
	return err != nil && errcode.Of(err).Status >= http.StatusInternalServerError
}

// An Unreadable names a stored value that cannot be given in the schema that was asked for.
type Unreadable struct {
	Topic    topicpath.Topic
	Revision int64
	// Cause says why, and names the field if one is at fault.
	Cause error
}

// withoutValue returns an entry that has only the topic and the revision of e.
func withoutValue(e *Entry) Entry {
	bare := Entry{Revision: e.Revision}
	bare.Envelope.Topic = e.Envelope.Topic
	return bare
}
