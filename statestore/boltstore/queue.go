package boltstore

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/statestored/statestored/internal/storage"
)

// This file has the state of a queue and the steps that change it. storage.Queues gives the rules,
// and redisstore's queue.lua has the same steps under the same names.

// A queueItem is one topic in a queue. Its JSON names are stored, so they must not change.
// Due, Since and NextSince are by the queue clock, and the other times by the engine's clock.
type queueItem struct {
	// Due is when Lease next looks at the topic. For a leased topic, that is the end of the lease.
	// It is 0 while the topic waits for its turn in a session.
	Due int64 `json:"due"`
	// Since is when the topic began to wait for its oldest change. It is 0 if the topic is not in the queue.
	Since int64 `json:"since"`

	// Next is the newest change, if that has not been delivered.
	Next queuedChange `json:"next,omitzero"`
	// NextSince becomes Since when the change in flight ends.
	NextSince int64 `json:"next_since,omitempty"`

	// InFlight is the change that has been delivered but not finished. The other fields describe it.
	InFlight         queuedChange `json:"tried,omitzero"`
	Count            int          `json:"count,omitempty"`
	FirstDeliveredAt int64        `json:"first,omitempty"`
	LastDeliveredAt  int64        `json:"last,omitempty"`
	// Token is that of the last lease, even if it has run out. It is empty after an Abandon.
	Token string `json:"token,omitempty"`
	// Record is a copy of the record in flight. It is made only when a newer change replaces the stored one.
	Record []byte `json:"record,omitempty"`

	topic   string
	indexed itemTimes // what the queue's indexes hold for the topic
	damaged bool      // The stored item is damaged, and reads as if the topic were not in the queue.
}

// A queuedChange refers to a change by its revision. The value of a put stays in the partition.
// The zero queuedChange stands for no change.
type queuedChange struct {
	Revision   int64           `json:"revision"`
	Removal    storage.Removal `json:"removal,omitempty"`
	SessionKey string          `json:"lane,omitempty"`
}

func (c queuedChange) exists() bool { return c.Revision != 0 || c.Removal == storage.Unreadable }

// itemTimes are a topic's times in the three indexes of a queue. An index lacks a topic whose time is 0.
type itemTimes struct{ due, since, leaseEnd int64 }

func (item *queueItem) times() itemTimes {
	times := itemTimes{due: item.Due, since: item.Since}
	if item.Token != "" {
		times.leaseEnd = item.Due
	}
	return times
}

func (item *queueItem) isQueued() bool { return item.Since != 0 }

// delivery returns what a worker is told about the item's lease, with the given change.
func (q *queue) delivery(item *queueItem, change storage.Change) storage.Delivery {
	return storage.Delivery{
		Change:           change,
		Count:            item.Count,
		FirstDeliveredAt: item.FirstDeliveredAt,
		LastDeliveredAt:  item.LastDeliveredAt,
		Until:            item.Due - q.clock.lead,
	}
}

// A queue is one queue within one bbolt transaction. Its errors are its partition's.
type queue struct {
	bucketGroup
	partition *partition
	clock     queueClock
}

// findQueue returns nil if the partition has no such queue.
func (p *partition) findQueue(id string) *queue {
	root := p.bucket(queuePrefix + id)
	if root == nil {
		return nil
	}
	return &queue{bucketGroup: bucketGroup{root: root, firstErr: p.firstErr}, partition: p, clock: p.readQueueClock()}
}

// findOrCreateQueue returns nil only if the transaction has failed.
func (p *partition) findOrCreateQueue(id string) *queue {
	if q := p.findQueue(id); q != nil {
		return q
	}
	if _, err := createBuckets(p.root, []byte(queuePrefix+id), queueBuckets); err != nil {
		p.keepError(err)
		return nil
	}
	return p.findQueue(id)
}

// load returns a topic's item, which is empty if the topic is not in the queue. Changes to the item
// take effect when it is saved.
func (q *queue) load(topic string) *queueItem {
	item := &queueItem{topic: topic}
	if data := q.get(itemsBucket, topic); data != nil {
		if err := json.Unmarshal(data, item); err != nil || !item.isWellFormed() {
			return &queueItem{topic: topic, damaged: true}
		}
	}
	item.indexed = item.times()
	return item
}

