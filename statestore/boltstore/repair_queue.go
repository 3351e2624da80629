package boltstore

import (
	"bytes"
	"cmp"
	"context"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A queueRepair is one call of ReindexQueue. redisstore's repair_queue.lua has the same steps.
type queueRepair struct {
	pattern topicpath.Pattern
	lost    []topicpath.Topic
}

func (e *engine) ReindexQueue(
	ctx context.Context, index int, spec storage.Queue, pattern topicpath.Pattern,
) (storage.QueueRepair, error) {
	r := queueRepair{pattern: pattern}
	var passes []repairPass
	add := func(name string, mend func(q *queue, bucket string, key []byte) int64) {
		passes = append(passes, repairPass{
			bucket: func(p *partition) *bbolt.Bucket {
				if q := p.findQueue(spec.ID); q != nil {
					return q.bucket(name)
				}
				return nil
			},
			mend: func(p *partition, key []byte) int64 { return mend(p.findQueue(spec.ID), name, key) },
		})
	}
	add(itemsBucket, r.mendItem)
	add(dueBucket, r.siftTimeKey)
	add(sinceBucket, r.siftTimeKey)
	add(leasedBucket, r.siftTimeKey)
	add(sessionsBucket, siftSessionEntry)
	add(deadLettersBucket, func(q *queue, bucket string, key []byte) int64 {
		return q.keepIf(storage.Matches(pattern, string(key)), bucket, key)
	})
	mended, err := e.runPasses(ctx, index, passes)
	return storage.QueueRepair{Mended: mended, Lost: r.lost}, err
}

// timesByBucket returns an item's time in each index. An index should lack an item whose time is 0.
func timesByBucket(item *queueItem) map[string]int64 {
	times := item.times()
	return map[string]int64{dueBucket: times.due, sinceBucket: times.since, leasedBucket: times.leaseEnd}
}

// mendItem gives an item the index entries that it lacks.
func (r *queueRepair) mendItem(q *queue, bucket string, key []byte) (mended int64) {
	if !storage.Matches(r.pattern, string(key)) {
		return q.keepIf(false, bucket, key)
	}
	item := q.load(string(key))
	if item.damaged {
		r.lost = append(r.lost, topicpath.MustParse(item.topic))
		return 0
	}
	for index, millis := range timesByBucket(item) {
		if millis != 0 {
			mended += q.include(index, timeKey(millis, item.topic))
		}
	}
	if item.InFlight.SessionKey != "" {
		mended += q.include(sessionsBucket, sessionEntry(item.InFlight.SessionKey, inFlightRevision, item.topic))
	}
	hasTurn := true
	if next := item.Next; next.SessionKey != "" {
		entry := sessionEntry(next.SessionKey, next.Revision, item.topic)
		mended += q.include(sessionsBucket, entry)
		first, _ := q.bucket(sessionsBucket).Cursor().Seek([]byte(next.SessionKey))
		hasTurn = bytes.Equal(first, entry)
	}
	if item.Due == 0 && hasTurn {
		item.Due = q.clock.now
		q.save(item)
		mended++
	}
	return mended + q.mendNewestChange(item)
}

// mendNewestChange queues the topic's present state, if the item's newest change is another.
func (q *queue) mendNewestChange(item *queueItem) (mended int64) {
	newest := cmp.Or(item.Next, item.InFlight)
	switch stored := q.storedRevision(item.topic); {
	case stored == 0 && newest.Removal == 0:
		q.add(item, queuedChange{Revision: q.partition.head(), Removal: storage.Deleted}, storage.Record{})
	case stored > 0 && (newest.Removal != 0 || newest.Revision != stored):
		q.add(item, queuedChange{Revision: stored, SessionKey: newest.SessionKey}, storage.Record{})
	default:
		return 0
	}
	return 1
}

// siftTimeKey removes a key of an index unless the topic's item has that time.
func (r *queueRepair) siftTimeKey(q *queue, bucket string, key []byte) (mended int64) {
	millis, topic, _ := cutInt(key)
	if !storage.Matches(r.pattern, string(topic)) {
		return q.keepIf(false, bucket, key)
	}
	item := q.load(string(topic))
	if !item.isQueued() && bucket == sinceBucket { // The key is all that shows that the topic was waiting.
		r.lost = append(r.lost, topicpath.MustParse(item.topic))
		return 0
	}
	return q.keepIf(millis != 0 && timesByBucket(item)[bucket] == millis, bucket, key)
}

func siftSessionEntry(q *queue, bucket string, entry []byte) (mended int64) {
	item := q.load(topicOfEntry(entry))
	return q.keepIf(item.damaged || item.isQueued() && item.ownsEntry(entry), bucket, entry)
}
