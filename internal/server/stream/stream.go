// Package stream is the front end for persistent connections: WebSockets that carry many calls
// and watches at once. It only translates. Each call gets a caller.Caller of its own, so it
// meets the same checks and limits as a request over HTTP.
//
// internal/wire/frame.go defines the frames. stream.go opens a connection, connection.go reads
// its frames and starts the calls, and call.go and watch.go serve them.
package stream

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/wire"
)

var errNotAnUpgrade = errcode.InvalidRequest.Errorf(
	"%s takes a GET that opens a WebSocket with the subprotocol %s", wire.ConnectPath, wire.Subprotocol)

// A Handler serves wire.ConnectPath. It takes each connection over from the HTTP server, so
// whoever stops that server must also call Drain or Close.
type Handler struct {
	gateway    *caller.Gateway
	handshakes caller.Route
	routes     map[wire.FrameKind]*route

	draining, closed context.Context // end when Drain and Close are called
	drain, close     context.CancelFunc
	open             sync.WaitGroup // the connections
}

// New returns the front end of a gateway.
func New(gateway *caller.Gateway) *Handler {
	h := &Handler{
		gateway:    gateway,
		handshakes: gateway.Route(http.MethodGet + " " + wire.ConnectPath),
		routes:     routes(),
	}
	for _, rt := range h.routes {
		rt.counted = gateway.Route(rt.method + " " + rt.path)
	}
	h.draining, h.drain = context.WithCancel(context.Background())
	h.closed, h.close = context.WithCancel(context.Background())
	return h
}

// Drain refuses further calls, and closes each connection once its calls have ended. It does not wait.
func (h *Handler) Drain() { h.drain() }

// Close cuts every connection, and cancels its calls. It does not wait.
func (h *Handler) Close() { h.close() }

// Wait returns when every connection and call has ended. Call it only once the HTTP server
// starts no more requests.
func (h *Handler) Wait() { h.open.Wait() }

// ServeHTTP opens a connection, and serves it until it closes or the request's context ends.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.open.Add(1)
	defer h.open.Done()
	token := wire.BearerToken(r.Header)
	response := &handshakeWriter{ResponseWriter: w}
	socket := h.shakeHands(response, r, token)
	if socket == nil {
		return
	}
	defer h.gateway.Forget(response.hijacked)
	conn := newConnection(r.Context(), h, socket, token)
	conn.acceptsDamaged = wire.AcceptsDamaged(r.Header)
	conn.version = wire.AcceptedMessages(r.Header)
	conn.serve()
}

// shakeHands answers the request that opens a connection. It returns nil if it has refused it.
// The request ends here, so that a connection without calls counts as idle.
func (h *Handler) shakeHands(w *handshakeWriter, r *http.Request, token string) *websocket.Conn {
	c := h.gateway.Begin(r.Context(), h.handshakes, r.Method, r.URL.Path)
	defer func() { c.End(w.status) }()
	err := c.Authenticate(r.Context(), token, r)
	if err == nil && !asksForConnection(r) {
		err = errNotAnUpgrade
	}
	if err != nil {
		refuse(w, c.Problem(r.Context(), err, false))
		return nil
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       []string{wire.Subprotocol},
		InsecureSkipVerify: true, // Authenticate has applied the server's own rules for origins.
	})
	if err != nil {
		return nil // Accept has sent the error.
	}
	socket.SetReadLimit(wire.MaxFrameSize)
	return socket
}

func asksForConnection(r *http.Request) bool {
	offered := strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ",")
	subprotocols := strings.Fields(strings.ReplaceAll(offered, ",", " "))
	isUpgrade := r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	return isUpgrade && slices.Contains(subprotocols, wire.Subprotocol)
}

func refuse(w http.ResponseWriter, problem wire.Problem) {
	problem.WriteHeader(w.Header())
	w.Header().Set("Content-Type", wire.ProblemMediaType)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // If the client has gone, there is nobody to tell.
}

// A handshakeWriter notes the status that was sent, and the network connection that was taken over.
type handshakeWriter struct {
	http.ResponseWriter
	status   int
	hijacked net.Conn
}

func (w *handshakeWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Hijack also enlarges the write buffer, so that any frame takes one system call.
func (w *handshakeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	const maxWebSocketHeader = 10
	buffers.Writer = bufio.NewWriterSize(conn, maxWebSocketHeader+wire.MaxFrameSize)
	w.hijacked = conn
	return conn, buffers, nil
}
