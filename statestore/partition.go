package statestore

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

const (
	storageTimeout = 10 * time.Second
	// An operation weighs 1, and 1 more for each bytesPerWeight. So a commit
	// holds about 1 MiB, and a partition's queue about 256 MiB.
	bytesPerWeight = 4 << 10
	maxWaiting     = 1 << 16
)

// A partition is the way to one of the engine's: concurrent writes share a
// commit, and concurrent reads a fetch.
type partition struct {
	index  int
	writes coalesce.Queue[storage.Txn, []storage.Result]
	reads  coalesce.Queue[topicpath.Topic, storage.Record]
}

func newPartition(engine storage.Engine, index int) *partition {
	return &partition{
		index:  index,
		writes: newQueue(index, engine.Commit),
		reads:  newQueue(index, engine.Get),
	}
}

func newQueue[In, Out any](index int, run func(context.Context, int, []In) ([]Out, error)) coalesce.Queue[In, Out] {
	return coalesce.Queue[In, Out]{MaxBatch: storage.MaxCommitOps, MaxWaiting: maxWaiting, Run: func(batch []In) ([]Out, error) {
		// The batch belongs to many callers, so none of their contexts may end it.
		ctx, cancel := context.WithTimeout(context.Background(), storageTimeout)
		defer cancel()
		return run(ctx, index, batch)
	}}
}

func (s *Store) partitionOf(topic topicpath.Topic) *partition {
	return s.partitions[storage.PartitionOf(topic.Root(), len(s.partitions))]
}

type commitCall = coalesce.Call[storage.Txn, []storage.Result]

func (p *partition) startCommit(ctx context.Context, txn storage.Txn) *commitCall {
	weight := 0
	for i := range txn {
		weight += 1 + len(txn[i].Body)/bytesPerWeight
	}
	return p.writes.Submit(ctx, txn, weight)
}

func awaitCommit(ctx context.Context, call *commitCall) ([]storage.Result, error) {
	results, err := call.Wait(ctx)
	if errors.Is(err, coalesce.ErrSent) {
		return nil, errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: %w", err)
	}
	return results, queueError(err)
}

func (p *partition) commit(ctx context.Context, txn storage.Txn) ([]storage.Result, error) {
	return awaitCommit(ctx, p.startCommit(ctx, txn))
}

// commitEach does one unconditional action to up to storage.MaxCommitOps topics.
func (p *partition) commitEach(ctx context.Context, action storage.Action, topics []topicpath.Topic) ([]storage.Result, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	txn := make(storage.Txn, len(topics))
	for i, topic := range topics {
		txn[i] = storage.Op{Action: action, Topic: topic}
	}
	return p.commit(ctx, txn)
}

func (p *partition) get(ctx context.Context, topic topicpath.Topic) (storage.Record, error) {
	record, err := p.reads.Do(ctx, topic, 1)
	return record, queueError(err)
}

type readCall = coalesce.Call[topicpath.Topic, storage.Record]

func (s *Store) startRead(ctx context.Context, topic topicpath.Topic) *readCall {
	return s.partitionOf(topic).reads.Submit(ctx, topic, 1)
}

// queueError classifies the error of a call that wrote nothing.
func queueError(err error) error {
	switch {
	case errors.Is(err, coalesce.ErrFull):
		return errcode.Overloaded.Errorf("%w for storage; try again shortly", err)
	case errors.Is(err, coalesce.ErrNotSent), errors.Is(err, coalesce.ErrSent):
		return errcode.Unavailable.Errorf("the request to storage was %w", err)
	}
	return err
}

// sweep removes expired values by touching them. Every open store does, and the
// commit sees to it that each expires once.
func (t *tenant) sweep(ctx context.Context) error {
	for i, p := range t.partitions {
		for more := true; more; {
			var expired []topicpath.Topic
			var err error
			if expired, more, err = t.engine.Sweep(ctx, i, storage.MaxCommitOps); err != nil {
				return err
			}
			if _, err := p.commitEach(ctx, storage.Check, expired); err != nil {
				return err
			}
		}
	}
	return nil
}
