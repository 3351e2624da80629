package avroenv

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/errcode"
)

// Errors for errors.Is. Each but ErrMalformed names the part of an envelope that
// is wrong, and comes together with ErrInvalid.
var (
	ErrInvalid error = errcode.InvalidRequest

	ErrMissingTopic       = errors.New("missing topic")
	ErrMissingFingerprint = errors.New("missing fingerprint")
	ErrInvalidID          = errors.New("invalid message, correlation or session id")
	ErrInvalidTime        = errors.New("invalid time")
	ErrInvalidProducer    = errors.New("invalid producer")
	ErrInvalidSequence    = errors.New("invalid sequence")
	ErrInvalidCausation   = errors.New("invalid causation")
	ErrInvalidAttributes  = errors.New("invalid attributes")
	ErrInvalidTTL         = errors.New("invalid TTL")
	ErrInvalidDataRef     = errors.New("invalid data reference")

	// ErrMalformed means that bytes or JSON are not an envelope or a
	// single-object message at all.
	ErrMalformed = errors.New("malformed message")
)

// Limits. Together they keep the header carriage within the 16 KiB that common
// HTTP clients accept. Stored envelopes are read under them, so they may only grow.
const (
	maxMessageID  = 256
	maxGroupID    = 128 // correlation and session ids
	maxProducerID = 1024
	maxAttributes = 8 << 10 // in URL-query form
	maxURL        = 4 << 10
	maxTTL        = 100 * 365 * 24 * time.Hour
	maxYear       = 9999
)

func invalid(sentinel error, format string, args ...any) error {
	return errcode.Tag(sentinel, errcode.InvalidRequest.Errorf("invalid envelope: "+format, args...))
}

func malformed(format string, args ...any) error {
	return errcode.Tag(ErrMalformed, errcode.InvalidPayload.Errorf(format, args...))
}

// Validate checks every field but the content of Payload, which takes its schema.
func (e Envelope) Validate() error {
	switch {
	case !e.Topic.IsValid():
		return invalid(ErrMissingTopic, "topic is missing")
	case !e.Fingerprint.IsValid():
		return invalid(ErrMissingFingerprint, "fingerprint is missing")
	case !e.ProducedAt.IsZero() && (e.ProducedAt.Unix() < 0 || e.ProducedAt.Unix() >= afterMaxYear):
		return timeOutOfRange()
	case e.Sequence < 0:
		return sequenceOutOfRange(e.Sequence)
	case e.Sequence > 0 && e.Producer.ID == "":
		return invalid(ErrInvalidSequence, "sequence needs a producer, as each producer counts by itself")
	case e.TTL != 0 && (e.TTL < time.Millisecond || e.TTL > maxTTL):
		return ttlOutOfRange()
	}
	return errors.Join(
		checkID(ErrInvalidID, "message_id", e.MessageID, maxMessageID),
		checkID(ErrInvalidID, "correlation_id", e.CorrelationID, maxGroupID),
		checkID(ErrInvalidID, "session_id", e.SessionID, maxGroupID),
		e.Producer.Validate(),
		e.Causation.check(),
		checkAttributes(e.Attributes),
		e.DataRef.check(e.Payload),
	)
}

var afterMaxYear = time.Date(maxYear+1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

func timeOutOfRange() error {
	return invalid(ErrInvalidTime, "produced_at must be in the years 1970 to %d; as a number it counts milliseconds", maxYear)
}

func sequenceOutOfRange(n int64) error {
	return invalid(ErrInvalidSequence, "sequence starts at 1, not %d", n)
}

func ttlOutOfRange() error { return invalid(ErrInvalidTTL, "the TTL must be from 1 ms to 100 years") }

// The next three convert a field that a carriage says is present, so that a
// zero is an error rather than absence.

func timeFromMillis(ms int64) (time.Time, error) {
	if ms < 0 {
		return time.Time{}, timeOutOfRange()
	}
	return time.UnixMilli(ms).UTC(), nil
}

func checkedSequence(n int64) (int64, error) {
	if n < 1 {
		return 0, sequenceOutOfRange(n)
	}
	return n, nil
}

func ttlFromMillis(ms int64) (time.Duration, error) {
	if ms < 1 || ms > maxTTL.Milliseconds() {
		return 0, ttlOutOfRange()
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// checkID refuses outer spaces too, because HTTP trims them from a header.
func checkID(sentinel error, field, id string, limit int) error {
	if id == "" {
		return nil
	}
	if len(id) > limit || strings.Trim(id, " ") != id || strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }) {
		return invalid(sentinel, "%s %s must be printable ASCII, at most %d characters, with no space at either end",
			field, errcode.Quote(id), limit)
	}
	return nil
}

// Validate checks a producer's id and kind. The zero Producer is valid, and means none.
func (p Producer) Validate() error {
	switch {
	case p == Producer{}:
		return nil
	case p.ID == "":
		return invalid(ErrInvalidProducer, "producer needs an id")
	case len(p.ID) > maxProducerID || strings.Trim(p.ID, " ") != p.ID || !utf8.ValidString(p.ID) || strings.ContainsFunc(p.ID, unicode.IsControl):
		return invalid(ErrInvalidProducer, "producer id %s must be UTF-8 without control characters, at most %d bytes, with no space at either end",
			errcode.Quote(p.ID), maxProducerID)
	case !slices.Contains(producerKinds, p.withDefaults().Kind):
		return invalid(ErrInvalidProducer, "producer kind %s must be user, agent or service", errcode.Quote(string(p.Kind)))
	}
	return nil
}

func (c Causation) check() error {
	switch {
	case c == Causation{}:
		return nil
	case !c.Topic.IsValid():
		return invalid(ErrInvalidCausation, "causation needs a topic")
	case c.Sequence < 0:
		return invalid(ErrInvalidCausation, "the causation's sequence starts at 1, not %d", c.Sequence)
	}
	return checkID(ErrInvalidCausation, "the causation's message_id", c.MessageID, maxMessageID)
}

func checkAttributes(attributes map[string]string) error {
	if len(attributes) == 0 {
		return nil
	}
	for key, value := range attributes {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return invalid(ErrInvalidAttributes, "attribute %s needs a name, and name and value must be UTF-8", errcode.Quote(key))
		}
	}
	if size := len(encodeAttributes(attributes)); size > maxAttributes {
		return invalid(ErrInvalidAttributes, "attributes take %d bytes in URL-query form and the limit is %d", size, maxAttributes)
	}
	return nil
}

func (d DataRef) check(payload []byte) error {
	if d.IsZero() {
		return nil
	}
	var problem string
	u, urlErr := url.Parse(d.URL)
	sum, hashErr := hex.DecodeString(strings.TrimPrefix(d.ContentHash, hashPrefix))
	switch {
	case len(payload) > 0:
		problem = "stands in place of the payload, so give only one of them"
	case urlErr != nil || !u.IsAbs() || len(d.URL) > maxURL || !utf8.ValidString(d.URL):
		problem = fmt.Sprintf("needs an absolute url of at most %d bytes", maxURL)
	case d.SizeBytes < 0:
		problem = "has a negative size_bytes"
	case hashErr != nil || len(sum) != 32:
		problem = `needs a content_hash of "sha256:" and 64 hex digits`
	default:
		return nil
	}
	return invalid(ErrInvalidDataRef, "data_ref %s", problem)
}
