package statestore

import (
	"context"
	"errors"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/schemareg"
)

// SchemaByID returns the schema that the id of a Confluent frame stands for, or schemareg.ErrSchemaNotFound.
// Known ids come from memory. A server with an upstream registry fetches an unknown id from there.
func (s *Store) SchemaByID(ctx context.Context, id int) (*schemareg.Schema, error) {
	schema, err := s.tenant.Registry.SchemaByID(ctx, id)
	if s.upstream == nil || !errors.Is(err, subjects.SchemaNotFound) {
		return schema, err
	}
	if _, err := s.upstream.SchemaByID(ctx, id); err != nil { // It registers what it fetches.
		return nil, err
	}
	return s.tenant.Registry.SchemaByID(ctx, id)
}

// SchemaID returns the id that Confluent frames of a fingerprint carry, or schemareg.ErrSchemaNotFound.
// That is an imported id if any version with the fingerprint has one. Pass it to avroenv.AppendConfluent,
// with the payload of an [Entry].
//
// A server with an upstream registry gives only ids that the upstream knows, and otherwise ErrUnsupportedFormat.
func (s *Store) SchemaID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	if s.upstream != nil {
		return s.upstream.FrameID(ctx, fp)
	}
	return s.tenant.Registry.Subjects().FrameID(ctx, fp)
}

// WithUpstream returns the same store, which takes its schema ids from a view of its registry.
//
// Deprecated: WithUpstream is for the server alone, and may change in any release.
func (s *Store) WithUpstream(view subjects.Registry) *Store {
	following := *s
	following.upstream = view
	following.close = nil
	return &following
}
