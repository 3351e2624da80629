package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/internal/onestep"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const subscriptionsPrefix = "/v1/subscriptions/"

func subscriptionPath(name string) string { return subscriptionsPrefix + url.PathEscape(name) }

// Subscribe creates a subscription, or changes the one with the same name, and reports
// which it did. It is safe to repeat; see [statestore.Store.Subscribe].
func (c *Client) Subscribe(
	ctx context.Context, sub schemareg.Subscription,
) (state statestore.SubscriptionState, created bool, err error) {
	put := jsonRequest(http.MethodPut, subscriptionPath(sub.Name), sub)
	state, err = exchange(ctx, c, put, func(a answer) (statestore.SubscriptionState, error) {
		created = a.created()
		return decodeJSON[statestore.SubscriptionState](a)
	})
	return state, created, err
}

// Unsubscribe removes a subscription, with its backlog and its dead letters.
func (c *Client) Unsubscribe(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: subscriptionPath(name)})
}

// Subscription returns a subscription's settings and counts, or
// [statestore.ErrSubscriptionNotFound].
func (c *Client) Subscription(ctx context.Context, name string) (statestore.SubscriptionState, error) {
	return getJSON[statestore.SubscriptionState](ctx, c, subscriptionPath(name), nil)
}

// Subscriptions returns every subscription that the caller may see, in order of name.
func (c *Client) Subscriptions(ctx context.Context) ([]statestore.SubscriptionState, error) {
	body, err := getJSON[wire.Subscriptions](ctx, c, "/v1/subscriptions", nil)
	return body.Subscriptions, err
}

// Receive leases messages of a subscription. It returns none, and no error, if none
// came within opts.Wait. A message comes again unless it is settled before its
// lease ends; see [statestore.Store.Receive].
func (c *Client) Receive(
	ctx context.Context, subscription string, opts statestore.ReceiveOptions,
) ([]statestore.Message, error) {
	if subscription == "" {
		return nil, errNoSubscription
	}
	receive := call{
		kind:     wire.FrameReceive,
		body:     wire.ReceiveCall{Subscription: subscription, Options: opts}.Append(nil),
		as:       opts.As,
		wait:     opts.Wait,
		readOnly: true, // If the answer is lost, its messages come again when their leases end.
	}
	return callOrElse(ctx, c, receive, decodeMessages, func(ctx context.Context) ([]statestore.Message, error) {
		post := request{
			method:   http.MethodPost,
			path:     subscriptionPath(subscription) + "/receive",
			query:    url.Values{"max": countParam(opts.Max), "wait": {opts.Wait.String()}},
			header:   accept(wire.Binary),
			wait:     receive.wait,
			readOnly: receive.readOnly,
		}
		wire.WriteAs(post.query, post.header, opts.As)
		return exchange(ctx, c, post, decodeMessages)
	})
}

var errNoSubscription = errcode.InvalidRequest.Errorf("a name is missing for the subscription")

func decodeMessages(a answer) ([]statestore.Message, error) { return wire.ReadMessages(a.body) }

func decodeLetters(a answer) (statestore.DeadLetterPage, error) { return wire.ReadLetters(a.body) }

type settledItem = statestore.BatchItem[statestore.Settled]

// Settle completes, abandons, extends or dead-letters received messages. It returns an
// item for each settlement, in order. The error is for the request as a whole; see
// [statestore.Store.Settle].
func (c *Client) Settle(
	ctx context.Context, subscription string, settlements []statestore.Settlement,
) ([]statestore.BatchItem[statestore.Settled], error) {
	answer, err := c.settleAndReceive(ctx, wire.SettleCall{Subscription: subscription, Settlements: settlements})
	return answer.Results, err
}

func init() {
	onestep.SettleAndReceive = func(
		ctx context.Context, client statestore.Worker, call wire.SettleCall,
	) (wire.SettleAnswer, error) {
		return client.(*Client).settleAndReceive(ctx, call)
	}
}

