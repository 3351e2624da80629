package mqtt

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/statestore"
)

const (
	// readBufferSize is small, because every idle connection has a buffer.
	readBufferSize = 2 << 10
	// maxControlSize is the size of the largest packet other than a PUBLISH.
	maxControlSize = budget.SmallSize
	// stallLimit is how long a client may take to read what is sent, or to acknowledge a message.
	stallLimit = time.Minute
	// lingerLimit replaces stallLimit once a connection is ending.
	lingerLimit = time.Second
)

// The causes of a connection's end that need no DISCONNECT from the server.
var (
	errClientLeft = errors.New("the client has disconnected")
	errLost       = errors.New("the connection was lost")
)

var (
	errSilent  = packet.Errorf(packet.KeepAliveTimeout, "no packet came within one and a half times the keep-alive")
	errTooSlow = packet.Errorf(packet.QuotaExceeded, "the client does not keep up with its messages")
)

// A connection is one client's socket.
type connection struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader

	ctx         context.Context         // ends when the connection starts to close, with the reason as its cause
	end         context.CancelCauseFunc // may be called by any goroutine; the first cause counts
	uncancelled context.Context         // for writes to the store, which finish although the client has left
	interrupted chan struct{}           // is closed once ctx has ended and the socket's deadlines say so
	settled     chan struct{}           // is closed after the connection's last write to the store

	// The CONNECT sets these.
	caller             caller.Caller
	stream             *caller.Stream
	version            packet.Version
	key                clientKey
	token              string
	will               *statestore.Op // nil if there is none, or no longer
	maxSilence         time.Duration  // 0 if there is no keep-alive
	maxPacket          int            // the size of the largest packet that the client takes
	omitsReasonStrings bool
	window             *window

	queue         publishQueue
	ownChanges    ownChanges
	subscriptions map[string]*subscription // by filter; only the reading goroutine uses it
	streamIsLent  bool                     // whether a subscription uses stream's place in the limit on streams
	errorFilters  errorFilters

	writing  sync.Mutex  // is held while packets are written
	isBroken atomic.Bool // A write has failed, perhaps in the middle of a packet.
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{
		server:      s,
		socket:      socket,
		in:          bufio.NewReaderSize(socket, readBufferSize),
		interrupted: make(chan struct{}),
		settled:     make(chan struct{}),
		version:     packet.V311,
		maxPacket:   packet.MaxLength,
		queue:       newPublishQueue(),
	}
	c.ctx, c.end = context.WithCancelCause(s.gateway.Accept(s.ctx, socket))
	c.uncancelled = context.WithoutCancel(c.ctx)
	context.AfterFunc(c.ctx, c.interruptSocket)
	return c
}

// interruptSocket makes the read and the write that wait for the client fail.
// Here and elsewhere, setting a deadline fails only on a closed socket, and so does the next read or write.
func (c *connection) interruptSocket() {
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(lingerLimit))
	close(c.interrupted)
}

// serve handles an admitted client's packets, and then ends the connection.
func (c *connection) serve() {
	c.server.metrics.Connections.Inc()
	c.end(c.readPackets())
	c.queue.drain()
	for filter := range c.subscriptions {
		c.unsubscribe(filter)
	}
	// The will comes before the client learns of the end. So it cannot replace what the client
	// publishes after it has connected to another server.
	c.writeWill()
	c.server.unregister(c)
	close(c.settled)

	cause := context.Cause(c.ctx)
	reason := disconnectReason(cause)
	if !errors.Is(cause, errClientLeft) && !errors.Is(cause, errLost) {
		detail := c.problem(&c.caller, cause).Detail
		c.send(c.withText(detail, func(text string) []byte {
			return packet.AppendDisconnect(nil, c.version, reason, text)
		}))
	}
	c.server.metrics.Disconnects.WithLabelValues(disconnectLabel(cause, reason)).Inc()
	c.server.metrics.Connections.Dec()
	c.stream.Close()
	c.caller.End(http.StatusOK)
	c.closeSocket()
}

// closeSocket closes a connection that has ended. It first lets the client hang up: closing a socket with
// unread input resets it, and the client could then lose the last acknowledgements.
func (c *connection) closeSocket() {
	<-c.interrupted
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && !c.isBroken.Load() && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(lingerLimit))
		_, _ = c.in.Discard(packet.MaxLength) // It ends with an error either way.
	}
	_ = c.socket.Close() // The gateway may have closed it already.
	c.server.gateway.Forget(c.socket)
}

