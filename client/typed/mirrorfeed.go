package typed

import (
	"iter"

	"github.com/statestored/statestored/statestore"
)

// A mirrorFeed holds a watch's events back until they make a consistent step, and
// then applies the step to its mirror at once. So readers never see half a transaction.
//
//	These events          are shown at
//	the current values    the first checkpoint, as their pages were read at different instants
//	changes while stale   the EventSynced that follows them
//	other changes         the first that does not have More, which ends a transaction
type mirrorFeed[T any] struct {
	mirror *Mirror[T]
	// snapshot collects the current values. It is nil once they have been shown.
	snapshot mirroredValues[T]
	// pending has the changes that have not been shown yet.
	pending []Event[T]
	stale   bool
}

// follow keeps the mirror current until the watch ends.
func (m *Mirror[T]) follow(events iter.Seq2[Event[T], error]) {
	defer close(m.done)
	feed := mirrorFeed[T]{mirror: m, snapshot: mirroredValues[T]{}}
	for e, err := range events {
		if err != nil {
			m.update(func() {
				m.stale = err
				m.ended = true
			})
			return
		}
		if e.Err != nil && m.opts.OnError != nil {
			m.opts.OnError(e.Entry.Envelope.Topic, e.Err)
		}
		feed.handle(&e)
	}
}

func (f *mirrorFeed[T]) handle(e *Event[T]) {
	m := f.mirror
	switch e.Kind {
	case statestore.EventPut, statestore.EventDelete, statestore.EventUnreadable:
		switch {
		case f.snapshot != nil:
			f.snapshot.apply(e)
		case e.More || f.stale:
			f.pending = append(f.pending, *e)
		default:
			f.show(e)
		}
	case statestore.EventSynced:
		f.stale = false
		if f.snapshot == nil {
			f.show(e)
		}
	case statestore.EventCheckpoint:
		f.show(e)
	case statestore.EventStale:
		f.stale = true
		m.update(func() { m.stale = e.Cause })
	case statestore.EventReset: // The mirror keeps its old values until the new snapshot is complete.
		f.snapshot = mirroredValues[T]{}
		f.pending = nil
		m.update(func() {
			m.stale = ErrNotSynced
			m.cursor = ""
		})
	}
}

// show applies everything that was held back, and then the event that ends the step.
func (f *mirrorFeed[T]) show(last *Event[T]) {
	m := f.mirror
	m.update(func() {
		if f.snapshot != nil {
			m.values = f.snapshot
		}
		for i := range f.pending {
			m.apply(&f.pending[i])
		}
		m.apply(last)
		m.stale = nil
	})
	f.snapshot = nil
	f.pending = nil
}

// update changes the mirror under its lock, and wakes the callers that wait for a change.
func (m *Mirror[T]) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// apply applies one event. m.mu must be held.
func (m *Mirror[T]) apply(e *Event[T]) {
	switch e.Kind {
	case statestore.EventPut, statestore.EventUnreadable:
		m.values.apply(e)
	case statestore.EventDelete:
		m.values.apply(e)
		m.deleted[e.Entry.Envelope.Topic] = e.Entry.Revision
	case statestore.EventSynced:
		m.cursor = e.Cursor
	case statestore.EventCheckpoint:
		m.cursor = e.Cursor
		clear(m.deleted) // The cursor now covers those deletes.
	}
}

// apply applies a put or a delete. An unreadable value is kept with its error.
func (values mirroredValues[T]) apply(e *Event[T]) {
	topic := e.Entry.Envelope.Topic
	if e.Kind == statestore.EventDelete {
		delete(values, topic)
		return
	}
	values[topic] = &mirroredValue[T]{entry: Entry[T]{Value: e.Value, Entry: e.Entry}, err: e.Err}
}
