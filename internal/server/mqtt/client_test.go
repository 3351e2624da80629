package mqtt_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// The client in this file shares no code with package packet, so that a misreading of the standard in one shows.

const v311, v5 = 4, 5

func eachVersion(t *testing.T, test func(t *testing.T, version byte)) {
	t.Run("3.1.1", func(t *testing.T) { t.Parallel(); test(t, v311) })
	t.Run("5", func(t *testing.T) { t.Parallel(); test(t, v5) })
}

// A rig is a store with the type Pump, and its server.
type rig struct {
	t            *testing.T
	store        *statestore.Store
	url, address string
	log          testkit.Buffer
	stop         func()
}

func newRig(t *testing.T, access caller.Access) *rig {
	return serve(t, teststore.Bolt(t).Open(statestore.Options{}), access)
}

func serve(t *testing.T, store *statestore.Store, access caller.Access) *rig {
	teststore.Register(t, store.Registry(), teststore.Pump10, teststore.Pump11)
	r := &rig{t: t, store: store}
	local := testkit.Must(server.Start(store, access, slog.New(slog.NewTextHandler(&r.log, nil))))
	address, stop, err := local.StartMQTT()
	testkit.Check(t, err)
	r.url, r.address, r.stop = local.URL, address, sync.OnceFunc(stop)
	t.Cleanup(func() {
		r.stop()
		testkit.Check(t, local.Close())
	})
	return r
}

// rpm returns a value as a subscriber gets it.
func rpm(n int) string { return fmt.Sprintf(`{"rpm":%d,"site":"here"}`, n) }

func (r *rig) put(topic, value string) {
	testkit.Must(r.store.Apply(r.t.Context(), teststore.JSON(topic, value)))
}

func (r *rig) delete(topic string) {
	testkit.Check(r.t, r.store.Delete(r.t.Context(), topicpath.MustParse(topic)))
}

func (r *rig) entry(topic string) statestore.Entry {
	r.t.Helper()
	entry, err := r.store.Get(r.t.Context(), topicpath.MustParse(topic))
	testkit.Check(r.t, err)
	return entry
}

// wantRPM checks a topic's value. An rpm of 0 stands for no value. It takes only numbers below 64.
func (r *rig) wantRPM(topic string, want int) {
	r.t.Helper()
	got := 0
	if entry, err := r.store.Get(r.t.Context(), topicpath.MustParse(topic)); err == nil {
		got = int(entry.Envelope.Payload[0] / 2)
	}
	if got != want {
		r.t.Errorf("%s has the rpm %d, want %d", topic, got, want)
	}
}

func (r *rig) awaitMetric(line string) {
	r.t.Helper()
	testkit.Eventually(r.t, line, func() bool {
		response, err := http.Get(r.url + "/metrics")
		testkit.Check(r.t, err)
		body := testkit.Must(io.ReadAll(response.Body))
		testkit.Check(r.t, response.Body.Close())
		return strings.Contains(string(body), "statestored_"+line+"\n")
	})
}

// Packets are built as strings.

func u16(n int) string         { return string([]byte{byte(n >> 8), byte(n)}) }
func field(text string) string { return u16(len(text)) + text }
func sized(body string) string { return string(binary.AppendUvarint(nil, uint64(len(body)))) + body }

func frame(first byte, body ...string) string {
	return string([]byte{first}) + sized(strings.Join(body, ""))
}

func userProperty(name, value string) string { return "\x26" + field(name) + field(value) }

// A hello is what a CONNECT says.
type hello struct {
	version                byte
	id, token              string
	keepAlive              int
	properties             string
	willTopic, willPayload string
}

type client struct {
	t       *testing.T
	version byte
	conn    net.Conn
	in      *bufio.Reader

	// Of the last packet that was read:
	lastID         int
	lastProperties string
}

func newClient(t *testing.T, conn net.Conn, version byte) *client {
	t.Cleanup(func() { _ = conn.Close() })
	return &client{t: t, version: version, conn: conn, in: bufio.NewReader(conn)}
}

func (r *rig) open(version byte) *client {
	return newClient(r.t, testkit.Must(net.Dial("tcp", r.address)), version)
}

// dial sends a CONNECT, and leaves the answer unread.
func (r *rig) dial(h hello) *client {
	c := r.open(h.version)
	c.send(c.connect(h))
	return c
}

func (r *rig) connect(h hello) *client {
	r.t.Helper()
	c := r.dial(h)
	c.want("CONNACK 00")
	return c
}

func (c *client) properties(properties ...string) string {
	if c.version == v311 {
		return ""
	}
	return sized(strings.Join(properties, ""))
}

