package tenant

import (
	"context"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A get cannot know the size of a value before it reads. So it reads with a small limit first. If the value
// is larger, the get learns its size, reserves memory for that, and reads again. The memory is
// that of the context's claim (see budget.WithClaim).

const (
	// The first read of a batch allows firstBatchBytes in all, and at most firstValueBytes for a value.
	firstBatchBytes = 2 << 20
	firstValueBytes = 32 << 10
)

// limitFor returns the limit with which to read a record again. It leaves room for the value to grow meanwhile.
func limitFor(size int) int { return size + size/8 }

// Get returns a topic's record, which is zero if the topic holds no value.
func (t *Tenant) Get(ctx context.Context, topic topicpath.Topic) (storage.Record, error) {
	if !budget.HasClaim(ctx) {
		return t.QueueRead(ctx, storage.Read{Topic: topic}).Wait(ctx)
	}
	claim := budget.ClaimOf(ctx)
	read := storage.Read{Topic: topic, MaxBytes: budget.SmallValue, Lenient: true}
	for {
		record, err := t.QueueRead(ctx, read).Wait(ctx)
		size := record.Size()
		if err != nil || size <= read.MaxBytes {
			return record, err
		}
		if record.Withheld == 0 && claim.TryReserve(budget.Cost(size)) {
			return record, nil
		}
		read.MaxBytes = limitFor(size)
		if err := claim.Reserve(ctx, budget.Cost(read.MaxBytes)); err != nil {
			return storage.Record{}, err
		}
	}
}

// A ReadResult is the outcome for one topic of [Tenant.GetBatch].
type ReadResult struct {
	Record storage.Record
	Err    error
}

// GetBatch is Get for many topics. It may leave out the topics after the one that brings the records
// above maxBytes. The error is for the batch as a whole: there was no memory for it.
func (t *Tenant) GetBatch(ctx context.Context, topics []topicpath.Topic, maxBytes int) ([]ReadResult, error) {
	reads := make([]storage.Read, len(topics))
	for i, topic := range topics {
		reads[i] = storage.Read{Topic: topic, MaxBytes: min(firstBatchBytes/len(topics), firstValueBytes)}
	}
	claim := budget.ClaimOf(ctx)
	for {
		allowed := 0
		for _, read := range reads {
			allowed += read.MaxBytes
		}
		if err := claim.Reserve(ctx, budget.Cost(allowed)); err != nil {
			return nil, err
		}
		results := upToBytes(t.readAll(ctx, reads), maxBytes)
		reads = reads[:len(results)]
		isComplete := true
		for i := range results {
			if size := results[i].Record.Withheld; size > 0 {
				reads[i].MaxBytes = limitFor(size)
				isComplete = false
			}
		}
		if isComplete {
			return results, nil
		}
	}
}

// upToBytes cuts results after the one that brings their records above maxBytes.
func upToBytes(results []ReadResult, maxBytes int) []ReadResult {
	size := 0
	for i := range results {
		size += results[i].Record.Size()
		if size > maxBytes {
			return results[:i+1]
		}
	}
	return results
}

func (t *Tenant) readAll(ctx context.Context, reads []storage.Read) []ReadResult {
	pending := make([]PendingRead, len(reads))
	for i, read := range reads {
		pending[i] = t.QueueRead(ctx, read)
	}
	if len(t.Partitions) > 1 { // Let the partitions work at the same time.
		for _, read := range pending {
			read.Start()
		}
	}
	results := make([]ReadResult, len(reads))
	for i, read := range pending {
		results[i].Record, results[i].Err = read.Wait(ctx)
	}
	return results
}
