package typed

import (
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
	// Value is the value of an EventPut, unless Err is set.
	Value T
	// Err says why a put could not be decoded, for example because it is of another
	// major and has no conversion. It is also the Cause of an EventUnreadable.
	// The watch goes on.
	Err error
}

// Watch yields the values that match and then their changes, as [statestore.Store.Watch]
// does. If a value's schema cannot be fetched for a while, the watch yields EventStale,
// waits for the schema, and yields EventSynced once it has caught up.
//
// Unless opts.As is set, the store converts the values of other majors where it can. The watch
// starts again with EventReset when one of those conversions changes, or when the local schema
// is registered in another major than the Reader had inferred.
func (r *Reader[T]) Watch(ctx context.Context, opts statestore.WatchOptions) iter.Seq2[Event[T], error] {
	return func(yield func(Event[T], error) bool) {
		w := watch[T]{reader: r, opts: opts, yield: yield, namesMajors: opts.As == ""}
		for w.follow(ctx) {
			w.opts.Cursor = ""
			if !w.handle(ctx, Event[T]{Event: statestore.Event{Kind: statestore.EventReset}}) {
				return
			}
		}
	}
}

// A watch decodes the events of a backend's watch.
type watch[T any] struct {
	reader *Reader[T]
	opts   statestore.WatchOptions
	yield  func(Event[T], error) bool

	namesMajors bool // opts.As has the reader's majors, and not a choice of the caller.
	isOutdated  bool // The reader has found out its majors since, and a value needs converting.

	backendSynced bool              // The backend's latest word was EventSynced.
	owesSynced    bool              // The watch has yielded an EventStale of its own.
	cursor        statestore.Cursor // the latest, for an EventSynced of its own
}

// follow handles the events of one watch of the backend. It reports whether to start another.
func (w *watch[T]) follow(ctx context.Context) (again bool) {
	w.isOutdated = false
	if w.namesMajors && !w.awaitMajors(ctx) {
		return false
	}
	for event, err := range w.reader.backend.Watch(ctx, w.opts) {
		if err != nil {
			w.yield(Event[T]{}, err)
			return false
		}
		if w.majorsHaveChanged(ctx, event.Kind) {
			return true
		}
		if !w.handle(ctx, Event[T]{Event: event}) {
			break
		}
	}
	return w.isOutdated
}

// awaitMajors sets opts.As to the reader's majors. It keeps trying while the backend cannot
// answer, because without them a filter would test the values before they are converted.
func (w *watch[T]) awaitMajors(ctx context.Context) (goOn bool) {
	delay := outageDelay()
	for isFirst := true; ; isFirst = false {
		majors, err := w.reader.findMajors(ctx)
		if err == nil {
			w.opts.As = majors
			return true
		}
		if ctx.Err() != nil {
			w.yield(Event[T]{}, context.Cause(ctx))
			return false
		}
		if isFirst && !w.yieldOwn(statestore.Event{Kind: statestore.EventStale, Cause: err}) {
			return false
		}
		delay.Sleep(ctx)
	}
}

// majorsHaveChanged reports whether the watch must start again, because the reader's majors are not
// those that it named. It looks only at the events that come regularly, even if no value does.
func (w *watch[T]) majorsHaveChanged(ctx context.Context, kind statestore.EventKind) bool {
	isRegular := kind == statestore.EventCheckpoint || kind == statestore.EventHeartbeat
	// A watch that named no majors and has no filter gets every value as written. decode notices what needs converting.
	missesNothing := w.opts.As == "" && w.opts.Where == ""
	if !w.namesMajors || !isRegular || missesNothing {
		return false
	}
	majors, err := w.reader.findMajors(ctx)
	return err == nil && majors != w.opts.As
}

// handle decodes and yields one event.
func (w *watch[T]) handle(ctx context.Context, e Event[T]) (goOn bool) {
	switch e.Kind {
	case statestore.EventSynced, statestore.EventStale, statestore.EventReset:
		w.backendSynced = e.Kind == statestore.EventSynced
		w.owesSynced = false
	case statestore.EventUnreadable:
		e.Err = e.Cause
	case statestore.EventPut:
		if !w.decode(ctx, &e) {
			return false
		}
	}
	if e.Cursor != "" {
		w.cursor = e.Cursor
	}
	if !w.yield(e, nil) {
		return false
	}
	if w.owesSynced && !e.More { // Not before the end of a transaction.
		w.owesSynced = false
		return w.yieldOwn(statestore.Event{Kind: statestore.EventSynced, Cursor: w.cursor})
	}
	return true
}

// yieldOwn yields an event that did not come from the backend.
func (w *watch[T]) yieldOwn(e statestore.Event) (goOn bool) { return w.yield(Event[T]{Event: e}, nil) }

// decode fills in the Value or the Err of a put. It keeps trying while the backend cannot
// supply the schema, because that is no fault of the value.
func (w *watch[T]) decode(ctx context.Context, e *Event[T]) (goOn bool) {
	delay := outageDelay()
	for {
		decoded, err := w.reader.DecodeEntry(ctx, e.Entry)
		if err != nil && ctx.Err() != nil {
			w.yield(Event[T]{}, context.Cause(ctx))
			return false
		}
		if w.namesMajors && w.reader.mightHaveBeenConverted(err, w.opts.As) {
			w.isOutdated = true
			return false
		}
		if !isTransient(err) {
			e.Value, e.Err = decoded.Value, err
			return true
		}
		if w.backendSynced && !w.owesSynced {
			w.owesSynced = true
			if !w.yieldOwn(statestore.Event{Kind: statestore.EventStale, Cause: err}) {
				return false
			}
		}
		delay.Sleep(ctx)
	}
}

// isTransient reports whether err means that the backend cannot answer just now.
func isTransient(err error) bool {
	code := errcode.Of(err)
	return code == errcode.Unavailable || code == errcode.Overloaded
}

// outageDelay spaces out the attempts to reach a backend that cannot answer.
func outageDelay() backoff.Delay {
	return backoff.Delay{First: 20 * time.Millisecond, Longest: 2 * time.Second}
}
