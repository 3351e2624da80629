package tenant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// MaxRevision is the highest revision: the largest integer that JavaScript and Lua hold exactly.
const MaxRevision = 1<<53 - 1

// A Value is a decoded record. It has the fields of statestore.Entry, and converts to one.
type Value struct {
	Envelope  avroenv.Envelope
	Revision  int64
	Type      string
	Version   schemareg.Version
	ExpiresAt time.Time
	StoredAt  time.Time
	WrittenBy string
}

// Decode decodes a topic's record. The zero record is errcode.TopicNotFound.
func (t *Tenant) Decode(ctx context.Context, topic topicpath.Topic, record storage.Record) (Value, error) {
	if record.Damaged != nil {
		return Value{}, t.damaged(topic, "its record does not parse or fails its checksum")
	}
	if record.Revision == 0 {
		return Value{}, errcode.TopicNotFound.Errorf("%s holds no value", topic)
	}
	value := Value{Revision: record.Revision, StoredAt: time.UnixMilli(record.StoredAt).UTC(), WrittenBy: record.WrittenBy}
	if record.ExpiresAt != 0 {
		value.ExpiresAt = time.UnixMilli(record.ExpiresAt).UTC()
	}
	if err := value.Envelope.UnmarshalBinary(record.Body); err != nil {
		return Value{}, t.damaged(topic, err.Error())
	}
	if value.Envelope.Topic != topic {
		return Value{}, t.damaged(topic, "its record is that of another topic")
	}
	writer, err := t.WriterSchema(ctx, topic, value.Envelope.Fingerprint)
	if err != nil {
		return Value{}, fmt.Errorf("reading %s: %w", topic, err)
	}
	value.Type = writer.Type()
	value.Version = writer.Version()
	return value, nil
}

// A Change is a decoded put or removal.
type Change struct {
	// Value has only its topic and its revision if the change is a removal.
	Value   Value
	Removal storage.Removal // 0 for a put
	// Damage is set by [Tenant.DecodeOrMark]. Value then has only its topic, and its revision if that is known.
	Damage error
}

// DecodeChange decodes a change from the change log or from a queue.
func (t *Tenant) DecodeChange(ctx context.Context, change storage.Change) (Change, error) {
	if change.Removal != 0 {
		removed := Value{Envelope: avroenv.Envelope{Topic: change.Topic}, Revision: change.Record.Revision}
		return Change{Value: removed, Removal: change.Removal}, nil
	}
	value, err := t.Decode(ctx, change.Topic, change.Record)
	return Change{Value: value}, err
}

// WriterSchema returns the schema of a stored value. After a failover, the topic's
// partition may be the only place that still has the schema, so it looks there too.
func (t *Tenant) WriterSchema(
	ctx context.Context, topic topicpath.Topic, fp fingerprint.Fingerprint,
) (*schemareg.Schema, error) {
	writer, err := t.Registry.Schema(ctx, fp)
	if !errors.Is(err, errcode.SchemaNotFound) {
		return writer, err
	}
	if err := t.PartitionOf(topic).AlignRegistry(ctx); err != nil {
		return nil, err
	}
	return t.Registry.Schema(ctx, fp)
}

// FetchRecords reads the record of each item that a scan found without records.
// An item whose value has gone since then keeps the zero record.
func (t *Tenant) FetchRecords(ctx context.Context, items []storage.Item) error {
	topics := scan.Topics(items)
	reads := make([]PendingRead, len(topics))
	for i, topic := range topics {
		reads[i] = t.QueueRead(ctx, storage.Read{Topic: topic})
	}
	for _, read := range reads {
		read.Start()
	}
	for i, read := range reads {
		record, err := read.Wait(ctx)
		if err != nil {
			return err
		}
		items[i].Record = record
	}
	return nil
}

// DecodeItem decodes the record of an item that a scan found, as [Tenant.DecodeOrMark] does.
func (t *Tenant) DecodeItem(ctx context.Context, item storage.Item) (Change, error) {
	return t.DecodeOrMark(ctx, storage.Change{Topic: scan.Topic(item), Record: item.Record})
}
