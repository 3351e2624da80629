package storage

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/statestored/statestored/topicpath"
)

// Queues is the part of an engine that holds subscriptions' work. A queue belongs
// to one partition, and holds the topics that have a change which no worker has
// finished with. A Commit adds to the queues that its operations name. A queue
// that nothing was added to reads as empty.
//
// # Changes collapse
//
// A topic has at most two changes in a queue: the one in flight, and the next. A
// change is in flight from its first delivery until it is completed, dead-lettered
// or superseded. A newer change replaces the next one. For one topic:
//
//	                   in flight   next
//	put revision 1     -           1
//	put revision 2     -           2      no worker will see revision 1
//	Lease              2           -
//	put revision 3     2           3      not delivered while 2 is leased
//	Settle, Complete   -           3
//
// A change in flight is superseded when it has a next change and its lease is
// abandoned or has run out.
//
// # Order
//
// Topics are delivered in the order in which they became due. A topic keeps its
// place when its next change is replaced, and goes to the back when its change in
// flight ends.
//
// Changes that have the same session key are in flight one at a time, in order of
// revision. A removal has no session key.
//
// # Damage
//
// Damage to one topic fails no call. Lease and Peek report a damaged record in Record.Damaged.
// They do the same if the value of a put is missing, and Lease also if the queue's own item for
// the topic is damaged or missing. The caller settles such a change with [GiveUpDamaged]. A newer
// change replaces a damaged item.
//
// # The queue clock
//
// Due times and leases follow the partition's queue clock, which never goes back. It is the
// engine's clock plus a lead, and every change to a queue records its reading. If the engine's
// clock steps back, the lead grows so that the queue clock goes on from that reading:
//
//	engine's clock   lead   queue clock
//	1000             0      1000          a lease of 30 begins, and will end at 1030
//	400              600    1000          the clock has stepped back
//	430              600    1030          the lease ends
//
// The times in a Delivery are by the engine's clock.
type Queues interface {
	// Enqueue adds topics to a queue in their present state, as when a subscription
	// starts. It skips a topic that is in the queue already, or whose stored revision
	// is no longer the one given. If the partition's registry does not have the given
	// hash, Enqueue adds nothing and returns false.
	Enqueue(ctx context.Context, partition int, q Queue, hash RegistryHash, topics []TopicState) (ok bool, err error)
	// Lease delivers up to limit changes that are due, and leases them to the holder
	// of token for q.Lease. A token is letters and digits. Lease stops after the change
	// that brings the total size of their stored forms to maxBytes.
	//
	// A change that is due again after q.MaxDeliveries deliveries becomes a dead letter
	// instead. A put whose value has expired is held back for ExpiredValueDelay.
	//
	// nextDue is how long from now the first topic is due. It is 0 if any topic was due
	// in this call, even if none was delivered, and negative if no topic is scheduled.
	Lease(ctx context.Context, partition int, q Queue, token string, limit, maxBytes int) (
		deliveries []Delivery, nextDue time.Duration, err error)
	// Settle applies up to MaxCommitOps settlements in order, and returns a Delivery
	// for each. A settlement whose token does not hold the lease changes nothing, and
	// gets the zero Delivery. Every other gets Count, which is positive. Extend also
	// gets the three times, and Peek gets the times and the Change.
	Settle(ctx context.Context, partition int, q Queue, settlements []Settlement) ([]Delivery, error)

	// DeadLetters returns up to limit dead letters in order of topic, starting with the
	// first topic that is not below from. It stops after the letter that brings the
	// total size of their stored forms to maxBytes. It reads them with [ReadDeadLetter].
	DeadLetters(ctx context.Context, partition int, q Queue, from string, limit, maxBytes int) ([]Delivery, error)
	// SetDeadLetter makes letter the dead letter of its topic.
	SetDeadLetter(ctx context.Context, partition int, q Queue, letter Delivery) error
	// RemoveDeadLetters removes the dead letters of up to MaxCommitOps topics, each only if it has
	// the same Until. So a caller cannot remove a newer letter than the one it has read.
	RemoveDeadLetters(ctx context.Context, partition int, q Queue, letters []Delivery) error

	// Backlog returns a page of a queue's topics, and the cursor of the next page. The
	// cursor is "" before the first page and after the last. Topics come in any order,
	// and may come more than once.
	Backlog(ctx context.Context, partition int, q Queue, cursor string) (page []BacklogEntry, next string, err error)
	// QueueSize counts a queue at one instant.
	QueueSize(ctx context.Context, partition int, q Queue) (QueueSize, error)
	// RemoveQueue deletes a queue with its leases and its dead letters, if it exists.
	RemoveQueue(ctx context.Context, partition int, q Queue) error
	// LastRemovedQueue returns the ID that SetLastRemovedQueue has last stored, or "".
	LastRemovedQueue(ctx context.Context, partition int) (id string, err error)
	// SetLastRemovedQueue notes how far the caller has come in removing the partition's queues.
	SetLastRemovedQueue(ctx context.Context, partition int, id string) error
}

