package boltstore

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// This file implements storage.Queues with the steps in queue.go.

// updateQueue is update for a queue. If the queue does not exist, write is not called.
func (e *engine) updateQueue(index int, id string, write func(*queue) (changed bool)) error {
	return e.update(index, func(p *partition) (changed bool) {
		q := p.findQueue(id)
		return q != nil && write(q)
	})
}

// viewQueue is view for a queue. If the queue does not exist, read is not called.
func (e *engine) viewQueue(index int, id string, read func(*queue)) error {
	return e.view(index, func(p *partition) {
		if q := p.findQueue(id); q != nil {
			read(q)
		}
	})
}

func (e *engine) Enqueue(
	_ context.Context, index int, spec storage.Queue, hash storage.RegistryHash, topics []storage.TopicState,
) (ok bool, err error) {
	err = e.update(index, func(p *partition) (changed bool) {
		if p.registryHash() != hash {
			return false
		}
		q := p.findOrCreateQueue(spec.ID)
		if q == nil {
			return false
		}
		for _, state := range topics {
			q.enqueue(state)
		}
		ok = true
		return true
	})
	return ok && err == nil, err
}

func (q *queue) enqueue(state storage.TopicState) {
	item := q.load(state.Topic.String())
	if item.isQueued() {
		return
	}
	var change queuedChange
	switch stored := q.storedRevision(item.topic); {
	case state.Revision == storage.DamagedRevision && stored != 0:
		change = queuedChange{Revision: q.partition.head()}
	case state.Revision != stored:
		return
	case stored == 0:
		change = queuedChange{Revision: q.partition.head(), Removal: state.Removal}
	default:
		change = queuedChange{Revision: state.Revision, SessionKey: state.SessionKey}
	}
	q.add(item, change, storage.Record{})
}

func (e *engine) Lease(
	_ context.Context, index int, spec storage.Queue, token string, limit, maxBytes int,
) (deliveries []storage.Delivery, nextDue time.Duration, err error) {
	nextDue = -1
	err = e.updateQueue(index, spec.ID, func(q *queue) (changed bool) {
		if firstDue, ok := q.earliest(dueBucket); ok {
			nextDue = time.Duration(max(firstDue-q.clock.now, 0)) * time.Millisecond
			if q.clock.hasStepped { // Until its new lead is saved, the queue clock stands still.
				q.saveClock()
				changed = true
			}
		}
		// Look at more topics than limit, because some of them may turn out not to be deliverable.
		candidates := q.dueBy(dueBucket, q.clock.now, storage.MaxCommitOps)
		size := 0
		for _, candidate := range candidates {
			if len(deliveries) >= limit || size >= maxBytes {
				break
			}
			item := q.loadDue(candidate)
			if item == nil {
				continue
			}
			delivery, delivered := q.lease(item, spec, token)
			q.save(item)
			if delivered {
				deliveries = append(deliveries, delivery)
				size += len(delivery.Change.Append(nil))
			}
		}
		return changed || len(candidates) > 0
	})
	return deliveries, nextDue, err
}

// lease tries to deliver a change of an item that is due. The caller must save the item either way.
func (q *queue) lease(item *queueItem, spec storage.Queue, token string) (_ storage.Delivery, delivered bool) {
	// A change in flight is due only if its lease has run out or was abandoned.
	if item.InFlight.exists() {
		if item.Count >= spec.MaxDeliveries {
			q.deadLetter(item, storage.Exhausted)
		} else if item.Next.exists() {
			q.finish(item)
		}
	}
	if !item.isQueued() {
		return storage.Delivery{}, false
	}
	change := q.readChange(item, cmp.Or(item.InFlight, item.Next))
	if change.Removal == 0 && !change.Record.LiveAt(q.partition.now) {
		item.Due = q.clock.now + storage.ExpiredValueDelay.Milliseconds()
		item.Token = ""
		return storage.Delivery{}, false
	}
	if !item.InFlight.exists() {
		if started := q.start(item); !started {
			return storage.Delivery{}, false
		}
	}
	item.Count++
	item.LastDeliveredAt = q.partition.now
	item.Token = token
	item.Due = q.clock.now + spec.Lease.Milliseconds()
	return q.delivery(item, change.ForWorker()), true
}

func (e *engine) Settle(
	_ context.Context, index int, spec storage.Queue, settlements []storage.Settlement,
) ([]storage.Delivery, error) {
	answers := make([]storage.Delivery, len(settlements))
	err := e.updateQueue(index, spec.ID, func(q *queue) (changed bool) {
		for i, settlement := range settlements {
			item := q.load(settlement.Topic.String())
			holdsLease := item.Token == settlement.Token && item.Due > q.clock.now
			if !holdsLease {
				continue
			}
			answers[i] = q.settle(item, spec, settlement)
			if settlement.Action != storage.Peek {
				q.save(item)
				changed = true
			}
		}
		return changed
	})
	return answers, err
}

// settle applies a settlement whose lease is held, and returns its answer. The caller must save the item.
func (q *queue) settle(item *queueItem, spec storage.Queue, settlement storage.Settlement) storage.Delivery {
	answer := storage.Delivery{Count: item.Count}
	switch settlement.Action {
	case storage.Peek:
		answer = q.delivery(item, q.readChange(item, item.InFlight).ForWorker())
	case storage.Extend:
		item.Due = q.clock.now + settlement.After.Milliseconds()
		answer = q.delivery(item, storage.Change{})
	case storage.Complete:
		q.finish(item)
	case storage.DeadLetter:
		q.deadLetter(item, settlement.Reason)
	case storage.GiveUpDamaged:
		q.deadLetterAs(item, storage.ReasonDamaged, storage.Change{Removal: storage.Unreadable})
	case storage.Abandon:
		q.abandon(item, spec, settlement.After)
	}
	return answer
}

