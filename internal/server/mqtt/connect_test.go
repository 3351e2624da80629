package mqtt_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestTokensAndScopes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		tokens := teststore.NewTokens(t)
		r := newRig(t, tokens.Access)
		c := r.dial(hello{version: version})
		c.want(c.either("CONNACK 05", "CONNACK 87"), "closed")
		r.dial(hello{version: version, token: "wrong"}).want(c.either("CONNACK 04", "CONNACK 86"), "closed")

		r.put("Site.b.Pump", rpm(2))
		c = r.connect(hello{version: version, token: tokens.For("a", "write:Site.a.>", "read:Site.a.>")})
		c.send(c.publish(1, 1, "Site/a/Pump", rpm(1)), c.publish(1, 2, "Site/b/Pump", ""),
			c.publish(1, 3, "Site/a/Pump", rpm(1), userProperty("Envelope-Producer", "b")))
		c.want("PUBACK 1 00", c.either("PUBACK 2 00", "PUBACK 2 87"), c.either("PUBACK 3 00", "PUBACK 3 87"))
		r.wantRPM("Site.b.Pump", 2)
		if producer := r.entry("Site.a.Pump").Envelope.Producer.ID; producer != "a" {
			t.Errorf("the producer is %q", producer)
		}
		c.subscribe("Site/b/#", 0)
		c.subscribe("#", 0)
		c.want(c.either("SUBACK 80", "SUBACK 87"), "SUBACK 00", "retained Site/a/Pump")
		c.wantNothing()
	})
}

func TestAConnectionEndsWithItsTokenAndWritesNoWill(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		tokens := teststore.NewTokens(t)
		r := newRig(t, tokens.Access)
		h := hello{version: version, token: tokens.For("a", "write:>"), willTopic: "Site/1/Pump", willPayload: rpm(1)}
		revoked := r.connect(h)
		h.token = tokens.Add(auth.Token{Identity: "b", Scopes: []string{"write:>"}, ExpiresAt: time.Now().Add(2 * time.Second)})
		expiring := r.connect(h)
		tokens.Revoke("a")
		revoked.wantEnd("87")
		expiring.wantEnd("87")
		r.wantRPM("Site.1.Pump", 0)
	})
}

func TestWills(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		watcher := r.connect(hello{version: version})
		watcher.subscribe("#", 0)
		watcher.want("SUBACK 00")
		withWill := func(payload string) hello {
			return hello{version: version, willTopic: "Site/1/Pump", willPayload: payload}
		}

		polite := r.connect(withWill(rpm(1)))
		polite.send(frame(0xE0))
		polite.want("closed")
		testkit.Check(t, r.connect(withWill(rpm(2))).conn.Close())
		watcher.want("message Site/1/Pump " + rpm(2))

		h := withWill("")
		h.keepAlive = 1
		r.connect(h).wantEnd("8D")
		watcher.want("delete Site/1/Pump")
		r.awaitMetric(`mqtt_disconnects_total{reason="keep_alive"} 1`)

		if version == v5 {
			r.connect(withWill(rpm(3))).send(frame(0xE0, "\x04"))
			watcher.want("message Site/1/Pump " + rpm(3))
		}
	})
}

func TestAWillIsCheckedAtConnect(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		tokens := teststore.NewTokens(t)
		r := newRig(t, tokens.Access)
		token := tokens.For("a", "write:Site.a.>")
		for _, will := range []struct{ topic, payload, reason string }{
			{"Site/a/Pump", "offline", "99"}, {"status", rpm(1), "90"}, {"Site/b/Pump", rpm(1), "87"}, {"Site/b/Pump", "", "87"},
		} {
			c := r.dial(hello{version: version, token: token, willTopic: will.topic, willPayload: will.payload})
			c.want(c.either("CONNACK 05", "CONNACK "+will.reason), "closed")
		}
	})
}

func TestATakeoverStaysWithinOneIdentityAndTenant(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		tokens := teststore.NewTokens(t)
		r := newRig(t, tokens.Access)
		first := r.connect(hello{version: version, id: "x", token: tokens.For("a", "write:>"), willTopic: "Site/1/Pump", willPayload: rpm(1)})
		r.connect(hello{version: version, id: "x", token: tokens.For("b", "write:>")})
		r.connect(hello{version: version, id: "x", token: tokens.Add(auth.Token{Identity: "a", Tenant: "other", Scopes: []string{"write:>"}})})
		first.wantNothing()

		r.connect(hello{version: version, id: "x", token: tokens.For("a", "write:>")})
		r.wantRPM("Site.1.Pump", 1) // The will is written before the new connection can publish.
		first.wantEnd("8E")
	})
}

func TestAShutdownWritesWillsAndSaysWhy(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		r.open(version) // It never sends a CONNECT.
		c := r.connect(hello{version: version, willTopic: "Site/1/Pump", willPayload: rpm(1)})
		c.subscribe("Host/#", 1)
		c.send(c.publish(1, 1, "Site/2/Pump", rpm(2)), frame(0xC0))
		c.want("SUBACK 01")
		answers := c.next() // Either answer shows that the publish has been read.
		r.stop()
		r.wantRPM("Site.1.Pump", 1)
		r.wantRPM("Site.2.Pump", 2)
		for !strings.HasSuffix(answers, "closed") {
			answers += c.next()
		}
		wantPhrases(t, answers, "PUBACK 1 00", c.either("", "DISCONNECT 8B"))
		r.awaitMetric("mqtt_connections 0")
	})
}

