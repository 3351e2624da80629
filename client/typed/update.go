package typed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// ErrNewerMinor is the error of an update that would lose data, because the value is of a
// newer minor than the local schema. Either the value holds data which the local schema
// does not know, or the update sets a field or a symbol which the newer minor has removed.
var ErrNewerMinor = errors.New("the value holds data of a newer minor")

// The pause after an update has lost a race.
const (
	firstConflictDelay   = 500 * time.Microsecond
	longestConflictDelay = 100 * time.Millisecond
)

// Update reads a value, lets change alter it, and writes it back if nobody else has
// written meanwhile. Otherwise it starts again, until ctx ends, so change may run many
// times. If the topic has no value, change gets a zero value. An error from change ends
// the update with nothing written.
//
// The value keeps its Attributes, CorrelationID, SessionID and TTL, and the TTL starts
// again. The other envelope fields describe the earlier write, so they are not kept. To
// set any of them, use [Type.UpdateEnvelope]. To keep the time of expiry, use [Type.UpdateWith].
//
// A value of a newer minor than the local schema stays of that minor. It is refused with
// [ErrNewerMinor] if the fields that the local schema lacks hold more than their defaults,
// or if that minor cannot hold the changed value.
//
// A value of an older major is converted, if the registry has a conversion, and is written back in the local major.
// A value of a newer major is an [UnhandledMajorError], because writing it back could erase what the local one lacks.
//
// After [statestore.ErrOutcomeUnknown], the change may or may not have been applied.
func (t *Type[T]) Update(
	ctx context.Context, topic topicpath.Topic, change func(v *T, exists bool) error,
) (statestore.Result, error) {
	return t.UpdateEnvelope(ctx, avroenv.Envelope{Topic: topic}, change)
}

// UpdateEnvelope is Update with an envelope in place of the topic, so that the caller can
// set fields such as Producer and Causation. It replaces env's Fingerprint and Payload.
//
// Each of Attributes, CorrelationID, SessionID and TTL is kept from the stored value if it
// is zero in env. To remove the attributes, give an empty map that is not nil.
//
// A MessageID keeps a repeated update from being applied twice. The repeat starts from the
// changed value, so it usually writes another value, and fails with [statestore.ErrIDReused].
func (t *Type[T]) UpdateEnvelope(
	ctx context.Context, env avroenv.Envelope, change func(v *T, exists bool) error,
) (statestore.Result, error) {
	return t.UpdateWith(ctx, env, UpdateOptions{}, change)
}

// UpdateOptions say how [Type.UpdateWith] writes. With the zero value, it is [Type.UpdateEnvelope].
type UpdateOptions struct {
	// KeepExpiry leaves the value's time of expiry as it is, so the TTL does not start again.
	// A TTL then counts only if the update creates the value. A server that is too old
	// to keep the time refuses the update with [statestore.ErrInvalidRequest].
	KeepExpiry bool
}

// UpdateWith is UpdateEnvelope with options.
func (t *Type[T]) UpdateWith(
	ctx context.Context, env avroenv.Envelope, opts UpdateOptions, change func(v *T, exists bool) error,
) (statestore.Result, error) {
	// This makes the local major certain. Otherwise a value could be read in an inferred major, and written in another.
	if err := t.binding.checkRegistryToWrite(ctx); err != nil {
		return statestore.Result{}, err
	}
	delay := backoff.Delay{First: firstConflictDelay, Longest: longestConflictDelay}
	for {
		op, err := t.prepareUpdate(ctx, env, change)
		if err != nil {
			return statestore.Result{}, err
		}
		op.KeepExpiry = opts.KeepExpiry
		result, err := t.backend.Apply(ctx, op)
		if !errors.Is(err, statestore.ErrRevisionMismatch) {
			return result, err
		}
		delay.Sleep(ctx)
	}
}

// prepareUpdate reads and changes the value once, and returns the conditional put of the result.
func (t *Type[T]) prepareUpdate(
	ctx context.Context, env avroenv.Envelope, change func(v *T, exists bool) error,
) (statestore.Op, error) {
	current, newer, err := t.readForUpdate(ctx, env.Topic)
	if err != nil {
		return statestore.Op{}, err
	}
	exists := current.Revision != 0
	if err := change(&current.Value, exists); err != nil {
		return statestore.Op{}, err
	}
	env, err = t.Encode(ctx, inherit(env, &current.Envelope), current.Value)
	if err != nil {
		return statestore.Op{}, err
	}
	if newer != nil {
		env.Fingerprint = newer.writer.Fingerprint()
		env.Payload, err = newer.carry(env.Topic, env.Payload)
	}
	return statestore.Op{Envelope: env, If: statestore.IfRevision(current.Revision)}, err
}

