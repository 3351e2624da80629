package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// History returns a page of a topic's changes, newest first. For the next page, pass the
// page's Next as the Cursor; see [statestore.Store.History].
func (c *Client) History(
	ctx context.Context, topic topicpath.Topic, opts statestore.HistoryOptions,
) (statestore.HistoryPage, error) {
	get, err := topicRequest("/v1/history/", topic, wire.Binary, opts.As)
	if err != nil {
		return statestore.HistoryPage{}, err
	}
	get.query["limit"] = countParam(opts.Limit)
	get.query.Set("cursor", opts.Cursor)
	if !opts.Since.IsZero() {
		// Stored times are whole milliseconds, so rounding up leaves out the same changes.
		get.query.Set("since", wire.FormatTime(opts.Since.Add(time.Millisecond-1)))
	}
	return exchange(ctx, c, get, func(a answer) (statestore.HistoryPage, error) { return wire.ReadHistory(a.body) })
}

// GetAt returns the value that a topic held at a time, or [statestore.ErrHistoryNotKept] if its
// history does not cover that time. reader may be ""; see [statestore.Store.GetAt].
func (c *Client) GetAt(
	ctx context.Context, topic topicpath.Topic, at time.Time, reader string,
) (statestore.Entry, error) {
	get, err := topicRequest(statePrefix, topic, wire.Envelope, reader)
	if err != nil {
		return statestore.Entry{}, err
	}
	// A server without histories refuses a parameter that it does not know. It would ignore a header.
	get.query.Set("at", wire.FormatTime(at))
	return exchange(ctx, c, get, func(a answer) (statestore.Entry, error) { return wire.ReadEntry(a.header, a.body) })
}

// topicRequest returns a GET of a path that ends in a topic.
func topicRequest(prefix string, topic topicpath.Topic, format wire.Format, as string) (request, error) {
	if !topic.IsValid() {
		return request{}, errcode.InvalidTopic.Errorf("the topic is missing")
	}
	return request{
		method: http.MethodGet,
		path:   prefix + url.PathEscape(topic.String()),
		query:  url.Values{"as": {as}},
		header: accept(format),
	}, nil
}
