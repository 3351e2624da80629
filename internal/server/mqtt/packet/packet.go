// Package packet reads the packets that an MQTT client sends, and writes those that a server sends.
// It speaks MQTT 3.1.1 and 5. Section numbers refer to the OASIS standard of version 5.
//
// Reading takes two steps, so that a caller can check a packet's length before it allocates anything:
// [ReadHeader] gives the type and the length, and a Parse function takes the body.
package packet

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A Version is the protocol level in a CONNECT.
type Version byte

// The versions.
const (
	V311 Version = 4
	V5   Version = 5
)

// A Type is a kind of packet.
type Type byte

// The types, from section 2.1.2.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [...]string{
	"packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

// String returns the type's name in the standard.
func (t Type) String() string { return typeNames[t] }

// fixedFlags returns the flags that a packet of any type but PUBLISH must have.
func (t Type) fixedFlags() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 0b0010
	}
	return 0
}

// MaxLength is the largest length that a header can give.
const MaxLength = 1<<28 - 1

// A Header is the fixed header of a packet.
type Header struct {
	Type   Type
	Flags  byte
	Length int // of the body that follows
}

// PacketSize returns the size of the header and the body together.
func (h Header) PacketSize() int { return 1 + varintSize(h.Length) + h.Length }

// ReadHeader reads a fixed header. The error is an *Error, or that of r.
func ReadHeader(r io.ByteReader) (Header, error) {
	first, err := r.ReadByte()
	if err != nil {
		return Header{}, err
	}
	h := Header{Type: Type(first >> 4), Flags: first & 0x0F}
	if h.Type != TypePublish && h.Flags != h.Type.fixedFlags() {
		return Header{}, Errorf(MalformedPacket, "a %s cannot have the flags %04b", h.Type, h.Flags)
	}
	h.Length, err = readVarint(r)
	return h, err
}

// readVarint reads a Variable Byte Integer, which has up to four groups of seven bits, the lowest first.
func readVarint(r io.ByteReader) (int, error) {
	value := 0
	for shift := 0; shift < 28; shift += 7 {
		b, err := r.ReadByte()
		if err != nil {
			return 0, err
		}
		value |= int(b&0x7F) << shift
		if b < 0x80 {
			return value, nil
		}
	}
	return 0, Errorf(MalformedPacket, "a length has more than four bytes")
}

func appendVarint(dst []byte, value int) []byte { return binary.AppendUvarint(dst, uint64(value)) }

func varintSize(value int) int {
	var room [binary.MaxVarintLen64]byte
	return binary.PutUvarint(room[:], uint64(value))
}

// A Reason is a reason code of MQTT 5.
type Reason byte

// The reason codes that the server uses, from section 2.4. In a SUBACK, the granted QoS is the code of success.
const (
	Success                     Reason = 0x00
	NoSubscriptionExisted       Reason = 0x11
	UnspecifiedError            Reason = 0x80
	MalformedPacket             Reason = 0x81
	ProtocolError               Reason = 0x82
	ImplementationSpecificError Reason = 0x83
	UnsupportedProtocolVersion  Reason = 0x84
	ClientIDNotValid            Reason = 0x85
	BadUserNameOrPassword       Reason = 0x86
	NotAuthorized               Reason = 0x87
	ServerUnavailable           Reason = 0x88
	ServerBusy                  Reason = 0x89
	ServerShuttingDown          Reason = 0x8B
	BadAuthenticationMethod     Reason = 0x8C
	KeepAliveTimeout            Reason = 0x8D
	SessionTakenOver            Reason = 0x8E
	TopicFilterInvalid          Reason = 0x8F
	TopicNameInvalid            Reason = 0x90
	PacketIDNotFound            Reason = 0x92
	TopicAliasInvalid           Reason = 0x94
	PacketTooLarge              Reason = 0x95
	QuotaExceeded               Reason = 0x97
	PayloadFormatInvalid        Reason = 0x99
	SharedSubscriptionsRefused  Reason = 0x9E
)

// An Error is a failure that has its own reason code, such as a packet that breaks the protocol.
type Error struct {
	Reason Reason
	Detail string
}

// Errorf returns an *Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// Error returns Detail.
func (e *Error) Error() string { return e.Detail }
