package packet

import "strings"

// The results of the Parse functions refer to the body that they were given. Every error is an *Error.

// A Connect is the first packet of a connection. The user name is dropped.
type Connect struct {
	Version    Version
	CleanStart bool
	KeepAlive  uint16 // in seconds; 0 turns it off
	ClientID   string
	Password   string
	Will       *Message // nil if there is none
	Properties Properties
}

// A Message is what a PUBLISH or a will carries.
type Message struct {
	Topic      string
	Payload    []byte
	Properties Properties
}

// The flags of a CONNECT.
const (
	connectReserved   = 0x01
	connectCleanStart = 0x02
	connectWill       = 0x04
	connectWillQoS    = 0x18
	connectWillRetain = 0x20
	connectPassword   = 0x40
	connectUserName   = 0x80
)

// ParseConnect parses the body of a CONNECT. With an error, Version is still the one to answer in.
func ParseConnect(body []byte) (Connect, error) {
	c := cursor{packet: TypeConnect, rest: body}
	protocol := c.string()
	p := Connect{Version: Version(c.byte())}
	if protocol != "MQTT" && protocol != "MQIsdp" { // MQIsdp is the name of version 3.1.
		return Connect{Version: V311}, Errorf(MalformedPacket, "the CONNECT is not one of MQTT")
	}
	if protocol != "MQTT" || p.Version != V311 && p.Version != V5 {
		return Connect{Version: V311}, Errorf(UnsupportedProtocolVersion,
			"this server speaks MQTT 3.1.1 and 5, and not the protocol level %d", p.Version)
	}

	flags := c.byte()
	if !areConnectFlagsValid(p.Version, flags) {
		c.fail(MalformedPacket, "has flags that do not go together")
	}
	p.CleanStart = flags&connectCleanStart != 0
	p.KeepAlive = c.uint16()
	p.Properties = c.properties(p.Version, inConnect)
	p.ClientID = c.string()
	if flags&connectWill != 0 {
		p.Will = &Message{Properties: c.properties(p.Version, inWill)}
		p.Will.Topic = c.topicName()
		p.Will.Payload = c.binary()
	}
	if flags&connectUserName != 0 {
		c.string()
	}
	if flags&connectPassword != 0 {
		p.Password = string(c.binary())
	}
	return p, c.end()
}

func areConnectFlagsValid(v Version, flags byte) bool {
	hasQoS3 := flags&connectWillQoS == connectWillQoS
	describesAbsentWill := flags&connectWill == 0 && flags&(connectWillQoS|connectWillRetain) != 0
	lacksUserName := v == V311 && flags&connectPassword != 0 && flags&connectUserName == 0
	return flags&connectReserved == 0 && !hasQoS3 && !describesAbsentWill && !lacksUserName
}

func hasWildcard(topic string) bool { return strings.ContainsAny(topic, "+#") }

func (c *cursor) topicName() string {
	topic := c.string()
	if hasWildcard(topic) {
		c.fail(TopicNameInvalid, "has a wildcard in a topic name")
	}
	return topic
}

// A Publish is a message on its way, in either direction.
type Publish struct {
	Message
	QoS    byte
	Retain bool
	ID     uint16 // 0 at QoS 0
}

// The flags of a PUBLISH. The two bits between these hold the QoS.
const (
	publishRetain    = 0b0001
	publishDuplicate = 0b1000
)

// ParsePublish parses a PUBLISH. flags are those of its header.
func ParsePublish(v Version, flags byte, body []byte) (Publish, error) {
	c := cursor{packet: TypePublish, rest: body}
	p := Publish{QoS: flags >> 1 & 0b11, Retain: flags&publishRetain != 0}
	if p.QoS == 3 || p.QoS == 0 && flags&publishDuplicate != 0 {
		c.fail(MalformedPacket, "has QoS 3, or is a duplicate at QoS 0")
	}
	p.Topic = c.topicName()
	if p.QoS > 0 {
		p.ID = c.packetID()
	}
	p.Properties = c.properties(v, inPublish)
	p.Payload = c.rest
	return p, c.err
}

// A Subscribe asks for one or more subscriptions.
type Subscribe struct {
	ID             uint16
	SubscriptionID int // 0 if there is none
	Filters        []Filter
}

// A Filter is a topic filter with its options. Version 3.1.1 has no option but the QoS.
type Filter struct {
	Text              string
	QoS               byte
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
}

// RetainHandling says when a subscription starts with the retained messages.
type RetainHandling byte

// The choices of RetainHandling.
const (
	SendRetained RetainHandling = iota
	SendRetainedIfNew
	SendNoRetained
)

// ParseSubscribe parses the body of a SUBSCRIBE. It does not check the filters' syntax.
func ParseSubscribe(v Version, body []byte) (Subscribe, error) {
	c := cursor{packet: TypeSubscribe, rest: body}
	p := Subscribe{ID: c.packetID()}
	p.SubscriptionID = c.properties(v, inSubscribe).SubscriptionID
	for len(c.rest) > 0 {
		p.Filters = append(p.Filters, c.filter(v))
	}
	if len(p.Filters) == 0 {
		c.fail(ProtocolError, "has no topic filter")
	}
	return p, c.err
}

func (c *cursor) filter(v Version) Filter {
	text := c.string()
	options := c.byte()
	f := Filter{
		Text:              text,
		QoS:               options & 0b11,
		NoLocal:           options&0b100 != 0,
		RetainAsPublished: options&0b1000 != 0,
		RetainHandling:    RetainHandling(options >> 4), // This includes the two reserved bits.
	}
	if f.QoS == 3 || f.RetainHandling > SendNoRetained || v == V311 && options != f.QoS {
		c.fail(MalformedPacket, "has invalid options for a topic filter")
	}
	return f
}

// ParseUnsubscribe parses the body of an UNSUBSCRIBE.
func ParseUnsubscribe(v Version, body []byte) (id uint16, filters []string, err error) {
	c := cursor{packet: TypeUnsubscribe, rest: body}
	id = c.packetID()
	c.properties(v, nil)
	for len(c.rest) > 0 {
		filters = append(filters, c.string())
	}
	if len(filters) == 0 {
		c.fail(ProtocolError, "has no topic filter")
	}
	return id, filters, c.err
}

// ParseAck parses the body of a PUBACK or a PUBREL.
func ParseAck(v Version, t Type, body []byte) (id uint16, err error) {
	c := cursor{packet: t, rest: body}
	id = c.packetID()
	c.optionalReason(v, inAck)
	return id, c.end()
}

// ParseDisconnect parses the body of a DISCONNECT.
func ParseDisconnect(v Version, body []byte) (Reason, error) {
	c := cursor{packet: TypeDisconnect, rest: body}
	reason := c.optionalReason(v, inDisconnect)
	return reason, c.end()
}

// optionalReason reads a reason code and then properties. A packet of version 5 may end before either.
func (c *cursor) optionalReason(v Version, allowed []byte) Reason {
	if v != V5 || len(c.rest) == 0 {
		return Success
	}
	reason := Reason(c.byte())
	if len(c.rest) > 0 {
		c.properties(v, allowed)
	}
	return reason
}