func (q *queue) abandon(item *queueItem, spec storage.Queue, delay time.Duration) {
	switch {
	case item.Count >= spec.MaxDeliveries:
		q.deadLetter(item, storage.Exhausted)
	case item.Next.exists():
		q.finish(item)
	default:
		item.Due = q.clock.now + delay.Milliseconds()
		item.Token = ""
	}
}

func (e *engine) DeadLetters(
	_ context.Context, index int, spec storage.Queue, from string, limit, maxBytes int,
) (letters []storage.Delivery, err error) {
	err = e.viewQueue(index, spec.ID, func(q *queue) {
		size := 0
		cursor := q.bucket(deadLettersBucket).Cursor()
		key, data := cursor.Seek([]byte(from))
		for key != nil && len(letters) < limit && size < maxBytes {
			if topic, err := storage.ParseTopic(string(key)); err == nil { // No caller could name a damaged topic.
				letters = append(letters, storage.ReadDeadLetter(topic, bytes.Clone(data)))
				size += len(data)
			}
			key, data = cursor.Next()
		}
	})
	return letters, err
}

func (e *engine) SetDeadLetter(_ context.Context, index int, spec storage.Queue, letter storage.Delivery) error {
	topic := letter.Topic.String()
	return e.update(index, func(p *partition) (changed bool) {
		if q := p.findOrCreateQueue(spec.ID); q != nil {
			q.put(deadLettersBucket, []byte(topic), letter.Append(nil))
		}
		return true
	})
}

func (e *engine) RemoveDeadLetters(_ context.Context, index int, spec storage.Queue, letters []storage.Delivery) error {
	return e.updateQueue(index, spec.ID, func(q *queue) (changed bool) {
		for _, letter := range letters {
			topic := letter.Topic.String()
			stored, _ := storage.ParseDelivery(topic, q.get(deadLettersBucket, topic)) // A damaged header has no time.
			if stored.Until == letter.Until {
				q.delete(deadLettersBucket, []byte(topic))
				changed = true
			}
		}
		return changed
	})
}

// Backlog uses the first topic of the next page as its cursor.
func (e *engine) Backlog(
	_ context.Context, index int, spec storage.Queue, from string,
) (page []storage.BacklogEntry, next string, err error) {
	err = e.viewQueue(index, spec.ID, func(q *queue) {
		cursor := q.bucket(itemsBucket).Cursor()
		topic, _ := cursor.Seek([]byte(from))
		for topic != nil && len(page) < storage.MaxCommitOps {
			page = append(page, q.backlogEntry(q.load(string(topic))))
			topic, _ = cursor.Next()
		}
		next = string(topic)
	})
	return page, next, err
}

func (q *queue) backlogEntry(item *queueItem) storage.BacklogEntry {
	topic, err := storage.ParseTopic(item.topic)
	q.keepError(err)
	newest := cmp.Or(item.Next, item.InFlight)

	expectedRevision := newest.Revision
	if newest.Removal != 0 {
		expectedRevision = 0
	}
	isScheduled := q.has(dueBucket, timeKey(item.Due, item.topic))
	waitsInSession := item.Due == 0 &&
		q.has(sessionsBucket, sessionEntry(newest.SessionKey, newest.Revision, item.topic))
	return storage.BacklogEntry{
		Topic:      topic,
		Removal:    newest.Removal,
		Consistent: !item.damaged && q.storedRevision(item.topic) == expectedRevision && (isScheduled || waitsInSession),
	}
}

func (e *engine) QueueSize(_ context.Context, index int, spec storage.Queue) (size storage.QueueSize, err error) {
	err = e.viewQueue(index, spec.ID, func(q *queue) {
		size = storage.QueueSize{
			Topics:      q.count(itemsBucket),
			DeadLetters: q.count(deadLettersBucket),
			Waiting:     q.count(sinceBucket),
		}
		if since, ok := q.earliest(sinceBucket); ok {
			size.Oldest = time.Duration(q.clock.now-since) * time.Millisecond
		}
		cursor := q.bucket(leasedBucket).Cursor()
		for key, _ := cursor.Seek(encodeInt(q.clock.now + 1)); key != nil; key, _ = cursor.Next() {
			size.Leased++
		}
	})
	return size, err
}

func (e *engine) RemoveQueue(_ context.Context, index int, spec storage.Queue) error {
	return e.updateQueue(index, spec.ID, func(q *queue) (changed bool) {
		q.keepError(q.partition.root.DeleteBucket([]byte(queuePrefix + spec.ID)))
		return true
	})
}

// lastRemovedQueueKey is a key in a partition's own bucket.
var lastRemovedQueueKey = []byte("last-removed-queue")

func (e *engine) LastRemovedQueue(_ context.Context, index int) (id string, err error) {
	err = e.view(index, func(p *partition) { id = string(p.root.Get(lastRemovedQueueKey)) })
	return id, err
}

func (e *engine) SetLastRemovedQueue(_ context.Context, index int, id string) error {
	return e.update(index, func(p *partition) (changed bool) {
		p.keepError(p.root.Put(lastRemovedQueueKey, []byte(id)))
		return true
	})
}
