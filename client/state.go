package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func contentType(f wire.Format) http.Header { return http.Header{"Content-Type": {f.MediaType}} }

func accept(f wire.Format) http.Header { return http.Header{"Accept": {f.MediaType}} }

func statePath(topic topicpath.Topic) string { return "/v1/state/" + url.PathEscape(topic.String()) }

// Get returns a topic's value, or [statestore.ErrTopicNotFound].
func (c *Client) Get(ctx context.Context, topic topicpath.Topic) (statestore.Entry, error) {
	get := call{method: http.MethodGet, path: statePath(topic), header: accept(wire.Envelope)}
	return exchange(ctx, c, get, func(a answer) (statestore.Entry, error) { return wire.ReadEntry(a.header, a.body) })
}

// Put stores an envelope, whose payload the server validates.
func (c *Client) Put(ctx context.Context, env avroenv.Envelope) (statestore.Result, error) {
	return c.Apply(ctx, statestore.Op{Envelope: env})
}

// Delete removes a topic's value, if it has one.
func (c *Client) Delete(ctx context.Context, topic topicpath.Topic) error {
	_, err := c.Apply(ctx, statestore.Op{Action: statestore.Delete, Envelope: avroenv.Envelope{Topic: topic}})
	return err
}

// Apply runs one Op.
func (c *Client) Apply(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	items, err := c.stamper.run(ctx, []statestore.Op{op}, func(ops []statestore.Op) ([]resultItem, error) {
		result, err := c.apply(ctx, ops[0])
		return []resultItem{{Value: result, Err: err}}, nil
	})
	if err != nil {
		return statestore.Result{}, err
	}
	return items[0].Value, items[0].Err
}

func (c *Client) apply(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	if op.Action == statestore.Put {
		put, err := putCall(op)
		if err != nil {
			return statestore.Result{}, err
		}
		return exchange(ctx, c, put, readResult)
	}
	items, err := c.applyBatch(ctx, []statestore.Op{op})
	if err != nil {
		return statestore.Result{}, err
	}
	return items[0].Value, items[0].Err
}

// Validate answers as Apply would now, and changes nothing; see [statestore.Store.Validate].
func (c *Client) Validate(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	op.Action = statestore.Put
	post, err := putCall(op)
	if err != nil {
		return statestore.Result{}, err
	}
	post.method, post.path, post.readOnly = http.MethodPost, "/v1/validate/"+url.PathEscape(op.Envelope.Topic.String()), true
	return exchange(ctx, c, post, readResult)
}

// DeleteAll deletes the values that match; see [statestore.Store.DeleteAll].
func (c *Client) DeleteAll(ctx context.Context, opts statestore.DeleteOptions) (deleted int, err error) {
	del := call{method: http.MethodDelete, path: "/v1/state", readOnly: opts.DryRun, query: url.Values{
		"match": {opts.Match.String()}, "dry_run": {strconv.FormatBool(opts.DryRun)},
	}}
	answer, err := exchange(ctx, c, del, fromJSON[wire.Deleted])
	return answer.Deleted, err
}

var errNoResult = errors.New("it is not the result of a write")

func readResult(a answer) (statestore.Result, error) {
	result, err := fromJSON[statestore.Result](a)
	if err == nil && result.Outcome == "" {
		err = errNoResult
	}
	return result, err
}

func putCall(op statestore.Op) (put call, err error) {
	put = call{method: http.MethodPut, path: statePath(op.Envelope.Topic), query: url.Values{"version": {op.Version}}, header: contentType(wire.Envelope)}
	if put.body, err = wire.EnvelopeOf(op); err != nil {
		return put, err
	}
	if op.JSON != nil {
		put.header, put.body = contentType(wire.JSON), op.JSON
		if op.Form == schemareg.AvroJSON {
			put.header = contentType(wire.AvroJSON)
		}
		op.Envelope.WriteHeader(put.header)
	}
	wire.WriteCondition(put.header, op.If)
	return put, nil
}

func limitParam(limit int) []string {
	if limit == 0 {
		return []string{""}
	}
	return []string{strconv.Itoa(limit)}
}

// List returns a page of the topics that match; see [statestore.Store.List].
func (c *Client) List(ctx context.Context, opts statestore.ListOptions) (statestore.Page, error) {
	get := call{method: http.MethodGet, path: "/v1/state", header: accept(wire.Binary), query: url.Values{
		"match": {opts.Match.String()}, "limit": limitParam(opts.Limit), "cursor": {opts.Cursor}, "values": {strconv.FormatBool(!opts.OmitPayloads)},
		"type": {opts.Type}, "fingerprint": {opts.Fingerprint.String()},
	}}
	return exchange(ctx, c, get, func(a answer) (statestore.Page, error) { return wire.ReadPage(a.body) })
}

// Tree returns a page of the next segments below a place.
func (c *Client) Tree(ctx context.Context, opts statestore.TreeOptions) (statestore.TreePage, error) {
	query := url.Values{"under": {opts.Under}, "limit": limitParam(opts.Limit), "cursor": {opts.Cursor}}
	return exchange(ctx, c, call{method: http.MethodGet, path: "/v1/tree", query: query}, fromJSON[statestore.TreePage])
}
