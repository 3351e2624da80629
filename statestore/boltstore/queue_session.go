package boltstore

import (
	"bytes"
	"fmt"

	"github.com/statestored/statestored/internal/storage"
)

// This file keeps the order within a queue's sessions.

const (
	// inFlightRevision stands for the revision of a change in flight in its session entry. That change
	// thus stays first in its session, even if a change with an older revision is restored.
	inFlightRevision = 0
	// sessionEntryTopicAt is where the topic starts in a session entry.
	sessionEntryTopicAt = storage.SessionKeySize + 16
)

// sessionEntry returns a change's key in the sessions bucket: the session key, the revision in 16
// digits, and the topic. A session's entries are thus together, in order of revision.
func sessionEntry(sessionKey string, revision int64, topic string) []byte {
	return fmt.Appendf(nil, "%s%016d%s", sessionKey, revision, topic)
}

// topicOfEntry returns "" for a damaged session entry that is too short to have a topic.
func topicOfEntry(entry []byte) string { return string(entry[min(sessionEntryTopicAt, len(entry)):]) }

// ownsEntry reports whether a session entry stands for one of the item's changes.
func (item *queueItem) ownsEntry(entry []byte) bool {
	return bytes.Equal(entry, sessionEntry(item.Next.SessionKey, item.Next.Revision, item.topic)) ||
		bytes.Equal(entry, sessionEntry(item.InFlight.SessionKey, inFlightRevision, item.topic))
}

// wakeFirstInSession returns the entry whose turn it is in a session, or nil if the session is empty.
// If that entry's topic was waiting for its turn, it becomes due now. Entries that damage has left
// behind are removed. own is the item that the caller is changing, and will schedule and save itself.
func (q *queue) wakeFirstInSession(sessionKey string, own *queueItem) []byte {
	for !q.failed() {
		entry, _ := q.bucket(sessionsBucket).Cursor().Seek([]byte(sessionKey))
		if !bytes.HasPrefix(entry, []byte(sessionKey)) {
			break
		}
		first := own
		if topic := topicOfEntry(entry); topic != own.topic {
			first = q.load(topic)
		}
		switch {
		case !first.isQueued() && first.topic != "": // Its item is damaged or missing, which a lease deals with.
			if len(q.timeKeysOf(dueBucket, first.topic)) == 0 {
				q.put(dueBucket, timeKey(q.clock.now, first.topic), nil)
			}
			return entry
		case first.ownsEntry(entry):
			if first.Due == 0 && first != own {
				first.Due = q.clock.now
				q.save(first)
			}
			return entry
		}
		q.delete(sessionsBucket, entry)
	}
	return nil
}

// leaveSession removes one of the item's changes from its session, if it has a session.
func (q *queue) leaveSession(item *queueItem, sessionKey string, revision int64) {
	if sessionKey == "" {
		return
	}
	q.delete(sessionsBucket, sessionEntry(sessionKey, revision, item.topic))
	q.wakeFirstInSession(sessionKey, item)
}
