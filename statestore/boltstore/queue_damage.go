package boltstore

import (
	"bytes"
	"strconv"

	"github.com/statestored/statestored/internal/storage"
)

// This file keeps damage in a queue with its topic.

// isWellFormed reports whether a stored item has the fields that its changes need, and no others.
func (item *queueItem) isWellFormed() bool {
	if item.Since <= 0 || item.Due < 0 || !item.Next.isWellFormed() || !item.InFlight.isWellFormed() {
		return false
	}
	if item.Next.exists() != (item.NextSince > 0) {
		return false
	}
	if !item.InFlight.exists() {
		return item.Next.exists() && item.Token == ""
	}
	return item.Due > 0 && item.Count > 0 && item.FirstDeliveredAt > 0 && item.LastDeliveredAt > 0
}

func (c queuedChange) isWellFormed() bool {
	return (c.Removal == 0 || c.Removal.IsQueueable()) &&
		(c.SessionKey == "" || len(c.SessionKey) == storage.SessionKeySize)
}

// loadDue returns the item of a key in the due bucket, or nil if the key is a leftover, which it removes.
// For a topic whose item is damaged or missing, it queues the removal storage.Unreadable.
func (q *queue) loadDue(key timedTopic) *queueItem {
	item := q.load(key.topic)
	if !item.isQueued() {
		wasQueued := item.damaged || len(q.timeKeysOf(sinceBucket, item.topic)) > 0
		q.purge(item)
		if !wasQueued {
			return nil
		}
		q.add(item, queuedChange{Removal: storage.Unreadable}, storage.Record{})
		return item
	}
	if item.Due != key.millis {
		q.delete(dueBucket, timeKey(key.millis, key.topic))
		if q.has(dueBucket, timeKey(item.Due, item.topic)) {
			return nil
		}
		item.indexed.due = 0
	}
	return item
}

// purge removes a topic whose item is damaged or missing from the indexes and the sessions. Only the
// item knew the topic's keys there, so purge reads them all.
func (q *queue) purge(item *queueItem) {
	for _, entry := range q.keysWhere(sessionsBucket, func(key []byte) bool { return topicOfEntry(key) == item.topic }) {
		q.delete(sessionsBucket, entry)
		q.wakeFirstInSession(string(entry[:min(storage.SessionKeySize, len(entry))]), item)
	}
	for _, bucket := range []string{dueBucket, sinceBucket, leasedBucket} {
		q.deleteTimeKeys(bucket, item.topic)
	}
	item.damaged = false
}

// deleteTimeKey removes a topic from a set of time keys. If the topic is not there at the time that its item
// gives, damage may have changed that time, so the whole set is searched.
func (q *queue) deleteTimeKey(bucket, topic string, millis int64) {
	if key := timeKey(millis, topic); q.has(bucket, key) {
		q.delete(bucket, key)
		return
	}
	q.deleteTimeKeys(bucket, topic)
}

func (q *queue) deleteTimeKeys(bucket, topic string) {
	for _, key := range q.timeKeysOf(bucket, topic) {
		q.delete(bucket, key)
	}
}

// timeKeysOf searches a whole set of time keys for those of a topic.
func (q *queue) timeKeysOf(bucket, topic string) [][]byte {
	return q.keysWhere(bucket, func(key []byte) bool { return len(key) >= intSize && string(key[intSize:]) == topic })
}

func (q *queue) keysWhere(bucket string, matches func(key []byte) bool) (keys [][]byte) {
	cursor := q.bucket(bucket).Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		if matches(key) {
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}

// storedRevision returns the revision that a topic's record starts with, without testing the rest of
// the record. It is 0 if the topic has no value.
func (q *queue) storedRevision(topic string) int64 {
	data := q.partition.get(valuesBucket, topic)
	if data == nil {
		return 0
	}
	revision, err := strconv.ParseInt(string(leadingDigits(data)), 10, 64)
	if err != nil {
		return storage.DamagedRevision
	}
	return revision
}

func leadingDigits(data []byte) []byte {
	end := 0
	for end < len(data) && '0' <= data[end] && data[end] <= '9' {
		end++
	}
	return data[:end]
}
