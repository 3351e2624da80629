package caller

import (
	"context"
	"time"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// History is [statestore.Store.History]. It needs [ReadValues].
func (c *Caller) History(
	ctx context.Context, topic topicpath.Topic, opts statestore.HistoryOptions,
) (statestore.HistoryPage, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.HistoryPage{}, err
	}
	if err := c.reservePage(ctx, opts.Limit); err != nil {
		return statestore.HistoryPage{}, err
	}
	return store.History(ctx, topic, opts)
}

// GetAt is [statestore.Store.GetAt] for the value as it was written. It needs [ReadValues].
func (c *Caller) GetAt(ctx context.Context, topic topicpath.Topic, at time.Time) (statestore.Entry, error) {
	store, err := c.forReading(ctx, ReadValues)
	if err != nil {
		return statestore.Entry{}, err
	}
	if err := c.reserve(ctx, c.gateway.budget.ValuesCost(1, statestore.MaxPageBytes)); err != nil {
		return statestore.Entry{}, err
	}
	return store.GetAt(ctx, topic, at, "")
}
