package typed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// ErrNewerMinor means that a value holds something that the local schema does
// not know, so that writing it back would erase it.
var ErrNewerMinor = errors.New("the value holds data of a newer minor")

// Update reads a value, lets change alter it, and writes it back if nobody else
// has written meanwhile. Otherwise it starts again, until ctx ends, so change may
// run many times. If there is no value, change gets a zero one. An error from it
// ends the update with nothing written.
//
// The value keeps its attributes and its TTL, which starts again. One that holds
// data of a newer minor is refused with [ErrNewerMinor]. After
// [statestore.ErrOutcomeUnknown], the change may or may not have been applied.
func (t *Type[T]) Update(ctx context.Context, topic topicpath.Topic, change func(v *T, exists bool) error) (statestore.Result, error) {
	for delay := (backoff.Delay{First: 500 * time.Microsecond, Longest: 100 * time.Millisecond}); ; delay.Sleep(ctx) {
		op, err := t.changed(ctx, topic, change)
		if err != nil {
			return statestore.Result{}, err
		}
		if result, err := t.backend.Apply(ctx, op); !errors.Is(err, statestore.ErrRevisionMismatch) {
			return result, err
		}
	}
}

// changed returns the write that one attempt asks for.
func (t *Type[T]) changed(ctx context.Context, topic topicpath.Topic, change func(*T, bool) error) (op statestore.Op, err error) {
	old, err := t.Get(ctx, topic)
	exists := err == nil
	if exists {
		err = t.binding.checkKeepsAll(ctx, old.Entry)
	}
	if err != nil && !errors.Is(err, statestore.ErrTopicNotFound) {
		return op, err
	}
	if err := change(&old.Value, exists); err != nil {
		return op, err
	}
	op.If = statestore.IfRevision(old.Revision)
	op.Envelope, err = t.Encode(ctx, avroenv.Envelope{Topic: topic, Attributes: old.Envelope.Attributes, TTL: old.Envelope.TTL}, old.Value)
	return op, err
}

// checkKeepsAll refuses a value of a newer minor unless it comes back the same
// from a trip through the local schema, as it does while new fields hold their
// defaults. What an older minor had, and the local one dropped, is meant to go.
func (b *binding) checkKeepsAll(ctx context.Context, e statestore.Entry) error {
	if e.Envelope.Fingerprint == b.fingerprint() {
		return nil
	}
	local, err := b.backend.Schema(ctx, b.fingerprint())
	if err != nil || local.Version().Compare(e.Version) > 0 {
		return err
	}
	writer, err := b.backend.Schema(ctx, e.Envelope.Fingerprint)
	if err != nil {
		return err
	}
	resolver, err := b.resolverFrom(writer)
	if err != nil {
		return err
	}
	seen, err := resolver.Resolve(e.Envelope.Payload)
	if err != nil {
		return err
	}
	before, _ := writer.Digest(e.Envelope.Payload) // Resolving has validated it.
	if back, err := writer.Resolve(local, seen); err == nil {
		if after, _ := writer.Digest(back); after == before {
			return nil
		}
	}
	return errcode.Tag(ErrNewerMinor, fmt.Errorf("%s holds data of %s that %s would erase; update this program to that schema", e.Envelope.Topic, writer, local.Version()))
}
