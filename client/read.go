package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type entryItem = statestore.BatchItem[statestore.Entry]

// Get returns a topic's value, or [statestore.ErrTopicNotFound] if it has none.
// Concurrent calls share a request, unless [Options] has NoBatching.
func (c *Client) Get(ctx context.Context, topic topicpath.Topic) (statestore.Entry, error) {
	entry, err := c.reads.do(ctx, topic, 0)
	if errors.Is(err, statestore.ErrTooLarge) { // Other callers' values filled the shared answer.
		return c.reads.doAlone(ctx, topic)
	}
	return entry, err
}

// GetAs is Get, with the value rewritten by the server for a reader's schema, such as "2" for
// that major's newest minor. [statestore.Store.As] lists the forms of reader.
func (c *Client) GetAs(ctx context.Context, topic topicpath.Topic, reader string) (statestore.Entry, error) {
	items, err := c.getBatchAs(ctx, []topicpath.Topic{topic}, reader)
	if err != nil {
		return statestore.Entry{}, err
	}
	return items[0].Value, items[0].Err
}

// GetBatch reads many topics in one request, and returns an item for each, in
// order. The error is for the request as a whole; see [statestore.Store.GetBatch].
func (c *Client) GetBatch(
	ctx context.Context, topics []topicpath.Topic,
) ([]statestore.BatchItem[statestore.Entry], error) {
	return c.getBatchAs(ctx, topics, "")
}

func (c *Client) getBatchAs(ctx context.Context, topics []topicpath.Topic, reader string) ([]entryItem, error) {
	get := call{kind: wire.FrameGet, body: wire.AppendTopics(nil, topics), as: reader, readOnly: true}
	return postBinary(ctx, c, "/v1/batch/get", get, func(a answer) ([]entryItem, error) {
		return wire.ReadEntries(a.body, len(topics))
	})
}

// List returns a page of the values that match, in order of topic. For the next
// page, pass the page's Next as the Cursor; see [statestore.Store.List].
func (c *Client) List(ctx context.Context, opts statestore.ListOptions) (statestore.Page, error) {
	get := request{
		method: http.MethodGet,
		path:   "/v1/state",
		header: accept(wire.Binary),
		query: url.Values{
			"match":       {opts.Match.String()},
			"type":        {opts.Type},
			"fingerprint": {opts.Fingerprint.String()},
			"where":       {opts.Where},
			"limit":       countParam(opts.Limit),
			"cursor":      {opts.Cursor},
			"values":      {strconv.FormatBool(!opts.OmitPayloads)},
		},
	}
	get.header.Set(wire.AcceptDamagedHeader, "true")
	wire.WriteAs(get.query, get.header, opts.As)
	return exchange(ctx, c, get, func(a answer) (statestore.Page, error) { return wire.ReadAnyPage(a.body) })
}

// Tree returns a page of the segments directly below a path, as a file browser
// lists a folder; see [statestore.Store.Tree].
func (c *Client) Tree(ctx context.Context, opts statestore.TreeOptions) (statestore.TreePage, error) {
	return getJSON[statestore.TreePage](ctx, c, "/v1/tree", url.Values{
		"under":  {opts.Under},
		"limit":  countParam(opts.Limit),
		"cursor": {opts.Cursor},
	})
}