func TestAFullServerRefusesNewClientsAndKeepsTheOthers(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{MaxConnections: 3}) // That is two streams.
		a, b := r.connect(hello{version: version}), r.connect(hello{version: version})
		for range 3 {
			r.dial(hello{version: version}).want(a.either("CONNACK 03", "CONNACK 97"), "closed")
		}
		a.subscribe("Site/#", 0)
		a.subscribe("Host/#", 0)
		a.want("SUBACK 00", a.either("SUBACK 80", "SUBACK 97"))
		b.send(frame(0xE0))
		b.want("closed")
		a.subscribe("Host/#", 0)
		a.want("SUBACK 00")
	})
}

func TestConnectPackets(t *testing.T) {
	r := newRig(t, caller.Access{})
	for _, test := range []struct {
		version      byte
		packet, want string
	}{
		{v311, frame(0x10, field("MQIsdp"), "\x03\x02", u16(0), field("a")), "CONNACK 01"},
		{v311, frame(0x10, field("MQTT"), "\x04\x00", u16(0), field("")), "CONNACK 02"},
		{v311, frame(0x10, field("MQTT"), "\x04\x03", u16(0), field("a")), "closed"},
		{v311, "POST / HTTP/1.1\r\n\r\n", "closed"},
		{v5, frame(0x10, field("MQTT"), "\x05\x02", u16(0), sized("\x15"+field("SCRAM")), field("a")), "CONNACK 8C"},
		{v5, "\x10\xFF\xFF\xFF\x7F" + field("MQTT") + "\x05", "CONNACK 95"},
	} {
		c := r.open(test.version)
		c.send(test.packet)
		c.want(test.want, "closed")
	}

	c := r.connect(hello{version: v5, properties: "\x11\x00\x00\x10\x00"})
	const noSession, maxPacket, assignedID, noSharing = "\x11\x00\x00\x00\x00", "\x27\x00\x80\x00\x00", "\x12\x00", "\x2A\x00"
	wantPhrases(t, c.lastProperties, noSession, maxPacket, assignedID, noSharing)
}

func TestABreachOfTheProtocolEndsTheConnection(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		maker := &client{version: version}
		for packet, reason := range map[string]string{
			maker.connect(hello{version: version}):     "82",
			maker.publish(1, 1, "Site/+/Pump", rpm(1)): "90",
			maker.publish(1, 0, "Site/1/Pump", rpm(1)): "82",
			maker.publish(3, 1, "Site/1/Pump", rpm(1)): "81",
			frame(0xC1):            "81",
			"\x82\xFF\xFF\xFF\x7F": "95",
		} {
			c := r.connect(hello{version: version})
			c.send(c.publish(1, 9, "Site/9/Pump", rpm(9)), packet)
			c.want("PUBACK 9 00")
			c.wantEnd(reason)
		}
		r.wantRPM("Site.1.Pump", 0)
	})
}

func TestTheServersSettingsApplyToMQTT(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	config := server.Config{Listen: "127.0.0.1:0", MaxConnections: 10}
	for address, says := range map[string]string{"1883": "--mqtt-listen takes host:port", ":0": "--insecure-no-auth"} {
		config.MQTTListen = address
		if _, err := server.Listen(t.Context(), config, log); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}

	cert := testkit.Certify(t, t.TempDir())
	config.MQTTListen, config.CertFile, config.KeyFile = "127.0.0.1:0", cert.CertFile, cert.KeyFile
	srv := testkit.Must(server.Listen(t.Context(), config, log))
	config.MQTTListen = strings.TrimPrefix(srv.MQTTURL(), "mqtts://")
	if _, err := server.Listen(t.Context(), config, log); err == nil || !strings.Contains(err.Error(), "--mqtt-listen") {
		t.Errorf("on a port that is taken: %v", err)
	}
	config.MQTTMayMove = true
	testkit.Check(t, testkit.Must(server.Listen(t.Context(), config, log)).Close())

	store := teststore.Bolt(t).Open(statestore.Options{})
	serving, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- srv.Serve(serving, store) }()
	c := newClient(t, testkit.Must(tls.Dial("tcp", config.MQTTListen, cert.Config)), v5)
	c.send(c.connect(hello{version: v5}))
	c.want("CONNACK 00")
	stop()
	c.wantEnd("8B")
	testkit.Check(t, errors.Join(<-served, srv.Close()))
}

func TestAGatewayPublishesForItsSensors(t *testing.T) {
	tokens := teststore.NewTokens(t)
	r := newRig(t, tokens.Access)
	c := r.connect(hello{version: v5, token: tokens.For("gateway", "write:>", "delegate:Site.a.>")})
	forSensor := userProperty("Envelope-Producer", "sensor")
	c.send(c.publish(1, 1, "Site/a/Pump", rpm(1), forSensor), c.publish(1, 2, "Site/b/Pump", rpm(2), forSensor))
	c.want("PUBACK 1 00", "PUBACK 2 87")
	if entry := r.entry("Site.a.Pump"); entry.Envelope.Producer.ID != "sensor" || entry.WrittenBy != "gateway" {
		t.Errorf("the producer is %q, and the writer %q", entry.Envelope.Producer.ID, entry.WrittenBy)
	}
}

func TestAClientThatReadsNothingCanBeTakenOver(t *testing.T) {
	r := newRig(t, caller.Access{})
	for i := range 16 { // more than the sockets' buffers hold
		r.put(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1,"site":"`+strings.Repeat("x", 900<<10)+`"}`)
	}
	stalled := r.connect(hello{version: v311, id: "x"})
	stalled.subscribe("#", 0)
	stalled.want("SUBACK 00", "retained Site/0/Pump")
	r.connect(hello{version: v311, id: "x"})
	r.awaitMetric(`mqtt_disconnects_total{reason="takeover"} 1`)
	r.awaitMetric("memory_used_bytes 0")
}
