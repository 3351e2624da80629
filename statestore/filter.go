package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// A filterSpec is what a request says about its filter.
type filterSpec struct {
	where, as string
	// match and fingerprints say which schemas are in question. Without fingerprints, those are the pattern's.
	match        topicpath.Pattern
	fingerprints []string
	// now is zero if the expression may not use it.
	now time.Time
}

// A filter runs the Where of one request. It implements feed.Filter, and is not safe for concurrent use.
type filter struct {
	filterSpec
	store *Store
	// resolver chooses the schemas that as stands for.
	resolver *Resolver

	// The fields below come from one snapshot of the registry. See follow.
	registry  tenant.Rules
	condition expression.Condition
	view      string
	readings  map[fingerprint.Fingerprint]reading
}

// A reading is how a filter reads the values of one writer's schema.
type reading struct {
	schema *codec.Schema
	rewriter
}

// compileFilter checks an expression against the latest schemas. It returns nil if there is no expression.
func (s *Store) compileFilter(ctx context.Context, spec filterSpec) (*filter, error) {
	if spec.where == "" && spec.as != "" {
		return nil, errcode.InvalidRequest.Errorf("as says how where reads a value, so it needs a where")
	}
	if spec.where == "" {
		return nil, nil
	}
	f := &filter{filterSpec: spec, store: s}
	return f, f.Refresh(ctx)
}

// Refresh reads the registry from storage, and makes the filter follow it.
func (f *filter) Refresh(ctx context.Context) (err error) {
	if err := f.store.tenant.Registry.Refresh(ctx); err != nil {
		return err
	}
	f.resolver, err = f.store.As(ctx, f.as)
	if err != nil {
		return err
	}
	return f.follow(ctx)
}

// View names the expression and the schemas that it sees. A new minor can change what it says of a stored value.
func (f *filter) View(ctx context.Context) (string, error) {
	err := f.follow(ctx)
	return f.view, err
}

// follow compiles the filter again if this process has seen the registry change.
func (f *filter) follow(ctx context.Context) error {
	current := f.store.tenant.Rules.Current()
	if current == f.registry {
		return nil
	}
	f.registry = current
	f.readings = map[fingerprint.Fingerprint]reading{}
	if err := f.compile(ctx); err != nil {
		f.registry = nil
		return err
	}
	return nil
}

func (f *filter) compile(ctx context.Context) error {
	writers, err := f.writersInQuestion(ctx)
	if err != nil {
		return err
	}
	var readers []*schemareg.Schema
	var noReader error
	for _, writer := range writers {
		reader, err := f.readerFor(ctx, writer)
		switch {
		case isStoreFault(err):
			return err
		case err != nil:
			noReader = cmp.Or(noReader, err)
		case !slices.Contains(readers, reader):
			readers = append(readers, reader)
		}
	}
	if len(readers) == 0 && noReader != nil {
		return noReader
	}

	scope := expression.Scope{HasNow: !f.now.IsZero()}
	f.view = fmt.Sprintf("where %q as %q", f.where, f.as)
	for _, reader := range readers {
		scope.Schemas = append(scope.Schemas, f.registry.Codec(reader))
		// A new type changes nothing for the values that are stored, and nor does a new major unless as selects it.
		if v := reader.Version(); v.Minor > 0 || f.as != "" && v.Major > 1 {
			f.view += " " + reader.String()
		}
	}
	f.condition, err = f.store.tenant.Compiler.Condition(f.where, scope)
	return err
}

// writersInQuestion returns at least one schema of each major whose values the filter may meet.
func (f *filter) writersInQuestion(ctx context.Context) ([]*schemareg.Schema, error) {
	if len(f.fingerprints) == 0 {
		return f.registry.NewestMinors(f.match), nil
	}
	writers := make([]*schemareg.Schema, len(f.fingerprints))
	for i, text := range f.fingerprints {
		var err error
		writers[i], err = f.store.tenant.Registry.SchemaByHash(ctx, text)
		if err != nil {
			return nil, err
		}
	}
	return writers, nil
}

// readerFor returns the schema in which the expression sees a writer's values.
func (f *filter) readerFor(ctx context.Context, writer *schemareg.Schema) (*schemareg.Schema, error) {
	if !f.resolver.changesNothing() {
		if reader, err := f.resolver.chooseReader(ctx, writer); reader != nil || err != nil {
			return reader, err
		}
	}
	return f.registry.Version(writer.Type(), strconv.Itoa(writer.Version().Major))
}

// Test runs the filter on a value. See feed.Filter.
func (f *filter) Test(ctx context.Context, value *tenant.Value) (passes bool, unreadable, err error) {
	if ctx.Err() != nil { // An expression can be slow, and nobody is waiting for it.
		return false, nil, errcode.Unavailable.Errorf("the request has ended: %w", context.Cause(ctx))
	}
	if err := f.follow(ctx); err != nil {
		return false, nil, err
	}
	env := &value.Envelope
	in := expression.Input{
		Topic:      env.Topic,
		Producer:   env.Producer.ID,
		ProducedAt: env.ProducedAt,
		StoredAt:   value.StoredAt,
		Now:        f.now,
	}
	if env.DataRef.IsZero() { // A value that is kept elsewhere has no fields here.
		r, err := f.readingOf(ctx, env.Fingerprint)
		if err != nil {
			return false, nil, err
		}
		in.Schema = r.schema
		in.Payload, err = r.rewrite(env.Payload)
		if err != nil {
			return false, fmt.Errorf("%s: %w", env.Topic, err), nil
		}
	}
	holds, err := f.condition.Holds(&in)
	if errors.Is(err, ErrInvalidExpression) {
		return false, nil, fmt.Errorf("%s: %w", env.Topic, err)
	}
	// Any other error, such as a division by zero, means that the expression is not true for this value.
	return holds && err == nil, nil, nil
}

func (f *filter) readingOf(ctx context.Context, fp fingerprint.Fingerprint) (reading, error) {
	if r, ok := f.readings[fp]; ok {
		return r, nil
	}
	writer, err := f.store.Schema(ctx, fp)
	if err != nil {
		return reading{}, err
	}
	reader, err := f.readerFor(ctx, writer)
	if isStoreFault(err) {
		return reading{}, err
	}
	if err == nil {
		err = f.resolver.majors.checkFilterable(reader.Type(), reader.Version())
	}
	r := reading{rewriter: rewriter{err: err}}
	if err == nil {
		r.schema = f.registry.Codec(reader)
	}
	if err == nil && reader != writer {
		r.rewriter = newRewriter(f.registry, writer, reader)
	}
	f.readings[fp] = r
	return r, nil
}

// A finding is what a listing, a count or a delete makes of one stored value.
type finding int

const (
	valueLeftOut finding = iota
	valuePasses
	valueUnreadable // It is damaged, or a conversion fails on it.
)

// examine decodes an item that a scan found, and runs a filter on it. A nil filter passes every value.
// It fails if the filter cannot read the item's schema at all, as without a conversion.
func (s *Store) examine(ctx context.Context, item storage.Item, f *filter) (finding, error) {
	put, err := s.tenant.DecodeItem(ctx, item)
	if err != nil || put.Damage != nil {
		return valueUnreadable, err
	}
	if f == nil {
		return valuePasses, nil
	}
	passes, unreadable, err := f.Test(ctx, &put.Value)
	switch {
	case passes:
		return valuePasses, nil
	case errors.Is(unreadable, errConversionFailed):
		return valueUnreadable, nil
	}
	return valueLeftOut, cmp.Or(err, unreadable)
}
