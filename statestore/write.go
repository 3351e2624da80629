package statestore

import (
	"context"
	"errors"
	"fmt"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// Put validates an envelope's payload against its writer schema and stores it.
func (s *Store) Put(ctx context.Context, env avroenv.Envelope) (Result, error) {
	return s.Apply(ctx, Op{Envelope: env})
}

// Delete removes a topic's value, if it has one.
func (s *Store) Delete(ctx context.Context, topic topicpath.Topic) error {
	_, err := s.Apply(ctx, Op{Action: Delete, Envelope: avroenv.Envelope{Topic: topic}})
	return err
}

// Apply runs one Op.
func (s *Store) Apply(ctx context.Context, op Op) (Result, error) {
	w, err := s.prepare(ctx, op)
	if err != nil {
		return Result{}, err
	}
	return w.await(ctx, s.partitionOf(w.op.Topic).startCommit(ctx, storage.Txn{w.op}))
}

// Validate answers as Apply would now, but with the Outcome Valid in place of
// Applied, and changes nothing. It takes op for a put.
func (s *Store) Validate(ctx context.Context, op Op) (Result, error) {
	op.Action = Put
	w, err := s.prepare(ctx, op)
	if err != nil {
		return Result{}, err
	}
	guards := w.op
	guards.Action, guards.Body = storage.Check, nil
	result, err := w.await(ctx, s.partitionOf(guards.Topic).startCommit(ctx, storage.Txn{guards}))
	if errors.Is(err, ErrOutcomeUnknown) {
		err = errcode.Unavailable.Errorf("storage did not answer")
	}
	if result.Outcome == Applied {
		result.Outcome = Valid
	}
	return result, err
}

func (w *write) await(ctx context.Context, commit *commitCall) (Result, error) {
	results, err := awaitCommit(ctx, commit)
	if err != nil {
		return Result{}, err
	}
	return w.finish(ctx, results[0])
}

// finish turns the engine's verdict into a result or an error.
func (w *write) finish(ctx context.Context, r storage.Result) (Result, error) {
	op, result := &w.op, w.result
	result.Revision = r.Revision
	switch r.Verdict {
	case storage.Passed:
		result.Outcome, result.Created = Applied, op.Action == storage.Put && !r.Existed
		if r.HighWater > 0 {
			result.Gap = op.Counter.Value - r.HighWater - 1
		}
		return result, nil
	case storage.Duplicate:
		first, err := w.registry.Schema(ctx, fingerprint.FromBytes(r.Note)) // which may be another minor than now
		if err != nil {
			return Result{}, err
		}
		result.Outcome, result.Fingerprint, result.Version = Duplicate, first.Fingerprint(), first.Version()
		return result, nil
	case storage.KeyReused:
		return Result{}, errcode.IDReused.Errorf("this message id already wrote another value to %s, at revision %d; a new value needs a new id", op.Topic, r.Revision)
	case storage.RevisionMismatch:
		return Result{}, errcode.RevisionMismatch.Errorf("%s %s, but the condition is that it %s; read it again",
			op.Topic, describeRevision(storage.Condition(r.Revision)), describeRevision(op.IfRevision))
	case storage.LabelMismatch:
		return Result{}, errcode.MajorMismatch.Errorf("%s holds a %s, and a write that names no version would make it a %s; name the version that you mean",
			op.Topic, r.Label, op.Label)
	default:
		return Result{}, &StaleSequenceError{
			Detail:    fmt.Sprintf("the sequence %d is not above %d, this producer's highest for %s", op.Counter.Value, r.HighWater, op.Topic),
			HighWater: r.HighWater,
		}
	}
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