// A Queue names a queue and gives its settings. Engines do not store the settings,
// so they may differ from one call to the next.
type Queue struct {
	// ID is letters and digits.
	ID string
	// Lease is how long a worker has a delivered change to itself.
	Lease time.Duration
	// MaxDeliveries is how often a change is delivered before it becomes a dead letter.
	MaxDeliveries int
}

const (
	// SessionKeySize is the length of every session key but "", which means no session.
	// A key is written in the URL alphabet of base64.
	SessionKeySize = 22
	// Exhausted is the Reason of a dead letter that was delivered MaxDeliveries times.
	Exhausted = "max_deliveries"
	// ReasonDamaged is the Reason of a dead letter whose change could not be read.
	ReasonDamaged = "damaged"
	// Unreadable stands in a queue or a dead letter for a change that damage has destroyed.
	// Its revision is 0. It never appears in the change log.
	Unreadable Removal = 'u'
	// DamagedRevision is the Revision in the TopicState of a damaged value. Enqueue accepts any
	// stored value for it, and queues a put with the partition's head as its revision.
	DamagedRevision = -1
	// ExpiredValueDelay is how long Lease postpones a put whose value has expired. A sweep
	// will soon remove the value, and the removal then takes the put's place in the queue.
	ExpiredValueDelay = 100 * time.Millisecond
)

// A TopicState is a topic's present state, as the caller of Enqueue has read it.
type TopicState struct {
	Topic topicpath.Topic
	// Revision is the stored value's, or 0 if the topic has no value.
	Revision int64
	// SessionKey is the stored value's. It is ignored if Revision is 0.
	SessionKey string
	// Removal is required if Revision is 0, and ignored otherwise. The removal is queued
	// with the partition's head as its revision.
	Removal Removal
}

// A Delivery is a change that was delivered to a worker: one that is leased now,
// or a dead letter.
type Delivery struct {
	Change
	// Count is how often the change has been delivered.
	Count            int
	FirstDeliveredAt int64
	LastDeliveredAt  int64
	// Until is when the lease ends, or when the change became a dead letter.
	Until int64
	// Reason says why the change is a dead letter. It has no spaces, and is empty for a lease.
	Reason string
}

// Append appends the stored form of a dead letter, which leaves out the topic:
//
//	<count> <first delivered at> <last delivered at> <until> <reason> <change>
func (d Delivery) Append(dst []byte) []byte {
	dst = fmt.Appendf(dst, "%d %d %d %d %s ", d.Count, d.FirstDeliveredAt, d.LastDeliveredAt, d.Until, d.Reason)
	return d.Change.Append(dst)
}

// ParseDelivery reads what [Delivery.Append] wrote for a topic. If data ends before
// the change, the Delivery has the zero Change, without even the topic. The change is
// read by [ReadQueuedChange].
func ParseDelivery(topic string, data []byte) (Delivery, error) {
	const reasonField, changeField, fieldCount = 4, 5, 6
	fields := bytes.SplitN(data, []byte(" "), fieldCount)
	if len(fields) < fieldCount {
		return Delivery{}, Damaged("delivery", data)
	}
	var numbers [reasonField]int64
	for i := range numbers {
		number, err := strconv.ParseUint(string(fields[i]), 10, 63)
		if err != nil {
			return Delivery{}, Damaged("delivery", data)
		}
		numbers[i] = int64(number)
	}
	delivery := Delivery{
		Count:            int(numbers[0]),
		FirstDeliveredAt: numbers[1],
		LastDeliveredAt:  numbers[2],
		Until:            numbers[3],
		Reason:           string(fields[reasonField]),
	}
	if len(fields[changeField]) == 0 {
		return delivery, nil
	}
	parsedTopic, err := ParseTopic(topic)
	delivery.Change = ReadQueuedChange(parsedTopic, fields[changeField])
	return delivery, err
}

