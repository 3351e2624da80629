package avroenv

import "encoding/binary"

const (
	confluentMarker     = 0x00
	confluentHeaderSize = 5
)

// AppendConfluent appends a Confluent frame to dst: the byte 00, the id of the payload's schema in big-endian order,
// and the payload. That is what Confluent's serializers write. It checks neither the id nor the payload.
func AppendConfluent(dst []byte, schemaID int, payload []byte) []byte {
	dst = append(dst, confluentMarker)
	dst = binary.BigEndian.AppendUint32(dst, uint32(schemaID))
	return append(dst, payload...)
}

// IsConfluent reports whether a message starts as a Confluent frame does. No JSON text in UTF-8, no binary envelope
// and no single-object message starts so. Bare Avro binary may.
func IsConfluent(message []byte) bool { return len(message) > 0 && message[0] == confluentMarker }

// ParseConfluent splits a Confluent frame into the id of its schema and its payload. The payload is part of frame,
// not a copy, and is not checked. If frame does not start with a valid header, the error matches [ErrMalformed].
func ParseConfluent(frame []byte) (schemaID int, payload []byte, err error) {
	header := frame[:min(len(frame), confluentHeaderSize)]
	if len(header) > 0 && !IsConfluent(header) {
		return 0, nil, malformed(
			"not a Confluent frame, which starts with 00 and 4 bytes of schema id: found [% X]", header)
	}
	if len(header) < confluentHeaderSize {
		return 0, nil, malformed(
			"the Confluent frame is too short: it starts with 00 and 4 bytes of schema id, but has only [% X]", header)
	}
	schemaID = int(int32(binary.BigEndian.Uint32(header[1:])))
	if schemaID < 0 {
		return 0, nil, malformed("the Confluent frame has a negative schema id: its header is [% X]", header)
	}
	return schemaID, frame[confluentHeaderSize:], nil
}
