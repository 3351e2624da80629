package server

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt"
	"github.com/statestored/statestored/statestore"
)

// A Local is a server for a test. It listens on a free loopback port, without TLS.
type Local struct {
	// URL is the server's base URL.
	URL string

	web         *httpServer
	log         *slog.Logger
	served      chan error     // receives the result of serveHTTP
	connections sync.WaitGroup // those that are open
}

// Start serves a store in the background until Close is called.
func Start(store *statestore.Store, access caller.Access, log *slog.Logger) (*Local, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Local{
		URL:    "http://" + listener.Addr().String(),
		web:    newHTTPServer(store, access, log),
		log:    log,
		served: make(chan error, 1),
	}
	tellGateway := l.web.ConnState
	l.web.ConnState = func(conn net.Conn, state http.ConnState) {
		tellGateway(conn, state)
		switch state {
		case http.StateNew:
			l.connections.Add(1)
		case http.StateClosed, http.StateHijacked:
			l.connections.Done()
		}
	}
	go func() { l.served <- serveHTTP(l.web, listener) }()
	return l, nil
}

// StartMQTT adds an MQTT listener on a free loopback port. It returns the address, as host:port, and the
// function that shuts the listener down and waits for its connections. Call that before Close.
func (l *Local) StartMQTT() (address string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	devices := mqtt.Start(l.web.gateway, listener, l.log)
	stop = func() {
		devices.Stop()
		devices.Wait()
	}
	return listener.Addr().String(), stop, nil
}

// Close cuts every connection, and waits for the handlers to return, so that nothing uses the
// store or the log afterwards. Call it only once.
func (l *Local) Close() error {
	closeErr := l.web.Close()
	serveErr := <-l.served
	l.connections.Wait()
	l.web.persistent.Wait()
	if errors.Is(serveErr, http.ErrServerClosed) {
		return closeErr
	}
	return errors.Join(serveErr, closeErr)
}

// Handler returns a server's HTTP handler, for a test that brings its own listener or none.
// The limit on connections does not apply to it. A persistent connection lasts until its client
// leaves, or until the context of the request that opened it ends.
func Handler(store *statestore.Store, access caller.Access, log *slog.Logger) http.Handler {
	return newHTTPServer(store, access, log).Handler
}
