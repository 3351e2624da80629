package typed

import (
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

// ErrNewerMinor means that a value holds something that the local schema does
// not know, so that writing it back would erase it.
var ErrNewerMinor = errors.New("the value holds data of a newer minor")

// Update reads a value, lets change alter it, and writes it back if nobody else
// has written meanwhile. Otherwise it starts again, until ctx ends, so change may
// run many times. If there is no value, change gets a zero one. An error from it
// ends the update with nothing written.
//
// The value keeps its attributes and its TTL, which starts again. One of a newer
// minor stays of that minor, and is refused with [ErrNewerMinor] if it holds more
// than defaults in the fields that the local schema lacks. After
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
	var old Entry[T]
	var newer *newerMinor
	stored, err := t.backend.Get(ctx, topic)
	switch {
	case errors.Is(err, statestore.ErrTopicNotFound):
	case err != nil:
		return op, err
	case !stored.Envelope.DataRef.IsZero():
		return op, errcode.UnsupportedFormat.Errorf("the value of %s is kept elsewhere, behind a data_ref, so it cannot be updated in place", topic)
	default:
		if old, err = t.DecodeEntry(ctx, stored); err != nil {
			return op, err
		}
		if newer, err = t.binding.newerMinorOf(ctx, stored); err != nil {
			return op, err
		}
	}
	if err := change(&old.Value, old.Revision != 0); err != nil {
		return op, err
	}
	op.If = statestore.IfRevision(old.Revision)
	op.Envelope, err = t.Encode(ctx, avroenv.Envelope{Topic: topic, Attributes: old.Envelope.Attributes, TTL: old.Envelope.TTL}, old.Value)
	if err == nil && newer != nil {
		op.Envelope.Fingerprint = newer.writer.Fingerprint()
		op.Envelope.Payload, err = newer.restore(op.Envelope.Payload)
	}
	return op, err
}

// A newerMinor is the way back from the local schema to the one that wrote a value.
type newerMinor struct{ local, writer *schemareg.Schema }

func (n *newerMinor) restore(payload []byte) ([]byte, error) {
	return n.writer.Resolve(n.local, payload)
}

// newerMinorOf returns nil unless a newer minor wrote the value; what an older one
// had, and the local one dropped, is meant to go. It refuses a value that does not
// come back the same from the local schema, as it does while new fields hold their defaults.
func (b *binding) newerMinorOf(ctx context.Context, e statestore.Entry) (n *newerMinor, err error) {
	if e.Envelope.Fingerprint == b.fingerprint() {
		return nil, nil
	}
	n = new(newerMinor)
	if n.local, err = b.backend.Schema(ctx, b.fingerprint()); err != nil || n.local.Version().Compare(e.Version) > 0 {
		return nil, err
	}
	if n.writer, err = b.backend.Schema(ctx, e.Envelope.Fingerprint); err != nil {
		return nil, err
	}
	resolver, err := b.resolverFrom(n.writer)
	if err != nil {
		return nil, err
	}
	seen, err := resolver.Resolve(e.Envelope.Payload)
	if err != nil {
		return nil, err
	}
	before, _ := n.writer.Digest(e.Envelope.Payload) // Resolving has validated it.
	if back, err := n.restore(seen); err == nil {
		if after, _ := n.writer.Digest(back); after == before {
			return n, nil
		}
	}
	return nil, errcode.Tag(ErrNewerMinor, fmt.Errorf("%s holds data of %s that %s would erase; update this program to that schema", e.Envelope.Topic, n.writer, n.local.Version()))
}
