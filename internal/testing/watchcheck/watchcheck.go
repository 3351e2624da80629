// Package watchcheck compares what a watcher saw with what was written. It has one checker
// for each guarantee of a watch in docs/guarantees.md. Only tests import it.
package watchcheck

import (
	"fmt"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A Write is an acknowledged put or delete.
type Write struct {
	Topic    topicpath.Topic
	Revision int64
	// Began is when the writer made the call. Like Seen.At, it is a tick of a counter that the whole test shares.
	Began int64
	// Payload is nil for a delete.
	Payload []byte
	HasTTL  bool
}

// A Seen is an event that a watcher got.
type Seen struct {
	statestore.Event
	// At is the tick at which the event arrived. It is above 0.
	At int64
}

// String describes the event for an error message, as in "put Site.1.Pump 7".
func (e Seen) String() string { return fmt.Sprint(e.Kind, " ", e.topic(), " ", e.Entry.Revision) }

func (e Seen) topic() topicpath.Topic { return e.Entry.Envelope.Topic }

func (e Seen) isChange() bool {
	return e.Kind == statestore.EventPut || e.Kind == statestore.EventDelete
}

// A History is one watch, which ran until it had caught up with the last write.
type History struct {
	// Match is the watch's pattern.
	Match topicpath.Pattern
	// Passes is the watch's filter, or nil if it has none. The guarantees then hold for the filtered view.
	Passes func(payload []byte) bool
	// Writes are all the acknowledged writes, in any order, whether or not they match.
	Writes []Write
	// Seen are the watch's events, in order.
	Seen []Seen
	// Final has the revision of each value that the store held at the end.
	Final map[topicpath.Topic]int64
}

// shows reports whether a write leaves a value in the watcher's view.
func (h *History) shows(w Write) bool {
	return w.Payload != nil && (h.Passes == nil || h.Passes(w.Payload))
}

func (h *History) writesByTopic() map[topicpath.Topic][]Write {
	writes := map[topicpath.Topic][]Write{}
	for _, w := range h.Writes {
		writes[w.Topic] = append(writes[w.Topic], w)
	}
	return writes
}

// An epoch is the part of a watch from its start, or from a reset, to the next reset. For example,
//
//	put a, synced, put b, reset, put a, put b, synced, delete a
//
// is two epochs. The snapshot of the second is "put a, put b".
type epoch struct {
	snapshot []Seen // every event before the first synced
	syncedAt int64  // the tick of the first synced, or 0 if none came
	changes  []change
	latest   map[topicpath.Topic]Seen // each topic's last put or delete
}

// A change is a put or a delete that the watcher saw, in the snapshot or after it.
type change struct {
	Seen
	previous   Seen // the topic's change before this one in the epoch, or the zero Seen
	inSnapshot bool
}

// epochs splits the watch at its resets. It returns at least one epoch.
func (h *History) epochs() []*epoch {
	newEpoch := func() *epoch { return &epoch{latest: map[topicpath.Topic]Seen{}} }
	current := newEpoch()
	epochs := []*epoch{current}
	for _, e := range h.Seen {
		inSnapshot := current.syncedAt == 0
		switch {
		case e.Kind == statestore.EventReset:
			current = newEpoch()
			epochs = append(epochs, current)
		case e.Kind == statestore.EventSynced && inSnapshot:
			current.syncedAt = e.At
		case inSnapshot:
			current.snapshot = append(current.snapshot, e)
		}
		if e.isChange() {
			c := change{Seen: e, previous: current.latest[e.topic()], inSnapshot: inSnapshot}
			current.changes = append(current.changes, c)
			current.latest[e.topic()] = e
		}
	}
	return epochs
}

// lastEpoch returns the epoch in which the watch ended.
func (h *History) lastEpoch() *epoch {
	epochs := h.epochs()
	return epochs[len(epochs)-1]
}
