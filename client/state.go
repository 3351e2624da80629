package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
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

// Apply runs one Op. It never sends a write twice.
func (c *Client) Apply(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	topic := op.Envelope.Topic
	if !topic.IsValid() {
		return statestore.Result{}, op.Envelope.Validate()
	}
	switch op.Action {
	case statestore.Put:
		put, err := putCall(op)
		if err != nil {
			return statestore.Result{}, err
		}
		return exchange(ctx, c, put, readResult)
	case statestore.Delete:
		del := call{method: http.MethodDelete, path: statePath(topic), header: http.Header{}}
		wire.WriteCondition(del.header, op.If)
		return exchange(ctx, c, del, func(a answer) (statestore.Result, error) {
			if a.status != http.StatusNoContent {
				return statestore.Result{}, errNoResult
			}
			return statestore.Result{Topic: topic, Revision: wire.ReadRevision(a.header), Outcome: statestore.Applied}, nil
		})
	}
	return statestore.Result{}, errcode.InvalidRequest.Errorf("unknown action %d", op.Action)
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
	env := op.Envelope
	put = call{method: http.MethodPut, path: statePath(env.Topic), query: url.Values{"version": {op.Version}}}
	if op.JSON == nil {
		put.header = contentType(wire.Envelope)
		put.body, err = env.MarshalBinary()
	} else {
		put.header, put.body = contentType(wire.JSON), op.JSON
		if op.Form == schemareg.AvroJSON {
			put.header = contentType(wire.AvroJSON)
		}
		env.WriteHeader(put.header)
		env.Fingerprint = fingerprint.FromUint64(0) // the server may be left to pick it
		err = env.Validate()
		if len(env.Payload) > 0 || !env.DataRef.IsZero() {
			err = errcode.InvalidRequest.Errorf("give the value once: as JSON, as a payload, or behind a data_ref")
		}
	}
	wire.WriteCondition(put.header, op.If)
	return put, err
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
	}}
	return exchange(ctx, c, get, func(a answer) (statestore.Page, error) { return wire.ReadPage(a.body) })
}

// Tree returns a page of the next segments below a place.
func (c *Client) Tree(ctx context.Context, opts statestore.TreeOptions) (statestore.TreePage, error) {
	query := url.Values{"under": {opts.Under}, "limit": limitParam(opts.Limit), "cursor": {opts.Cursor}}
	return exchange(ctx, c, call{method: http.MethodGet, path: "/v1/tree", query: query}, fromJSON[statestore.TreePage])
}
