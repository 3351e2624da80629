package statestore

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// WatchOptions say what to watch, and from where.
type WatchOptions struct {
	// Match selects topics; all of them if it is zero.
	Match topicpath.Pattern
	// Cursor resumes after an earlier watch of the same Match, on any server.
	// Without one, the watch starts with the current values.
	Cursor Cursor
}

// An Event is one step of a watch. Ignore a Kind that you do not know.
type Event struct {
	Kind EventKind
	// Entry is the value, for EventPut. Watchers share it, so do not change its
	// payload or attributes. For EventDelete it has only the topic and revision.
	Entry Entry
	// Expired says that an EventDelete came of a TTL.
	Expired bool
	// Cursor is set on EventSynced and EventCheckpoint.
	Cursor Cursor
	// Cause is set on EventStale.
	Cause error
	// More says that another event follows at once. The changes of a transaction
	// come in one such run.
	More bool
}

// An EventKind says what an Event means.
type EventKind string

// The kinds of event.
const (
	EventPut    EventKind = "put"
	EventDelete EventKind = "delete"
	// EventSynced says that the watcher has caught up: after the current values,
	// after a resume, and after an EventStale.
	EventSynced EventKind = "synced"
	// EventReset says to forget everything. The current values follow.
	EventReset EventKind = "reset"
	// EventStale says that storage or the server cannot be reached, so changes
	// may be waiting. The watch keeps trying.
	EventStale EventKind = "stale"
	// EventCheckpoint brings a newer Cursor, at least once a second while the
	// store changes, whether or not anything matches. The first after an
	// EventSynced comes as soon as each root entity is seen as of one instant.
	EventCheckpoint EventKind = "checkpoint"
	// EventHeartbeat comes when nothing else has for a few seconds.
	EventHeartbeat EventKind = "heartbeat"
)

// A Cursor is an opaque place in a watch, safe to store and to put in a URL.
type Cursor string

func (q *query) watchSelection() string { return "watch " + q.pattern.String() }

// cursorAt takes the log position in each partition that the pattern spans. If
// the caller sees only parts of it, a checksum of those follows.
func (q *query) cursorAt(positions []int64) Cursor {
	var b []byte
	for _, position := range positions {
		b = binary.BigEndian.AppendUint64(b, uint64(position))
	}
	if q.parts[0].pattern != q.pattern {
		b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(fmt.Append(nil, q.patterns())))
	}
	return Cursor(encodeCursor(q.watchSelection(), string(b)))
}

// resume returns a cursor's positions, or none if the caller then had other scopes.
func (q *query) resume(c Cursor) ([]int64, error) {
	if _, err := decodeCursor(q.watchSelection(), string(c)); err != nil || q.cursorAt(c.positions()) != c {
		return nil, err
	}
	return c.positions(), nil
}

func (c Cursor) positions() (positions []int64) {
	for b := []byte(cursorPosition(string(c))); len(b) >= 8; b = b[8:] {
		positions = append(positions, int64(binary.BigEndian.Uint64(b)))
	}
	return positions
}

// Covers reports whether a watch that has come to c has passed a change to one
// of its topics.
func (c Cursor) Covers(topic topicpath.Topic, revision int64) bool {
	// Only the groups of base64 that hold the one position are decoded.
	const size = 8
	count := (base64.RawURLEncoding.DecodedLen(len(c)) - crc32.Size) / size
	if count < 1 {
		return false
	}
	at := crc32.Size + size*storage.PartitionOf(topic.Root(), count)
	var decoded [12]byte
	_, err := base64.RawURLEncoding.Decode(decoded[:], []byte(c[at/3*4:min(at/3*4+16, len(c))]))
	return err == nil && revision <= int64(binary.BigEndian.Uint64(decoded[at%3:]))
}
