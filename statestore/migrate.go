package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// MigrateOptions ask for one step of a migration. Type and To are required.
type MigrateOptions struct {
	// Type selects the values of a type, such as Reading, or of one of its majors, such as Reading_v1.
	Type string
	// To is the major to rewrite them in. They get its newest minor. Values of that major stay as they are.
	To int
	// Match selects topics. The zero pattern selects all of them.
	Match topicpath.Pattern
	// Limit is the most values to look at, up to MaxPageEntries. 0 stands for MaxPageEntries.
	Limit int
	// Cursor is the Next of the step before, or "" for the first step.
	// Type, To, Match and DryRun must be the same for all steps.
	Cursor string
	// DryRun converts and checks the values, and writes none. To need not be active yet.
	DryRun bool
	// Conversion, if not nil, is tried as if it were registered. It needs DryRun. Only its From, To, Fields
	// and Drops count. A From of 0 is an error, and a To of 0 stands for the To of the migration.
	Conversion *schemareg.Conversion
}

// A MigrateStep is the outcome of one call of [Store.Migrate].
type MigrateStep struct {
	// Migrated is how many values were rewritten, or in a dry run would be.
	Migrated int
	// Failed names the values that stay in their old major, in order of topic.
	Failed []Unreadable
	// Samples has the first few values of a dry run's step.
	Samples []MigrateSample
	// Next is the next step's Cursor, or "" after the last step. Go on until it is "", even
	// if a step has found nothing.
	Next string
}

// A MigrateSample shows what a migration would make of one value.
type MigrateSample struct {
	Topic topicpath.Topic
	// From and To are the versions of Before and After.
	From, To schemareg.Version
	// Before and After are in [schemareg.PlainJSON].
	Before, After []byte
}

const (
	// migrateStepBytes bounds the stored values that one step reads, and also those that it makes.
	migrateStepBytes = 4 << 20
	// A dry run's step has up to maxSamples samples, of values that take up to maxSampleBytes in Avro.
	maxSamples     = 5
	maxSampleBytes = 16 << 10
	// maxMigrateAttempts is how often one value is tried while publishers keep writing it in an old major.
	maxMigrateAttempts = 5
)

// Migrate rewrites some stored values in another major, by the registered conversions. Call it
// again with the step's Next until that is "". Publishers and readers may run meanwhile.
//
// Each rewritten value gets a new revision, which watchers and subscriptions see. It keeps its
// envelope, sequences, message ids and time of expiry. A newer write is never overwritten.
// A value that cannot be converted, or whose result breaks a rule of its definition, is named in Failed.
//
// After an error some values may have been rewritten. It is safe to repeat a step, or to start again.
// The error is ErrMajorMismatch if no conversion leads to To from any of the selected majors.
func (s *Store) Migrate(ctx context.Context, opts MigrateOptions) (MigrateStep, error) {
	limit, err := pageLimit(cmp.Or(opts.Limit, MaxPageEntries))
	if err != nil {
		return MigrateStep{}, err
	}
	m := &migration{store: s, opts: opts}
	if err := m.plan(ctx); err != nil {
		return MigrateStep{}, err
	}
	query := s.tenant.Query(opts.Match)
	selection := fmt.Sprint("migrate ", query.Pattern(), " ", opts.Type, " ", opts.To, " ", opts.DryRun)
	after, err := cursor.Decode(selection, opts.Cursor)
	if err != nil {
		return MigrateStep{}, err
	}

	request := scan.PageRequest{After: after, Fingerprints: m.sources, Limit: limit, MaxBytes: migrateStepBytes}
	found, err := s.scanPage(ctx, query, request)
	if err != nil {
		return MigrateStep{}, err
	}
	done, err := m.rewrite(ctx, found.Items)
	if err != nil {
		return MigrateStep{}, err
	}
	if done < len(found.Items) {
		found.Resume = found.Items[done-1].Key
	}
	m.step.Next = cursor.Encode(selection, found.Resume)
	return m.step, nil
}

// A migration is the state of one call of Migrate.
type migration struct {
	store *Store
	opts  MigrateOptions
	step  MigrateStep

	// These come from plan.
	registry tenant.Rules
	target   *schemareg.Schema
	sources  []string // the fingerprints of the values to rewrite, as an engine stores them
}

// plan checks the options against the latest registry, and finds the schemas to rewrite from and to.
func (m *migration) plan(ctx context.Context) error {
	opts := &m.opts
	if opts.Type == "" || opts.To < 1 {
		return errcode.InvalidRequest.Errorf("a migration needs a type, and a major to go to")
	}
	if opts.Conversion != nil && !opts.DryRun {
		return errcode.InvalidRequest.Errorf("only a dry run can try a conversion; to migrate with it, register it")
	}
	fingerprints, err := m.store.tenant.Rules.Fingerprints(ctx, opts.Type)
	if err != nil {
		return err
	}
	var writers []*schemareg.Schema
	for _, fp := range fingerprints {
		writer, err := m.store.Schema(ctx, fp)
		if err != nil {
			return err
		}
		writers = append(writers, writer)
	}
	if err := m.findTarget(writers[0].Type()); err != nil {
		return err
	}
	return m.findSources(writers)
}

// findTarget sets the registry that the migration goes by, and the schema that it writes.
func (m *migration) findTarget(typ string) (err error) {
	m.registry = m.store.tenant.Rules.Current()
	m.target, err = m.registry.Version(typ, strconv.Itoa(m.opts.To))
	if err != nil {
		return err
	}
	if c := m.opts.Conversion; c != nil {
		to := cmp.Or(c.To, m.opts.To)
		tried := rules.Conversion{Type: typ, From: c.From, To: to, Fields: c.Fields, Drops: c.Drops}
		m.registry, err = m.registry.WithConversion(tried)
		return err
	}
	if m.opts.DryRun {
		return nil
	}
	return m.registry.CheckActive(m.target)
}

// findSources selects those of the schemas that are of other majors than the target.
func (m *migration) findSources(writers []*schemareg.Schema) error {
	m.sources = nil
	hasConversion := false
	for _, writer := range writers {
		if writer.Version().Major == m.opts.To {
			continue
		}
		m.sources = append(m.sources, writer.Fingerprint().String())
		_, err := m.registry.Converter(writer, m.target)
		hasConversion = hasConversion || !errors.Is(err, errcode.MajorMismatch)
	}
	if !hasConversion {
		return errcode.MajorMismatch.Errorf(
			"no conversion leads from another major of %s to major %d; register one first", m.opts.Type, m.opts.To)
	}
	return nil
}

// isSource reports whether a record is still to be rewritten.
func (m *migration) isSource(record storage.Record) bool { return isStillListed(record, m.sources) }