func (c *client) connect(h hello) string {
	flags, payload := byte(0x02), field(h.id)
	if h.willTopic != "" {
		flags |= 0x04
		payload += c.properties() + field(h.willTopic) + field(h.willPayload)
	}
	if h.token != "" {
		flags |= 0xC0
		payload += field("user") + field(h.token)
	}
	return frame(0x10, field("MQTT"), string([]byte{h.version, flags}), u16(h.keepAlive), c.properties(h.properties), payload)
}

func (c *client) publish(qos byte, id int, topic, payload string, properties ...string) string {
	start := field(topic)
	if qos > 0 {
		start += u16(id)
	}
	return frame(0x30|qos<<1, start, c.properties(properties...), payload)
}

func (c *client) subscribe(filter string, options byte, properties ...string) {
	c.send(frame(0x82, u16(1), c.properties(properties...), field(filter), string([]byte{options})))
}

func (c *client) acknowledge() { c.send(frame(0x40, u16(c.lastID))) }

func (c *client) send(packets ...string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, strings.Join(packets, ""))
	testkit.Check(c.t, err)
}

// either returns the text for the client's version.
func (c *client) either(in311, in5 string) string {
	if c.version == v311 {
		return in311
	}
	return in5
}

// want reads one packet for each line, whose description must start with the line.
func (c *client) want(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		if got := c.next(); !strings.HasPrefix(got, line) {
			c.t.Fatalf("got %.300q, want %q", got, line)
		}
	}
}

// wantEnd expects the server to close the connection, in version 5 with a reason code.
func (c *client) wantEnd(reason string) {
	c.t.Helper()
	if c.version == v5 {
		c.want("DISCONNECT " + reason)
	}
	c.want("closed")
	_ = c.conn.Close()
}

// wantNothing checks that no packet comes before the answer to a ping.
func (c *client) wantNothing() {
	c.t.Helper()
	c.send(frame(0xC0))
	c.want("PINGRESP")
}

// next reads a packet, and describes it.
func (c *client) next() string {
	_ = c.conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	first, err := c.in.ReadByte()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "nothing"
	}
	if err != nil {
		return "closed"
	}
	body := make([]byte, testkit.Must(binary.ReadUvarint(c.in)))
	testkit.Must(io.ReadFull(c.in, body))
	take := func(n int) (taken []byte) {
		taken, body = body[:n], body[n:]
		return taken
	}
	takeU16 := func() int { return int(binary.BigEndian.Uint16(take(2))) }
	takeProperties := func() string {
		c.lastProperties = ""
		if c.version == v5 && len(body) > 0 {
			size, n := binary.Uvarint(body)
			c.lastProperties = string(take(n + int(size))[n:])
		}
		return c.lastProperties
	}

	switch first {
	case 0x20:
		code := take(2)[1]
		return fmt.Sprintf("CONNACK %02X %s", code, takeProperties())
	case 0x40, 0x50, 0x70:
		name := map[byte]string{0x40: "PUBACK", 0x50: "PUBREC", 0x70: "PUBCOMP"}[first]
		id := takeU16()
		body = append(body, make([]byte, max(1-len(body), 0))...) // No code means success.
		return fmt.Sprintf("%s %d %X %s", name, id, take(1), takeProperties())
	case 0x90, 0xB0:
		takeU16()
		takeProperties()
		return fmt.Sprintf("%s %X", map[byte]string{0x90: "SUBACK", 0xB0: "UNSUBACK"}[first], body)
	case 0xD0:
		return "PINGRESP"
	case 0xE0:
		return fmt.Sprintf("DISCONNECT %X %s", take(1), takeProperties())
	}
	if !slices.Contains([]byte{0x30, 0x31, 0x32, 0x33}, first) {
		return fmt.Sprintf("a packet that starts with %02X", first)
	}
	topic := take(takeU16())
	if first&0x02 != 0 {
		c.lastID = takeU16()
	}
	takeProperties()
	switch {
	case len(body) == 0:
		return fmt.Sprintf("delete %s", topic)
	case first&0x01 != 0:
		return fmt.Sprintf("retained %s %s", topic, body)
	}
	return fmt.Sprintf("message %s %s", topic, body)
}

// wantReport reads a message on the topic for errors, which must contain each phrase.
func (c *client) wantReport(phrases ...string) {
	c.t.Helper()
	wantPhrases(c.t, c.next(), append(phrases, "message $statestored/errors {")...)
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%.500q lacks %q", text, phrase)
		}
	}
}
