package statestore

import (
	"context"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// An Entry is a stored value. Its payload is in the schema that wrote it, which
// [Store.Schema] returns for Envelope.Fingerprint.
type Entry struct {
	Envelope avroenv.Envelope
	// Revision grows with each change to the topic, is never reused, and is below 2^53.
	// Pass it to IfRevision, to write only if nobody else has.
	Revision int64
	// Type and Version name the schema of Envelope.Fingerprint.
	Type    string
	Version schemareg.Version
	// ExpiresAt is when the value goes, by the storage's clock. It is zero for a value without a TTL.
	ExpiresAt time.Time
	// StoredAt is when the value was committed, by the storage's clock. It is zero in an answer from a server
	// that is too old to tell.
	StoredAt time.Time
	// WrittenBy is the identity of the token that made the write, if that is not Envelope.Producer.
	WrittenBy string
}

// Get returns a topic's value. If the topic holds none, the error is ErrTopicNotFound.
func (s *Store) Get(ctx context.Context, topic topicpath.Topic) (Entry, error) {
	if err := s.checkRead(topic); err != nil {
		return Entry{}, err
	}
	record, err := s.tenant.Get(ctx, topic)
	if err != nil {
		return Entry{}, err
	}
	return s.decode(ctx, topic, record)
}

func (s *Store) checkRead(topic topicpath.Topic) error {
	if !topic.IsValid() {
		return errcode.InvalidTopic.Errorf("the topic is missing")
	}
	return s.policy.CheckRead(topic)
}

func (s *Store) decode(ctx context.Context, topic topicpath.Topic, record storage.Record) (Entry, error) {
	value, err := s.tenant.Decode(ctx, topic, record)
	return Entry(value), err
}

// GetBatch reads up to MaxPageEntries topics, and returns an item for each, in order. Each
// item is what Get would return, so the items need not show one instant. Once the values
// exceed MaxPageBytes, the remaining items are ErrTooLarge, and can be asked for again.
func (s *Store) GetBatch(ctx context.Context, topics []topicpath.Topic) ([]BatchItem[Entry], error) {
	if err := checkBatchCount(len(topics), MaxPageEntries); err != nil {
		return nil, err
	}
	items := make([]BatchItem[Entry], len(topics))
	readable := make([]topicpath.Topic, 0, len(topics))
	for i, topic := range topics {
		items[i].Err = s.checkRead(topic)
		if items[i].Err == nil {
			readable = append(readable, topic)
		}
	}
	results, err := s.tenant.GetBatch(ctx, readable, MaxPageBytes)
	if err != nil {
		return nil, err
	}

	size := 0
	for i := range items {
		item := &items[i]
		if item.Err != nil {
			continue
		}
		if len(results) == 0 {
			item.Err = errBatchFull
			continue
		}
		result := &results[0]
		results = results[1:]
		size += len(result.Record.Body)
		switch {
		case size > MaxPageBytes:
			item.Err = errBatchFull
		case result.Err != nil:
			item.Err = result.Err
		default:
			item.Value, item.Err = s.decode(ctx, topics[i], result.Record)
		}
	}
	return items, nil
}

var errBatchFull = errcode.TooLarge.Errorf("the batch has reached %d bytes; ask for this topic again", MaxPageBytes)

// Deprecation returns when a topic's definition was deprecated, and when it stops taking
// writes. Both times are zero if the topic has no deprecated definition. The answer comes
// from memory, so a change made through another server may take a moment to show.
func (s *Store) Deprecation(topic topicpath.Topic) (deprecatedAt, sunsetAt time.Time) {
	if err := s.checkScope(Check, topic); err != nil {
		return time.Time{}, time.Time{}
	}
	topicRules := s.tenant.Rules.Current().ForTopic(topic)
	return topicRules.DeprecatedAt, topicRules.SunsetAt
}
