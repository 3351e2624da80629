package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func subscriptionPath(name string) string { return "/v1/subscriptions/" + url.PathEscape(name) }

// Subscribe makes or changes a subscription; see [statestore.Store.Subscribe].
func (c *Client) Subscribe(ctx context.Context, sub schemareg.Subscription) (state statestore.SubscriptionState, created bool, err error) {
	state, err = exchange(ctx, c, putJSON(subscriptionPath(sub.Name), sub), func(a answer) (statestore.SubscriptionState, error) {
		created = a.status == http.StatusCreated
		return fromJSON[statestore.SubscriptionState](a)
	})
	return state, created, err
}

// Unsubscribe removes a subscription, with its backlog and its dead letters.
func (c *Client) Unsubscribe(ctx context.Context, name string) error {
	return c.do(ctx, call{method: http.MethodDelete, path: subscriptionPath(name)})
}

// Subscription returns one by its name.
func (c *Client) Subscription(ctx context.Context, name string) (statestore.SubscriptionState, error) {
	return exchange(ctx, c, call{method: http.MethodGet, path: subscriptionPath(name)}, fromJSON[statestore.SubscriptionState])
}

// Subscriptions returns all, in order of name.
func (c *Client) Subscriptions(ctx context.Context) ([]statestore.SubscriptionState, error) {
	all, err := exchange(ctx, c, call{method: http.MethodGet, path: "/v1/subscriptions"}, fromJSON[wire.Subscriptions])
	return all.Subscriptions, err
}

func readLetters(a answer) (statestore.DeadLetterPage, error) { return wire.ReadLetters(a.body) }

// Receive leases messages; see [statestore.Store.Receive].
func (c *Client) Receive(ctx context.Context, subscription string, opts statestore.ReceiveOptions) ([]statestore.Message, error) {
	page, err := exchange(ctx, c, call{
		method: http.MethodPost, path: subscriptionPath(subscription) + "/receive", header: accept(wire.Binary),
		query: url.Values{"max": limitParam(opts.Max), "wait": {opts.Wait.String()}}, wait: opts.Wait,
		readOnly: true, // What a lost answer has leased comes again.
	}, readLetters)
	messages := make([]statestore.Message, len(page.Letters))
	for i := range messages {
		messages[i] = page.Letters[i].Message
	}
	return messages, err
}

// Settle settles messages, each with its own outcome; see [statestore.Store.Settle].
func (c *Client) Settle(ctx context.Context, subscription string, settlements []statestore.Settlement) ([]statestore.BatchItem[statestore.Settled], error) {
	post := putJSON(subscriptionPath(subscription)+"/settle", wire.Settlements{Settlements: settlements})
	post.method = http.MethodPost
	return exchange(ctx, c, post, func(a answer) (items []statestore.BatchItem[statestore.Settled], _ error) {
		all, err := fromJSON[struct {
			Results []struct {
				statestore.Settled
				wire.Problem
			}
		}](a)
		for _, r := range all.Results {
			if items = append(items, statestore.BatchItem[statestore.Settled]{Value: r.Settled}); r.Code != "" {
				items[len(items)-1].Err = r.Err()
			}
		}
		if err == nil && len(items) != len(settlements) {
			err = fmt.Errorf("there are %d results for %d settlements", len(items), len(settlements))
		}
		return items, err
	})
}

// Republish puts a leased message's value into another topic; see [statestore.Store.Republish].
func (c *Client) Republish(ctx context.Context, subscription, receipt string, to topicpath.Topic, producer avroenv.Producer) (statestore.Result, error) {
	post := putJSON(subscriptionPath(subscription)+"/republish", wire.Republication{Receipt: receipt, Topic: to, Producer: cmp.Or(producer, c.stamper.producer)})
	post.method = http.MethodPost
	return exchange(ctx, c, post, readResult)
}

// DeadLetters returns a page of a subscription's.
func (c *Client) DeadLetters(ctx context.Context, subscription string, opts statestore.DeadLetterOptions) (statestore.DeadLetterPage, error) {
	return exchange(ctx, c, call{
		method: http.MethodGet, path: subscriptionPath(subscription) + "/dead-letters", header: accept(wire.Binary),
		query: url.Values{"limit": limitParam(opts.Limit), "cursor": {opts.Cursor}},
	}, readLetters)
}

func letterPath(subscription string, topic topicpath.Topic) string {
	return subscriptionPath(subscription) + "/dead-letters/" + url.PathEscape(topic.String())
}

// ReplayDeadLetter turns a dead letter into a message again; see [statestore.Store.ReplayDeadLetter].
func (c *Client) ReplayDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	return c.do(ctx, call{method: http.MethodPost, path: letterPath(subscription, topic) + "/replay"})
}

// DropDeadLetter forgets a dead letter.
func (c *Client) DropDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	return c.do(ctx, call{method: http.MethodDelete, path: letterPath(subscription, topic)})
}
