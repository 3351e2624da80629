package packet

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// MaxUserProperties is the most user properties that one packet may have.
const MaxUserProperties = 1024

// Properties are those properties of MQTT 5 that the server acts on or sends. The parser checks the others, and
// drops them. A field is absent when it is zero.
type Properties struct {
	// Of a message:
	MessageExpiry   *uint32 // in seconds
	ContentType     string
	CorrelationData []byte
	User            []UserProperty

	// Of a SUBSCRIBE, and of the messages for it:
	SubscriptionID int

	// Of a CONNECT or a CONNACK:
	SessionExpiry         *uint32 // in seconds
	ReceiveMaximum        uint16
	MaxPacketSize         uint32
	HasAuthMethod         bool
	NoProblemInformation  bool // The client wants no reason strings in acknowledgements.
	AssignedClientID      string
	NoSharedSubscriptions bool

	// Of an acknowledgement or a DISCONNECT:
	ReasonString string
}

// A UserProperty is a name and a value. A packet may have one name several times.
type UserProperty struct{ Name, Value string }

// The identifiers of properties, from section 2.2.2.2.
const (
	idPayloadFormat       = 0x01
	idMessageExpiry       = 0x02
	idContentType         = 0x03
	idResponseTopic       = 0x08
	idCorrelationData     = 0x09
	idSubscriptionID      = 0x0B
	idSessionExpiry       = 0x11
	idAssignedClientID    = 0x12
	idAuthMethod          = 0x15
	idAuthData            = 0x16
	idRequestProblemInfo  = 0x17
	idWillDelay           = 0x18
	idRequestResponseInfo = 0x19
	idServerReference     = 0x1C
	idReasonString        = 0x1F
	idReceiveMaximum      = 0x21
	idTopicAliasMaximum   = 0x22
	idTopicAlias          = 0x23
	idUserProperty        = 0x26
	idMaxPacketSize       = 0x27
	idSharedAvailable     = 0x2A
)

// The properties that a client may send in each place, besides user properties.
var (
	inConnect = []byte{
		idSessionExpiry, idReceiveMaximum, idMaxPacketSize, idTopicAliasMaximum,
		idRequestResponseInfo, idRequestProblemInfo, idAuthMethod, idAuthData,
	}
	inMessage    = []byte{idPayloadFormat, idMessageExpiry, idContentType, idResponseTopic, idCorrelationData}
	inWill       = slices.Concat(inMessage, []byte{idWillDelay})
	inPublish    = slices.Concat(inMessage, []byte{idTopicAlias})
	inSubscribe  = []byte{idSubscriptionID}
	inAck        = []byte{idReasonString}
	inDisconnect = []byte{idSessionExpiry, idReasonString, idServerReference}
)

// properties reads a length and then the properties. Version 3.1.1 has neither.
func (c *cursor) properties(v Version, allowed []byte) (p Properties) {
	if v != V5 {
		return p
	}
	section := c.take(c.varint())
	after := c.rest
	c.rest = section
	var seen [256]bool
	for len(c.rest) > 0 {
		id := c.byte()
		switch {
		case id == idUserProperty && len(p.User) == MaxUserProperties:
			c.fail(ImplementationSpecificError, fmt.Sprintf("has more than %d user properties", MaxUserProperties))
		case id == idUserProperty:
			p.User = append(p.User, UserProperty{Name: c.string(), Value: c.string()})
		case !slices.Contains(allowed, id):
			c.fail(MalformedPacket, fmt.Sprintf("cannot have the property 0x%02X", id))
		case seen[id]:
			c.fail(ProtocolError, fmt.Sprintf("has the property 0x%02X twice", id))
		case !c.property(id, &p):
			c.fail(ProtocolError, fmt.Sprintf("has an invalid value for the property 0x%02X", id))
		}
		seen[id] = true
	}
	if c.err == nil {
		c.rest = after
	}
	return p
}

// property reads the value of one property, and reports whether the standard allows that value.
func (c *cursor) property(id byte, p *Properties) (isValid bool) {
	switch id {
	case idMessageExpiry:
		p.MessageExpiry = new(c.uint32())
	case idContentType:
		p.ContentType = c.string()
	case idCorrelationData:
		p.CorrelationData = c.binary()
	case idSubscriptionID:
		p.SubscriptionID = c.varint()
		return p.SubscriptionID != 0
	case idSessionExpiry:
		p.SessionExpiry = new(c.uint32())
	case idReceiveMaximum:
		p.ReceiveMaximum = c.uint16()
		return p.ReceiveMaximum != 0
	case idMaxPacketSize:
		p.MaxPacketSize = c.uint32()
		return p.MaxPacketSize != 0
	case idAuthMethod:
		c.string()
		p.HasAuthMethod = true
	case idRequestProblemInfo:
		wanted := c.byte()
		p.NoProblemInformation = wanted == 0
		return wanted <= 1
	case idReasonString:
		p.ReasonString = c.string()
	case idTopicAlias:
		c.fail(TopicAliasInvalid, "has a topic alias, and this server takes none")
	case idPayloadFormat, idRequestResponseInfo:
		return c.byte() <= 1
	case idResponseTopic:
		return !hasWildcard(c.string())
	case idServerReference:
		c.string()
	case idAuthData:
		c.binary()
	case idWillDelay:
		c.uint32()
	case idTopicAliasMaximum:
		c.uint16()
	}
	return true
}

// appendProperties appends a length and then the properties that a server can send. In 3.1.1 it appends nothing.
func appendProperties(dst []byte, v Version, p *Properties) []byte {
	if v != V5 {
		return dst
	}
	start := len(dst)
	if p.MessageExpiry != nil {
		dst = binary.BigEndian.AppendUint32(append(dst, idMessageExpiry), *p.MessageExpiry)
	}
	if p.ContentType != "" {
		dst = appendField(append(dst, idContentType), p.ContentType)
	}
	if len(p.CorrelationData) > 0 {
		dst = appendField(append(dst, idCorrelationData), p.CorrelationData)
	}
	if p.SubscriptionID != 0 {
		dst = appendVarint(append(dst, idSubscriptionID), p.SubscriptionID)
	}
	if p.SessionExpiry != nil {
		dst = binary.BigEndian.AppendUint32(append(dst, idSessionExpiry), *p.SessionExpiry)
	}
	if p.MaxPacketSize != 0 {
		dst = binary.BigEndian.AppendUint32(append(dst, idMaxPacketSize), p.MaxPacketSize)
	}
	if p.AssignedClientID != "" {
		dst = appendField(append(dst, idAssignedClientID), p.AssignedClientID)
	}
	if p.NoSharedSubscriptions {
		dst = append(dst, idSharedAvailable, 0)
	}
	if p.ReasonString != "" {
		dst = appendField(append(dst, idReasonString), p.ReasonString)
	}
	for _, property := range p.User {
		dst = appendField(append(dst, idUserProperty), property.Name)
		dst = appendField(dst, property.Value)
	}
	return insertLength(dst, start)
}
