package packet

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
)

// The Append functions take only strings of up to 65,535 bytes, for which IsSafeText holds.

// IsSafeText reports whether every client takes text as a string. Section 1.5.4 lets a client treat a packet
// with a control character or a noncharacter as malformed. text must be UTF-8.
func IsSafeText(text string) bool { return !strings.ContainsFunc(text, isUnsafe) }

// SafeText replaces what IsSafeText refuses, and invalid UTF-8, with U+FFFD.
func SafeText(text string) string {
	return strings.Map(func(r rune) rune {
		if isUnsafe(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Noncharacter_Code_Point, r)
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(field))), field...)
}

// insertLength puts the length of dst[start:] in front of those bytes.
func insertLength(dst []byte, start int) []byte {
	var room [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, appendVarint(room[:0], len(dst)-start)...)
}

// begin appends a packet's first byte, and returns where insertLength must put the length.
func begin(dst []byte, t Type, flags byte) (_ []byte, bodyStart int) {
	dst = append(dst, byte(t)<<4|flags)
	return dst, len(dst)
}

// AppendConnack appends a CONNACK, which never has a session present. Version 3.1.1 has no answer to a CONNECT
// that breaks the protocol, so for those reasons it appends nothing.
func AppendConnack(dst []byte, v Version, reason Reason, properties *Properties) []byte {
	code := byte(reason)
	if v == V311 {
		if reason == MalformedPacket || reason == ProtocolError {
			return dst
		}
		code = returnCode(reason)
	}
	dst, start := begin(dst, TypeConnack, 0)
	dst = appendProperties(append(dst, 0, code), v, properties)
	return insertLength(dst, start)
}

// returnCode returns the nearest of the six return codes that a CONNACK of version 3.1.1 can have.
func returnCode(reason Reason) byte {
	switch reason {
	case Success:
		return 0
	case UnsupportedProtocolVersion:
		return 1
	case ClientIDNotValid:
		return 2
	case ServerUnavailable, ServerBusy, QuotaExceeded:
		return 3
	case BadUserNameOrPassword:
		return 4
	}
	return 5 // not authorized
}

// AppendPublish appends a PUBLISH.
func AppendPublish(dst []byte, v Version, p *Publish) []byte {
	flags := p.QoS << 1
	if p.Retain {
		flags |= publishRetain
	}
	dst, start := begin(dst, TypePublish, flags)
	dst = appendField(dst, p.Topic)
	if p.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, p.ID)
	}
	dst = appendProperties(dst, v, &p.Properties)
	return insertLength(append(dst, p.Payload...), start)
}

// SetPublishID changes the packet identifier of the PUBLISH at the start of encoded, whose QoS must be above 0.
func SetPublishID(encoded []byte, id uint16) {
	c := cursor{rest: encoded[1:]}
	c.varint() // the length
	c.binary() // the topic
	binary.BigEndian.PutUint16(c.rest, id)
}

// AppendAck appends a PUBACK, a PUBREC or a PUBCOMP. Version 3.1.1 carries neither the reason nor its text.
func AppendAck(dst []byte, v Version, t Type, id uint16, reason Reason, text string) []byte {
	dst, start := begin(dst, t, 0)
	dst = binary.BigEndian.AppendUint16(dst, id)
	if v == V5 && reason != Success {
		dst = appendProperties(append(dst, byte(reason)), v, &Properties{ReasonString: text})
	}
	return insertLength(dst, start)
}

// AppendFilterAck appends a SUBACK or an UNSUBACK, with one reason for each filter. In version 3.1.1, a SUBACK
// has only one code for failure, and an UNSUBACK has no codes.
func AppendFilterAck(dst []byte, v Version, t Type, id uint16, reasons []Reason, text string) []byte {
	dst, start := begin(dst, t, 0)
	dst = binary.BigEndian.AppendUint16(dst, id)
	dst = appendProperties(dst, v, &Properties{ReasonString: text})
	for _, reason := range reasons {
		switch {
		case v == V5:
			dst = append(dst, byte(reason))
		case t == TypeSuback:
			dst = append(dst, byte(min(reason, UnspecifiedError)))
		}
	}
	return insertLength(dst, start)
}

// AppendPingresp appends a PINGRESP.
func AppendPingresp(dst []byte) []byte { return insertLength(begin(dst, TypePingresp, 0)) }

// AppendDisconnect appends a DISCONNECT. A server of version 3.1.1 sends none, so there it appends nothing.
func AppendDisconnect(dst []byte, v Version, reason Reason, text string) []byte {
	if v != V5 {
		return dst
	}
	dst, start := begin(dst, TypeDisconnect, 0)
	dst = appendProperties(append(dst, byte(reason)), v, &Properties{ReasonString: text})
	return insertLength(dst, start)
}
