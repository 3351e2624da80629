package statestore

import (
	"context"
	"fmt"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
)

// commitEach is the commitFunc for writes that succeed or fail each by itself.
func (s *Store) commitEach(ctx context.Context, writes []write) {
	s.commitSeparately(ctx, writes, func(op storage.Op) storage.Op { return op })
}

// checkEach is the commitFunc of a dry run. The engine tests the guards, and writes nothing.
func (s *Store) checkEach(ctx context.Context, writes []write) {
	s.commitSeparately(ctx, writes, func(op storage.Op) storage.Op {
		op.Action = storage.Check
		op.Body = nil
		return op
	})
}

// commitSeparately sends each write as a transaction of its own. It queues them all before
// it waits for any, so that they share commits, and the partitions work at the same time.
func (s *Store) commitSeparately(ctx context.Context, writes []write, toSend func(storage.Op) storage.Op) {
	for i := range writes {
		if w := &writes[i]; w.err == nil {
			partition := s.tenant.PartitionOf(w.engineOp.Topic)
			w.pending = partition.QueueCommit(ctx, storage.Txn{toSend(w.engineOp)})
		}
	}
	if len(writes) > 1 { // A lone write is sent by its Wait, which saves a goroutine.
		for i := range writes {
			writes[i].pending.Start()
		}
	}
	runStep(ctx, writes, func(ctx context.Context, w *write) error {
		results, err := w.pending.Wait(ctx)
		if err != nil {
			return err
		}
		return s.finish(ctx, w, results[0])
	})
}

// finish completes a write's result from the engine's, or returns the error for a guard that failed.
func (s *Store) finish(ctx context.Context, w *write, r storage.Result) error {
	op := &w.engineOp
	w.result.Revision = r.Revision
	if r.MetDamage {
		s.tenant.ReportDamage(op.Topic)
	}
	switch r.Verdict {
	case storage.Passed:
		w.result.Outcome = Applied
		w.result.Created = op.Action == storage.Put && !r.Existed
		if r.HighWater > 0 {
			w.result.Gap = op.Sequence.Value - r.HighWater - 1
		}
		return nil
	case storage.Duplicate:
		// The first write may have been encoded in another minor than this one.
		first, err := s.Schema(ctx, fingerprint.FromBytes(r.FirstFingerprint))
		if err != nil {
			return err
		}
		w.result.Outcome = Duplicate
		w.result.Fingerprint = first.Fingerprint()
		w.result.Version = first.Version()
		return nil
	}
	return guardError(op, r)
}

// guardError explains to the caller why the engine refused an operation.
func guardError(op *storage.Op, r storage.Result) error {
	switch r.Verdict {
	case storage.RegistryChanged:
		return tenant.ErrRegistryChanged
	case storage.DedupKeyReused:
		return errcode.IDReused.Errorf(
			"this message id already wrote another value to %s, at revision %d; a new value needs a new id",
			op.Topic, r.Revision)
	case storage.RevisionMismatch:
		return errcode.RevisionMismatch.Errorf("%s %s, but the condition is that it %s; read it again",
			op.Topic, describeRevision(storage.Condition(r.Revision)), describeRevision(op.IfRevision))
	case storage.RecordDamaged:
		return errcode.Damaged.Errorf(
			"the stored value of %s is damaged, so the condition cannot be met; put or delete it without a condition",
			op.Topic)
	case storage.SchemaNameMismatch:
		if storage.TypePrefix(r.SchemaName) != storage.TypePrefix(op.SchemaName) {
			return errcode.TypeMismatch.Errorf("%s holds a %s, which a %s cannot replace; delete the value first",
				op.Topic, r.SchemaName, op.SchemaName)
		}
		return errcode.MajorMismatch.Errorf(
			"%s holds a %s, and a write that names no version would make it a %s; name the version that you mean",
			op.Topic, r.SchemaName, op.SchemaName)
	case storage.StaleSequence:
		detail := fmt.Sprintf("the sequence %d is not above %d, this producer's highest for %s",
			op.Sequence.Value, r.HighWater, op.Topic)
		return &StaleSequenceError{Detail: detail, HighWater: r.HighWater}
	}
	return errcode.Internal.Errorf("storage gave the unknown verdict %d for %s", r.Verdict, op.Topic)
}

func describeRevision(c storage.Condition) string {
	switch {
	case c == storage.IfPresent:
		return "holds a value"
	case c > 0:
		return fmt.Sprintf("is at revision %d", c)
	}
	return "holds no value"
}
