package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/statestored/statestored/internal/server/mqtt"
)

// listenMQTT binds the address of the MQTT listener.
func (s *Server) listenMQTT(ctx context.Context, address *net.TCPAddr, mayMove bool) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil && mayMove {
		s.log.Warn("MQTT gets a free port, as its usual one cannot be had", "error", err)
		return s.listenMQTT(ctx, &net.TCPAddr{IP: address.IP}, false)
	}
	if err != nil {
		return fmt.Errorf("%w; choose another address with --mqtt-listen", err)
	}
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls.Clone()) // net/http adds its protocols to the original.
	}
	s.mqttListener = listener
	return nil
}

// MQTTURL returns the URL of the MQTT listener, with the port that it really has, or "" if there is none.
func (s *Server) MQTTURL() string {
	switch {
	case s.mqttListener == nil:
		return ""
	case s.tls != nil:
		return "mqtts://" + s.mqttListener.Addr().String()
	}
	return "mqtt://" + s.mqttListener.Addr().String()
}

// awaitMQTT waits until a stopped MQTT server has closed its connections, or until ctx ends.
func (s *Server) awaitMQTT(ctx context.Context, devices *mqtt.Server) {
	closed := make(chan struct{})
	go func() {
		devices.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
		s.log.Warn("giving up on MQTT connections whose last writes did not end in time")
	}
}
