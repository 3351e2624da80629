package avroenv

import (
	"bytes"

	"github.com/statestored/statestored/fingerprint"
)

const (
	singleObjectMarker = "\xC3\x01"
	singleObjectHeader = len(singleObjectMarker) + 8
)

// AppendSingleObject appends a payload in Avro's single-object encoding: C3 01,
// the fingerprint of its schema, then the payload.
func AppendSingleObject(dst []byte, schema fingerprint.Fingerprint, payload []byte) []byte {
	b := schema.Bytes()
	return append(append(append(dst, singleObjectMarker...), b[:]...), payload...)
}

// ParseSingleObject splits a single-object message. The payload is part of message.
func ParseSingleObject(message []byte) (schema fingerprint.Fingerprint, payload []byte, err error) {
	if len(message) < singleObjectHeader || !bytes.HasPrefix(message, []byte(singleObjectMarker)) {
		return schema, nil, malformed("not a single-object message, which starts with C3 01 and 8 bytes of fingerprint: found [% X]",
			message[:min(len(message), singleObjectHeader)])
	}
	return fingerprint.FromBytes([8]byte(message[len(singleObjectMarker):])), message[singleObjectHeader:], nil
}
