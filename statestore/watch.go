package statestore

import (
	"context"
	"iter"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/feed"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// WatchOptions say what to watch, and from where.
type WatchOptions struct {
	// Match selects topics. The zero pattern selects all of them.
	Match topicpath.Pattern
	// Cursor resumes an earlier watch of the same Match, which may have run on another
	// server. Without a cursor, the watch starts with the current values.
	Cursor Cursor
	// As, if set, rewrites each value for a reader's schema. [Store.As] lists its forms. A value that
	// cannot be rewritten is an EventUnreadable. When a conversion that the watch may use is added,
	// changed or removed, the watch starts again with EventReset.
	As string
	// Where, if set, narrows the watch to the values for which an expression is true. It is as in ListOptions,
	// but has no now. A value that stops matching is an EventDelete with Unmatched set. A new minor
	// of a watched type can change what matches, so the watch then starts again with EventReset.
	//
	// Before the EventSynced of a resume, an EventDelete can come for a topic that the watcher does not hold.
	Where string
}

// An Event is one step of a watch. Later releases may add kinds, so ignore a Kind that
// you do not know.
type Event struct {
	Kind EventKind
	// Entry is the new value, for EventPut. Watchers share its payload and attributes, so
	// do not change them. For EventDelete, Entry has only the topic and the revision.
	Entry Entry
	// Expired is true for an EventDelete whose value reached the end of its TTL.
	Expired bool
	// Unmatched is true for an EventDelete whose topic still has a value, but one that the watch's Where leaves out.
	Unmatched bool
	// Cursor is where to resume from. It is set for EventSynced and EventCheckpoint.
	Cursor Cursor
	// Cause is why storage cannot be reached, for EventStale, or why a value cannot be read, for EventUnreadable.
	Cause error
	// More is true if another event follows at once. The changes of one transaction come
	// in one such run, so act on them together when More is false.
	More bool
}

// An EventKind says what an Event means.
type EventKind string

// The kinds of event.
const (
	// EventPut carries a topic's current or new value.
	EventPut EventKind = "put"
	// EventDelete says that a topic's value was deleted, or has expired.
	EventDelete EventKind = "delete"
	// EventSynced says that the watcher has caught up. It comes after the current values,
	// after a resume, and when the outage that an EventStale announced is over.
	EventSynced EventKind = "synced"
	// EventReset tells the watcher to forget all its values. The current values follow.
	// It comes when the changes since the watcher's position are no longer known, and
	// when a conversion has changed.
	EventReset EventKind = "reset"
	// EventStale says that storage or the server cannot be reached, so the watcher may be
	// missing changes. The watch keeps trying.
	EventStale EventKind = "stale"
	// EventCheckpoint brings a newer Cursor. It comes at least once a second while the
	// store changes, even if no change matches. The first one after an EventSynced comes
	// as soon as the watcher sees each root entity as of one instant.
	EventCheckpoint EventKind = "checkpoint"
	// EventHeartbeat comes when no other event has for a few seconds.
	EventHeartbeat EventKind = "heartbeat"
	// EventUnreadable stands for a change that cannot be read. Its Entry has the topic, but no value.
	EventUnreadable EventKind = "unreadable"
)

// A Cursor is a position in a watch. It is opaque, and safe to store and to put in a URL.
type Cursor string

// Covers reports whether a watch that has reached c has seen a given revision of one of
// its topics. Use it to wait until a watch shows your own write. The empty cursor covers nothing.
func (c Cursor) Covers(topic topicpath.Topic, revision int64) bool {
	return feed.Covers(string(c), topic, revision)
}

// Watch yields each current value that matches as an EventPut, then EventSynced, and then
// every change. Between resets each topic's revisions only rise, and after EventSynced
// no change is skipped or repeated. A slow loop holds up no other watcher and no writer.
//
// A watch outlasts failures of storage. Unless the loop ends it, its last step is an
// error, such as that of a context that has ended.
func (s *Store) Watch(ctx context.Context, opts WatchOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		yieldEvent := func(event Event) bool { return yield(event, nil) }
		var err error
		if opts.As == "" {
			err = s.watchFeed(ctx, opts, "", yieldEvent)
		} else {
			w := &resolvingWatch{store: s, opts: opts, yield: yieldEvent}
			err = w.run(ctx)
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// watchFeed yields the events of a watch, with the values as they were written. It returns nil if
// yield returns false. [feed.Hub.Watch] says what a view is.
func (s *Store) watchFeed(ctx context.Context, opts WatchOptions, view string, yield func(Event) bool) error {
	query, err := s.readableQuery(opts.Match)
	if err != nil {
		return err
	}
	var where feed.Filter
	if opts.Where != "" {
		where = &filter{store: s, filterSpec: filterSpec{where: opts.Where, as: opts.As, match: query.Pattern()}}
	}
	yieldEvent := func(e feed.Event) bool { return yield(newEvent(e)) }
	return s.hub.Watch(ctx, query, where, view, string(opts.Cursor), yieldEvent)
}

// eventKinds has the kinds of event that carry no change.
var eventKinds = map[feed.Kind]EventKind{
	feed.Synced:     EventSynced,
	feed.Reset:      EventReset,
	feed.Stale:      EventStale,
	feed.Checkpoint: EventCheckpoint,
	feed.Heartbeat:  EventHeartbeat,
}

func newEvent(e feed.Event) Event {
	if e.Kind != feed.Changed {
		return Event{Kind: eventKinds[e.Kind], Cursor: Cursor(e.Cursor), Cause: e.Cause}
	}
	return Event{
		Kind:      kindOfChange(e.Change),
		Entry:     Entry(e.Change.Value),
		Expired:   e.Change.Removal == storage.Expired,
		Unmatched: e.Change.Removal == feed.Unmatched,
		Cause:     e.Change.Damage,
		More:      e.More,
	}
}

func kindOfChange(change *tenant.Change) EventKind {
	if change.Damage != nil {
		return EventUnreadable
	}
	if change.Removal != 0 {
		return EventDelete
	}
	return EventPut
}
