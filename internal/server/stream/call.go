package stream

import (
	"bytes"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type (
	entryItem  = statestore.BatchItem[statestore.Entry]
	resultItem = statestore.BatchItem[statestore.Result]
)

// A route is one kind of call.
type route struct {
	// method and path are those of the same call over HTTP. Metrics and refusals use them, so
	// they do not depend on how a call has travelled.
	method, path string
	counted      caller.Route
	needs        caller.Permission
	// handle makes the call, and appends its answer to dst.
	handle func(c *call, dst []byte) ([]byte, error)

	long          bool // The call may wait for as long as the client likes.
	shortRead     bool // Finishing the call is cheaper than being ready to cancel it.
	shortWrite    bool // The same holds, unless other calls are under way that it may have to wait for.
	carriesValues bool // See caller.Caller.Problem.
}

func routes() map[wire.FrameKind]*route {
	const get, post = http.MethodGet, http.MethodPost
	const subscription = "/v1/subscriptions/{name}"
	read, write, work := caller.ReadValues, caller.WriteValues, caller.WorkSubscriptions
	return map[wire.FrameKind]*route{
		wire.FrameGet: {method: post, path: "/v1/batch/get", needs: read, handle: getBatch, shortRead: true},
		wire.FramePut: {method: post, path: "/v1/batch/put", needs: write, handle: putBatch,
			shortWrite: true, carriesValues: true},
		wire.FrameTxn:     {method: post, path: "/v1/txn", needs: write, handle: transact, carriesValues: true},
		wire.FrameWatch:   {method: get, path: "/v1/watch", needs: read, handle: watch, long: true},
		wire.FrameReceive: {method: post, path: subscription + "/receive", needs: work, handle: receive, long: true},
		wire.FrameSettle:  {method: post, path: subscription + "/settle", needs: work, handle: settle},
	}
}

// A call is one request on a connection, together with its way to the store.
type call struct {
	connection *connection
	route      *route
	id         uint64
	body       []byte
	as         string // the reader's schema, if the call came in a wire.FrameAs
	caller     caller.Caller

	ctx    context.Context // ends when the client cancels the call or leaves
	cancel context.CancelFunc
	window *window // nil unless the call is a watch

	unwanted     atomic.Bool // The client has cancelled the call. The ctx of a short read does not show that.
	serverFailed bool        // A problem was the server's fault, and the client has yet to be told to go away.
}

// newCall makes a call. isAlone says that the connection has no other short call under way.
func newCall(conn *connection, rt *route, frame wire.Frame, isAlone bool) *call {
	c := &call{connection: conn, route: rt, id: frame.ID, body: bytes.Clone(frame.Body)}
	// A call that cannot be cancelled makes its own trip to storage, which saves a goroutine.
	if rt.shortRead || rt.shortWrite && isAlone {
		c.ctx, c.cancel = conn.uncancelled, func() {}
	} else {
		c.ctx, c.cancel = context.WithCancel(conn.ctx)
	}
	if frame.Kind == wire.FrameWatch {
		c.window = newWindow()
	}
	return c
}

// serve makes the call, and sends its answer or its problem.
func (c *call) serve() {
	c.caller = c.connection.handler.gateway.Begin(c.ctx, c.route.counted, c.route.method, c.route.path)
	if err := c.answer(); err != nil {
		c.body = nil // It may not be charged to the memory budget, and the client may be slow to read.
		problem := c.problem(err)
		body, _ := jsontext.Marshal(problem) // A Problem always marshals.
		c.sendLast(wire.FrameProblem, body)
		c.caller.End(problem.Status)
		return
	}
	c.caller.End(http.StatusOK)
}

// answer makes the call, and sends its answer unless it fails.
func (c *call) answer() error {
	var dst []byte
	if !c.route.long { // A call that waits must not hold a buffer meanwhile.
		buffer := scratch.Get()
		defer func() {
			scratch.Keep(buffer, dst)
			scratch.Put(buffer)
		}()
		dst = buffer.Bytes()
	}
	dst, err := c.appendAnswer(dst)
	if err == nil {
		c.sendLast(wire.FrameAnswer, dst)
	}
	return err
}

// send sends one frame of the call. If the server has failed, a FrameGoAway goes first, so that
// a load balancer can give the client's next call to another server.
func (c *call) send(kind wire.FrameKind, body []byte) {
	defer c.caller.Stall(c.connection).End()
	if c.serverFailed {
		c.serverFailed = false
		c.connection.send(wire.Frame{Kind: wire.FrameGoAway})
	}
	c.connection.send(wire.Frame{Kind: kind, ID: c.id, Body: body})
}

// sendLast ends the call with a body of any size. A large body goes in pieces, between which
// other calls get their turns.
func (c *call) sendLast(kind wire.FrameKind, body []byte) {
	if len(body) <= wire.MaxFrameBody {
		c.send(kind, body)
		return
	}
	deadline := time.Now().Add(stallLimit) // A slow client must not hold the memory budget for long.
	for len(body) > wire.MaxFrameBody {
		if !c.sendPiece(wire.FrameData, body[:wire.MaxFrameBody], deadline) {
			return
		}
		body = body[wire.MaxFrameBody:]
	}
	c.sendPiece(kind, body, deadline)
}

// sendPiece sends a piece of a large body. If the client no longer wants the body, or the
// deadline has passed, it aborts the call instead and returns false.
func (c *call) sendPiece(kind wire.FrameKind, piece []byte, deadline time.Time) (ok bool) {
	stall := c.caller.Stall(c.connection)
	c.connection.pieceTurn <- struct{}{}
	stall.End()
	defer func() { <-c.connection.pieceTurn }()
	if c.unwanted.Load() || c.connection.ctx.Err() != nil || time.Now().After(deadline) {
		c.send(wire.FrameAborted, nil)
		return false
	}
	c.send(kind, piece)
	return true
}

// appendAnswer makes the checks that all calls share, and runs the route's handler.
func (c *call) appendAnswer(dst []byte) (answer []byte, err error) {
	defer caller.Recover(&err)
	if err := c.caller.HoldBody(&c.connection.allowance, len(c.body)); err != nil {
		return dst, err
	}
	if err := c.caller.Authenticate(c.ctx, c.connection.token, nil); err != nil {
		return dst, err
	}
	if err := c.caller.Require(c.ctx, c.route.needs); err != nil {
		return dst, err
	}
	answer, err = c.route.handle(c, dst)
	if err != nil {
		return dst, err
	}
	return answer, c.caller.HoldAnswer(len(answer))
}

// problem describes an error of the call, or of one of its elements, for the client.
func (c *call) problem(err error) wire.Problem {
	problem := c.caller.Problem(c.ctx, err, c.route.carriesValues)
	if problem.Status >= http.StatusInternalServerError && c.ctx.Err() == nil {
		c.serverFailed = true
	}
	return problem
}

func getBatch(c *call, dst []byte) ([]byte, error) {
	topics, err := wire.ReadTopics(c.body)
	if err != nil {
		return nil, err
	}
	entries, err := wire.RunValid(topics, func(valid []topicpath.Topic) ([]entryItem, error) {
		return c.caller.GetBatchAs(c.ctx, valid, c.as)
	})
	if err != nil {
		return nil, err
	}
	return c.connection.version.AppendEntries(dst, entries, c.problem)
}

func putBatch(c *call, dst []byte) ([]byte, error) {
	ops, err := wire.ReadOps(c.body)
	if err != nil {
		return nil, err
	}
	results, err := wire.RunValid(ops, func(valid []statestore.Op) ([]resultItem, error) {
		return c.caller.ApplyBatch(c.ctx, valid)
	})
	if err != nil {
		return nil, err
	}
	return wire.AppendResults(dst, results, c.problem)
}

func transact(c *call, dst []byte) ([]byte, error) {
	items, err := wire.ReadOps(c.body)
	if err != nil {
		return nil, err
	}
	ops, err := wire.AllOrNothing(items)
	if err != nil {
		return nil, err
	}
	results, err := c.caller.Txn(c.ctx, ops)
	if err != nil {
		return nil, err
	}
	return wire.AppendResults(dst, wire.Items(results), c.problem)
}

func receive(c *call, dst []byte) ([]byte, error) {
	asked, err := wire.ReadReceiveCall(c.body)
	if err != nil {
		return nil, err
	}
	messages, err := c.lease(asked.Subscription, asked.Options)
	if err != nil {
		return nil, err
	}
	return c.connection.version.AppendMessages(dst, messages)
}

func settle(c *call, dst []byte) ([]byte, error) {
	asked, err := wire.ReadSettleCall(c.body)
	if err != nil {
		return nil, err
	}
	var answer wire.SettleAnswer
	answer.Results, err = c.caller.Settle(c.ctx, asked.Subscription, asked.Settlements)
	if err != nil {
		return nil, err
	}
	if asked.Receive > 0 {
		// A failure must not hide the settlements' outcomes. The client's next receive will meet it again.
		answer.Messages, _ = c.lease(asked.Subscription, statestore.ReceiveOptions{Max: asked.Receive})
	}
	return answer.Append(dst, c.connection.version, c.problem)
}

// lease receives a subscription's messages.
func (c *call) lease(subscription string, opts statestore.ReceiveOptions) ([]statestore.Message, error) {
	source, err := c.caller.OpenStream(c.ctx)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	opts.As = c.as
	return source.Receive(subscription, opts)
}
