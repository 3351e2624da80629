package statestore

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
)

// This file has the writes of a migration. They differ from puts in three ways:
//
//   - They are not the producer's, so they go ahead whoever may write the topic, and whatever
//     the state of its definition.
//   - The envelope keeps its sequence and its message id, but neither is a guard. The topic has seen both already.
//   - The only guard is the revision that was read.

// rewrite migrates the values that a scan has found. It returns how many of them it has dealt with,
// which is fewer than all if the results are too large for one step.
func (m *migration) rewrite(ctx context.Context, items []storage.Item) (done int, err error) {
	writes, done, err := m.prepareAll(ctx, items)
	for attempt := 1; err == nil; attempt++ {
		if !m.opts.DryRun {
			m.store.commitEach(ctx, writes)
		}
		var again []storage.Item
		again, err = m.tally(ctx, writes, attempt == maxMigrateAttempts)
		if err != nil || len(again) == 0 {
			break
		}
		writes, err = m.prepareAgain(ctx, again)
	}
	slices.SortFunc(m.step.Failed, func(a, b Unreadable) int { return a.Topic.Compare(b.Topic) })
	return done, err
}

// prepareAll returns a write for each of the first done items that still needs one.
func (m *migration) prepareAll(ctx context.Context, items []storage.Item) (writes []write, done int, err error) {
	writes = make([]write, 0, len(items))
	size := 0
	for ; done < len(items) && size < migrateStepBytes; done++ {
		if !m.isSource(items[done].Record) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, 0, errcode.Unavailable.Errorf("the migration was given up: %w", err)
		}
		stored, err := m.store.tenant.DecodeItem(ctx, items[done])
		if err != nil {
			return nil, 0, err
		}
		writes = append(writes, write{
			op:       Op{Envelope: stored.Value.Envelope, If: IfRevision(stored.Value.Revision), KeepExpiry: true},
			isPinned: true,
			registry: m.registry,
			err:      stored.Damage,
		})
		w := &writes[len(writes)-1]
		if w.err == nil {
			w.err = m.prepare(ctx, w, stored.Value.StoredAt)
		}
		size += len(w.op.Envelope.Payload)
	}
	return writes, done, nil
}

// prepareAgain reads values anew, because another write or a change of the registry came first.
func (m *migration) prepareAgain(ctx context.Context, items []storage.Item) ([]write, error) {
	if err := m.plan(ctx); err != nil {
		return nil, err
	}
	if err := m.store.tenant.FetchRecords(ctx, items); err != nil {
		return nil, err
	}
	var writes []write
	for len(items) > 0 {
		more, done, err := m.prepareAll(ctx, items)
		if err != nil {
			return nil, err
		}
		writes = append(writes, more...)
		items = items[done:]
	}
	return writes, nil
}

// prepare converts the stored envelope that a write starts with, and makes the operation for the engine.
func (m *migration) prepare(ctx context.Context, w *write, storedAt time.Time) error {
	env := &w.op.Envelope
	if !env.DataRef.IsZero() {
		return errcode.UnsupportedFormat.Errorf(
			"the value is kept elsewhere, behind a data_ref, so only its producer can rewrite it")
	}
	writer, err := m.store.Schema(ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	converter, err := m.registry.Converter(writer, m.target)
	if err != nil {
		return err
	}
	before := env.Payload
	env.Payload, err = converter.Convert(before)
	if err != nil {
		return err
	}
	env.Fingerprint = m.target.Fingerprint()
	w.writer = m.target
	w.rules = m.registry.ForTopic(env.Topic)
	// A rule may compare produced_at with stored_at. The envelope is old, so it is judged by its own time.
	if err := w.checkValueAt(func() time.Time { return storedAt }); err != nil {
		return err
	}
	w.body, err = env.MarshalBinary()
	if err != nil {
		return err
	}
	if err := m.store.checkEnvelopeSize(len(w.body)); err != nil {
		return err
	}
	if m.opts.DryRun {
		return m.addSample(w, writer, before)
	}

	env.Sequence = 0 // The body still has both.
	env.MessageID = ""
	return m.store.buildGuards(ctx, w)
}

// addSample notes what a write makes of a payload of writer, if the step has room for that.
func (m *migration) addSample(w *write, writer *schemareg.Schema, before []byte) (err error) {
	after := w.op.Envelope.Payload
	if len(m.step.Samples) == maxSamples || max(len(before), len(after)) > maxSampleBytes {
		return nil
	}
	sample := MigrateSample{Topic: w.op.Envelope.Topic, From: writer.Version(), To: m.target.Version()}
	sample.Before, err = writer.AppendJSON(nil, before, schemareg.PlainJSON)
	if err != nil {
		return err
	}
	sample.After, err = m.target.AppendJSON(nil, after, schemareg.PlainJSON)
	if err != nil {
		return err
	}
	m.step.Samples = append(m.step.Samples, sample)
	return nil
}

var errKeptChanging = errcode.RevisionMismatch.Errorf(
	"a publisher kept replacing the value while it was being rewritten; migrate again")

// tally adds the outcome of each write to the step. It returns the topics to try again.
func (m *migration) tally(ctx context.Context, writes []write, isLast bool) (again []storage.Item, err error) {
	outdated := map[*tenant.Partition]bool{}
	for i := range writes {
		w := &writes[i]
		topic := w.op.Envelope.Topic
		revision, _ := w.op.If.Revision()
		wasOvertaken := errors.Is(w.err, ErrRevisionMismatch)
		switch {
		case w.err == nil:
			m.step.Migrated++
		case wasOvertaken && isLast:
			m.step.Failed = append(m.step.Failed, Unreadable{Topic: topic, Revision: revision, Cause: errKeptChanging})
		case wasOvertaken:
			again = append(again, storage.Item{Key: topic.String()})
		case errors.Is(w.err, tenant.ErrRegistryChanged) && !isLast:
			again = append(again, storage.Item{Key: topic.String()})
			outdated[m.store.tenant.PartitionOf(topic)] = true
		case isFaultOfValue(w.err):
			m.step.Failed = append(m.step.Failed, Unreadable{Topic: topic, Revision: revision, Cause: w.err})
		default:
			return nil, m.interrupted(w.err)
		}
	}
	for partition := range outdated {
		if err := partition.AlignRegistry(ctx); err != nil {
			return nil, m.interrupted(err)
		}
	}
	return again, nil
}

// isFaultOfValue reports whether an error concerns one value, so that the migration can go on with the others.
func isFaultOfValue(err error) bool {
	return errors.Is(err, ErrDamaged) || !isStoreFault(err) && !errors.Is(err, ErrOverloaded)
}

// interrupted returns the error for a step that storage has failed midway.
func (m *migration) interrupted(cause error) error {
	if m.opts.DryRun {
		return cause
	}
	// The cause is not wrapped, because its code could say that nothing was written.
	return errcode.OutcomeUnknown.Errorf("some values may have been migrated; repeat the request: %v", cause)
}
