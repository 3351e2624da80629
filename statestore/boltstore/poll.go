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
			state.QueueChanges = int64(p.root.Sequence())
			state.Now = p.now
		})
	}
	return states
}

func (e *engine) SweepsDue(_ context.Context, indexes []int) []storage.Due {
	return e.findDue(indexes, func(p *partition) int64 {
		return min(p.firstDue(expiryBucket), p.firstDue(dedupExpiryBucket))
	})
}

func (e *engine) LeasesDue(_ context.Context, indexes []int, spec storage.Queue) []storage.Due {
	return e.findDue(indexes, func(p *partition) int64 {
		q := p.findQueue(spec.ID)
		if q == nil {
			return storage.Never
		}
		return q.firstDue(dueBucket)
	})
}

func (e *engine) findDue(indexes []int, firstDue func(*partition) int64) []storage.Due {
	dues := make([]storage.Due, len(indexes))
	for i, index := range indexes {
		due := &dues[i]
		due.Err = e.view(index, func(p *partition) {
			due.At = firstDue(p)
			due.Now = p.now
		})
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
