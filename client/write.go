package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/store/framing"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A write takes up to four steps: the stamper adds the client's producer, package
// wire checks and encodes each operation, the batcher gathers concurrent calls,
// and postOps sends them.

type resultItem = statestore.BatchItem[statestore.Result]

// Put stores an envelope. The server validates the payload against the schema
// that the envelope's fingerprint names.
func (c *Client) Put(ctx context.Context, env avroenv.Envelope) (statestore.Result, error) {
	return c.Apply(ctx, statestore.Op{Envelope: env})
}

// Delete removes a topic's value. It also succeeds if the topic has none.
func (c *Client) Delete(ctx context.Context, topic topicpath.Topic) error {
	_, err := c.Apply(ctx, statestore.Op{Action: statestore.Delete, Envelope: avroenv.Envelope{Topic: topic}})
	return err
}

// Apply runs one operation. Use it instead of Put or Delete to give a condition
// or a JSON value. Concurrent calls share a request, unless [Options] has
// NoBatching, but each call succeeds or fails by itself.
func (c *Client) Apply(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	return c.runOne(ctx, op, c.applyStamped)
}

// runOne opens an operation's frame if it has one, stamps the operation, and passes it to send.
func (c *Client) runOne(
	ctx context.Context, op statestore.Op, send func(context.Context, statestore.Op) (statestore.Result, error),
) (statestore.Result, error) {
	frame := op.Confluent
	if err := c.unframe(ctx, &op); err != nil {
		return statestore.Result{}, err
	}
	result, err := c.stamper.runOne(ctx, op, send)
	return result, framing.WithID(err, frame)
}

func (c *Client) applyStamped(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	if op.KeepExpiry && op.Action == statestore.Put { // A batch has no place for it.
		put, err := putRequest(http.MethodPut, statePrefix, op)
		if err != nil {
			return statestore.Result{}, err
		}
		return exchange(ctx, c, put, decodeResult)
	}
	encoded, err := wire.EncodeOp(op)
	if err != nil {
		return statestore.Result{}, err
	}
	return c.writes.do(ctx, encoded, len(encoded))
}

// Validate treats op as a put, answers as Apply would now, and changes nothing; see
// [statestore.Store.Validate]. It stamps the client's Producer as Apply does, but
// does not use up a sequence.
func (c *Client) Validate(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	op.Action = statestore.Put
	return c.runOne(ctx, op, c.validateStamped)
}

func (c *Client) validateStamped(ctx context.Context, op statestore.Op) (statestore.Result, error) {
	post, err := putRequest(http.MethodPost, "/v1/validate/", op)
	if err != nil {
		return statestore.Result{}, err
	}
	post.readOnly = true
	return exchange(ctx, c, post, decodeResult)
}

const statePrefix = "/v1/state/"

// putRequest returns a put as a request of its own, to the route whose path is prefix and then the topic.
func putRequest(method, prefix string, op statestore.Op) (request, error) {
	put, err := wire.NewPutRequest(op)
	if err != nil {
		return request{}, err
	}
	path := prefix + url.PathEscape(put.Topic.String())
	return request{method: method, path: path, query: put.Query, header: put.Header, body: put.Body}, nil
}

// decodeResult refuses JSON without an outcome, so that another server's "{}" is not taken for a success.
func decodeResult(a answer) (statestore.Result, error) {
	result, err := decodeJSON[statestore.Result](a)
	if err == nil && result.Outcome == "" {
		err = errors.New("it is not the result of a write")
	}
	return result, err
}

// ApplyBatch runs many operations in one request, and returns an item for each, in
// order. The error is for the request as a whole; see [statestore.Store.ApplyBatch].
func (c *Client) ApplyBatch(
	ctx context.Context, ops []statestore.Op,
) ([]statestore.BatchItem[statestore.Result], error) {
	if len(ops) > statestore.MaxPageEntries { // The server would count only the valid ones.
		return nil, wire.ErrTooMany
	}
	return c.stamper.run(ctx, ops, func(stamped []statestore.Op) ([]resultItem, error) {
		return wire.RunValid(c.encodeOps(ctx, stamped), func(encoded [][]byte) ([]resultItem, error) {
			return c.postBatch(ctx, encoded)
		})
	})
}

// Txn applies all of the operations or none. If an operation is refused, the error
// is a [statestore.TxnError] that says which; see [statestore.Store.Txn].
func (c *Client) Txn(ctx context.Context, ops []statestore.Op) ([]statestore.Result, error) {
	items, err := c.stamper.run(ctx, ops, func(stamped []statestore.Op) ([]resultItem, error) {
		encoded, err := wire.AllOrNothing(c.encodeOps(ctx, stamped))
		if err != nil {
			return nil, err
		}
		return c.postOps(ctx, wire.FrameTxn, "/v1/txn", encoded)
	})
	if err != nil {
		return nil, err
	}
	return wire.AllOrNothing(items)
}

func (c *Client) encodeOps(ctx context.Context, ops []statestore.Op) []statestore.BatchItem[[]byte] {
	encoded := make([]statestore.BatchItem[[]byte], len(ops))
	for i, op := range ops {
		encoded[i].Err = c.unframe(ctx, &op)
		if encoded[i].Err == nil {
			encoded[i].Value, encoded[i].Err = wire.EncodeOp(op)
		}
	}
	return encoded
}

func (c *Client) postBatch(ctx context.Context, encoded [][]byte) ([]resultItem, error) {
	return c.postOps(ctx, wire.FramePut, "/v1/batch/put", encoded)
}

// postOps sends encoded operations as a batch or as a transaction.
func (c *Client) postOps(
	ctx context.Context, kind wire.FrameKind, path string, encoded [][]byte,
) ([]resultItem, error) {
	write := call{kind: kind, body: wire.AppendOps(nil, encoded)}
	items, err := postBinary(ctx, c, path, write, func(a answer) ([]resultItem, error) {
		return wire.ReadResults(a.body, len(encoded))
	})
	// Callers, and the stamper, index their operations with a TxnError's Op.
	if txn, ok := errors.AsType[*statestore.TxnError](err); ok && (txn.Op < 0 || txn.Op >= len(encoded)) {
		return nil, outcomeUnknown(fmt.Errorf("the answer names operation %d of %d", txn.Op, len(encoded)))
	}
	return items, err
}

// DeleteAll deletes the values that match, and returns how many it deleted. It is
// not atomic, and it is safe to repeat; see [statestore.Store.DeleteAll]. With an
// error the count is 0, although some values may be gone.
func (c *Client) DeleteAll(ctx context.Context, opts statestore.DeleteOptions) (deleted int, err error) {
	del := request{
		method: http.MethodDelete,
		path:   "/v1/state",
		query: url.Values{
			"match":   {opts.Match.String()},
			"where":   {opts.Where},
			"as":      {opts.As},
			"dry_run": {strconv.FormatBool(opts.DryRun)},
		},
		readOnly: opts.DryRun,
	}
	body, err := exchange(ctx, c, del, decodeJSON[wire.Deleted])
	return body.Deleted, err
}
