// Package mqtt is the front end for MQTT 3.1.1 and 5. It is not a broker: a publish is a put or a delete, a
// subscription is a watch, and no session outlives its connection. docs/mqtt.md has the rules as users see them.
//
// An idle connection has one goroutine, which reads its packets. A second one commits its publishes while any are
// queued, and each subscription has one more. The files follow a connection's life:
//
//   - connect.go admits a client, and connection.go reads its packets and ends the connection.
//   - publish.go queues publishes, commit.go stores and acknowledges them, and message.go turns one into a write.
//   - subscribe.go starts and stops subscriptions. watch.go runs one, and outbox.go sends its messages.
//   - topic.go translates topics and filters, refusal.go translates errors, and report.go has the topic for errors.
package mqtt

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/metrics"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
)

const (
	// acceptPause is the wait after a failure to accept, such as when the process is out of file descriptors.
	acceptPause = 100 * time.Millisecond
	// method stands in the place of an HTTP method in metrics, refusals and the log.
	method = "MQTT"
)

var errShuttingDown = packet.Errorf(packet.ServerShuttingDown, "the server is stopping")

// A Server serves MQTT on one listener.
type Server struct {
	gateway    *caller.Gateway
	listener   net.Listener
	log        *slog.Logger
	metrics    *metrics.MQTT
	refusals   refusalLog
	maxPublish int // the size of the largest PUBLISH, in bytes

	connects, publishes, subscribes, wills caller.Route

	ctx     context.Context // ends when Stop is called
	stop    context.CancelCauseFunc
	running sync.WaitGroup // the listener and the connections

	nextToCommit   chan *connection // to an idle committer
	idleCommitters atomic.Int32

	mu      sync.Mutex
	clients map[clientKey]*connection
}

// A clientKey says which connections replace each other. Nobody can take over a client of another identity.
type clientKey struct{ tenant, identity, clientID string }

// Start serves a listener in the background, until Stop is called. For TLS, pass a listener from package tls.
func Start(gateway *caller.Gateway, listener net.Listener, log *slog.Logger) *Server {
	s := &Server{
		gateway:      gateway,
		listener:     listener,
		log:          log,
		metrics:      gateway.MQTTMetrics(),
		maxPublish:   min(caller.JSONGrowth*gateway.MaxEnvelope(), packet.MaxLength),
		connects:     gateway.Route(method + " CONNECT"),
		publishes:    gateway.Route(method + " PUBLISH"),
		subscribes:   gateway.Route(method + " SUBSCRIBE"),
		wills:        gateway.Route(method + " will"),
		nextToCommit: make(chan *connection),
		clients:      map[clientKey]*connection{},
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.running.Go(s.accept)
	return s
}

// Stop closes the listener and ends every connection. It does not wait. Each connection first commits and
// acknowledges the publishes that it has read, and then writes its will.
func (s *Server) Stop() {
	s.stop(errShuttingDown)
	_ = s.listener.Close() // It fails only if the listener is closed already.
}

// Wait returns once Stop has been called and every connection has closed.
func (s *Server) Wait() { s.running.Wait() }

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("an MQTT connection could not be accepted", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		c := newConnection(s, socket)
		s.running.Go(func() {
			if c.open() {
				// TLS and the check of a will have grown this goroutine's stack. A new one starts small.
				s.running.Go(c.serve)
			}
		})
	}
}

// register makes c the connection of its client, and returns the connection that it replaces, or nil.
func (s *Server) register(c *connection) (replaced *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced = s.clients[c.key]
	s.clients[c.key] = c
	return replaced
}

func (s *Server) unregister(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[c.key] == c {
		delete(s.clients, c.key)
	}
}
