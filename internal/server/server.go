// Package server assembles one server: its listener, TLS, authentication, front ends and shutdown.
//
// A program calls [Listen], opens its store, and then calls [Server.Serve]. A test calls [Start].
// The front ends are the packages below this one, and they all share one caller.Gateway.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/server/mqtt"
	"github.com/statestored/statestored/statestore"
)

// shutdownGrace is how long requests under way may take once the server has been told to stop.
const shutdownGrace = 15 * time.Second

// A Server has its address, its certificate and its tokens, and is ready to serve a store.
type Server struct {
	log      *slog.Logger
	access   caller.Access
	tls      *tls.Config // nil for plain HTTP
	listener net.Listener

	mqttListener net.Listener // nil if the server has no MQTT

	stopFollowingTokens context.CancelFunc
}

// Listen checks a configuration, reads the tokens and the certificate, and binds the address.
// It needs no store, so that a wrong setting or a port in use leaves no new store behind.
// Close the server when it is no longer needed.
func Listen(ctx context.Context, config Config, log *slog.Logger) (_ *Server, err error) {
	address, mqttAddress, err := config.addresses()
	if err != nil {
		return nil, err
	}
	exposed := !address.IP.IsLoopback() || mqttAddress != nil && !mqttAddress.IP.IsLoopback()
	if err := config.check(exposed); err != nil {
		return nil, err
	}

	// The token file is followed beyond ctx, so that tokens can be revoked during a shutdown too.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			stopFollowing()
		}
	}()
	s := &Server{log: log, stopFollowingTokens: stopFollowing}
	s.access, err = config.openAccess(following, log)
	if err != nil {
		return nil, err
	}
	s.tls, err = config.openTLS(log)
	if err != nil {
		return nil, err
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if mqttAddress != nil {
		if err := s.listenMQTT(ctx, mqttAddress, config.MQTTMayMove); err != nil {
			return nil, errors.Join(err, s.listener.Close())
		}
	}

	switch {
	case exposed && !config.hasAuthentication():
		log.Warn("the server has no authentication, and listens beyond this machine")
	case exposed && s.tls == nil:
		log.Warn("tokens travel unencrypted; give --tls-cert and --tls-key, unless a proxy ends TLS")
	}
	return s, nil
}

// URL returns the server's base URL, with the port that it really has.
func (s *Server) URL() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Serve serves a store until ctx ends. It then stops listening, ends all streams, and gives the
// other requests shutdownGrace to finish. It does not close the store. Call it only once.
func (s *Server) Serve(ctx context.Context, store *statestore.Store) error {
	web := newHTTPServer(store, s.access, s.log)
	web.TLSConfig = s.tls
	var devices *mqtt.Server
	if s.mqttListener != nil {
		devices = mqtt.Start(web.gateway, s.mqttListener, s.log)
		defer devices.Stop()
	}
	failed := make(chan error, 1)
	go func() { failed <- serveHTTP(web, s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	s.log.Info("stopping")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if devices != nil {
		devices.Stop()
		defer s.awaitMQTT(grace, devices)
	}
	if err := web.Shutdown(grace); err != nil {
		s.log.Warn("closing connections whose requests did not end in time")
		return web.Close()
	}
	return nil
}

// Close releases the address, and stops following the token file.
func (s *Server) Close() error {
	s.stopFollowingTokens()
	if s.mqttListener != nil {
		_ = s.mqttListener.Close() // It fails only if Serve has closed it.
	}
	if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) { // Serve closes it too.
		return err
	}
	return nil
}