// ReadQueuedChange reads a change in its stored form, which may be the removal [Unreadable].
// It reports damage in Record.Damaged. The record shares memory with data.
func ReadQueuedChange(topic topicpath.Topic, data []byte) Change {
	if len(data) == 0 {
		return Change{Topic: topic, Removal: Unreadable}
	}
	if removal := Removal(data[0]); removal.IsQueueable() {
		if revision, err := strconv.ParseInt(string(data[1:]), 10, 64); err == nil {
			return Change{Topic: topic, Record: Record{Revision: revision}, Removal: removal}
		}
	}
	return Change{Topic: topic, Record: ReadRecord(data)}
}

// ForWorker returns the change as Lease and Peek give it. The removal [Unreadable] becomes a damaged
// record, so that no worker can take it for a delete.
func (c Change) ForWorker() Change {
	if c.Removal != Unreadable {
		return c
	}
	return Change{Topic: c.Topic, Record: Record{Damaged: []byte("(lost)")}}
}

// IsQueueable reports whether r is one of the removals that a queue can hold.
func (r Removal) IsQueueable() bool { return r == Deleted || r == Expired || r == Unreadable }

// ReadDeadLetter reads a stored dead letter. A damaged letter can still be listed and removed:
// if even its header does not parse, it has no times, and data is its damaged record.
func ReadDeadLetter(topic topicpath.Topic, data []byte) Delivery {
	letter, err := ParseDelivery(topic.String(), data)
	if err != nil {
		letter = Delivery{Reason: ReasonDamaged}
	}
	if !letter.Topic.IsValid() {
		letter.Change = Change{Topic: topic, Record: Record{Damaged: append([]byte{}, data...)}}
	}
	letter.Count = max(letter.Count, 1) // A count of 0 stands for no delivery.
	return letter
}

// A SettleAction is what a Settlement does with a leased change.
type SettleAction byte

// The actions. work.lua knows their letters.
const (
	// Complete removes the change from the queue.
	Complete SettleAction = 'c'
	// Abandon ends the lease, and has the change delivered again once After has passed.
	// A change that has had its last delivery becomes a dead letter instead. A newer
	// change of the topic supersedes an abandoned one, and does not wait for After.
	Abandon SettleAction = 'a'
	// Extend makes the lease end After from now.
	Extend SettleAction = 'e'
	// DeadLetter makes the change its topic's dead letter, in place of any earlier one.
	DeadLetter SettleAction = 'b'
	// GiveUpDamaged is DeadLetter for a change that cannot be read. The letter has the reason
	// ReasonDamaged, and the removal Unreadable in place of the change, so it is not damaged itself.
	GiveUpDamaged SettleAction = 'u'
	// Peek returns the change as it was delivered, and changes nothing.
	Peek SettleAction = 'p'
)

// A Settlement tells the engine what to do with a leased change.
type Settlement struct {
	Topic topicpath.Topic
	// Token is the one that was given to Lease.
	Token  string
	Action SettleAction
	// After is the delay of Abandon, or the new length of the lease for Extend.
	After time.Duration
	// Reason is required for DeadLetter, and must not contain a space.
	Reason string
}

// A BacklogEntry is one topic that has a change in a queue.
type BacklogEntry struct {
	Topic topicpath.Topic
	// Removal is that of the topic's newest change, so 0 if that change is a put.
	Removal Removal
	// Consistent reports that the newest change agrees with what the partition stores,
	// and that the topic is either scheduled or waiting for its turn in a session.
	Consistent bool
}

// A QueueSize counts a queue at one instant.
type QueueSize struct {
	// Topics is how many topics have a change in the queue, leased or not.
	Topics int64
	// Leased is how many of them have a lease that has not run out.
	Leased      int64
	DeadLetters int64
	// Oldest is how long the longest-waiting topic has been in the queue, or 0.
	Oldest time.Duration
	// Waiting is the size of the index from which Oldest is read. In a consistent
	// queue it equals Topics.
	Waiting int64
}
