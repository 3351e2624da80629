package boltstore

import (
	"context"

	"github.com/statestored/statestored/internal/storage"
)

// This file implements storage.Polls.

func (e *engine) States(context.Context) []storage.PartitionState {
	states := make([]storage.PartitionState, e.Partitions())
	for index := range states {
		state := &states[index]
		state.Err = e.view(index, func(p *partition) {
			state.Head = p.head()
			state.RegistryHash = p.registryHash()
			state.QueueChanges, _, _ = cutInt(p.root.Get(queueClockKey)) // Every change to a queue records a reading.
			state.Now = p.now
		})
	}
	return states
}

func (e *engine) SweepsDue(_ context.Context, indexes []int) []storage.Due {
	return e.findDue(indexes, func(p *partition) (at, now int64) {
		return min(p.firstDue(expiryBucket), p.firstDue(dedupExpiryBucket), p.firstHistoryDue()), p.now
	})
}

func (e *engine) LeasesDue(_ context.Context, indexes []int, spec storage.Queue) []storage.Due {
	return e.findDue(indexes, func(p *partition) (at, now int64) {
		q := p.findQueue(spec.ID)
		if q == nil {
			return storage.Never, p.now
		}
		at = q.firstDue(dueBucket)
		if at != storage.Never && q.clock.hasStepped {
			at = q.clock.now
		}
		return at, q.clock.now
	})
}

func (e *engine) findDue(indexes []int, firstDue func(*partition) (at, now int64)) []storage.Due {
	dues := make([]storage.Due, len(indexes))
	for i, index := range indexes {
		due := &dues[i]
		due.Err = e.view(index, func(p *partition) { due.At, due.Now = firstDue(p) })
	}
	return dues
}

// firstDue returns the first time in a set of time keys, or storage.Never if the set is empty.
func (g bucketGroup) firstDue(bucket string) int64 {
	if millis, ok := g.earliest(bucket); ok {
		return millis
	}
	return storage.Never
}
