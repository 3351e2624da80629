package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/scratch"
	"github.com/statestored/statestored/internal/wire"
)

const (
	// maxShortCalls and maxLongCalls bound the calls under way on one connection. The long ones
	// are watches and receives. They are counted apart, so that they cannot shut out the others.
	maxShortCalls = 256
	maxLongCalls  = 1024
	// maxIdleWorkers is how many goroutines of a connection wait for its next call.
	maxIdleWorkers = 4

	// stallLimit is how long a client may take to ping, to read an answer or to give a watch credit.
	stallLimit = time.Minute
	// lingerLimit is how long a drained connection waits for the client to hang up first. Until
	// then, a call that was already on its way is refused, and not left with an unknown outcome.
	lingerLimit = time.Second
)

// A connection is one client's WebSocket. One goroutine reads its frames, and hands each call
// to another, which writes the call's answer itself.
type connection struct {
	handler *Handler
	socket  *websocket.Conn
	token   string
	// acceptsDamaged is true if the handshake had wire.AcceptDamagedHeader.
	acceptsDamaged bool
	version        wire.MessageVersion // that the handshake asked for

	ctx         context.Context // ends with the connection
	hangUp      context.CancelFunc
	uncancelled context.Context // has the values of ctx, and never ends

	allowance budget.Allowance
	writeTurn chan struct{} // holds a token while a frame is being written
	// pieceTurn holds a token while a piece of a large answer is being written or waits for
	// writeTurn. However many large answers there are, a small frame waits for only one piece.
	pieceTurn chan struct{}

	nextCall    chan *call // to an idle worker
	idleWorkers atomic.Int32
	running     sync.WaitGroup // the calls

	mu        sync.Mutex
	calls     map[uint64]*call
	longCalls int
	draining  bool
}

func newConnection(ctx context.Context, h *Handler, socket *websocket.Conn, token string) *connection {
	c := &connection{
		handler:     h,
		socket:      socket,
		token:       token,
		uncancelled: context.WithoutCancel(ctx),
		writeTurn:   make(chan struct{}, 1),
		pieceTurn:   make(chan struct{}, 1),
		nextCall:    make(chan *call),
		calls:       map[uint64]*call{},
	}
	c.ctx, c.hangUp = context.WithCancel(ctx)
	return c
}

// serve returns when the connection has closed and all of its calls have ended.
func (c *connection) serve() {
	closeSocket := func() { _ = c.socket.CloseNow() } // It fails only if the socket is closed already.
	context.AfterFunc(c.ctx, closeSocket)
	stopClosing := context.AfterFunc(c.handler.closed, c.hangUp)
	defer stopClosing()
	stopDraining := context.AfterFunc(c.handler.draining, c.drain)
	defer stopDraining()

	if err := c.readFrames(); err != nil {
		_ = c.socket.Close(websocket.StatusProtocolError, err.Error()) // The connection ends either way.
	}
	c.hangUp()
	close(c.nextCall)
	c.running.Wait()
}

// readFrames handles frames until the connection fails, or until a frame breaks the protocol.
// It returns an error only for the latter.
func (c *connection) readFrames() error {
	// Only a ping that has been answered shows that the client both writes and reads.
	silence := time.AfterFunc(stallLimit, c.hangUp)
	defer silence.Stop()
	var buffer bytes.Buffer
	for {
		frame, err := wire.NextFrame(c.socket, &buffer)
		if errors.Is(err, wire.ErrNotAFrame) {
			return err
		}
		if err != nil {
			return nil // The client has gone.
		}
		switch frame.Kind {
		case wire.FramePing:
			c.send(wire.Frame{Kind: wire.FramePong, ID: frame.ID})
			silence.Reset(stallLimit)
		case wire.FrameCancel:
			if call := c.find(frame.ID); call != nil {
				call.unwanted.Store(true)
				call.cancel()
			}
		case wire.FrameCredit:
			err = c.addCredit(frame)
		default:
			err = c.start(frame)
		}
		if err != nil {
			return err
		}
	}
}

// find returns nil for a call that has ended.
func (c *connection) find(id uint64) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[id]
}

func (c *connection) addCredit(frame wire.Frame) error {
	size, err := wire.ReadCredit(frame.Body)
	if call := c.find(frame.ID); err == nil && call != nil && call.window != nil {
		call.window.add(size)
	}
	return err
}

// start starts the call that a frame asks for, or refuses it.
func (c *connection) start(frame wire.Frame) error {
	call, err := c.admit(frame)
	if err != nil {
		return err
	}
	if call == nil {
		c.send(wire.Frame{Kind: wire.FrameRefused, ID: frame.ID})
		return nil
	}
	select {
	case c.nextCall <- call:
	default:
		go c.work(call)
	}
	return nil
}

// admit records a new call. It returns nil if the kind is unknown, or the connection is full or draining.
func (c *connection) admit(frame wire.Frame) (*call, error) {
	frame, as := wire.UnwrapAs(frame)
	rt := c.handler.routes[frame.Kind]
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls[frame.ID] != nil {
		return nil, fmt.Errorf("the id %d is in use", frame.ID)
	}
	if rt == nil || c.draining || !c.hasRoomFor(rt) {
		return nil, nil
	}
	isAlone := len(c.calls) == c.longCalls
	if rt.long {
		c.longCalls++
	}
	call := newCall(c, rt, frame, isAlone)
	call.as = as
	c.calls[frame.ID] = call
	c.running.Add(1)
	return call, nil
}

// hasRoomFor reports whether another call of a route is within the limits. The caller holds c.mu.
func (c *connection) hasRoomFor(rt *route) bool {
	if rt.long {
		return c.longCalls < maxLongCalls
	}
	return len(c.calls)-c.longCalls < maxShortCalls
}

// work serves a call, and then stays for further ones. A new goroutine for each call would
// have to grow its stack each time.
func (c *connection) work(call *call) {
	for call != nil {
		call.serve()
		c.forget(call)
		call = nil
		if c.idleWorkers.Add(1) <= maxIdleWorkers {
			call = <-c.nextCall
		}
		c.idleWorkers.Add(-1)
	}
}

func (c *connection) forget(call *call) {
	call.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	if call.route.long {
		c.longCalls--
	}
	c.running.Done()
}

// drain tells the client to go elsewhere, and hangs up once the calls under way have ended.
func (c *connection) drain() {
	c.mu.Lock()
	c.draining = true
	c.mu.Unlock()
	c.send(wire.Frame{Kind: wire.FrameGoAway})
	c.running.Wait()
	time.AfterFunc(lingerLimit, c.hangUp)
}

// Interrupt hangs up on a client that does not read. A frame that is half written cannot be taken back, so
// the connection's other calls end too. It is part of budget.Client.
func (c *connection) Interrupt() { c.hangUp() }

// send writes one frame, and hangs up if that fails. It copies the frame only once its turn has
// come. If the client stops reading, its pings go unanswered, and readFrames's timer hangs up.
func (c *connection) send(frame wire.Frame) {
	c.writeTurn <- struct{}{}
	defer func() { <-c.writeTurn }()
	buffer := scratch.Get()
	defer scratch.Put(buffer)
	data := frame.Append(buffer.Bytes())
	scratch.Keep(buffer, data)
	if err := c.socket.Write(c.uncancelled, websocket.MessageBinary, data); err != nil {
		c.hangUp()
	}
}
