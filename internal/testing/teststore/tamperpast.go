package teststore

import (
	"strings"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// TamperWithPast is [Engine.Tamper] for each past change of each history, oldest first. change must not
// return nil. A file must have had a history.
func (e *Engine) TamperWithPast(change func(stored []byte) []byte) {
	if !e.Shared {
		const endOfSummaryKey = "\x7f\xff\xff\xff\xff\xff\xff\xff"
		e.tamperWithBucket(Part{bucket: "history"}, func(key string, stored []byte) []byte {
			if strings.HasSuffix(key, endOfSummaryKey) {
				return stored
			}
			return change(stored)
		})
		return
	}
	client := e.redisClient()
	ctx := e.t.Context()
	for _, key := range testkit.Must(client.Keys(ctx, redisPartition+"past:*").Result()) {
		for index, stored := range testkit.Must(client.LRange(ctx, key, 0, -1).Result()) {
			testkit.Check(e.t, client.LSet(ctx, key, int64(index), change([]byte(stored))).Err())
		}
	}
}
