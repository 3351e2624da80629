package storage

import (
	"bytes"
	"context"

	"github.com/statestored/statestored/topicpath"
)

// Repairs is the part of an engine that mends damage. Each method works in small atomic steps that go by
// what is stored at that instant, so it is safe beside any other call, and changes nothing that is sound.
type Repairs interface {
	// Reindex makes both indexes and the expiry set agree with the records. It also removes sequences and
	// usage counters that do not parse. It returns how many entries it has changed.
	//
	// A damaged record is entered in the index ByTopic, and a topic without a record stays there. Inspect
	// thus shows both, and the caller deals with them.
	Reindex(ctx context.Context, partition int) (mended int64, err error)
	// ReplaceRecord stores a record in place of the stored form was, which is empty for no record. It logs
	// no change, and leaves the usage as it is. The zero Record removes the topic, with its index entry.
	// If the topic holds anything but was, ReplaceRecord changes nothing and returns false.
	ReplaceRecord(ctx context.Context, partition int, topic string, was []byte, with Record) (ok bool, err error)
	// ReplaceDeadLetter stores a dead letter in place of was, which DeadLetters has returned. If the topic
	// has another letter by now, or none, it changes nothing and returns false.
	ReplaceDeadLetter(ctx context.Context, partition int, q Queue, was, with Delivery) (ok bool, err error)
	// AdjustCounts adds to the usage of each fingerprint, and raises the head to at least minHead.
	AdjustCounts(ctx context.Context, partition int, usageDeltas map[string]int64, minHead int64) error
	// ReindexQueue makes a queue's order, ages, leases and sessions agree with its items, and each item's
	// newest change agree with the partition. It removes the topics that do not match the pattern.
	//
	// It cannot mend a topic whose item is damaged or missing. The caller must Enqueue those, and call again.
	ReindexQueue(ctx context.Context, partition int, q Queue, pattern topicpath.Pattern) (QueueRepair, error)
}

// A QueueRepair is what [Repairs.ReindexQueue] has done and found.
type QueueRepair struct {
	// Mended is how many entries were changed.
	Mended int64
	// Lost are the topics whose items are damaged or missing. A topic may be there more than once.
	Lost []topicpath.Topic
}

// Matches reports whether some stored text is a topic that matches a pattern.
func Matches(pattern topicpath.Pattern, text string) bool {
	topic, err := topicpath.Parse(text)
	return err == nil && pattern.Match(topic)
}

// IsShapeKey reports whether some stored text is what [ShapeKey] returns for a topic.
func IsShapeKey(key string) bool {
	topic, err := topicpath.Parse(TopicOf(key))
	return err == nil && ShapeKey(topic) == key
}

// IsStoredLetter reports whether some stored bytes read as the given dead letter.
func IsStoredLetter(stored []byte, letter Delivery) bool {
	return bytes.Equal(ReadDeadLetter(letter.Topic, stored).Append(nil), letter.Append(nil))
}
