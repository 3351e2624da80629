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

// ErrNotSynced means that a [Mirror] does not have all the current values yet.
var ErrNotSynced = errors.New("the mirror is not synced yet")

// MirrorOptions configure a [Mirror]. The zero value mirrors every topic.
type MirrorOptions struct {
	// Match selects the topics to mirror; all of them if it is zero.
	Match topicpath.Pattern
	// Where, if set, mirrors only the values for which an expression is true, as in [statestore.WatchOptions].
	// To the mirror, any other topic has no value.
	Where string
	// OnError, if set, is called for each value that cannot be decoded. The mirror
	// waits for it to return.
	OnError func(topicpath.Topic, error)
}

// A Mirror is a copy in memory of every value that matches a pattern, kept current by a
// watch. It never shows half of a transaction. While it is stale, it goes on answering with
// what it last knew.
//
// It is safe for concurrent use. All callers get the same values, so they must not change
// the slices, maps and pointers in them.
type Mirror[T any] struct {
	opts MirrorOptions
	stop context.CancelFunc
	done chan struct{} // closed when the watch has ended

	mu     sync.RWMutex
	values mirroredValues[T] // nil until the mirror is first synced
	// deleted has the revision of each delete since the last checkpoint, for WaitFor.
	deleted map[topicpath.Topic]int64
	cursor  statestore.Cursor // "" until the current values have come, also after a reset
	stale   error             // nil while the mirror is synced
	ended   bool
	changed chan struct{} // closed at the next change; nil while nobody waits
}

type mirroredValues[T any] map[topicpath.Topic]*mirroredValue[T]

// A mirroredValue never changes once it is made, so it can be read without the lock.
type mirroredValue[T any] struct {
	entry Entry[T]
	err   error // why the value could not be decoded
}

// Mirror starts a mirror and returns at once. Use [Mirror.WaitSynced] to wait for its
// values. The mirror runs until ctx ends or [Mirror.Close] is called.
func (r *Reader[T]) Mirror(ctx context.Context, opts MirrorOptions) *Mirror[T] {
	ctx, stop := context.WithCancel(ctx)
	m := &Mirror[T]{
		opts:    opts,
		stop:    stop,
		done:    make(chan struct{}),
		deleted: map[topicpath.Topic]int64{},
		stale:   ErrNotSynced,
	}
	go m.follow(r.Watch(ctx, statestore.WatchOptions{Match: opts.Match, Where: opts.Where}))
	return m
}

// Close stops the mirror and waits for its watch to end. The mirror keeps its values,
// and is stale from then on.
func (m *Mirror[T]) Close() {
	m.stop()
	<-m.done
}

// Get returns a topic's value, without allocating. The error is:
//   - [ErrNotSynced] before the mirror is first synced
//   - [statestore.ErrTopicNotFound] if the topic has no value
//   - [statestore.ErrInvalidRequest] if the topic is outside the mirror's pattern
//   - or why the value could not be decoded.
func (m *Mirror[T]) Get(topic topicpath.Topic) (Entry[T], error) {
	m.mu.RLock()
	value := m.values[topic]
	everSynced := m.values != nil
	m.mu.RUnlock()

	if value != nil {
		return value.entry, value.err
	}
	if !everSynced {
		return Entry[T]{}, ErrNotSynced
	}
	if err := m.checkMatches(topic); err != nil {
		return Entry[T]{}, err
	}
	return Entry[T]{}, statestore.ErrTopicNotFound
}

func (m *Mirror[T]) checkMatches(topic topicpath.Topic) error {
	if m.opts.Match.IsValid() && !m.opts.Match.Match(topic) {
		return errcode.InvalidRequest.Errorf("%s is outside this mirror's pattern, %s", topic, m.opts.Match)
	}
	return nil
}

// All yields the values that the mirror holds at one instant, in order of topic. Each
// comes with the error that Get would return. Before the mirror is first synced, All
// yields only [ErrNotSynced].
func (m *Mirror[T]) All() iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		m.mu.RLock()
		values := slices.Collect(maps.Values(m.values))
		everSynced := m.values != nil
		m.mu.RUnlock()

		if !everSynced {
			yield(Entry[T]{}, ErrNotSynced)
			return
		}
		slices.SortFunc(values, func(a, b *mirroredValue[T]) int {
			return a.entry.Envelope.Topic.Compare(b.entry.Envelope.Topic)
		})
		for _, value := range values {
			if !yield(value.entry, value.err) {
				return
			}
		}
	}
}

// Stale returns nil while the mirror is synced, and otherwise the reason why it is not.
func (m *Mirror[T]) Stale() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.stale
}

// WaitSynced waits until the mirror is synced. It fails if ctx or the mirror's watch ends first.
func (m *Mirror[T]) WaitSynced(ctx context.Context) error {
	return m.waitUntil(ctx, func() bool { return m.stale == nil })
}

// WaitFor waits until the mirror shows a put or a delete, or a later state of its topic.
// Pass it a write's result to read your own write. It fails if ctx or the mirror's watch
// ends first. A result without a revision, or for a topic outside the mirror's pattern, is
// [statestore.ErrInvalidRequest].
func (m *Mirror[T]) WaitFor(ctx context.Context, write statestore.Result) error {
	if err := m.checkMatches(write.Topic); err != nil {
		return err
	}
	if write.Revision == 0 {
		return errcode.InvalidRequest.Errorf("the result has no revision to wait for")
	}
	return m.waitUntil(ctx, func() bool { return m.hasReached(write.Topic, write.Revision) })
}

// hasReached reports whether the mirror shows a topic as of a revision or later. m.mu must be held.
func (m *Mirror[T]) hasReached(topic topicpath.Topic, revision int64) bool {
	if m.cursor == "" {
		return false
	}
	if value := m.values[topic]; value != nil && value.entry.Revision >= revision {
		return true
	}
	return m.deleted[topic] >= revision || m.cursor.Covers(topic, revision)
}

// waitUntil calls condition, with m.mu held, after each change until it returns true.
func (m *Mirror[T]) waitUntil(ctx context.Context, condition func() bool) error {
	for {
		m.mu.Lock()
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		met := condition()
		ended, stale := m.ended, m.stale
		m.mu.Unlock()

		if met {
			return nil
		}
		if ended {
			return stale
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), stale)
		}
	}
}