// inherit fills in env from the stored envelope. It takes the fields that belong to the
// value, and none that belongs to a single write.
func inherit(env avroenv.Envelope, stored *avroenv.Envelope) avroenv.Envelope {
	if env.Attributes == nil {
		env.Attributes = stored.Attributes
	}
	env.CorrelationID = cmp.Or(env.CorrelationID, stored.CorrelationID)
	env.SessionID = cmp.Or(env.SessionID, stored.SessionID)
	env.TTL = cmp.Or(env.TTL, stored.TTL)
	return env
}

// readForUpdate returns a topic's value, or the zero Entry if it has none. newer is nil
// unless a newer minor wrote the value.
func (t *Type[T]) readForUpdate(
	ctx context.Context, topic topicpath.Topic,
) (current Entry[T], newer *newerMinor, err error) {
	stored, err := t.getUpgraded(ctx, topic)
	switch {
	case errors.Is(err, statestore.ErrTopicNotFound):
		return current, nil, nil
	case err != nil:
		return current, nil, err
	case !stored.Envelope.DataRef.IsZero():
		return current, nil, errcode.UnsupportedFormat.Errorf(
			"the value of %s is kept elsewhere, behind a data_ref, so it cannot be updated in place", topic)
	}
	current, err = t.DecodeEntry(ctx, stored)
	if err != nil {
		return current, nil, err
	}
	newer, err = t.binding.newerMinorOf(ctx, stored)
	return current, newer, err
}

// A newerMinor converts from the local schema back to the newer minor that wrote a value.
type newerMinor struct {
	binding       *binding
	local, writer *schemareg.Schema
}

// fromLocal returns a payload of the local schema in the writer's. The writer's
// additional fields get their defaults.
func (n *newerMinor) fromLocal(payload []byte) ([]byte, error) {
	return n.writer.Resolve(n.local, payload)
}

// carry is fromLocal for the changed value. It fails if the result would not read back
// the same, as when the change sets a field that the writer's minor has removed.
func (n *newerMinor) carry(topic topicpath.Topic, changed []byte) ([]byte, error) {
	var readBack []byte
	payload, err := n.fromLocal(changed)
	if err == nil {
		readBack, err = n.binding.resolve(n.writer, payload)
	}
	if err != nil || !sameValue(n.local, changed, readBack) {
		return nil, errcode.Tag(ErrNewerMinor, fmt.Errorf(
			"%s is a %s, which lacks a field or a symbol of %s that the update sets; update this program to that schema",
			topic, n.writer, n.local.Version()))
	}
	return payload, nil
}

// newerMinorOf returns nil unless a newer minor wrote the entry. An older minor needs no
// care: a field that the local schema has dropped is meant to go.
//
// For a newer minor it converts the value into the local schema and back. If the value
// does not come back the same, an update would erase something, which is ErrNewerMinor.
func (b *binding) newerMinorOf(ctx context.Context, e statestore.Entry) (*newerMinor, error) {
	if e.Envelope.Fingerprint == b.fingerprint() {
		return nil, nil
	}
	local, err := b.backend.Schema(ctx, b.fingerprint())
	if err != nil {
		return nil, err
	}
	if local.Version().Compare(e.Version) > 0 {
		return nil, nil
	}
	writer, err := b.backend.Schema(ctx, e.Envelope.Fingerprint)
	if err != nil {
		return nil, err
	}
	asLocal, err := b.resolve(writer, e.Envelope.Payload)
	if err != nil {
		return nil, err
	}
	newer := &newerMinor{binding: b, local: local, writer: writer}
	roundTripped, err := newer.fromLocal(asLocal)
	if err != nil || !sameValue(writer, e.Envelope.Payload, roundTripped) {
		return nil, errcode.Tag(ErrNewerMinor, fmt.Errorf(
			"%s holds data of %s that %s would erase; update this program to that schema",
			e.Envelope.Topic, writer, local.Version()))
	}
	return newer, nil
}

// sameValue reports whether two payloads are valid and hold the same value. Their bytes
// may still differ, for example in the order of a map's keys.
func sameValue(schema *schemareg.Schema, a, b []byte) bool {
	digestA, errA := schema.Digest(a)
	digestB, errB := schema.Digest(b)
	return errA == nil && errB == nil && digestA == digestB
}
