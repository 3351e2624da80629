package teststore

import (
	"bytes"
	"encoding/binary"

	"github.com/redis/go-redis/v9"
	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// A Part is something that a partition or its queue keeps for each topic. Each engine has its own name for it.
type Part struct {
	redisKey, bucket string
	inQueue          bool
}

// The parts that [Engine.Tamper] can change.
var (
	Records     = Part{redisKey: "values", bucket: "values"}
	Sequences   = Part{redisKey: "counters", bucket: "counters"}
	DedupKeys   = Part{redisKey: "dedup", bucket: "once"}
	QueueItems  = Part{redisKey: "queue:*:entries", bucket: "items", inQueue: true}
	DeadLetters = Part{redisKey: "queue:*:dead", bucket: "dead", inQueue: true}
)

// The methods in this file change stored bytes behind the store's back. They need the default tenant to
// have one partition, and at most one subscription. A file must not be open.
const redisPartition = "statestored:{default:0/1}:"

// Tamper replaces what a part holds for each topic with the result of change, which may alter its argument.
// A result of nil removes the topic from the part.
func (e *Engine) Tamper(part Part, change func(topic string, stored []byte) []byte) {
	if !e.Shared {
		e.tamperWithBucket(part, change)
		return
	}
	client := e.redisClient()
	ctx := e.t.Context()
	for _, key := range testkit.Must(client.Keys(ctx, redisPartition+part.redisKey).Result()) {
		for topic, stored := range testkit.Must(client.HGetAll(ctx, key).Result()) {
			if changed := change(topic, []byte(stored)); changed != nil {
				testkit.Check(e.t, client.HSet(ctx, key, topic, changed).Err())
			} else {
				testkit.Check(e.t, client.HDel(ctx, key, topic).Err())
			}
		}
	}
}

// TamperWithTopic is [Engine.Tamper] for one topic.
func (e *Engine) TamperWithTopic(part Part, topic string, change func(stored []byte) []byte) {
	e.Tamper(part, func(other string, stored []byte) []byte {
		if other != topic {
			return stored
		}
		return change(stored)
	})
}

// AddIndexKeys enters names in the index by topic, whether or not they are topics.
func (e *Engine) AddIndexKeys(names ...string) {
	for _, name := range names {
		if e.Shared {
			testkit.Check(e.t, e.redisClient().Do(e.t.Context(), "zadd", redisPartition+"topics", 0, name).Err())
			continue
		}
		e.updateBucket(Records, func(bucket *bbolt.Bucket) {
			testkit.Check(e.t, bucket.Put([]byte(name), []byte("garbage")))
		})
	}
}

// TamperWithLog replaces some text wherever the change log has it. The new text must be as long.
func (e *Engine) TamperWithLog(text, replacement string) {
	replace := func(_ string, stored []byte) []byte {
		return bytes.ReplaceAll(stored, []byte(text), []byte(replacement))
	}
	if !e.Shared {
		e.tamperWithBucket(Part{bucket: "log"}, replace)
		return
	}
	// An entry of a stream cannot be changed, so the stream is written again.
	client := e.redisClient()
	const key = redisPartition + "log"
	entries := testkit.Must(client.Do(e.t.Context(), "xrange", key, "-", "+").Slice())
	testkit.Check(e.t, client.Del(e.t.Context(), key).Err())
	for _, entry := range entries {
		idAndFields := entry.([]any)
		xadd := []any{"xadd", key, idAndFields[0]}
		for _, field := range idAndFields[1].([]any) {
			xadd = append(xadd, replace("", []byte(field.(string))))
		}
		testkit.Check(e.t, client.Do(e.t.Context(), xadd...).Err())
	}
}

// AddExpiries enters names in the expiry set as long overdue, whether or not they are topics with a TTL.
func (e *Engine) AddExpiries(names ...string) {
	const longAgo = 1000
	if !e.Shared {
		e.updateBucket(Part{bucket: "expiry"}, func(bucket *bbolt.Bucket) {
			for _, name := range names {
				testkit.Check(e.t, bucket.Put(append(binary.BigEndian.AppendUint64(nil, longAgo), name...), nil))
			}
		})
		return
	}
	client := e.redisClient()
	for _, name := range names {
		testkit.Check(e.t, client.Do(e.t.Context(), "zadd", redisPartition+"expiry", longAgo, name).Err())
	}
}

func (e *Engine) redisClient() *redis.Client {
	client := redis.NewClient(testkit.Must(redis.ParseURL(e.location)))
	e.t.Cleanup(func() { testkit.Check(e.t, client.Close()) })
	return client
}

func (e *Engine) tamperWithBucket(part Part, change func(key string, stored []byte) []byte) {
	e.updateBucket(part, func(bucket *bbolt.Bucket) {
		changed := map[string][]byte{} // A bucket must not change during ForEach.
		testkit.Check(e.t, bucket.ForEach(func(key, stored []byte) error {
			changed[string(key)] = change(string(key), bytes.Clone(stored))
			return nil
		}))
		for key, stored := range changed {
			if stored != nil {
				testkit.Check(e.t, bucket.Put([]byte(key), stored))
			} else {
				testkit.Check(e.t, bucket.Delete([]byte(key)))
			}
		}
	})
}

func (e *Engine) updateBucket(part Part, update func(*bbolt.Bucket)) {
	db := testkit.Must(bbolt.Open(e.location, 0o600, &bbolt.Options{NoSync: true}))
	testkit.Check(e.t, db.Update(func(tx *bbolt.Tx) error {
		parent := tx.Bucket([]byte("tenant:default")).Bucket([]byte("0"))
		if part.inQueue {
			name, _ := parent.Cursor().Seek([]byte("queue:"))
			parent = parent.Bucket(name)
		}
		update(parent.Bucket([]byte(part.bucket)))
		return nil
	}))
	testkit.Check(e.t, db.Close())
}
