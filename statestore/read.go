package statestore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// An Entry is a stored value.
type Entry struct {
	Envelope avroenv.Envelope
	// Revision is below 2^53, grows with each change to the topic, and is never reused.
	Revision int64
	// Type and Version are those of Envelope.Fingerprint.
	Type    string
	Version schemareg.Version
	// ExpiresAt is by the storage's clock; zero for never.
	ExpiresAt time.Time
}

func checkTopic(topic topicpath.Topic) error {
	if !topic.IsValid() {
		return errcode.InvalidTopic.Errorf("the topic is missing")
	}
	return nil
}

// Get returns a topic's value, or ErrTopicNotFound.
func (s *Store) Get(ctx context.Context, topic topicpath.Topic) (Entry, error) {
	if err := checkTopic(topic); err != nil {
		return Entry{}, err
	}
	record, err := s.partitionOf(topic).get(ctx, topic)
	if err != nil {
		return Entry{}, err
	}
	return s.entry(ctx, topic, record)
}

func (s *Store) entry(ctx context.Context, topic topicpath.Topic, record storage.Record) (Entry, error) {
	if record.Revision == 0 {
		return Entry{}, errcode.TopicNotFound.Errorf("%s holds no value", topic)
	}
	e := Entry{Revision: record.Revision}
	if record.ExpiresAt != 0 {
		e.ExpiresAt = time.UnixMilli(record.ExpiresAt).UTC()
	}
	if err := e.Envelope.UnmarshalBinary(record.Body); err != nil {
		return Entry{}, errcode.Internal.Errorf("the stored value of %s is damaged: %v", topic, err)
	}
	writer, err := s.registry.Schema(ctx, e.Envelope.Fingerprint)
	if err != nil {
		return Entry{}, fmt.Errorf("reading %s: %w", topic, err)
	}
	e.Type, e.Version = writer.Type(), writer.Version()
	return e, nil
}

// Resolve rewrites entries in place as values of a reader's schema. as is a
// fingerprint, or a version of each entry's own type: "1.2", "1" for that major's
// newest minor, or "latest". Another major is ErrMajorMismatch.
func (s *Store) Resolve(ctx context.Context, entries []Entry, as string) error {
	readers := map[string]*schemareg.Schema{}
	for i := range entries {
		e := &entries[i]
		var err error
		if readers[e.Type] == nil {
			readers[e.Type], err = s.reader(ctx, e, as)
		}
		if err == nil {
			err = s.resolve(ctx, e, readers[e.Type])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.Envelope.Topic, err)
		}
	}
	return nil
}

func (s *Store) reader(ctx context.Context, e *Entry, as string) (*schemareg.Schema, error) {
	// A fingerprint may drop its leading zeros, but hardly so many as to pass for a major.
	const longestMajor = 9
	if len(as) <= longestMajor || strings.Contains(as, ".") {
		return s.registry.Version(ctx, e.Type, as)
	}
	fp, err := fingerprint.Parse(as)
	if err != nil {
		return nil, err
	}
	return s.registry.Schema(ctx, fp)
}

func (s *Store) resolve(ctx context.Context, e *Entry, reader *schemareg.Schema) error {
	env := &e.Envelope
	if !env.DataRef.IsZero() {
		return errcode.UnsupportedFormat.Errorf("the value is kept elsewhere, behind a data_ref, so it cannot be resolved here")
	}
	writer, err := s.registry.Schema(ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	payload, err := reader.Resolve(writer, env.Payload)
	if err == nil {
		env.Payload, env.Fingerprint, e.Version = payload, reader.Fingerprint(), reader.Version()
	}
	return err
}
