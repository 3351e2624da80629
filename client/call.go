package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/wire"
)

var (
	errBroken            = errors.New("the connection broke")
	errAborted           = errors.New("the server has given up sending a large answer, which was taking too long")
	errAnswerTooLarge    = errors.New("the server has sent more than it may")
	errUnreadableProblem = errors.New("the server has sent a problem that cannot be read")
)

// A call is a request that can travel on the persistent connection.
type call struct {
	kind     wire.FrameKind
	body     []byte
	as       string        // the reader's schema, or ""
	readOnly bool          // as in request
	wait     time.Duration // as in request
}

// frame returns the frame that starts the call, without an id.
func (c call) frame() wire.Frame { return wire.WrapAs(wire.Frame{Kind: c.kind, Body: c.body}, c.as) }

// connectionFor returns the connection for a frame's body, or nil if the call must use HTTP.
func (c *Client) connectionFor(ctx context.Context, body []byte) *connection {
	if c.dialer == nil || len(body) > wire.MaxFrameBody {
		return nil
	}
	return c.dialer.connection(ctx)
}

// callOrElse makes a call on the persistent connection. It calls overHTTP instead if there is
// no connection, if the server has not started the call, or if the connection broke under a
// read. It never repeats a write that the server may have started.
func callOrElse[T any](
	ctx context.Context, c *Client, call call,
	decode func(answer) (T, error), overHTTP func(context.Context) (T, error),
) (T, error) {
	if c.dialer == nil {
		return overHTTP(ctx)
	}
	deadline := time.Now().Add(c.dialer.timeout + max(call.wait, 0))
	frame := call.frame()
	if conn := c.connectionFor(ctx, frame.Body); conn != nil {
		v, err := callOn(ctx, conn, frame, call.readOnly, deadline, decode)
		mayRepeat := errors.Is(err, errNotStarted) || call.readOnly && errors.Is(err, errBroken)
		if !mayRepeat {
			return v, err
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return overHTTP(ctx)
}

// callOn makes a call on a connection, and decodes its answer.
func callOn[T any](
	ctx context.Context, conn *connection, frame wire.Frame, readOnly bool,
	deadline time.Time, decode func(answer) (T, error),
) (T, error) {
	var zero T
	pending := &pendingCall{deadline: deadline, changed: make(chan struct{}, 1), data: scratch.Get()}
	defer scratch.Put(pending.data)
	if err := conn.start(ctx, frame.Kind, frame.Body, pending); err != nil {
		return zero, err
	}
	select {
	case <-pending.changed:
	case <-ctx.Done():
	}
	conn.release(pending)

	switch {
	case pending.err != nil:
		return zero, unanswered(readOnly, pending.err)
	case pending.lastKind == 0:
		return zero, unanswered(readOnly, context.Cause(ctx))
	case pending.lastKind == wire.FrameAborted:
		return zero, unanswered(readOnly, errAborted)
	case pending.lastKind != wire.FrameAnswer:
		return zero, pending.refusal(readOnly)
	}
	return decodeAnswer(answer{body: pending.data.Bytes()}, readOnly, decode)
}

// A pendingCall collects the frames of one call. Its connection's mutex guards it until it is released.
type pendingCall struct {
	id       uint64
	isWatch  bool
	deadline time.Time    // unless it is a watch
	advanced *atomic.Bool // if it is a watch; see watch.advanced

	// changed holds a signal once the call has ended, and whenever a watch has new data.
	changed  chan struct{}
	data     *bytes.Buffer  // the bodies of the frames, as far as they have not been read
	lastKind wire.FrameKind // of the frame with which the server has ended the call; 0 until then
	err      error          // why the call has ended without such a frame
}

func (p *pendingCall) hasEnded() bool { return p.lastKind != 0 || p.err != nil }

// accept adds a frame from the server.
func (p *pendingCall) accept(frame wire.Frame) {
	limit := maxAnswerSize
	if p.isWatch {
		limit = wire.WatchWindow
	}
	if p.data.Len()+len(frame.Body) > limit {
		p.fail(errAnswerTooLarge)
	}
	if p.hasEnded() {
		return
	}
	p.data.Write(frame.Body)
	if frame.Kind != wire.FrameData {
		p.lastKind = frame.Kind
	}
	if p.isWatch || p.hasEnded() {
		p.signal()
	}
}

// fail ends the call, unless it has ended.
func (p *pendingCall) fail(cause error) {
	if !p.hasEnded() {
		p.err = cause
		p.signal()
	}
}

func (p *pendingCall) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// refusal returns the error of a call that has ended with FrameRefused or FrameProblem.
func (p *pendingCall) refusal(readOnly bool) error {
	if p.lastKind == wire.FrameRefused {
		return errNotStarted
	}
	var problem wire.Problem
	if json.Unmarshal(p.data.Bytes(), &problem) != nil || problem.Code == "" {
		return unanswered(readOnly, errUnreadableProblem)
	}
	return problem.Err()
}

// A watchBody reads a watch's events from a connection, as from the body of an HTTP response.
// It gives the server credit only for what has been read, so a slow reader holds up no other call.
type watchBody struct {
	ctx        context.Context
	conn       *connection
	call       *pendingCall
	uncredited int // the bytes that have been read since the last credit
}

// openWatch starts a watch, and waits for the server to accept it. The caller must close the result.
func (c *connection) openWatch(ctx context.Context, frame wire.Frame, advanced *atomic.Bool) (io.ReadCloser, error) {
	call := &pendingCall{isWatch: true, advanced: advanced, changed: make(chan struct{}, 1), data: new(bytes.Buffer)}
	if err := c.start(ctx, frame.Kind, frame.Body, call); err != nil {
		return nil, err
	}
	w := &watchBody{ctx: ctx, conn: c, call: call}
	if err := w.awaitChange(); err != nil {
		c.release(call)
		return nil, unavailable(err)
	}
	c.mu.Lock()
	refused := call.lastKind == wire.FrameProblem || call.lastKind == wire.FrameRefused
	c.mu.Unlock()
	if refused {
		c.release(call)
		return nil, call.refusal(true)
	}
	return w, nil
}

// awaitChange waits for the watch's next frame. If the watch is given up for its silence, the
// connection is retired too, so that the watch does not resume on a connection that may be dead.
func (w *watchBody) awaitChange() error {
	select {
	case <-w.call.changed:
		return nil
	case <-w.ctx.Done():
	}
	cause := context.Cause(w.ctx)
	if errors.Is(cause, errSilent) {
		w.conn.retire()
	}
	return cause
}

func (w *watchBody) Read(p []byte) (int, error) {
	for w.ctx.Err() == nil {
		n, err := w.readBuffered(p)
		if n > 0 || err != nil {
			w.credit(n)
			return n, err
		}
		if err := w.awaitChange(); err != nil {
			return 0, err
		}
	}
	return 0, context.Cause(w.ctx)
}

// readBuffered returns 0 and nil if nothing has come yet.
func (w *watchBody) readBuffered(p []byte) (int, error) {
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	switch {
	case w.call.lastKind == wire.FrameProblem: // Its body is not events.
		return 0, fmt.Errorf("the server has failed: %w", io.ErrUnexpectedEOF)
	case w.call.data.Len() > 0:
		return w.call.data.Read(p)
	case w.call.lastKind != 0:
		return 0, io.EOF
	case w.call.data.Cap() > wire.MaxFrameBody: // An idle watch must not keep the memory of its last burst.
		w.call.data = new(bytes.Buffer)
	}
	return 0, w.call.err
}

// credit notes that size bytes have been read, and tells the server after each half of a window.
func (w *watchBody) credit(size int) {
	w.uncredited += size
	if w.uncredited >= wire.WatchWindow/2 {
		go w.conn.send(wire.Frame{Kind: wire.FrameCredit, ID: w.call.id, Body: wire.AppendCredit(nil, w.uncredited)})
		w.uncredited = 0
	}
}

func (w *watchBody) Close() error {
	w.conn.release(w.call)
	return nil
}
