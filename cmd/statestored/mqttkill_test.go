//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestKillLosesNoAcknowledgedPublish(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { testKillAmidPublishes(t, tempStore(t), func() {}, func() {}) })
	t.Run("redis", func(t *testing.T) {
		redis := testkit.StartRedis(t, testkit.Durable...)
		testKillAmidPublishes(t, redis.URL(), func() { redis.Kill() }, func() { redis.Restart(t) })
	})
}

// testKillAmidPublishes kills a server while a client of each version streams QoS 1 publishes to it.
func testKillAmidPublishes(t *testing.T, store string, killStorage, restartStorage func()) {
	const publishesBeforeKill = 300
	s, address := serveMQTT(t, store)
	streams := []*publishStream{{version: packet.V311}, {version: packet.V5}}
	var wg sync.WaitGroup
	for _, stream := range streams {
		conn := testkit.Must(net.Dial("tcp", address))
		t.Cleanup(func() { _ = conn.Close() })
		wg.Go(func() { stream.send(conn) })
		wg.Go(func() { stream.countAcknowledgements(conn) })
	}
	for _, stream := range streams {
		testkit.Eventually(t, "publishes are under way", func() bool {
			return stream.acknowledged.Load() > publishesBeforeKill || stream.hasEnded.Load()
		})
	}
	if streams[0].hasEnded.Load() || streams[1].hasEnded.Load() {
		t.Errorf("a stream ended before the kill:\n%s", s.log)
	}
	killStorage()
	s.Kill()
	wg.Wait()

	restartStorage()
	restarted := teststore.Connect(t, serve(t, store).url)
	for _, stream := range streams {
		stream.wantStored(t, restarted)
	}
}

// A publishStream publishes the numbers from 1, each to a topic of its own, and waits for no acknowledgement.
type publishStream struct {
	version      packet.Version
	acknowledged atomic.Int32 // the last of the numbers that were acknowledged as stored
	hasEnded     atomic.Bool
}

// send connects and publishes, until the connection fails.
func (s *publishStream) send(conn net.Conn) {
	connect := "\x10\x0C\x00\x04MQTT\x04\x02\x00\x00\x00\x00" // a clean session, without a keep-alive or a client id
	if s.version == packet.V5 {
		connect = "\x10\x0D\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00"
	}
	_, err := io.WriteString(conn, connect)
	for n := 1; err == nil && n <= math.MaxUint16; n++ {
		p := packet.Publish{QoS: 1, ID: uint16(n)}
		p.Topic = fmt.Sprintf("Site/%d/Sensor/%d/Battery", s.version, n)
		p.Payload = fmt.Appendf(nil, `{"percent":%d}`, n)
		_, err = conn.Write(packet.AppendPublish(nil, s.version, &p))
	}
}

// countAcknowledgements reads until the connection fails, or a packet is not the next number's PUBACK.
func (s *publishStream) countAcknowledgements(conn net.Conn) {
	defer s.hasEnded.Store(true)
	in := bufio.NewReader(conn)
	connack, err := packet.ReadHeader(in)
	if err != nil {
		return
	}
	_, _ = in.Discard(connack.Length) // If this fails, so does the next read.
	for n := int32(1); ; n++ {
		want := packet.AppendAck(nil, s.version, packet.TypePuback, uint16(n), packet.Success, "")
		got := make([]byte, len(want))
		if _, err := io.ReadFull(in, got); err != nil || !bytes.Equal(got, want) {
			return
		}
		s.acknowledged.Store(n)
	}
}

// wantStored checks that the topic of each acknowledged number holds that number.
func (s *publishStream) wantStored(t *testing.T, c *client.Client) {
	stored := map[string][]byte{}
	match := topicpath.MustParsePattern(fmt.Sprintf("Site.%d.>", s.version))
	for event, err := range c.Watch(t.Context(), statestore.WatchOptions{Match: match}) {
		testkit.Check(t, err)
		if event.Kind == statestore.EventSynced {
			break
		}
		stored[event.Entry.Envelope.Topic.String()] = bytes.Clone(event.Entry.Envelope.Payload)
	}
	for n := range int64(s.acknowledged.Load()) {
		topic := fmt.Sprintf("Site.%d.Sensor.%d.Battery", s.version, n+1)
		if want := binary.AppendVarint(nil, n+1); !bytes.Equal(stored[topic], want) { // Avro encodes an int so.
			t.Fatalf("%s was acknowledged, and holds %x in place of %x", topic, stored[topic], want)
		}
	}
}
