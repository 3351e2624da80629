package caller

import (
	"context"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type entryItem = statestore.BatchItem[statestore.Entry]

// ErrBatchFull is the error of each item of a batch get for which the answer has no room.
var ErrBatchFull = errcode.TooLarge.Errorf(
	"the answer has reached %d bytes; ask for this topic again", statestore.MaxPageBytes)

// runBytes bounds the predicted size of the values that one batch get reads at a time.
const runBytes = statestore.MaxPageBytes / 2

// GetBatch is [statestore.Store.GetBatch]. It needs [ReadValues].
func (c *Caller) GetBatch(ctx context.Context, topics []topicpath.Topic) ([]entryItem, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return nil, err
	}
	count, size := c.firstRun(topics)
	if count < len(topics) && len(topics) <= statestore.MaxPageEntries { // The store refuses more.
		return c.getInRuns(ctx, store, topics)
	}
	if err := c.reserve(ctx, budget.Cost(size)); err != nil {
		return nil, err
	}
	return c.getRun(ctx, store, topics)
}

// firstRun returns how many of the first topics to read together, and their predicted size.
func (c *Caller) firstRun(topics []topicpath.Topic) (count, size int) {
	for count < len(topics) && size < runBytes {
		size += c.gateway.valueSizes.predict(topics[count])
		count++
	}
	return count, size
}

// getRun reads some topics, and notes the sizes of their values.
func (c *Caller) getRun(ctx context.Context, store *statestore.Store, topics []topicpath.Topic) ([]entryItem, error) {
	items, err := store.GetBatch(ctx, topics)
	for i := range items {
		if items[i].Err == nil {
			c.gateway.valueSizes.note(topics[i], sizeOf(&items[i].Value.Envelope))
		}
	}
	return items, err
}

// getInRuns reads a batch whose values may be large a few at a time, so that it reads little more than its answer.
func (c *Caller) getInRuns(
	ctx context.Context, store *statestore.Store, topics []topicpath.Topic,
) ([]entryItem, error) {
	if err := c.reserve(ctx, c.gateway.budget.PageCost(statestore.MaxPageBytes)); err != nil {
		return nil, err
	}
	items := make([]entryItem, 0, len(topics))
	size := 0
	for len(items) < len(topics) && size <= statestore.MaxPageBytes {
		rest := topics[len(items):]
		count, _ := c.firstRun(rest)
		run, err := c.getRun(ctx, store, rest[:count])
		if err != nil {
			return nil, err
		}
		for _, item := range run {
			size += sizeOf(&item.Value.Envelope)
			if size > statestore.MaxPageBytes {
				item = entryItem{Err: ErrBatchFull}
			}
			items = append(items, item)
		}
	}
	for len(items) < len(topics) {
		items = append(items, entryItem{Err: ErrBatchFull})
	}
	return items, nil
}