// settleAndReceive sends the valid settlements, and returns a result for every settlement.
func (c *Client) settleAndReceive(ctx context.Context, asked wire.SettleCall) (all wire.SettleAnswer, err error) {
	if len(asked.Settlements) > statestore.MaxPageEntries { // The server would count only the valid ones.
		return all, wire.ErrTooMany
	}
	if asked.Subscription == "" {
		return all, errNoSubscription
	}
	checked := wire.Items(asked.Settlements)
	for i, settlement := range asked.Settlements {
		checked[i].Err = wire.CheckSettlement(settlement)
	}
	all.Results, err = wire.RunValid(checked, func(valid []statestore.Settlement) ([]settledItem, error) {
		asked.Settlements = valid
		answer, err := c.sendSettlements(ctx, asked)
		all.Messages = answer.Messages
		return answer.Results, err
	})
	return all, err
}

// sendSettlements receives nothing if the call travels over HTTP.
func (c *Client) sendSettlements(ctx context.Context, asked wire.SettleCall) (wire.SettleAnswer, error) {
	count := len(asked.Settlements)
	settle := call{kind: wire.FrameSettle, body: asked.Append(nil)}
	if asked.Receive > 0 {
		settle.as = asked.As
	}
	decode := func(a answer) (wire.SettleAnswer, error) { return wire.ReadSettleAnswer(a.body, count) }
	return callOrElse(ctx, c, settle, decode, func(ctx context.Context) (wire.SettleAnswer, error) {
		path := subscriptionPath(asked.Subscription) + "/settle"
		post := jsonRequest(http.MethodPost, path, wire.Settlements{Settlements: asked.Settlements})
		return exchange(ctx, c, post, func(a answer) (wire.SettleAnswer, error) {
			results, err := wire.ReadSettled(a.body, count)
			return wire.SettleAnswer{Results: results}, err
		})
	})
}

// Republish puts the value of a leased message into another topic. A zero producer
// stands for the client's own. The message is still to be settled; see
// [statestore.Store.Republish].
func (c *Client) Republish(
	ctx context.Context, subscription, receipt string, to topicpath.Topic, producer avroenv.Producer,
) (statestore.Result, error) {
	producer = cmp.Or(producer, c.stamper.producer)
	if !utf8.ValidString(producer.ID) { // JSON would turn it into another id, which is valid.
		return statestore.Result{}, producer.Validate()
	}
	body := wire.Republication{Receipt: receipt, Topic: to, Producer: producer}
	post := jsonRequest(http.MethodPost, subscriptionPath(subscription)+"/republish", body)
	return exchange(ctx, c, post, decodeResult)
}

// DeadLetters returns a page of the messages that a subscription's workers gave up
// on; see [statestore.Store.DeadLetters].
func (c *Client) DeadLetters(
	ctx context.Context, subscription string, opts statestore.DeadLetterOptions,
) (statestore.DeadLetterPage, error) {
	get := request{
		method: http.MethodGet,
		path:   subscriptionPath(subscription) + "/dead-letters",
		query:  url.Values{"limit": countParam(opts.Limit), "cursor": {opts.Cursor}},
		header: accept(wire.Binary),
	}
	return exchange(ctx, c, get, decodeLetters)
}

func deadLetterPath(subscription string, topic topicpath.Topic) string {
	return subscriptionPath(subscription) + "/dead-letters/" + url.PathEscape(topic.String())
}

// ReplayDeadLetter turns a topic's dead letter into a message again; see
// [statestore.Store.ReplayDeadLetter].
func (c *Client) ReplayDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	return c.do(ctx, request{method: http.MethodPost, path: deadLetterPath(subscription, topic) + "/replay"})
}

// DropDeadLetter removes a topic's dead letter without delivering it. The topic's
// value stays; see [statestore.Store.DropDeadLetter].
func (c *Client) DropDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	return c.do(ctx, request{method: http.MethodDelete, path: deadLetterPath(subscription, topic)})
}