// readPackets handles packets until the connection must end, and returns the cause.
func (c *connection) readPackets() (err error) {
	defer caller.Recover(&err)
	for {
		header, err := c.readHeader(c.maxSilence)
		if err == nil {
			err = c.handle(header)
		}
		if err != nil {
			return err
		}
	}
}

// readHeader waits for the next packet, all of which must arrive within limit. A limit of 0 is none.
func (c *connection) readHeader(limit time.Duration) (packet.Header, error) {
	if err := c.expectWithin(limit); err != nil {
		return packet.Header{}, err
	}
	header, err := packet.ReadHeader(c.in)
	return header, readFailure(err)
}

func (c *connection) expectWithin(limit time.Duration) error {
	var deadline time.Time
	if limit > 0 {
		deadline = time.Now().Add(limit)
	}
	_ = c.socket.SetReadDeadline(deadline)
	return context.Cause(c.ctx) // If the connection has just ended, the new deadline has undone the interruption.
}

// readFailure turns the error of a read into the cause of a connection's end.
func readFailure(err error) error {
	_, breaksProtocol := errors.AsType[*packet.Error](err)
	switch {
	case err == nil || breaksProtocol || errors.Is(err, budget.ErrFull):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	}
	return errLost
}

// readBody reads a packet's body. The memory is allocated as the bytes arrive, and call holds it in the budget.
func (c *connection) readBody(call *caller.Caller, length int) ([]byte, error) {
	body, err := call.ReadBody(io.LimitReader(c.in, int64(length)), int64(length), c)
	if err == nil && len(body) < length {
		err = io.ErrUnexpectedEOF
	}
	return body, readFailure(err)
}

func checkControlSize(header packet.Header) error {
	if header.Length > maxControlSize {
		return packet.Errorf(packet.PacketTooLarge,
			"the %s has %d bytes and the limit is %d", header.Type, header.Length, maxControlSize)
	}
	return nil
}

func (c *connection) handle(header packet.Header) error {
	if header.Type == packet.TypePublish {
		return c.readPublish(header)
	}
	if err := checkControlSize(header); err != nil {
		return err
	}
	body := make([]byte, header.Length)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return readFailure(err)
	}
	switch header.Type {
	case packet.TypePuback:
		id, err := packet.ParseAck(c.version, header.Type, body)
		if err == nil {
			c.window.release(id)
		}
		return err
	case packet.TypePubrel:
		return c.handlePubrel(body)
	case packet.TypeSubscribe:
		return c.handleSubscribe(body)
	case packet.TypeUnsubscribe:
		return c.handleUnsubscribe(body)
	case packet.TypePingreq:
		if len(body) > 0 {
			return packet.Errorf(packet.MalformedPacket, "a PINGREQ cannot have a body")
		}
		c.send(packet.AppendPingresp(nil))
		return nil
	case packet.TypeDisconnect:
		return c.handleDisconnect(body)
	}
	return packet.Errorf(packet.ProtocolError, "the server expects no %s", header.Type)
}

func (c *connection) handleDisconnect(body []byte) error {
	reason, err := packet.ParseDisconnect(c.version, body)
	if err != nil {
		return err
	}
	if reason == packet.Success {
		c.will = nil
	}
	return errClientLeft
}

// Interrupt ends the connection of a client that keeps memory from others. It is part of budget.Client.
func (c *connection) Interrupt() { c.end(errTooSlow) }

// send writes whole packets. If that fails, the connection ends.
func (c *connection) send(packets []byte) { c.sendFor(&c.caller, packets) }

// sendFor is send for packets that call holds in the memory budget.
func (c *connection) sendFor(call *caller.Caller, packets []byte) {
	if len(packets) == 0 {
		return
	}
	stall := call.Stall(c)
	c.writing.Lock()
	defer c.writing.Unlock()
	stall.End()
	if c.isBroken.Load() {
		return
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(stallLimit))
	if c.ctx.Err() != nil { // This is tested second, so that the line above cannot undo an interruption.
		_ = c.socket.SetWriteDeadline(time.Now().Add(lingerLimit))
	}
	_, err := caller.WriteInPieces(call, c, c.socket, packets)
	if err == nil {
		return
	}
	c.isBroken.Store(true)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.end(errTooSlow)
	}
	// After any other error the reading goroutine fails too. It first handles what the client had sent
	// before it hung up, which may be publishes and a DISCONNECT.
}
