package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/keys"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
)

// This file says what counts as damage, for an export, a verification and a repair alike.

// isOutage reports whether an error is a failure to ask storage, and so no fault of what is stored.
func isOutage(err error) bool {
	return errors.Is(err, errcode.Unavailable) || errors.Is(err, errcode.OutcomeUnknown)
}

// A registryFault says that a record is sound, but that the registry lacks its schema or disagrees with it.
// A repair must keep such a record.
type registryFault struct{ error }

func (f registryFault) Unwrap() error { return f.error }

func isRegistryFault(err error) bool { return errors.As(err, new(registryFault)) }

// A storedValue is a record whose envelope and schema are known.
type storedValue struct {
	record   storage.Record
	envelope avroenv.Envelope
	writer   *schemareg.Schema
}

// readValue returns the first thing that is wrong with a topic's record, but does not look into its
// payload. The result has the record even then, if that parses.
func readValue(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, stored storage.InspectedTopic,
) (v storedValue, err error) {
	if len(stored.Record) == 0 {
		return v, errors.New("it is in the index, but has no value")
	}
	v.record, err = storage.ParseRecord(stored.Record)
	if err != nil {
		return v, err
	}
	if v.record.Revision > tenant.MaxRevision {
		return v, fmt.Errorf("its revision %d is out of range", v.record.Revision)
	}
	if err := v.envelope.UnmarshalBinary(v.record.Body); err != nil {
		return v, err
	}
	topic, fingerprint := v.envelope.Topic, v.envelope.Fingerprint
	if topic.String() != stored.Topic || t.PartitionOf(topic) != p {
		return v, fmt.Errorf("it holds the envelope of %s, which belongs elsewhere", topic)
	}
	if v.record.Fingerprint != fingerprint.String() {
		return v, fmt.Errorf("it is filed as %s, but was written as %s", errcode.Quote(v.record.Fingerprint), fingerprint)
	}
	v.writer, err = t.WriterSchema(ctx, topic, fingerprint)
	if errors.Is(err, errcode.SchemaNotFound) {
		err = fmt.Errorf("%w; %s", err, v.versionToRegister())
	}
	if err != nil {
		return v, registryFault{err}
	}
	if v.record.SchemaName == keys.SchemaName(v.writer) {
		return v, nil
	}
	err = fmt.Errorf("it is filed as %s, but is a %s", errcode.Quote(v.record.SchemaName), v.writer)
	if v.record.Format1 { // No checksum vouches for the name.
		return v, err
	}
	return v, registryFault{fmt.Errorf("%w by the registry; %s", err, v.versionToRegister())}
}

// versionToRegister says which version the value's schema had when the value was stored.
func (v *storedValue) versionToRegister() string {
	typ, major := avroname.CutMajor(v.record.SchemaName)
	return fmt.Sprintf("its schema must be registered as version %d.x of %s", major, errcode.Quote(typ))
}

// checkPayload returns an error if the payload does not decode.
func (v *storedValue) checkPayload() error {
	if !v.envelope.DataRef.IsZero() { // The payload is not in the store.
		return nil
	}
	_, err := v.writer.AppendJSON(nil, v.envelope.Payload, schemareg.PlainJSON)
	return err
}

// readSoundValue is readValue, followed by checkPayload if the record has no checksum to vouch for it.
func readSoundValue(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, stored storage.InspectedTopic,
) (storedValue, error) {
	v, err := readValue(ctx, t, p, stored)
	if err == nil && v.record.Format1 {
		err = v.checkPayload()
	}
	return v, err
}

// checkDeadLetter returns an error if the value in a dead letter is damaged.
func checkDeadLetter(ctx context.Context, t *tenant.Tenant, letter storage.Delivery) error {
	if letter.Removal != 0 {
		return nil
	}
	_, err := t.DecodeChange(ctx, letter.Change)
	return err
}
