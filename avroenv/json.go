package avroenv

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// A JSONEntry is an envelope in its JSON form, together with what the store knows about the value.
// It is written as one flat object:
//
//	{"topic": "Pump.7.Pump", "revision": 12, "fingerprint": "84eed6870dcb8cf4", "value": {"rpm": 900}}
type JSONEntry struct {
	// Envelope holds the metadata. Its Payload is neither written nor read.
	Envelope Envelope
	// Value is the payload as JSON. Converting between Value and Payload needs the schema, so the caller does that.
	Value json.RawMessage

	// Revision is the revision of the stored value.
	Revision int64
	// Type is the full name of the writer's schema, without a suffix such as _v2.
	Type string
	// Version is the version of the writer's schema, such as "1.2".
	Version string
	// ExpiresAt is when the value expires. It is zero if the value has no TTL.
	ExpiresAt time.Time
	// StoredAt is when the store committed the value.
	StoredAt time.Time
	// WrittenBy is who made the write, if that was not the envelope's producer.
	WrittenBy string
}

// entryFields is the JSON object of a JSONEntry. The pointers tell a stated zero, which is invalid, from an absent key.
type entryFields struct {
	Topic         topicpath.Topic         `json:"topic,omitzero"`
	Revision      int64                   `json:"revision,omitzero"`
	Type          string                  `json:"type,omitzero"`
	Version       string                  `json:"version,omitzero"`
	Fingerprint   fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	MessageID     string                  `json:"message_id,omitzero"`
	ProducedAt    jsonTime                `json:"produced_at,omitzero"`
	Producer      Producer                `json:"producer,omitzero"`
	Sequence      *int64                  `json:"sequence,omitzero"`
	Causation     Causation               `json:"causation,omitzero"`
	CorrelationID string                  `json:"correlation_id,omitzero"`
	SessionID     string                  `json:"session_id,omitzero"`
	Attributes    map[string]string       `json:"attributes,omitempty"`
	TTLMillis     *int64                  `json:"ttl_ms,omitzero"`
	ExpiresAt     jsonTime                `json:"expires_at,omitzero"`
	StoredAt      jsonTime                `json:"stored_at,omitzero"`
	WrittenBy     string                  `json:"written_by,omitzero"`
	DataRef       DataRef                 `json:"data_ref,omitzero"`
	Value         json.RawMessage         `json:"value,omitempty"`
}

// A jsonTime is written in RFC 3339. It is read from that, or from milliseconds since 1970 as a number or a string.
type jsonTime struct{ time.Time }

// newJSONTime returns t in UTC, to the millisecond.
func newJSONTime(t time.Time) jsonTime { return jsonTime{t.UTC().Truncate(time.Millisecond)} }

func (t *jsonTime) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		return nil
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		text = string(data) // It is not a string, so it should be a number.
	}
	t.Time, err = parseTime(text)
	return err
}

func nilIfZero(n int64) *int64 {
	if n == 0 {
		return nil
	}
	return &n
}

// MarshalJSON implements json.Marshaler. It leaves out the fields that are absent, and writes times in RFC 3339, in
// UTC and to the millisecond. It does not validate the envelope.
func (j JSONEntry) MarshalJSON() ([]byte, error) {
	e := j.Envelope
	return jsontext.Marshal(entryFields{
		Topic:         e.Topic,
		Revision:      j.Revision,
		Type:          j.Type,
		Version:       j.Version,
		Fingerprint:   e.Fingerprint,
		MessageID:     e.MessageID,
		ProducedAt:    newJSONTime(e.ProducedAt),
		Producer:      e.Producer.withDefaultKind(),
		Sequence:      nilIfZero(e.Sequence),
		Causation:     e.Causation,
		CorrelationID: e.CorrelationID,
		SessionID:     e.SessionID,
		Attributes:    e.Attributes,
		TTLMillis:     nilIfZero(e.TTL.Milliseconds()),
		ExpiresAt:     newJSONTime(j.ExpiresAt),
		StoredAt:      newJSONTime(j.StoredAt),
		WrittenBy:     j.WrittenBy,
		DataRef:       e.DataRef,
		Value:         j.Value,
	})
}

// UnmarshalJSON implements json.Unmarshaler. It reads times in RFC 3339 or as milliseconds since 1970. It refuses
// unknown keys, repeated keys and values of the wrong JSON type with [ErrMalformed], and leaves j unchanged on any
// error.
//
// The topic and fingerprint may be absent, because a request can give them elsewhere. So fill in what is missing, and
// then call [Envelope.Validate].
func (j *JSONEntry) UnmarshalJSON(text []byte) error {
	var fields entryFields
	if err := jsontext.Unmarshal(text, &fields); err != nil {
		return explainEntryError(err)
	}
	envelope, err := fields.envelope()
	if err != nil {
		return err
	}
	*j = JSONEntry{
		Envelope:  envelope,
		Value:     fields.Value,
		Revision:  fields.Revision,
		Type:      fields.Type,
		Version:   fields.Version,
		ExpiresAt: fields.ExpiresAt.Time,
		StoredAt:  fields.StoredAt.Time,
		WrittenBy: fields.WrittenBy,
	}
	return nil
}

// explainEntryError turns an error from decoding entryFields into one for the author of the entry.
func explainEntryError(err error) error {
	switch {
	case errcode.Of(err) != errcode.Internal:
		return err // It has a code, so it comes from a field's own parser, such as the topic's.
	case strings.HasPrefix(err.Error(), "unknown field"):
		return malformed(`malformed entry: %w; the payload belongs under "value"`, err)
	default:
		return malformed("malformed entry: %w", err)
	}
}

func (f *entryFields) envelope() (Envelope, error) {
	e := Envelope{
		Topic:         f.Topic,
		Fingerprint:   f.Fingerprint,
		MessageID:     f.MessageID,
		ProducedAt:    f.ProducedAt.Time,
		Producer:      f.Producer.withDefaultKind(),
		Causation:     f.Causation,
		CorrelationID: f.CorrelationID,
		SessionID:     f.SessionID,
		Attributes:    f.Attributes,
		DataRef:       f.DataRef,
	}
	var sequenceErr, ttlErr error
	if f.Sequence != nil {
		e.Sequence, sequenceErr = sequenceFromInt(*f.Sequence)
	}
	if f.TTLMillis != nil {
		e.TTL, ttlErr = ttlFromMillis(*f.TTLMillis)
	}
	return e, errors.Join(sequenceErr, ttlErr)
}
