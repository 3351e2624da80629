package caller

import (
	"context"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Subscribe is [statestore.Store.Subscribe]. It needs [ManageSubscriptions].
func (c *Caller) Subscribe(
	ctx context.Context, sub schemareg.Subscription,
) (state statestore.SubscriptionState, created bool, err error) {
	store, err := c.forWriting(ctx, ManageSubscriptions)
	if err != nil {
		return statestore.SubscriptionState{}, false, err
	}
	return store.Subscribe(ctx, sub)
}

// Unsubscribe is [statestore.Store.Unsubscribe]. It needs [ManageSubscriptions].
func (c *Caller) Unsubscribe(ctx context.Context, name string) error {
	store, err := c.forWriting(ctx, ManageSubscriptions)
	if err != nil {
		return err
	}
	return store.Unsubscribe(ctx, name)
}

// Subscription is [statestore.Store.Subscription]. It needs [SeeSubscriptions].
func (c *Caller) Subscription(ctx context.Context, name string) (statestore.SubscriptionState, error) {
	store, err := c.forReading(ctx, SeeSubscriptions)
	if err != nil {
		return statestore.SubscriptionState{}, err
	}
	return store.Subscription(ctx, name)
}

// Subscriptions is [statestore.Store.Subscriptions]. It needs [SeeSubscriptions]. It leaves out
// the subscriptions that the caller may not see.
func (c *Caller) Subscriptions(ctx context.Context) ([]statestore.SubscriptionState, error) {
	store, err := c.forReading(ctx, SeeSubscriptions)
	if err != nil {
		return nil, err
	}
	return store.Subscriptions(ctx)
}

// Settle is [statestore.Store.Settle]. It needs [WorkSubscriptions]. The messages come from
// [Stream.Receive].
func (c *Caller) Settle(
	ctx context.Context, subscription string, settlements []statestore.Settlement,
) ([]statestore.BatchItem[statestore.Settled], error) {
	store, err := c.forWriting(ctx, WorkSubscriptions)
	if err != nil {
		return nil, err
	}
	return store.Settle(ctx, subscription, settlements)
}

// Republish is [statestore.Store.Republish]. It needs [WorkSubscriptions]. The store also asks for
// a write scope that matches the topic to.
func (c *Caller) Republish(
	ctx context.Context, subscription, receipt string, to topicpath.Topic, producer avroenv.Producer,
) (statestore.Result, error) {
	store, err := c.forWriting(ctx, WorkSubscriptions)
	if err != nil {
		return statestore.Result{}, err
	}
	return store.Republish(ctx, subscription, receipt, to, producer)
}

// DeadLetters is [statestore.Store.DeadLetters]. It needs [WorkSubscriptions].
func (c *Caller) DeadLetters(
	ctx context.Context, subscription string, opts statestore.DeadLetterOptions,
) (statestore.DeadLetterPage, error) {
	store, err := c.forReading(ctx, WorkSubscriptions)
	if err != nil {
		return statestore.DeadLetterPage{}, err
	}
	if err := c.reservePage(ctx, opts.Limit); err != nil {
		return statestore.DeadLetterPage{}, err
	}
	return store.DeadLetters(ctx, subscription, opts)
}

// ReplayDeadLetter is [statestore.Store.ReplayDeadLetter]. It needs [WorkSubscriptions].
func (c *Caller) ReplayDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	store, err := c.forWriting(ctx, WorkSubscriptions)
	if err != nil {
		return err
	}
	return store.ReplayDeadLetter(ctx, subscription, topic)
}

// DropDeadLetter is [statestore.Store.DropDeadLetter]. It needs [WorkSubscriptions].
func (c *Caller) DropDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	store, err := c.forWriting(ctx, WorkSubscriptions)
	if err != nil {
		return err
	}
	return store.DropDeadLetter(ctx, subscription, topic)
}

// ReplayAllDeadLetters is [statestore.Store.ReplayAllDeadLetters]. It needs [WorkSubscriptions].
func (c *Caller) ReplayAllDeadLetters(ctx context.Context, subscription string) (replayed int, err error) {
	store, err := c.forAllDeadLetters(ctx)
	if err != nil {
		return 0, err
	}
	return store.ReplayAllDeadLetters(ctx, subscription)
}

// DropAllDeadLetters is [statestore.Store.DropAllDeadLetters]. It needs [WorkSubscriptions].
func (c *Caller) DropAllDeadLetters(ctx context.Context, subscription string) (dropped int, err error) {
	store, err := c.forAllDeadLetters(ctx)
	if err != nil {
		return 0, err
	}
	return store.DropAllDeadLetters(ctx, subscription)
}

// forAllDeadLetters is forWriting that also reserves memory for one page of letters, and one of their topics' values.
func (c *Caller) forAllDeadLetters(ctx context.Context) (*statestore.Store, error) {
	store, err := c.forWriting(ctx, WorkSubscriptions)
	if err != nil {
		return nil, err
	}
	return store, c.reserve(ctx, c.gateway.budget.PageCost(2*scan.BulkBytes))
}
