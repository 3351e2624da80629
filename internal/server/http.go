package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/confluent"
	"github.com/statestored/statestored/internal/server/httpapi"
	"github.com/statestored/statestored/internal/server/stream"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// The limits of HTTP connections. The timeouts keep slow and idle clients from holding a
// connection for ever. A stream extends its own write deadline.
const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = time.Minute
	writeTimeout      = 2 * time.Minute
	idleTimeout       = 2 * time.Minute
	maxHeaderBytes    = 64 << 10
)

// An httpServer is an http.Server that also stops the persistent connections, which net/http
// forgets once they have been taken over.
type httpServer struct {
	*http.Server
	gateway    *caller.Gateway
	persistent *stream.Handler
}

// newHTTPServer puts a gateway in front of a store, and the front ends in front of the gateway.
func newHTTPServer(store *statestore.Store, access caller.Access, log *slog.Logger) *httpServer {
	gateway := caller.NewGateway(store, access, log)
	api := httpapi.New(gateway, log)
	persistent := stream.New(gateway)
	subjects := confluent.New(gateway)
	frontEnds := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == wire.ConnectPath:
			persistent.ServeHTTP(w, r)
		case confluent.Serves(r.URL.Path):
			subjects.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	})
	web := &http.Server{
		Handler:     allowOrigins(access.Origins, frontEnds),
		ConnContext: gateway.Accept,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				gateway.Forget(conn)
			}
		},
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	web.RegisterOnShutdown(gateway.StopStreams)
	web.RegisterOnShutdown(persistent.Drain)
	return &httpServer{Server: web, gateway: gateway, persistent: persistent}
}

// Shutdown stops listening, and waits until all requests and calls have ended, or until ctx ends.
func (s *httpServer) Shutdown(ctx context.Context) error {
	if err := s.Server.Shutdown(ctx); err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		s.persistent.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops listening, and cuts every connection.
func (s *httpServer) Close() error {
	defer s.persistent.Close()
	return s.Server.Close()
}

// serveHTTP accepts connections until web is shut down or closed, or the listener fails.
func serveHTTP(web *httpServer, listener net.Listener) error {
	if web.TLSConfig != nil {
		return web.ServeTLS(listener, "", "") // TLSConfig supplies the certificate.
	}
	return web.Serve(listener)
}
