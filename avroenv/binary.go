package avroenv

import (
	"maps"
	"slices"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/schemas"
)

// Every write and read converts an envelope, so this file encodes Envelope_v1 by hand, and unmarshal.go decodes it.
// The order of the fields is that of schemas/Envelope_v1.avsc.

var envelopeSchema = codec.MustParse(schemas.Text("Envelope_v1"))

// An optional field is a union of null and the field's type. These are the indexes of its branches.
const (
	nullBranch  = 0
	valueBranch = 1
)

// SchemaFingerprint returns the fingerprint of Envelope_v1 itself, which every binary envelope starts with.
// Compare it with the result of [ParseSingleObject] to tell an envelope from a bare value.
func SchemaFingerprint() fingerprint.Fingerprint { return fingerprint.FromUint64(envelopeSchema.CRC64) }

// MarshalBinary returns e as an Envelope_v1 in Avro's single-object encoding. Equal envelopes give equal bytes.
// It fails if [Envelope.Validate] does.
func (e Envelope) MarshalBinary() ([]byte, error) {
	const usualMetadataSize = 64
	return e.AppendBinary(make([]byte, 0, len(e.Payload)+len(e.Topic.String())+usualMetadataSize))
}

// AppendBinary appends to dst what [Envelope.MarshalBinary] returns. On an error it returns dst unchanged.
func (e Envelope) AppendBinary(dst []byte) ([]byte, error) {
	if err := e.validate(); err != nil {
		return dst, err
	}
	w := binaryWriter(AppendSingleObject(dst, SchemaFingerprint(), nil))
	w.string(e.Topic.String())
	w.fingerprint(e.Fingerprint)
	w.bytes(e.Payload)
	w.optionalString(e.MessageID)
	w.optionalTime(e.ProducedAt)
	w.optionalProducer(e.Producer)
	w.optionalLong(e.Sequence)
	w.optionalCausation(e.Causation)
	w.optionalString(e.CorrelationID)
	w.optionalString(e.SessionID)
	w.attributes(e.Attributes)
	w.optionalLong(e.TTL.Milliseconds())
	w.optionalDataRef(e.DataRef)
	return w, nil
}

// A binaryWriter appends Avro binary to itself. Its optional methods write null for a zero value.
type binaryWriter []byte

// branch writes the index of a union's branch, which takes one byte.
func (w *binaryWriter) branch(index byte) { *w = append(*w, index<<1) }

func (w *binaryWriter) long(n int64)    { *w = codec.AppendLong(*w, n) }
func (w *binaryWriter) string(s string) { *w = codec.AppendBytes(*w, s) }
func (w *binaryWriter) bytes(b []byte)  { *w = codec.AppendBytes(*w, b) }

func (w *binaryWriter) fingerprint(fp fingerprint.Fingerprint) {
	b := fp.Bytes()
	*w = append(*w, b[:]...)
}

func (w *binaryWriter) optionalString(s string) {
	if s == "" {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.string(s)
}

func (w *binaryWriter) optionalLong(n int64) {
	if n == 0 {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.long(n)
}

func (w *binaryWriter) optionalTime(t time.Time) {
	if t.IsZero() {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.long(t.UnixMilli())
}

func (w *binaryWriter) optionalProducer(p Producer) {
	if p.ID == "" {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.string(p.ID)
	w.long(int64(slices.Index(producerKinds, p.withDefaultKind().Kind)))
}

func (w *binaryWriter) optionalCausation(c Causation) {
	if !c.Topic.IsValid() {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.string(c.Topic.String())
	w.optionalLong(c.Sequence)
	w.optionalString(c.MessageID)
}

func (w *binaryWriter) optionalDataRef(d DataRef) {
	if d.IsZero() {
		w.branch(nullBranch)
		return
	}
	w.branch(valueBranch)
	w.string(d.URL)
	w.long(d.SizeBytes)
	w.string(d.ContentHash)
}

// attributes writes an Avro map. It sorts the keys, so that equal maps give equal bytes.
func (w *binaryWriter) attributes(attributes map[string]string) {
	if len(attributes) > 0 {
		w.long(int64(len(attributes)))
		for _, key := range slices.Sorted(maps.Keys(attributes)) {
			w.string(key)
			w.string(attributes[key])
		}
	}
	w.long(0) // An empty block ends the map.
}
