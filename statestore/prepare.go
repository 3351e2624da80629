package statestore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
)

// A write is an Op that has passed every check that needs no stored value.
type write struct {
	registry *schemareg.Registry
	op       storage.Op
	result   Result // as far as it is known
	// digests stand for a put's value. They take time, so they wait until needed.
	digests func() ([2][8]byte, error)
}

// prepare is the one way to storage: envelope, registry, codec, then guards.
func (s *Store) prepare(ctx context.Context, op Op) (w write, err error) {
	topic := op.Envelope.Topic
	if err := op.Validate(); err != nil {
		return w, err
	}
	w = write{registry: s.registry, op: storage.Op{Topic: topic}, result: Result{Topic: topic}}
	if w.op.IfRevision, err = op.If.guard(); err != nil {
		return w, err
	}
	switch op.Action {
	case Put:
		err = s.preparePut(ctx, op, &w)
	case Delete:
		w.op.Action = storage.Delete
	default:
		w.op.Action = storage.Check
	}
	return w, err
}

func (s *Store) preparePut(ctx context.Context, op Op, w *write) error {
	env := op.Envelope
	if env.ProducedAt.IsZero() {
		env.ProducedAt = time.Now()
	}
	if len(env.Payload) > s.maxEnvelope {
		return s.tooLarge(len(env.Payload))
	}
	writer, err := s.encode(ctx, op, &env)
	if err != nil {
		return err
	}
	body, err := env.MarshalBinary()
	if err != nil {
		return err
	}
	if len(body) > s.maxEnvelope {
		return s.tooLarge(len(body))
	}
	// The version that a read will report: the earliest with this fingerprint.
	earliest, err := s.registry.Schema(ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	w.result.Fingerprint, w.result.Version = env.Fingerprint, earliest.Version()
	w.op.Action, w.op.Body, w.op.TTL = storage.Put, body, env.TTL
	w.op.Label, w.op.Tag = writer.Name(), env.Fingerprint.String()
	w.op.SameLabel = !op.isPinned()
	if env.Sequence > 0 {
		w.op.Counter = &storage.Counter{Key: url.QueryEscape(env.Producer.ID), Value: env.Sequence}
	}
	w.digests = func() ([2][8]byte, error) { return digests(op, env, writer) }
	if env.MessageID != "" {
		key := sha256.Sum256([]byte(env.MessageID))
		w.op.Once = &storage.Once{Key: [16]byte(key[:]), Note: env.Fingerprint.Bytes(), Window: s.dedupWindow}
		w.op.Once.Digests, err = w.digests()
	}
	return err
}

func (s *Store) tooLarge(size int) error {
	return errcode.TooLarge.Errorf("the envelope takes %d bytes or more and the limit is %d; keep a large payload elsewhere, behind a data_ref", size, s.maxEnvelope)
}

// encode leaves env with a fingerprint and a valid payload, and returns its schema.
func (s *Store) encode(ctx context.Context, op Op, env *avroenv.Envelope) (*schemareg.Schema, error) {
	if op.JSON == nil && !env.Fingerprint.IsValid() {
		return nil, env.Validate()
	}
	writers, err := s.registry.Writers(ctx, env.Topic, env.Fingerprint, op.Version)
	switch {
	case err != nil:
		return nil, err
	case !env.DataRef.IsZero():
		return writers[0], nil
	case op.JSON == nil:
		return writers[0], blame(writers[0].Validate(env.Payload), writers[:1])
	}
	writer, payload, err := firstThatAccepts(ctx, writers, op)
	if err != nil && !env.Fingerprint.IsValid() && s.registry.Refresh(ctx) == nil {
		// Another server may have just registered a minor that accepts it.
		if now, _ := s.registry.Writers(ctx, env.Topic, env.Fingerprint, op.Version); len(now) > 0 && !slices.Equal(now, writers) {
			writer, payload, err = firstThatAccepts(ctx, now, op)
		}
	}
	if err != nil {
		return nil, err
	}
	env.Fingerprint, env.Payload = writer.Fingerprint(), payload
	return writer, nil
}

// firstThatAccepts fails with the objection of the first, which is the newest.
func firstThatAccepts(ctx context.Context, writers []*schemareg.Schema, op Op) (*schemareg.Schema, []byte, error) {
	const maxRereading = 16 << 20 // bytes of JSON, over all attempts but the first
	var objection error
	for i, writer := range writers {
		if i*len(op.JSON) > maxRereading {
			return nil, nil, fmt.Errorf("%w; the value is too large to try against every earlier minor, so name its version", blame(objection, writers[:1]))
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, errcode.Unavailable.Errorf("the write was given up: %w", err)
		}
		payload, err := writer.FromJSON(op.JSON, op.Form)
		if err == nil {
			return writer, payload, nil
		}
		if objection == nil {
			objection = err
		}
	}
	return nil, nil, blame(objection, writers)
}

// blame adds to a payload's error which schema it was held against.
func blame(err error, writers []*schemareg.Schema) error {
	switch {
	case err == nil:
		return nil
	case len(writers) > 1:
		return fmt.Errorf("%w (as %s; no earlier minor accepts it either)", err, writers[0])
	}
	return fmt.Errorf("%w (as %s)", err, writers[0])
}
