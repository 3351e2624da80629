package avroenv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/topicpath"
)

// UnmarshalBinary reads what [Envelope.MarshalBinary] writes, and validates it. If data is not an envelope at all,
// the error matches [ErrMalformed]. UnmarshalBinary keeps no reference to data, and leaves e unchanged on an error.
func (e *Envelope) UnmarshalBinary(data []byte) error {
	fp, body, err := ParseSingleObject(data)
	if err != nil {
		return err
	}
	if fp != SchemaFingerprint() {
		return malformed("not an envelope: the message has the fingerprint %s, and Envelope_v1 has %s",
			fp, SchemaFingerprint())
	}
	var decoded Envelope
	r := binaryReader{rest: body}
	r.envelope(&decoded)
	if r.err == nil {
		r.err = decoded.validate()
	}
	if r.err != nil || r.inDoubt || len(r.rest) > 0 {
		if err := envelopeSchema.Validate(body); err != nil {
			return malformed("malformed envelope: %w", err)
		}
	}
	if r.err != nil {
		return r.err
	}
	*e = decoded
	return nil
}

// A binaryReader decodes an Envelope_v1 in one pass. It is safe on any bytes, but does not say what is wrong with them.
// That is left to the schema's validator, which takes as long again, and so is asked only in case of doubt.
// The reader need not test strings for UTF-8, because [Envelope.Validate] does.
//
// Its optional methods return a zero value for null.
type binaryReader struct {
	rest []byte
	// inDoubt is true if the reader has met bytes that may not be a well-formed Envelope_v1.
	inDoubt bool
	// err collects the errors of fields whose value an Envelope does not allow, such as an invalid topic.
	err error
}

func (r *binaryReader) envelope(e *Envelope) {
	e.Topic = r.topic()
	e.Fingerprint = r.fingerprint()
	e.Payload = r.payload()
	e.MessageID = r.optionalString()
	e.ProducedAt = r.optionalTime()
	e.Producer = r.optionalProducer()
	e.Sequence = r.optionalSequence()
	e.Causation = r.optionalCausation()
	e.CorrelationID = r.optionalString()
	e.SessionID = r.optionalString()
	e.Attributes = r.attributes()
	e.TTL = r.optionalTTL()
	e.DataRef = r.optionalDataRef()
}

func (r *binaryReader) addError(err error) {
	if err != nil {
		r.err = errors.Join(r.err, err)
	}
}

// giveUp skips the rest of malformed bytes, so that every further read returns a zero value.
func (r *binaryReader) giveUp() {
	r.rest = nil
	r.inDoubt = true
}

func (r *binaryReader) long() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.giveUp()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// index reads which of count branches or symbols a union or an enum has.
func (r *binaryReader) index(count int) int {
	sizeBefore := len(r.rest)
	index := r.long()
	if index < 0 || index >= int64(count) {
		r.giveUp()
		return 0
	}
	if sizeBefore-len(r.rest) > 1 { // The number is padded, which is allowed only up to a limit.
		r.inDoubt = true
	}
	return int(index)
}

// isNull reads the branch of an optional field.
func (r *binaryReader) isNull() bool {
	if len(r.rest) > 0 && r.rest[0] == nullBranch { // Most fields are null.
		r.rest = r.rest[1:]
		return true
	}
	return r.index(valueBranch+1) == nullBranch
}

// fixed returns the next size bytes, without copying them.
func (r *binaryReader) fixed(size int64) []byte {
	if size < 0 || size > int64(len(r.rest)) {
		r.giveUp()
		return nil
	}
	content := r.rest[:size]
	r.rest = r.rest[size:]
	return content
}

func (r *binaryReader) bytes() []byte  { return r.fixed(r.long()) }
func (r *binaryReader) string() string { return string(r.bytes()) }

func (r *binaryReader) fingerprint() fingerprint.Fingerprint {
	var content [fingerprintSize]byte
	copy(content[:], r.fixed(fingerprintSize))
	return fingerprint.FromBytes(content)
}

func (r *binaryReader) topic() topicpath.Topic {
	topic, err := topicpath.Parse(r.string())
	r.addError(err)
	return topic
}

// payload returns a copy of the payload, or nil if it is empty.
func (r *binaryReader) payload() []byte {
	payload := r.bytes()
	if len(payload) == 0 {
		return nil
	}
	return bytes.Clone(payload)
}

func (r *binaryReader) optionalString() string {
	if r.isNull() {
		return ""
	}
	return r.string()
}

func (r *binaryReader) optionalTime() time.Time {
	if r.isNull() {
		return time.Time{}
	}
	t, err := timeFromMillis(r.long())
	r.addError(err)
	return t
}

func (r *binaryReader) optionalProducer() (p Producer) {
	if r.isNull() {
		return Producer{}
	}
	p.ID = r.string()
	p.Kind = producerKinds[r.index(len(producerKinds))]
	return p
}

func (r *binaryReader) optionalSequence() int64 {
	if r.isNull() {
		return 0
	}
	sequence, err := sequenceFromInt(r.long())
	r.addError(err)
	return sequence
}

func (r *binaryReader) optionalCausation() (c Causation) {
	if r.isNull() {
		return Causation{}
	}
	c.Topic = r.topic()
	c.Sequence = r.optionalSequence()
	c.MessageID = r.optionalString()
	return c
}

// attributes returns nil for an empty map.
func (r *binaryReader) attributes() (attributes map[string]string) {
	for count := r.long(); count != 0; count = r.long() {
		r.inDoubt = true // Nothing here tests a block's size, or a value that a repeated key replaces.
		// A negative count is followed by the block's size in bytes.
		if count < 0 {
			count = -count
			r.long()
		}
		if attributes == nil {
			attributes = map[string]string{}
		}
		for ; count > 0 && len(r.rest) > 0; count-- {
			key := r.string()
			attributes[key] = r.string()
		}
	}
	return attributes
}

func (r *binaryReader) optionalTTL() time.Duration {
	if r.isNull() {
		return 0
	}
	ttl, err := ttlFromMillis(r.long())
	r.addError(err)
	return ttl
}

func (r *binaryReader) optionalDataRef() (d DataRef) {
	if r.isNull() {
		return DataRef{}
	}
	d.URL = r.string()
	d.SizeBytes = r.long()
	d.ContentHash = r.string()
	return d
}
