package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/statestored/statestored/internal/server/mqtt/packet"
)

// An mqttClient speaks just enough MQTT 3.1.1 for the measures, with one packet under way at a time.
// Like wrk for HTTP, it leaves as much of the shared cores as it can to the server.
type mqttClient struct {
	conn net.Conn
	in   *bufio.Reader
}

// packetID identifies every packet, as a client never has two under way.
const packetID = 1

// connectMQTT connects a client without a keep-alive. A will that is not nil is for the topic with the client's number.
func (r *rig) connectMQTT(addr string, number int, will []byte) *mqttClient {
	const cleanSession, hasWill = 0x02, 0x04
	conn := must(net.Dial("tcp", addr))
	r.cleanUp(func() { check(conn.Close()) })
	c := &mqttClient{conn: conn, in: bufio.NewReader(conn)}

	flags := byte(cleanSession)
	payload := mqttField(fmt.Sprint("client-", number))
	if will != nil {
		flags |= hasWill
		payload = slices.Concat(payload, mqttField(mqttTopic(number)), mqttField(string(will)))
	}
	connect := mqttPacket(0x10, mqttField("MQTT"), []byte{byte(packet.V311), flags, 0, 0}, payload)
	check(c.exchange(connect, packet.AppendConnack(nil, packet.V311, packet.Success, nil)))
	return c
}

var puback = packet.AppendAck(nil, packet.V311, packet.TypePuback, packetID, packet.Success, "")

// publish sends a retained message at QoS 1, and waits for its acknowledgement.
func (c *mqttClient) publish(topic string, body []byte) error {
	p := packet.Publish{Message: packet.Message{Topic: topic, Payload: body}, QoS: 1, Retain: true, ID: packetID}
	return c.exchange(packet.AppendPublish(nil, packet.V311, &p), puback)
}

// subscribe subscribes to one topic at QoS 0, and waits for the value that the topic must hold.
func (c *mqttClient) subscribe(topic string, want []byte) error {
	suback := packet.AppendFilterAck(nil, packet.V311, packet.TypeSuback, packetID, []packet.Reason{packet.Success}, "")
	current := packet.Publish{Message: packet.Message{Topic: topic, Payload: want}, Retain: true}
	subscribe := mqttPacket(0x82, []byte{0, packetID}, mqttField(topic), []byte{0})
	return c.exchange(subscribe, packet.AppendPublish(suback, packet.V311, &current))
}

func (c *mqttClient) ping() error { return c.exchange(mqttPacket(0xC0), packet.AppendPingresp(nil)) }

// exchange sends a packet, and returns an error unless the server answers with the wanted bytes.
func (c *mqttClient) exchange(request, want []byte) error {
	if _, err := c.conn.Write(request); err != nil {
		return err
	}
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.in, got); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%s answered %q, and not %q", c.conn.RemoteAddr(), got, want)
	}
	return nil
}

// mqttPacket returns a packet. Its first byte holds the type and the flags.
func mqttPacket(first byte, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
}

// mqttField returns a text with its length in front.
func mqttField(text string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)
}
