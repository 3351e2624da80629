package avroenv

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/errcode"
)

// Limits, in bytes unless they say otherwise. Together they keep an envelope's headers within the 16 KiB that common
// HTTP clients accept. Stored envelopes are checked against them when they are read, so a limit may only grow.
const (
	maxMessageID  = 256
	maxGroupID    = 128 // correlation and session ids
	maxProducerID = 1024
	maxAttributes = 8 << 10 // in URL-query form
	maxURL        = 4 << 10
	maxTTL        = 100 * 365 * 24 * time.Hour
	maxYear       = 9999
)

// Validate checks that e has a topic and a fingerprint, and that every field is within the limits that [Envelope]
// states. It does not check the content of Payload, which needs the schema.
//
// An error matches [ErrInvalid], and also the error for the field that is wrong, such as [ErrInvalidTTL].
func (e Envelope) Validate() error { return e.validate() }

// validate saves the callers in this package a copy of the envelope.
func (e *Envelope) validate() error {
	switch {
	case !e.Topic.IsValid():
		return invalid(ErrMissingTopic, "topic is missing")
	case !e.Fingerprint.IsValid():
		return invalid(ErrMissingFingerprint, "fingerprint is missing")
	case !e.ProducedAt.IsZero() && !isTimeInRange(e.ProducedAt):
		return timeOutOfRange()
	case e.Sequence < 0:
		return sequenceOutOfRange(e.Sequence)
	case e.Sequence > 0 && e.Producer.ID == "":
		return invalid(ErrInvalidSequence, "sequence needs a producer, as each producer counts by itself")
	case e.TTL != 0 && (e.TTL < time.Millisecond || e.TTL > maxTTL):
		return ttlOutOfRange()
	}
	return errors.Join(
		validateID(ErrInvalidID, "message_id", e.MessageID, maxMessageID),
		validateID(ErrInvalidID, "correlation_id", e.CorrelationID, maxGroupID),
		validateID(ErrInvalidID, "session_id", e.SessionID, maxGroupID),
		e.Producer.Validate(),
		e.Causation.validate(),
		validateAttributes(e.Attributes),
		e.DataRef.validate(e.Payload),
	)
}

// endOfMaxYear is the first Unix time that is too late.
var endOfMaxYear = time.Date(maxYear+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

func isTimeInRange(t time.Time) bool { return 0 <= t.Unix() && t.Unix() < endOfMaxYear }

func timeOutOfRange() error {
	return invalid(ErrInvalidTime,
		"produced_at must be in the years 1970 to %d; as a number it counts milliseconds", maxYear)
}

func sequenceOutOfRange(n int64) error {
	return invalid(ErrInvalidSequence, "sequence starts at 1, not %d", n)
}

func ttlOutOfRange() error { return invalid(ErrInvalidTTL, "the TTL must be from 1 ms to 100 years") }

// validateID checks a message, correlation or session id, which may be absent. An error matches fieldErr.
func validateID(fieldErr error, fieldName, id string, limit int) error {
	if id == "" {
		return nil
	}
	if len(id) > limit || hasOuterSpace(id) || !isPrintableASCII(id) {
		return invalid(fieldErr, "%s %s must be printable ASCII, at most %d characters, with no space at either end",
			fieldName, errcode.Quote(id), limit)
	}
	return nil
}

// hasOuterSpace reports whether id starts or ends with a space, which HTTP would trim from a header.
func hasOuterSpace(id string) bool { return strings.HasPrefix(id, " ") || strings.HasSuffix(id, " ") }

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Validate checks the producer's id and kind. An error matches [ErrInvalid] and [ErrInvalidProducer].
// The zero Producer is valid, but a kind without an id is not.
func (p Producer) Validate() error {
	switch {
	case p == Producer{}:
		return nil
	case p.ID == "":
		return invalid(ErrInvalidProducer, "producer needs an id")
	case !isValidProducerID(p.ID):
		return invalid(ErrInvalidProducer,
			"producer id %s must be UTF-8 without control characters, at most %d bytes, with no space at either end",
			errcode.Quote(p.ID), maxProducerID)
	case !slices.Contains(producerKinds, p.withDefaultKind().Kind):
		return invalid(ErrInvalidProducer,
			"producer kind %s must be user, agent or service", errcode.Quote(string(p.Kind)))
	}
	return nil
}

func isValidProducerID(id string) bool {
	if len(id) > maxProducerID || hasOuterSpace(id) {
		return false
	}
	return isPrintableASCII(id) || utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)
}

func (c Causation) validate() error {
	switch {
	case c == Causation{}:
		return nil
	case !c.Topic.IsValid():
		return invalid(ErrInvalidCausation, "causation needs a topic")
	case c.Sequence < 0:
		return invalid(ErrInvalidCausation, "the causation's sequence starts at 1, not %d", c.Sequence)
	}
	return validateID(ErrInvalidCausation, "the causation's message_id", c.MessageID, maxMessageID)
}

func validateAttributes(attributes map[string]string) error {
	if len(attributes) == 0 {
		return nil
	}
	for key, value := range attributes {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return invalid(ErrInvalidAttributes,
				"attribute %s needs a name, and name and value must be UTF-8", errcode.Quote(key))
		}
	}
	size := len(formatAttributes(attributes))
	if size > maxAttributes {
		return invalid(ErrInvalidAttributes,
			"attributes take %d bytes in URL-query form and the limit is %d", size, maxAttributes)
	}
	return nil
}

// validate checks the reference of an envelope that has the given payload.
func (d DataRef) validate(payload []byte) error {
	switch {
	case d.IsZero():
		return nil
	case len(payload) > 0:
		return invalid(ErrInvalidDataRef, "data_ref stands in place of the payload, so give only one of them")
	case len(d.URL) > maxURL || !isAbsoluteURL(d.URL):
		return invalid(ErrInvalidDataRef, "data_ref needs an absolute url of at most %d bytes", maxURL)
	case d.SizeBytes < 0:
		return invalid(ErrInvalidDataRef, "data_ref has a negative size_bytes")
	case !isHexSHA256(d.hexHash()):
		return invalid(ErrInvalidDataRef, `data_ref needs a content_hash of "sha256:" and 64 hex digits`)
	}
	return nil
}

func isAbsoluteURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.IsAbs() && utf8.ValidString(text)
}

func isHexSHA256(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}
