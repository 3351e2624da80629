package typed

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// ErrNotSynced means that a Mirror does not have all the current values yet.
var ErrNotSynced = errors.New("the mirror is not synced yet")

// MirrorOptions configure a Mirror. The zero value mirrors every topic.
type MirrorOptions struct {
	Match topicpath.Pattern
	// OnError, if set, is told of each value that cannot be decoded. The mirror
	// waits for it to return.
	OnError func(topicpath.Topic, error)
}

// A Mirror is a copy in memory of every value under a pattern, kept current by a
// watch. While it is stale it goes on answering with what it last knew. It is
// safe for concurrent use. Readers share its values, so they must not change
// what those point to.
type Mirror[T any] struct {
	opts MirrorOptions
	stop context.CancelFunc
	done chan struct{}

	mu      sync.RWMutex
	values  map[topicpath.Topic]*mirrored[T] // nil until it is first synced
	deleted map[topicpath.Topic]int64        // revisions, until cursor covers them
	cursor  statestore.Cursor
	stale   error
	ended   bool
	changed chan struct{} // closed at the next change; nil while nobody waits
}

type mirrored[T any] struct {
	entry Entry[T]
	err   error
}

// Mirror starts a mirror, which runs until ctx ends or it is closed.
func (r *Reader[T]) Mirror(ctx context.Context, opts MirrorOptions) *Mirror[T] {
	m := &Mirror[T]{opts: opts, done: make(chan struct{}), deleted: map[topicpath.Topic]int64{}, stale: ErrNotSynced}
	ctx, m.stop = context.WithCancel(ctx)
	go m.follow(r.Watch(ctx, statestore.WatchOptions{Match: opts.Match}))
	return m
}

// Close stops the mirror, which is stale from then on.
func (m *Mirror[T]) Close() {
	m.stop()
	<-m.done
}

// follow shows readers only whole steps, so never half a transaction: a snapshot
// at its first checkpoint, what was missed while stale once it is synced, and
// otherwise each run of changes once it has ended.
func (m *Mirror[T]) follow(events iter.Seq2[Event[T], error]) {
	defer close(m.done)
	snapshot := map[topicpath.Topic]*mirrored[T]{} // nil while none is under way
	var run []Event[T]
	stale := false
	for e, err := range events {
		if e.Err != nil && m.opts.OnError != nil {
			m.opts.OnError(e.Entry.Envelope.Topic, e.Err)
		}
		stale = e.Kind == statestore.EventStale || stale && e.Kind != statestore.EventSynced
		switch isChange := e.Kind == statestore.EventPut || e.Kind == statestore.EventDelete; {
		case err != nil:
			m.update(func() { m.stale, m.ended = err, true })
		case e.Kind == statestore.EventReset:
			snapshot, run = map[topicpath.Topic]*mirrored[T]{}, nil
			m.update(func() { m.stale, m.cursor = ErrNotSynced, "" })
		case e.Kind == statestore.EventStale:
			m.update(func() { m.stale = e.Cause })
		case isChange && snapshot != nil:
			applyTo(snapshot, &e)
		case isChange && (e.More || stale):
			run = append(run, e)
		case isChange || e.Kind == statestore.EventSynced && snapshot == nil || e.Kind == statestore.EventCheckpoint:
			m.update(func() { m.commit(snapshot, append(run, e)) })
			snapshot, run = nil, nil
		}
	}
}

func applyTo[T any](values map[topicpath.Topic]*mirrored[T], e *Event[T]) {
	if topic := e.Entry.Envelope.Topic; e.Kind == statestore.EventPut {
		values[topic] = &mirrored[T]{Entry[T]{e.Value, e.Entry}, e.Err}
	} else {
		delete(values, topic)
	}
}

func (m *Mirror[T]) commit(snapshot map[topicpath.Topic]*mirrored[T], events []Event[T]) {
	if snapshot != nil {
		m.values = snapshot
	}
	m.stale = nil
	for i := range events {
		switch e := &events[i]; e.Kind {
		case statestore.EventPut:
			applyTo(m.values, e)
		case statestore.EventDelete:
			applyTo(m.values, e)
			m.deleted[e.Entry.Envelope.Topic] = e.Entry.Revision
		case statestore.EventSynced:
			m.cursor = e.Cursor
		case statestore.EventCheckpoint:
			m.cursor = e.Cursor
			clear(m.deleted)
		}
	}
}

func (m *Mirror[T]) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if change(); m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Get returns a topic's value, without allocating. The error is
// [statestore.ErrTopicNotFound] if there is none, [ErrNotSynced] before the
// mirror was first synced, or why the value could not be decoded.
func (m *Mirror[T]) Get(topic topicpath.Topic) (Entry[T], error) {
	m.mu.RLock()
	v, ready := m.values[topic], m.values != nil
	m.mu.RUnlock()
	switch {
	case v != nil:
		return v.entry, v.err
	case !ready:
		return Entry[T]{}, ErrNotSynced
	case !m.covers(topic):
		return Entry[T]{}, m.outside(topic)
	}
	return Entry[T]{}, statestore.ErrTopicNotFound
}

func (m *Mirror[T]) covers(topic topicpath.Topic) bool {
	return !m.opts.Match.IsValid() || m.opts.Match.Match(topic)
}

func (m *Mirror[T]) outside(topic topicpath.Topic) error {
	return errcode.InvalidRequest.Errorf("%s is outside this mirror's pattern, %s", topic, m.opts.Match)
}

// All yields the values that the mirror holds at one instant, in order of topic, each with the
// error that Get would give. Before the mirror was first synced it yields only
// [ErrNotSynced].
func (m *Mirror[T]) All() iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		m.mu.RLock()
		all := slices.Collect(maps.Values(m.values))
		if m.values == nil {
			all = append(all, &mirrored[T]{err: ErrNotSynced})
		}
		m.mu.RUnlock()
		slices.SortFunc(all, func(a, b *mirrored[T]) int { return a.entry.Envelope.Topic.Compare(b.entry.Envelope.Topic) })
		for _, v := range all {
			if !yield(v.entry, v.err) {
				return
			}
		}
	}
}

// Stale returns nil while the mirror is synced, and otherwise why it is not.
func (m *Mirror[T]) Stale() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.stale
}

// WaitSynced waits until the mirror is synced.
func (m *Mirror[T]) WaitSynced(ctx context.Context) error {
	return m.wait(ctx, func() bool { return m.stale == nil })
}

// WaitFor waits until the mirror shows a put or delete, or something later.
func (m *Mirror[T]) WaitFor(ctx context.Context, write statestore.Result) error {
	topic := write.Topic
	if !m.covers(topic) {
		return m.outside(topic)
	}
	if write.Revision == 0 {
		return errcode.InvalidRequest.Errorf("the result has no revision to wait for")
	}
	return m.wait(ctx, func() bool {
		v := m.values[topic]
		return m.cursor != "" && (v != nil && v.entry.Revision >= write.Revision || m.deleted[topic] >= write.Revision || m.cursor.Covers(topic, write.Revision))
	})
}

func (m *Mirror[T]) wait(ctx context.Context, holds func() bool) error {
	for {
		m.mu.Lock()
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		held, ended, stale, changed := holds(), m.ended, m.stale, m.changed
		m.mu.Unlock()
		switch {
		case held:
			return nil
		case ended:
			return stale
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), stale)
		}
	}
}
