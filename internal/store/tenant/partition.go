package tenant

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

const (
	// A read weighs 1. A write weighs 1, and 1 more for each bytesPerWeight of its value.
	// A batch holds a weight of storage.MaxCommitOps, which is about 1 MiB, and a
	// partition lets a weight of maxWaiting wait, which is about 256 MiB.
	bytesPerWeight = 4 << 10
	maxWaiting     = 1 << 16
	// maxDelay is how long an operation may wait for its turn before it is refused.
	maxDelay = 10 * time.Second
)

// A Partition is the way to one of the engine's partitions. Concurrent writes share one
// commit, and concurrent reads share one fetch.
type Partition struct {
	Index int

	tenant  *Tenant
	commits coalesce.Queue[storage.Txn, commitOutcome]
	reads   coalesce.Queue[storage.Read, storage.Record]
	// newestSeen is the highest revision that storage has reported to this process.
	// If storage later lacks that revision, it has lost writes.
	newestSeen atomic.Int64
}

func newPartition(t *Tenant, index int) *Partition {
	p := &Partition{Index: index, tenant: t}
	p.commits = newQueue(p.runCommits)
	p.reads = newQueue(p.runReads)
	return p
}

func newQueue[In, Out any](run func(context.Context, []In) ([]Out, error)) coalesce.Queue[In, Out] {
	return coalesce.Queue[In, Out]{
		MaxBatch:   storage.MaxCommitOps,
		MaxWaiting: maxWaiting,
		MaxDelay:   maxDelay,
		Run: func(batch []In) ([]Out, error) {
			// A batch belongs to many callers, so no caller's context may end it.
			// The engine bounds its own waits.
			return run(context.Background(), batch)
		},
	}
}

// A commitOutcome is what became of one transaction of a commit.
type commitOutcome struct {
	results []storage.Result
	err     error
}

func (p *Partition) runCommits(ctx context.Context, txns []storage.Txn) ([]commitOutcome, error) {
	outcomes, err := p.commitTogether(ctx, txns)
	if errors.Is(err, storage.ErrFull) {
		return p.commitRemovals(ctx, txns, err), nil
	}
	return outcomes, err
}

// commitRemovals follows a commit that was refused for lack of room. The transactions that store a value
// fail with that refusal. The others are committed without them, because they are what makes room.
func (p *Partition) commitRemovals(ctx context.Context, txns []storage.Txn, refusal error) []commitOutcome {
	storesValue := func(op storage.Op) bool { return op.Action == storage.Put || op.Action == storage.Restore }
	outcomes := make([]commitOutcome, len(txns))
	var removals []storage.Txn
	var places []int // of the removals in txns
	for i, txn := range txns {
		outcomes[i].err = refusal
		if !slices.ContainsFunc(txn, storesValue) {
			removals = append(removals, txn)
			places = append(places, i)
		}
	}
	if len(removals) == 0 {
		return outcomes
	}
	committed, err := p.commitTogether(ctx, removals)
	for i, place := range places {
		outcomes[place].err = err
		if err == nil {
			outcomes[place] = committed[i]
		}
	}
	return outcomes
}

func (p *Partition) commitTogether(ctx context.Context, txns []storage.Txn) ([]commitOutcome, error) {
	results, err := p.tenant.Engine.Commit(ctx, p.Index, txns)
	if err != nil {
		return nil, err
	}
	outcomes := make([]commitOutcome, len(txns))
	operations := 0
	for i, txn := range txns {
		outcomes[i].results = results[i]
		operations += len(txn)
		// Within a longer transaction, Passed does not say that the put was applied.
		if len(txn) == 1 && txn[0].Action == storage.Put && results[i][0].Verdict == storage.Passed {
			p.noteRevision(results[i][0].Revision)
		}
	}
	p.tenant.Observer.Get().Committed(operations)
	return outcomes, nil
}

func (p *Partition) runReads(ctx context.Context, reads []storage.Read) ([]storage.Record, error) {
	p.tenant.Observer.Get().Fetched(len(reads))
	return p.tenant.Engine.GetWithin(ctx, p.Index, reads)
}

// noteRevision raises newestSeen to a revision.
func (p *Partition) noteRevision(revision int64) {
	for {
		seen := p.newestSeen.Load()
		if revision <= seen || p.newestSeen.CompareAndSwap(seen, revision) {
			return
		}
	}
}

// A PendingCommit is a transaction that has been queued.
type PendingCommit struct {
	call coalesce.Call[storage.Txn, commitOutcome]
}

// QueueCommit queues a transaction. An idle partition sends nothing until Start or Wait,
// so transactions that are queued together share a commit.
func (p *Partition) QueueCommit(ctx context.Context, txn storage.Txn) PendingCommit {
	weight := 0
	for i := range txn {
		weight += 1 + len(txn[i].Body)/bytesPerWeight
	}
	return PendingCommit{p.commits.Submit(ctx, txn, weight)}
}

// Start sends the commit without waiting for it, for a caller that has work queued in
// several partitions. On the zero PendingCommit it does nothing.
func (c PendingCommit) Start() { c.call.Start() }

// Wait returns a result for each operation of the transaction. If ctx ends after the
// commit has left, the error is errcode.OutcomeUnknown.
func (c PendingCommit) Wait(ctx context.Context) ([]storage.Result, error) {
	outcome, err := c.call.Wait(ctx)
	if errors.Is(err, coalesce.ErrSent) {
		return nil, errcode.OutcomeUnknown.Errorf("the write may or may not have been applied: %w", err)
	}
	return outcome.results, cmp.Or(codeQueueError(err), outcome.err)
}

// Commit queues a transaction and waits for its results.
func (p *Partition) Commit(ctx context.Context, txn storage.Txn) ([]storage.Result, error) {
	return p.QueueCommit(ctx, txn).Wait(ctx)
}

// A PendingRead is the read of one topic that has been queued.
type PendingRead struct {
	call coalesce.Call[storage.Read, storage.Record]
}

// QueueRead queues the read of a topic in its partition. Like QueueCommit, it may send
// nothing until Start or Wait.
func (t *Tenant) QueueRead(ctx context.Context, read storage.Read) PendingRead {
	return PendingRead{t.PartitionOf(read.Topic).reads.Submit(ctx, read, 1)}
}

// Start sends the read without waiting for it. On the zero PendingRead it does nothing.
func (r PendingRead) Start() { r.call.Start() }

// Wait returns the topic's record, which is zero if the topic holds no value.
func (r PendingRead) Wait(ctx context.Context) (storage.Record, error) {
	record, err := r.call.Wait(ctx)
	return record, codeQueueError(err)
}

// codeQueueError gives an error code to the failure of a queued call that wrote nothing.
func codeQueueError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, coalesce.ErrFull):
		return errcode.Overloaded.Errorf("%w for storage; try again shortly", err)
	case errors.Is(err, coalesce.ErrNotSent), errors.Is(err, coalesce.ErrSent):
		return errcode.Unavailable.Errorf("the request to storage was %w", err)
	}
	return err
}
