package boltstore

import (
	"bytes"
	"context"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file and repair_queue.go implement storage.Repairs.

// A repairPass goes through the keys of one bucket.
type repairPass struct {
	// bucket may return nil, for a queue that does not exist or a partition without histories.
	bucket func(*partition) *bbolt.Bucket
	// mend puts right what belongs to a key, and returns how many entries it has changed.
	mend func(p *partition, key []byte) (mended int64)
}

// runPasses takes the write lock for a few keys at a time, so that commits go on meanwhile.
func (e *engine) runPasses(ctx context.Context, index int, passes []repairPass) (mended int64, err error) {
	for _, pass := range passes {
		for from := []byte{}; from != nil; {
			if ctx.Err() != nil {
				return mended, unavailable(ctx.Err())
			}
			err := e.update(index, func(p *partition) (changed bool) {
				var keys [][]byte
				keys, from = nextKeys(pass.bucket(p), from)
				before := mended
				for _, key := range keys {
					mended += pass.mend(p, key)
				}
				return mended > before
			})
			if err != nil {
				return mended, err
			}
		}
	}
	return mended, nil
}

// nextKeys returns copies of a page of keys, and the key that follows them, or nil.
func nextKeys(bucket *bbolt.Bucket, from []byte) (keys [][]byte, next []byte) {
	const pageSize = 1000
	if bucket == nil {
		return nil, nil
	}
	cursor := bucket.Cursor()
	key, _ := cursor.Seek(from)
	for ; key != nil && len(keys) < pageSize; key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	return keys, bytes.Clone(key)
}

// include adds a key to a set. It returns 1 if the set lacked the key, and otherwise 0.
func (g bucketGroup) include(set string, key []byte) (mended int64) {
	if g.has(set, key) {
		return 0
	}
	g.put(set, key, nil)
	return 1
}

// keepIf deletes a key unless it belongs in its bucket. It returns 1 if it has done so, and otherwise 0.
func (g bucketGroup) keepIf(belongs bool, bucket string, key []byte) (mended int64) {
	if belongs {
		return 0
	}
	g.delete(bucket, key)
	return 1
}

func (e *engine) Reindex(ctx context.Context, index int) (mended int64, err error) {
	// sift makes a pass that deletes the keys which do not belong in a bucket.
	sift := func(name string, belongs func(p *partition, key string) bool) repairPass {
		return repairPass{
			bucket: func(p *partition) *bbolt.Bucket { return p.bucket(name) },
			mend:   func(p *partition, key []byte) int64 { return p.keepIf(belongs(p, string(key)), name, key) },
		}
	}
	return e.runPasses(ctx, index, []repairPass{
		{bucket: func(p *partition) *bbolt.Bucket { return p.bucket(valuesBucket) }, mend: (*partition).indexRecord},
		{bucket: func(p *partition) *bbolt.Bucket { return p.bucket(historyBucket) }, mend: (*partition).recountHistory},
		sift(shapesBucket, (*partition).ownsShapeKey),
		sift(expiryBucket, (*partition).ownsExpiryKey),
		sift(sequencesBucket, (*partition).hasSoundSequences),
		sift(usageBucket, func(p *partition, key string) bool { return len(p.get(usageBucket, key)) == intSize }),
	})
}

// indexRecord enters a sound record in the index by shape and in the expiry set.
func (p *partition) indexRecord(key []byte) (mended int64) {
	topic, err := topicpath.Parse(string(key))
	record := storage.ReadRecord(p.get(valuesBucket, string(key)))
	if err != nil || record.Revision == 0 {
		return 0
	}
	mended = p.include(shapesBucket, []byte(storage.ShapeKey(topic)))
	if record.ExpiresAt != 0 {
		mended += p.include(expiryBucket, timeKey(record.ExpiresAt, topic.String()))
	}
	return mended
}

func (p *partition) ownsShapeKey(key string) bool {
	return storage.IsShapeKey(key) && p.has(valuesBucket, []byte(storage.TopicOf(key)))
}

func (p *partition) ownsExpiryKey(key string) bool {
	millis, topic, ok := cutInt([]byte(key))
	if !ok {
		return false
	}
	record := storage.ReadRecord(p.get(valuesBucket, string(topic)))
	return record.Damaged != nil || record.ExpiresAt != 0 && record.ExpiresAt == millis
}

func (p *partition) hasSoundSequences(topic string) bool {
	_, err := parseSequences(p.get(sequencesBucket, topic))
	return err == nil && p.has(valuesBucket, []byte(topic))
}

func (e *engine) ReplaceRecord(
	_ context.Context, index int, topic string, was []byte, with storage.Record,
) (ok bool, err error) {
	err = e.update(index, func(p *partition) (changed bool) {
		ok = bytes.Equal(p.get(valuesBucket, topic), was)
		if ok && with.Revision == 0 {
			p.delete(valuesBucket, []byte(topic))
		} else if ok {
			p.put(valuesBucket, []byte(topic), with.Append(nil))
			p.indexRecord([]byte(topic))
		}
		return ok
	})
	return ok && err == nil, err
}

func (e *engine) ReplaceDeadLetter(
	_ context.Context, index int, spec storage.Queue, was, with storage.Delivery,
) (ok bool, err error) {
	topic := was.Topic.String()
	err = e.updateQueue(index, spec.ID, func(q *queue) (changed bool) {
		stored := q.get(deadLettersBucket, topic)
		ok = stored != nil && storage.IsStoredLetter(stored, was)
		if ok {
			q.put(deadLettersBucket, []byte(topic), with.Append(nil))
		}
		return ok
	})
	return ok && err == nil, err
}

func (e *engine) AdjustCounts(_ context.Context, index int, usageDeltas map[string]int64, minHead int64) error {
	return e.update(index, func(p *partition) (changed bool) {
		c := commit{partition: p}
		for fingerprint, delta := range usageDeltas {
			c.addUsage(fingerprint, delta)
		}
		p.keepError(p.root.Put(headKey, encodeInt(max(p.head(), minHead))))
		return true
	})
}
