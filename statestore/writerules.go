package statestore

import (
	"fmt"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/schemareg"
)

// A sentValue is a put's value as its publisher sent it, before a conversion with OnWrite replaced it.
type sentValue struct {
	writer  *schemareg.Schema
	payload []byte
}

// isConvertedOnWrite reports whether a put that its major refuses can be stored in another major.
// candidates are the minors of that major, or nil if the put was refused for another reason.
func (w *write) isConvertedOnWrite(candidates []*schemareg.Schema) bool {
	if len(candidates) == 0 || !w.op.Envelope.DataRef.IsZero() {
		return false
	}
	stored, _, _ := w.registry.OnWrite(candidates[0]) // convertOnWrite reports any error.
	return stored != nil
}

// convertOnWrite replaces the valid payload of a put in a retired major by the converted one.
func (w *write) convertOnWrite() error {
	env := &w.op.Envelope
	stored, conversion, err := w.registry.OnWrite(w.writer)
	if err != nil {
		return err
	}
	converted, err := conversion.Convert(env.Payload)
	if err != nil {
		return errcode.InvalidPayload.Errorf("major %d is retired; %w", w.writer.Version().Major, err)
	}
	w.sent = &sentValue{writer: w.writer, payload: env.Payload}
	w.writer = stored
	env.Fingerprint = stored.Fingerprint()
	env.Payload = converted
	return nil
}

// mentionConversion adds to the refusal of a converted put that it is about another value than the publisher sent.
// It leaves nil as it is.
func (w *write) mentionConversion(err error) error {
	if err == nil || w.sent == nil {
		return err
	}
	return fmt.Errorf("major %d is retired, so the value was converted to %s: %w",
		w.sent.writer.Version().Major, w.writer, err)
}

// valueAsSent returns the schema and the payload of an encoded put, before any conversion.
func (w *write) valueAsSent() sentValue {
	if w.sent != nil {
		return *w.sent
	}
	return sentValue{writer: w.writer, payload: w.op.Envelope.Payload}
}

// mayChangeMajor reports whether an encoded put may replace a value of another major. It may if it names its version.
// It also may if its major has a conversion with OnWrite, which declares that old publishers are still at work.
// They must not be locked out of the topics that a migration has reached.
func (w *write) mayChangeMajor() bool {
	return w.isPinned || w.registry.HasOnWrite(w.valueAsSent().writer)
}

// checkValue runs the rules of the topic's definition on the value that a put would store.
func (w *write) checkValue() error {
	return w.checkValueAt(time.Now) // The storage's own clock is read only in the commit.
}

// checkValueAt is checkValue with the source of the stored_at that the rules see.
func (w *write) checkValueAt(storedAt func() time.Time) error {
	if !w.rules.HasRules {
		return nil
	}
	env := &w.op.Envelope
	writer := w.writer
	if !env.DataRef.IsZero() {
		writer = nil
	}
	return refusedByRules(w.registry.CheckValue(w.rules.Definition, writer, expression.Input{
		Payload:    env.Payload,
		Topic:      env.Topic,
		Producer:   env.Producer.ID,
		ProducedAt: env.ProducedAt,
		StoredAt:   storedAt(),
	}))
}
