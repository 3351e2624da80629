package teststore

import (
	"bytes"

	"github.com/redis/go-redis/v9"
	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// A QueuePart is one of the places where a queued topic has bytes. Each engine has its own name for it.
type QueuePart struct{ redisKey, bucket string }

// The parts that [Engine.TamperWithQueue] can change.
var (
	QueuedValue = QueuePart{redisKey: "values", bucket: "values"}
	QueueItem   = QueuePart{redisKey: "queue:*:entries", bucket: "items"}
	DeadLetter  = QueuePart{redisKey: "queue:*:dead", bucket: "dead"}
)

// TamperWithQueue replaces a topic's stored bytes with what edit returns, or removes them if that is nil.
// The storage must have one partition and one subscription, and a file must not be open.
func (e *Engine) TamperWithQueue(part QueuePart, topic string, edit func(stored []byte) []byte) {
	if e.Shared {
		e.tamperWithRedisQueue(part, topic, edit)
		return
	}
	db := testkit.Must(bbolt.Open(e.location, 0o600, &bbolt.Options{NoSync: true}))
	defer func() { testkit.Check(e.t, db.Close()) }()
	testkit.Check(e.t, db.Update(func(tx *bbolt.Tx) error {
		parent := tx.Bucket([]byte("tenant:default")).Bucket([]byte("0"))
		if part != QueuedValue {
			name, _ := parent.Cursor().Seek([]byte("queue:"))
			parent = parent.Bucket(name)
		}
		bucket := parent.Bucket([]byte(part.bucket))
		if edited := edit(bytes.Clone(bucket.Get([]byte(topic)))); edited != nil {
			return bucket.Put([]byte(topic), edited)
		}
		return bucket.Delete([]byte(topic))
	}))
}

func (e *Engine) tamperWithRedisQueue(part QueuePart, topic string, edit func(stored []byte) []byte) {
	ctx := e.t.Context()
	client := redis.NewClient(testkit.Must(redis.ParseURL(e.location)))
	defer func() { testkit.Check(e.t, client.Close()) }()
	key := testkit.Must(client.Keys(ctx, "*:"+part.redisKey).Result())[0]
	if edited := edit(testkit.Must(client.HGet(ctx, key, topic).Bytes())); edited != nil {
		testkit.Check(e.t, client.HSet(ctx, key, topic, edited).Err())
		return
	}
	testkit.Check(e.t, client.HDel(ctx, key, topic).Err())
}
