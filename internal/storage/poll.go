package storage

import (
	"context"
	"math"
)

// Polls is the part of an engine that finds out cheaply where there is work. Each method asks many
// partitions at once. On Redis that takes one trip to each node, and runs no script.
//
// Each answer has its own error, so that the outage of one shard spares the others. A poll makes only
// one attempt. After an error, the caller should do the work as if it were due: that call follows
// redirects, and reports whatever is really wrong.
type Polls interface {
	// States returns the state of every partition, by index.
	States(ctx context.Context) []PartitionState
	// SweepsDue says for each of the partitions when Sweep will first find something to do.
	SweepsDue(ctx context.Context, partitions []int) []Due
	// LeasesDue says for each of the partitions when the first topic of a queue is due, by the queue clock.
	// If the engine's clock has stepped back, a queue with topics is due until a Lease has noted the step.
	LeasesDue(ctx context.Context, partitions []int, q Queue) []Due
}

// A PartitionState has what changes whenever a partition gains work.
type PartitionState struct {
	Head         int64
	RegistryHash RegistryHash
	// QueueChanges differs after an Enqueue or a Settle has made a topic due, or due earlier, in any
	// of the partition's queues. Those calls leave the head as it is.
	QueueChanges int64
	// Now is the engine's clock.
	Now int64
	Err error
}

// Never is the time at which work is due if there is none.
const Never = math.MaxInt64

// A Due says when a partition has work.
type Due struct {
	// At is the time of the first work, or Never. It may have passed.
	At int64
	// Now is the reading of the clock that At goes by.
	Now int64
	Err error
}
