package typed

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
)

// An Event is one step of a watch, with the value of an EventPut decoded.
type Event[T any] struct {
	statestore.Event
	Value T
	// Err says why a put could not be decoded, as when it is of another major.
	// The watch goes on.
	Err error
}

// Watch yields the values that match and then their changes, as
// [statestore.Store.Watch] does.
func (r *Reader[T]) Watch(ctx context.Context, opts statestore.WatchOptions) iter.Seq2[Event[T], error] {
	return func(yield func(Event[T], error) bool) {
		w := watch[T]{Reader: r, yield: yield}
		for event, err := range r.backend.Watch(ctx, opts) {
			if !w.handle(ctx, Event[T]{Event: event}, err) {
				return
			}
		}
	}
}

type watch[T any] struct {
	*Reader[T]
	yield  func(Event[T], error) bool
	synced bool // as the backend has it
	behind bool // stale by our own word, since a schema could not be fetched
	cursor statestore.Cursor
}

// handle reports whether to go on.
func (w *watch[T]) handle(ctx context.Context, e Event[T], err error) bool {
	switch e.Kind {
	case statestore.EventSynced, statestore.EventStale, statestore.EventReset:
		w.synced, w.behind = e.Kind == statestore.EventSynced, false
	case statestore.EventPut:
		if !w.decode(ctx, &e) {
			return false
		}
	}
	w.cursor = cmp.Or(e.Cursor, w.cursor)
	if !w.yield(e, err) || err != nil {
		return false
	}
	if w.behind && !e.More {
		w.behind = false
		return w.yield(Event[T]{Event: statestore.Event{Kind: statestore.EventSynced, Cursor: w.cursor}}, nil)
	}
	return true
}

// passing says that the backend cannot answer just now.
func passing(err error) bool {
	code := errcode.Of(err)
	return code == errcode.Unavailable || code == errcode.Overloaded
}

// decode waits out a backend that cannot give the schema just now, since that
// is no fault of the value.
func (w *watch[T]) decode(ctx context.Context, e *Event[T]) bool {
	for delay := (backoff.Delay{First: 20 * time.Millisecond, Longest: 2 * time.Second}); ; delay.Sleep(ctx) {
		decoded, err := w.DecodeEntry(ctx, e.Entry)
		switch {
		case err != nil && ctx.Err() != nil:
			w.yield(Event[T]{}, context.Cause(ctx))
			return false
		case !passing(err):
			e.Value, e.Err = decoded.Value, err
			return true
		case w.synced && !w.behind:
			if w.behind = true; !w.yield(Event[T]{Event: statestore.Event{Kind: statestore.EventStale, Cause: err}}, nil) {
				return false
			}
		}
	}
}