// save stores an item and updates the indexes. It deletes an item that has no change left.
func (q *queue) save(item *queueItem) {
	q.saveClock()
	times := item.times()
	q.reindex(dueBucket, item.topic, item.indexed.due, times.due)
	q.reindex(sinceBucket, item.topic, item.indexed.since, times.since)
	q.reindex(leasedBucket, item.topic, item.indexed.leaseEnd, times.leaseEnd)
	item.indexed = times
	if !item.isQueued() {
		q.delete(itemsBucket, []byte(item.topic))
		return
	}
	data, err := json.Marshal(item)
	q.keepError(err)
	q.put(itemsBucket, []byte(item.topic), data)
}

// reindex moves a topic from one time to another in a set of time keys.
func (q *queue) reindex(bucket, topic string, from, to int64) {
	if from == to {
		return
	}
	if from != 0 {
		q.deleteTimeKey(bucket, topic, from)
	}
	if to != 0 {
		q.put(bucket, timeKey(to, topic), nil)
	}
}

// add makes change the item's next change, and saves the item. replaced is the record that the
// change has replaced in the partition, or the zero Record.
func (q *queue) add(item *queueItem, change queuedChange, replaced storage.Record) {
	if item.damaged {
		q.purge(item)
	}
	if item.Next.exists() {
		q.leaveSession(item, item.Next.SessionKey, item.Next.Revision)
	} else {
		item.NextSince = q.clock.now
		if item.Token != "" && (replaced.Revision != 0 || replaced.Damaged != nil) {
			item.Record = replaced.Append(nil) // The worker may still peek at it or dead-letter it.
		}
	}
	item.Next = change
	if change.SessionKey != "" {
		q.put(sessionsBucket, sessionEntry(change.SessionKey, change.Revision, item.topic), nil)
	}
	if item.InFlight.exists() && item.Token == "" {
		q.finish(item) // The new change supersedes one that waits for a retry.
	}
	item.Due = cmp.Or(item.Due, q.clock.now)
	item.Since = cmp.Or(item.Since, q.clock.now)
	q.save(item)
}

// start puts the item's next change in flight. If it is not that change's turn in its session, start
// returns false, and the item is not due until leaveSession wakes it.
func (q *queue) start(item *queueItem) bool {
	if sessionKey := item.Next.SessionKey; sessionKey != "" {
		entry := sessionEntry(sessionKey, item.Next.Revision, item.topic)
		if !bytes.Equal(q.wakeFirstInSession(sessionKey, item), entry) {
			item.Due = 0
			return false
		}
		q.delete(sessionsBucket, entry)
		q.put(sessionsBucket, sessionEntry(sessionKey, inFlightRevision, item.topic), nil)
	}
	item.InFlight = item.Next
	item.FirstDeliveredAt = q.partition.now
	item.Next = queuedChange{}
	item.NextSince = 0
	return true
}

// finish ends the item's change in flight. The next change, if there is one, becomes due now.
func (q *queue) finish(item *queueItem) {
	q.leaveSession(item, item.InFlight.SessionKey, inFlightRevision)
	*item = queueItem{
		Since:     item.NextSince,
		Next:      item.Next,
		NextSince: item.NextSince,
		topic:     item.topic,
		indexed:   item.indexed,
	}
	if item.Next.exists() {
		item.Due = q.clock.now
	}
}

// deadLetter makes the item's change in flight the topic's dead letter, and finishes that change.
func (q *queue) deadLetter(item *queueItem, reason string) {
	q.deadLetterAs(item, reason, q.readChange(item, item.InFlight))
}

// deadLetterAs is deadLetter with another change in the letter.
func (q *queue) deadLetterAs(item *queueItem, reason string, change storage.Change) {
	letter := q.delivery(item, change)
	letter.Until = q.partition.now
	letter.Reason = reason
	q.put(deadLettersBucket, []byte(item.topic), letter.Append(nil))
	q.finish(item)
}

// readChange returns in full the change that the item has in flight, or is about to. The result shares
// no memory with the transaction. A put whose value is missing, or is nothing like a record,
// gives the removal storage.Unreadable.
func (q *queue) readChange(item *queueItem, change queuedChange) storage.Change {
	topic, err := storage.ParseTopic(item.topic)
	q.keepError(err)
	if change.Removal != 0 {
		return storage.Change{Topic: topic, Record: storage.Record{Revision: change.Revision}, Removal: change.Removal}
	}
	data := item.Record
	if data == nil {
		data = bytes.Clone(q.partition.get(valuesBucket, item.topic))
	}
	if len(leadingDigits(data)) == 0 {
		return storage.Change{Topic: topic, Removal: storage.Unreadable}
	}
	return storage.Change{Topic: topic, Record: storage.ReadRecord(data)}
}
