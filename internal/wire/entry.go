package wire

import (
	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// EntryJSON returns an entry in the entry format. writer is the schema that wrote
// the payload. If writer is nil, or the payload is behind a DataRef, the JSON has no "value".
func EntryJSON(e *statestore.Entry, writer *schemareg.Schema) ([]byte, error) {
	entry := avroenv.JSONEntry{
		Envelope:  e.Envelope,
		Revision:  e.Revision,
		Type:      e.Type,
		Version:   e.Version.String(),
		ExpiresAt: e.ExpiresAt,
		StoredAt:  e.StoredAt,
		WrittenBy: e.WrittenBy,
	}
	if writer != nil && e.Envelope.DataRef.IsZero() {
		value, err := writer.AppendJSON(nil, e.Envelope.Payload, schemareg.PlainJSON)
		if err != nil {
			return nil, err
		}
		entry.Value = value
	}
	return entry.MarshalJSON()
}

// Reason returns the word that JSON uses for why a value went away: "expired" or "deleted".
func Reason(expired bool) string {
	if expired {
		return "expired"
	}
	return "deleted"
}

// EventReason is [Reason] for a watch's delete, which can also be "unmatched".
func EventReason(e *statestore.Event) string {
	if e.Unmatched {
		return "unmatched"
	}
	return Reason(e.Expired)
}

// appendEnvelope validates an envelope and appends it as Avro bytes that hold an Envelope_v1.
func appendEnvelope(dst []byte, env *avroenv.Envelope) ([]byte, error) {
	start := len(dst)
	dst, err := env.AppendBinary(reserveLength(dst))
	return fillLength(dst, start), err
}

// appendEntry appends the record Entry, which several messages have.
func (v MessageVersion) appendEntry(dst []byte, e *statestore.Entry) ([]byte, error) {
	dst, err := appendEnvelope(dst, &e.Envelope)
	dst = codec.AppendLong(dst, e.Revision)
	dst = codec.AppendBytes(dst, e.Type)
	dst = appendVersion(dst, e.Version)
	dst = appendOptionalTime(dst, e.ExpiresAt)
	if v >= V2 {
		dst = appendTime(dst, e.StoredAt)
		dst = codec.AppendBytes(dst, e.WrittenBy)
	}
	return dst, err
}

// readEntry returns an entry that shares no memory with the message.
func (v MessageVersion) readEntry(c *codec.Cursor) (e statestore.Entry, err error) {
	err = e.Envelope.UnmarshalBinary(c.Bytes())
	e.Revision = c.Long()
	e.Type = readString(c)
	e.Version = readVersion(c)
	e.ExpiresAt = readOptionalTime(c)
	if v >= V2 {
		e.StoredAt = readTime(c)
		e.WrittenBy = readString(c)
	}
	return e, err
}

// appendDeletion appends the record that says that a value went away. Of e it uses the topic and the revision.
func appendDeletion(dst []byte, e *statestore.Entry, expired bool) []byte {
	dst = appendTopic(dst, e.Envelope.Topic)
	dst = codec.AppendLong(dst, e.Revision)
	return appendBool(dst, expired)
}

func readDeletion(c *codec.Cursor) (e statestore.Entry, expired bool, err error) {
	e.Envelope.Topic, err = readTopic(c)
	e.Revision = c.Long()
	expired = readBool(c)
	return e, expired, err
}
