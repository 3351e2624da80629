// Package avroenv is the envelope that carries every value: its topic, the
// fingerprint of its writer schema, and who sent it and why.
//
// An envelope has three carriages, and its fields survive each of them: Avro
// binary ([Envelope.MarshalBinary]), HTTP headers ([Envelope.WriteHeader]) and
// JSON ([JSONEntry]).
package avroenv

import (
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/topicpath"
)

// An Envelope is one value of one topic. Every field after Payload is optional,
// and absent when it is zero.
type Envelope struct {
	Topic       topicpath.Topic
	Fingerprint fingerprint.Fingerprint // of the payload's writer schema
	Payload     []byte                  // Avro binary, kept exactly

	// MessageID is the same for every retry of one message.
	MessageID string
	// ProducedAt is kept to the millisecond. The store fills it in if it is zero.
	ProducedAt time.Time
	Producer   Producer
	// Sequence counts from 1, per topic and producer, so it needs Producer.
	Sequence      int64
	Causation     Causation
	CorrelationID string
	SessionID     string
	Attributes    map[string]string
	// TTL is the value's lifetime from the write, kept to the millisecond.
	TTL time.Duration
	// DataRef stands in place of a large Payload.
	DataRef DataRef
}

// A Producer is who wrote a value.
type Producer struct {
	ID   string       `json:"id"`
	Kind ProducerKind `json:"kind,omitempty"` // Service if empty
}

// A ProducerKind says what sort of party a producer is.
type ProducerKind string

// The kinds of producer.
const (
	User    ProducerKind = "user"
	Agent   ProducerKind = "agent"
	Service ProducerKind = "service"
)

// producerKinds is in the order of the schema's enum.
var producerKinds = []ProducerKind{User, Agent, Service}

func (p Producer) withDefaults() Producer {
	if p.ID != "" && p.Kind == "" {
		p.Kind = Service
	}
	return p
}

// A Causation names the message that led to another. Only Topic is required.
type Causation struct {
	Topic     topicpath.Topic `json:"topic"`
	Sequence  int64           `json:"sequence,omitempty"`
	MessageID string          `json:"message_id,omitempty"`
}

// A DataRef says where a payload is kept. The server never fetches it, so it
// cannot validate it either.
type DataRef struct {
	URL         string `json:"url"`
	SizeBytes   int64  `json:"size_bytes"`
	ContentHash string `json:"content_hash"` // "sha256:" and 64 hex digits
}

// IsZero reports whether the reference is absent.
func (d DataRef) IsZero() bool { return d == DataRef{} }
