package codec

import (
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// A Form is a way to write a value as JSON. Callers choose between [PlainJSON] and [AvroJSON].
type Form uint8

const (
	// noJSON makes the walker validate without writing anything.
	noJSON Form = iota
	// PlainJSON is JSON as people write it: times are RFC 3339, decimals are numbers, bytes are base64, and a union's
	// value has a tag only where it needs one. docs/json.md describes it.
	PlainJSON
	// AvroJSON is the specification's JSON encoding: logical types are ignored, bytes are one character each, and every
	// union's value except null has a tag.
	AvroJSON
	// defaultJSON is how a schema writes a field's default. It is like AvroJSON, but a union's value has no tag.
	defaultJSON
)

// AppendJSON validates a binary value of s as [Schema.Validate] does, and appends it to dst as JSON.
// On an error it returns dst at its original length.
func (s *Schema) AppendJSON(dst, data []byte, form Form) ([]byte, error) {
	w := walker{data: data, budget: budgetFor(len(data)), form: form, out: dst}
	if err := w.wholeInput(s.Root); err != nil {
		return dst, payloadError(err)
	}
	return w.out, nil
}

// FromJSON encodes a JSON text as a valid binary value of s. A missing field takes its default. FromJSON refuses
// what it would have to drop or guess, and rounds nothing but floats and doubles.
//
// If the result would take more than limit bytes, the error matches errcode.TooLarge. Any other error matches
// errcode.InvalidPayload and names the field, or the line and column if the text is not JSON.
func (s *Schema) FromJSON(text []byte, form Form, limit int) ([]byte, error) {
	v, err := jsontext.Parse(text)
	if err != nil {
		return nil, errcode.InvalidPayload.Errorf("invalid payload: not JSON: %w", err)
	}
	defer v.Release()

	likelySize := min(len(v.Source()), limit) // Binary is seldom longer than its JSON.
	e := encoder{form: form, limit: limit, budget: maxBudget, out: make([]byte, 0, likelySize)}
	if err := e.value(s.Root, v, 0); err != nil {
		return nil, payloadError(err)
	}
	// Readers hold binary to limits that the encoder does not apply, such as a budget that depends on its size.
	if err := s.Validate(e.out); err != nil {
		return nil, err
	}
	return e.out, nil
}
