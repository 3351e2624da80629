package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statestored/statestored/internal/wire"
)

const (
	// handshakeTimeout limits the opening of a connection, and so how long calls wait for it.
	handshakeTimeout = 2 * time.Second
	// The pause after a refused handshake doubles from the first of these to the second.
	firstRedialPause   = time.Second
	longestRedialPause = time.Minute
	// sharedPoolCalls is how many calls a client leaves to the user's HTTP client before it dials.
	// A program may make a client for each task and never close it. Those clients share the HTTP
	// client's pool, and must not each leave a connection open.
	sharedPoolCalls = 100
)

// A dialer keeps a client's persistent connection, and opens a new one when a call needs it.
//
// Calls wait for a handshake, unless the last one was refused. They then use HTTP at once,
// while the dialer tries again in the background, ever more rarely.
//
// A failing server sends each connection away. The next handshake then comes no sooner than
// firstRedialPause after the last, and calls use HTTP meanwhile.
type dialer struct {
	url     string
	token   string
	http    *http.Client
	timeout time.Duration // of a call

	mu              sync.Mutex
	current         *connection   // may be nil, or take no more calls
	dialing         *dial         // nil unless a handshake is under way
	pause           time.Duration // 0 unless the last handshake was refused
	redialAt        time.Time
	callsBeforeDial int // how many more calls use HTTP before the first handshake
}

// A dial is one handshake.
type dial struct {
	cancel context.CancelFunc
	done   chan struct{}
	opened *connection // is set before done is closed; nil after a failure
}

// plainTransport returns an HTTP client's transport if that is net/http's own, and otherwise
// nil. Any other transport may add tokens to requests or inspect them, so it must see each call.
func plainTransport(c *http.Client) *http.Transport {
	transport, _ := cmp.Or(c.Transport, http.DefaultTransport).(*http.Transport)
	return transport
}

// connection returns the connection for a call, or nil if the call must use HTTP. It waits no
// longer than half of a call's timeout, which leaves the other half for HTTP.
func (d *dialer) connection(ctx context.Context) *connection {
	transport := plainTransport(d.http)
	if transport == nil {
		return nil
	}
	current, awaited := d.currentOrDial(transport)
	if awaited == nil {
		return current
	}
	select {
	case <-awaited.done:
		return awaited.opened
	case <-ctx.Done():
	case <-time.After(d.timeout / 2):
	}
	return nil
}

// currentOrDial returns a usable connection, or a handshake that is worth waiting for, or neither.
func (d *dialer) currentOrDial(transport *http.Transport) (*connection, *dial) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && !d.current.retired.Load() {
		return d.current, nil
	}
	if d.callsBeforeDial > 0 {
		d.callsBeforeDial--
		return nil, nil
	}
	if d.current != nil && d.current.sentAway.Load() && time.Since(d.current.openedAt) < firstRedialPause {
		return nil, nil
	}
	if d.dialing == nil && !time.Now().Before(d.redialAt) {
		ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
		attempt := &dial{cancel: cancel, done: make(chan struct{})}
		d.dialing = attempt
		go func() {
			socket, out, err := d.shakeHands(ctx, transport)
			d.finish(attempt, socket, out, err)
		}()
	}
	if d.pause > 0 {
		return nil, nil
	}
	return nil, d.dialing
}

// finish records how a handshake ended, and wakes the calls that wait for it.
func (d *dialer) finish(attempt *dial, socket *websocket.Conn, out *gatherer, err error) {
	defer close(attempt.done)
	attempt.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dialing != attempt { // The client has been closed meanwhile.
		if err == nil {
			_ = socket.CloseNow() // Nothing was sent on it.
		}
		return
	}
	d.dialing = nil
	switch {
	case err == nil:
		attempt.opened = newConnection(socket, out, d.timeout)
		d.current = attempt.opened
		d.pause = 0
	case !isDialError(err): // A server that is down has refused nothing.
		d.pause = min(max(2*d.pause, firstRedialPause), longestRedialPause)
		d.redialAt = time.Now().Add(d.pause)
	}
}

// shakeHands opens a WebSocket, and makes sure that frames pass through it.
func (d *dialer) shakeHands(ctx context.Context, transport *http.Transport) (*websocket.Conn, *gatherer, error) {
	out := &gatherer{transport: transport}
	httpClient := *d.http
	httpClient.Transport = out
	opts := &websocket.DialOptions{
		HTTPClient:   &httpClient,
		HTTPHeader:   http.Header{wire.AcceptDamagedHeader: {"true"}},
		Subprotocols: []string{wire.Subprotocol},
	}
	wire.AskForNewestMessages(opts.HTTPHeader)
	wire.WriteBearerToken(opts.HTTPHeader, d.token)
	socket, _, err := websocket.Dial(ctx, d.url, opts) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, nil, err
	}
	socket.SetReadLimit(wire.MaxFrameSize)
	if err := probe(ctx, socket); err != nil {
		_ = socket.CloseNow() // The probe's error says more.
		return nil, nil, err
	}
	return socket, out, nil
}

// probe exchanges a ping. Some proxies accept a WebSocket and then pass nothing on, and a
// write that found that out would have an unknown outcome.
func probe(ctx context.Context, socket *websocket.Conn) error {
	if socket.Subprotocol() != wire.Subprotocol {
		return errors.New("the server has not accepted the subprotocol")
	}
	if err := socket.Write(ctx, websocket.MessageBinary, wire.Frame{Kind: wire.FramePing}.Append(nil)); err != nil {
		return err
	}
	_, reply, err := socket.Read(ctx)
	if err == nil && !bytes.Equal(reply, wire.Frame{Kind: wire.FramePong}.Append(nil)) {
		return errors.New("the server has not answered a ping")
	}
	return err
}

// close gives up any handshake, and closes the connection once its calls have ended.
func (d *dialer) close() {
	d.mu.Lock()
	current, attempt := d.current, d.dialing
	d.current, d.dialing = nil, nil
	d.mu.Unlock()
	if attempt != nil {
		attempt.cancel()
	}
	if current != nil {
		current.retire()
	}
}

// A gatherer stands between a WebSocket and the network, so that a frame takes one system call.
// The WebSocket library would write it in pieces of 4 KiB.
type gatherer struct {
	transport          *http.Transport
	io.ReadWriteCloser // is set by RoundTrip

	mu        sync.Mutex
	gathering bool
	gathered  []byte
}

// RoundTrip sends the handshake, and puts the gatherer in front of the upgraded connection.
func (g *gatherer) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := g.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if upgraded, ok := resp.Body.(io.ReadWriteCloser); ok {
		g.ReadWriteCloser = upgraded
		resp.Body = g
	}
	return resp, nil
}

// Write keeps data between gather and flush. At other times, as when the library answers a
// proxy's ping, it passes data on.
func (g *gatherer) Write(data []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.gathering {
		return g.ReadWriteCloser.Write(data)
	}
	g.gathered = append(g.gathered, data...)
	return len(data), nil
}

func (g *gatherer) gather() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathering = true
	g.gathered = g.gathered[:0]
}

func (g *gatherer) flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathering = false
	_, err := g.ReadWriteCloser.Write(g.gathered)
	return err
}
