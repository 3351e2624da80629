package boltstore

import (
	"bytes"
	"iter"
	"math"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
)

// This file has how a topic's history is stored, and what a commit does to it. history_read.go and
// history_update.go implement storage.Histories.

// A partition has these two buckets from when it first keeps a history.
const (
	// historyBucket has each topic's past changes, and then its summary. They are side by side, so that
	// a commit writes few pages. See historyKey.
	historyBucket = "history"
	// historyExpiryBucket has a time key for each topic that will need a trim by age.
	historyExpiryBucket = "history-expiry"
)

var historyBuckets = []string{historyBucket, historyExpiryBucket}

// summaryPlace is the number in the key of a topic's summary. It is above every revision.
const summaryPlace = math.MaxInt64

// historyKey returns the topic, a zero byte, and a number: the ReplacedBy of a past change, or summaryPlace.
func historyKey(topic string, place int64) []byte {
	key := make([]byte, 0, len(topic)+1+intSize)
	key = append(key, topic...)
	key = append(key, 0)
	return append(key, encodeInt(place)...)
}

// splitHistoryKey is the reverse of historyKey. ok is false for a damaged key.
func splitHistoryKey(key []byte) (topic []byte, place int64, ok bool) {
	topic, rest, _ := bytes.Cut(key, []byte{0})
	place, rest, ok = cutInt(rest)
	return topic, place, ok && len(rest) == 0 && place > 0
}

func (p *partition) hasHistories() bool { return p.bucket(historyBucket) != nil }

// createHistoryBuckets reports whether the partition has the buckets afterwards.
func (p *partition) createHistoryBuckets() bool {
	if p.hasHistories() {
		return true
	}
	for _, name := range historyBuckets {
		_, err := p.root.CreateBucketIfNotExists([]byte(name))
		p.keepError(err)
	}
	return !p.failed()
}

// A history is one topic's history within a transaction. Its summary is stored as the two numbers
// and then the tombstone.
type history struct {
	*partition
	topic   string
	entries *bbolt.Bucket // the historyBucket

	hasSummary bool
	count      int64  // of the past changes
	due        int64  // the topic's time in the historyExpiryBucket, or 0
	tombstone  []byte // in its stored form; nil if there is none
}

// history reads a topic's summary. The partition must have the history buckets.
func (p *partition) history(topic string) *history {
	h := &history{partition: p, topic: topic, entries: p.bucket(historyBucket)}
	summary := h.entries.Get(historyKey(topic, summaryPlace))
	h.hasSummary = summary != nil
	h.count, summary, _ = cutInt(summary) // A summary that is too short counts as an empty one.
	h.due, summary, _ = cutInt(summary)
	if len(summary) > 0 {
		h.tombstone = summary
	}
	return h
}

func (h *history) saveSummary() {
	summary := append(encodeInt(h.count), encodeInt(h.due)...)
	h.keepError(h.entries.Put(historyKey(h.topic, summaryPlace), append(summary, h.tombstone...)))
}

// schedule sets when the topic needs a trim by age. 0 stands for never.
func (h *history) schedule(due int64) {
	if h.due != 0 {
		h.delete(historyExpiryBucket, timeKey(h.due, h.topic))
	}
	if due != 0 {
		h.put(historyExpiryBucket, timeKey(due, h.topic), nil)
	}
	h.due = due
}

// placeOf returns the ReplacedBy in a key. ok is false unless the key is that of one of the topic's past changes.
func (h *history) placeOf(key []byte) (place int64, ok bool) {
	topic, place, ok := splitHistoryKey(key)
	return place, ok && string(topic) == h.topic && place != summaryPlace
}

// oldestFirst yields the place and the stored form of each past change, from a place on.
func (h *history) oldestFirst(from int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		cursor := h.entries.Cursor()
		for key, stored := cursor.Seek(historyKey(h.topic, from)); ; key, stored = cursor.Next() {
			if place, ok := h.placeOf(key); !ok || !yield(place, stored) {
				return
			}
		}
	}
}

// newestFirst yields the place and the stored form of each past change below a place.
func (h *history) newestFirst(below int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		cursor := h.entries.Cursor()
		cursor.Seek(historyKey(h.topic, below))
		for key, stored := cursor.Prev(); ; key, stored = cursor.Prev() {
			if place, ok := h.placeOf(key); !ok || !yield(place, stored) {
				return
			}
		}
	}
}

func (h *history) addPast(replacedBy int64, stored []byte) {
	h.keepError(h.entries.Put(historyKey(h.topic, replacedBy), stored))
	h.count++
}

func (h *history) dropPast(places []int64) {
	for _, place := range places {
		h.keepError(h.entries.Delete(historyKey(h.topic, place)))
	}
	h.count -= int64(len(places))
}

// dropOldest drops up to count past changes.
func (h *history) dropOldest(count int64) {
	if count <= 0 {
		return
	}
	var places []int64 // A bucket must not change under a cursor.
	for place := range h.oldestFirst(1) {
		places = append(places, place)
		if int64(len(places)) == count {
			break
		}
	}
	h.dropPast(places)
}

// moveToPast is called before a change replaces a topic's present one, with c.revision as its revision.
// old is the topic's value, if it has one. removal is 0 unless the change is a removal.
func (c *commit) moveToPast(op *storage.Op, old storage.Record, removal storage.Removal) {
	if !op.History.KeepsAny() {
		if !old.Exists() {
			c.dropTombstone(op.Topic.String())
		}
		return
	}
	if !c.createHistoryBuckets() {
		return
	}
	h := c.history(op.Topic.String())
	replaced := h.tombstone
	if old.Exists() {
		replaced = c.get(valuesBucket, h.topic)
	}
	maxPast := int64(op.History.MaxPast())
	isKept := replaced != nil && old.Revision != storage.UnknownRevision && maxPast > 0
	startsPast := isKept && h.count == 0
	if isKept {
		header := storage.PastChange{ReplacedBy: c.revision, ReplacedAt: c.now}
		h.addPast(c.revision, append(header.AppendHeader(nil), replaced...))
		h.dropOldest(h.count - maxPast)
	}

	h.tombstone = nil
	if removal != 0 {
		h.tombstone = c.newTombstone(op, removal).Append(nil)
	}
	if op.History.Age > 0 && h.due == 0 && (startsPast || removal != 0) {
		h.schedule(c.now + op.History.Age.Milliseconds())
	}
	if h.hasSummary || isKept || removal != 0 {
		h.saveSummary()
	}
}

func (c *commit) newTombstone(op *storage.Op, removal storage.Removal) storage.Record {
	actor := ""
	if removal == storage.Deleted {
		actor = op.WrittenBy
	}
	tombstone := storage.NewTombstone(removal, actor)
	tombstone.Revision = c.revision
	tombstone.StoredAt = c.now
	return tombstone
}

// dropTombstone removes a tombstone that is left from when the topic had a history.
func (c *commit) dropTombstone(topic string) {
	if !c.hasHistories() {
		return
	}
	if h := c.history(topic); h.tombstone != nil {
		h.tombstone = nil
		h.saveSummary()
	}
}
