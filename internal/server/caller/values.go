package caller

import (
	"cmp"
	"context"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Get is [statestore.Store.Get]. It needs [ReadValues].
func (c *Caller) Get(ctx context.Context, topic topicpath.Topic) (statestore.Entry, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.Entry{}, err
	}
	return store.Get(budget.WithClaim(ctx, c.answerClaim()), topic)
}

// ErrBatchFull is the error of each item of a batch get for which the answer has no room.
var ErrBatchFull = errcode.TooLarge.Errorf(
	"the answer has reached %d bytes; ask for this topic again", statestore.MaxPageBytes)

// GetBatch is [statestore.Store.GetBatch]. It needs [ReadValues].
func (c *Caller) GetBatch(
	ctx context.Context, topics []topicpath.Topic,
) ([]statestore.BatchItem[statestore.Entry], error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return nil, err
	}
	return store.GetBatch(budget.WithClaim(ctx, c.answerClaim()), topics)
}

// List is [statestore.Store.List]. It needs [ReadValues].
func (c *Caller) List(ctx context.Context, opts statestore.ListOptions) (statestore.Page, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.Page{}, err
	}
	examined := opts.Limit
	if opts.Where != "" {
		examined = statestore.MaxPageEntries
	}
	if err := c.reservePage(ctx, examined); err != nil {
		return statestore.Page{}, err
	}
	return store.List(ctx, opts)
}

// Count is [statestore.Store.Count]. It needs [ReadValues].
func (c *Caller) Count(ctx context.Context, opts statestore.CountOptions) (statestore.Count, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.Count{}, err
	}
	if err := c.reserveWalk(ctx); err != nil {
		return statestore.Count{}, err
	}
	return store.Count(ctx, opts)
}

// reserveWalk reserves memory for going through values. A walk has one page, and reads the next one meanwhile.
func (c *Caller) reserveWalk(ctx context.Context) error {
	return c.reserve(ctx, 2*c.gateway.budget.PageCost(scan.BulkBytes))
}

// reservePage reserves memory for a page of up to limit values. A limit of 0 stands for the default.
func (c *Caller) reservePage(ctx context.Context, limit int) error {
	count := cmp.Or(limit, statestore.MaxPageEntries) + 1 // One more value shows whether another page follows.
	return c.reserve(ctx, c.gateway.budget.ValuesCost(count, statestore.MaxPageBytes))
}

// treeBytes is roughly the most that the keys for one page of the tree take.
const treeBytes = 1 << 20

// Tree is [statestore.Store.Tree]. It needs [ReadValues].
func (c *Caller) Tree(ctx context.Context, opts statestore.TreeOptions) (statestore.TreePage, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.TreePage{}, err
	}
	if err := c.reserve(ctx, budget.Cost(treeBytes)); err != nil {
		return statestore.TreePage{}, err
	}
	return store.Tree(ctx, opts)
}

// Resolver is [statestore.Store.As]: it returns what rewrites entries into the version or
// fingerprint that reader names. It needs [ReadValues].
func (c *Caller) Resolver(ctx context.Context, reader string) (*statestore.Resolver, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return nil, err
	}
	return store.As(ctx, reader)
}

// GetBatchAs is GetBatch, with each value rewritten for a reader's schema. Values can grow
// by that, so the items beyond statestore.MaxPageBytes get ErrBatchFull.
func (c *Caller) GetBatchAs(
	ctx context.Context, topics []topicpath.Topic, reader string,
) ([]statestore.BatchItem[statestore.Entry], error) {
	if reader == "" {
		return c.GetBatch(ctx, topics)
	}
	resolver, err := c.Resolver(ctx, reader)
	if err != nil {
		return nil, err
	}
	items, err := c.GetBatch(ctx, topics)
	size := 0
	for i := range items {
		item := &items[i]
		if item.Err != nil {
			continue
		}
		if size > statestore.MaxPageBytes {
			item.Err = ErrBatchFull
			continue
		}
		item.Err = resolver.Resolve(ctx, &item.Value)
		size += len(item.Value.Envelope.Payload)
	}
	return items, err
}

// Apply is [statestore.Store.Apply]. It needs [WriteValues]. A put that names no producer
// gets the token's identity as its producer.
func (c *Caller) Apply(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return statestore.Result{}, err
	}
	result, err := store.Apply(ctx, op)
	c.noteRefusal(op.Envelope.Topic, err)
	return result, err
}

// Validate is [statestore.Store.Validate]. It needs [WriteValues].
func (c *Caller) Validate(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return statestore.Result{}, err
	}
	return store.Validate(ctx, op)
}

// ApplyBatch is [statestore.Store.ApplyBatch]. It needs [WriteValues].
func (c *Caller) ApplyBatch(
	ctx context.Context, ops []statestore.Op,
) ([]statestore.BatchItem[statestore.Result], error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return nil, err
	}
	results, err := store.ApplyBatch(ctx, ops)
	for i := range results {
		c.noteRefusal(ops[i].Envelope.Topic, results[i].Err)
	}
	return results, err
}

// Txn is [statestore.Store.Txn]. It needs [WriteValues].
func (c *Caller) Txn(ctx context.Context, ops []statestore.Op) ([]statestore.Result, error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return nil, err
	}
	results, err := store.Txn(ctx, ops)
	c.noteRefusedTxn(ops, err)
	return results, err
}

// DeleteAll is [statestore.Store.DeleteAll]. It needs [WriteValues].
func (c *Caller) DeleteAll(ctx context.Context, opts statestore.DeleteOptions) (deleted int, err error) {
	store, err := c.forWriting(ctx, WriteValues)
	if err != nil {
		return 0, err
	}
	if opts.Where != "" {
		if err := c.reserveWalk(ctx); err != nil {
			return 0, err
		}
	}
	return store.DeleteAll(ctx, opts)
}

// Deprecation is [statestore.Store.Deprecation]. It needs [FetchSchemas], which every reader
// and writer has.
func (c *Caller) Deprecation(ctx context.Context, topic topicpath.Topic) (deprecatedAt, sunsetAt time.Time, err error) {
	store, err := c.forReading(ctx, FetchSchemas)
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	deprecatedAt, sunsetAt = store.Deprecation(topic)
	return deprecatedAt, sunsetAt, nil
}
