package typed

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/framing"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// An Entry is a decoded value, with its envelope and revision. Its Version is that of
// the schema that wrote the value, which may be another minor than the local schema. If a
// conversion gave the value, its Version and its payload are those of the conversion's result.
type Entry[T any] struct {
	Value T
	statestore.Entry
}

// A Reader decodes the values of one or more majors of a type into T. Every [Type] embeds
// a Reader of its own major, and [AlsoRead] adds others. It is safe for concurrent use.
//
// The store converts a value of any other major, if its registry has a conversion to one of
// the Reader's. That holds for Get, All, Watch, Mirror and Work.
type Reader[T any] struct {
	backend  Backend
	typeName string // the full name without _vN
	majors   []majorDecoder[T]
	fetch    avroenv.Fetcher // may be nil
}

type decoder[T any] func(ctx context.Context, writer *schemareg.Schema, payload []byte) (T, error)

// A majorDecoder decodes the major that its binding reads.
type majorDecoder[T any] struct {
	binding *binding
	decode  decoder[T]
}

// An UnhandledMajorError means that a value is of a major that its reader does not
// handle. Register a conversion, or add that major with [AlsoRead].
// It matches [statestore.ErrMajorMismatch].
type UnhandledMajorError struct {
	Type    string            // the type's full name
	Version schemareg.Version // of the value
	Handled []int             // the reader's majors, in ascending order
}

// Error names the value's version and the reader's majors.
func (e *UnhandledMajorError) Error() string {
	return fmt.Sprintf("the value is a %s %s, and this reader handles only the majors %v",
		e.Type, e.Version, e.Handled)
}

// Unwrap returns [statestore.ErrMajorMismatch].
func (e *UnhandledMajorError) Unwrap() error { return statestore.ErrMajorMismatch }

// AlsoRead returns a Reader that reads everything that r does, and also the major of
// other, whose values it passes through convert. r itself does not change. It is
// [statestore.ErrInvalidRequest] if other is of another type, or of a major that r
// is known to read already.
func AlsoRead[T, Other any](r *Reader[T], other *Type[Other], convert func(Other) (T, error)) (*Reader[T], error) {
	alreadyRead := slices.ContainsFunc(r.majors, func(m majorDecoder[T]) bool {
		return m.binding.sameMajor(other.binding)
	})
	if other.typeName != r.typeName || alreadyRead {
		return nil, errcode.InvalidRequest.Errorf(
			"%s is not a further major of %s", other.binding.local.Root.Name, r.typeName)
	}
	decode := func(ctx context.Context, writer *schemareg.Schema, payload []byte) (T, error) {
		v, err := other.majors[0].decode(ctx, writer, payload)
		if err != nil {
			var zero T
			return zero, err
		}
		return convert(v)
	}
	extended := *r
	extended.majors = append(slices.Clip(r.majors), majorDecoder[T]{binding: other.binding, decode: decode})
	return &extended, nil
}

// WithFetcher returns a Reader that calls fetch for a payload that is kept behind a
// DataRef, and checks the size, the hash and the schema of what it gets. A Reader without
// a fetcher fetches nothing, and reports such a value as [statestore.ErrUnsupportedFormat].
func (r *Reader[T]) WithFetcher(fetch avroenv.Fetcher) *Reader[T] {
	fetching := *r
	fetching.fetch = fetch
	return &fetching
}

// Get returns a topic's value, or [statestore.ErrTopicNotFound] if it has none. For a
// value that cannot be decoded, it returns what [Reader.DecodeEntry] does.
func (r *Reader[T]) Get(ctx context.Context, topic topicpath.Topic) (Entry[T], error) {
	entry, err := r.backend.Get(ctx, topic)
	if err != nil {
		return Entry[T]{}, err
	}
	decoded, err := r.DecodeEntry(ctx, entry)
	backend, canConvert := r.backend.(convertingGetter)
	if !canConvert || !isOtherMajor(err) {
		return decoded, err
	}
	// Only now does the get name the majors, because plain gets share their requests.
	converted, err := backend.GetAs(ctx, topic, r.knownMajors())
	if errors.Is(err, statestore.ErrTopicNotFound) {
		return Entry[T]{}, err
	}
	if err != nil {
		return decoded, err
	}
	return r.DecodeEntry(ctx, converted)
}

// All yields the values that match, in order of topic. The zero pattern matches every
// topic. A value that cannot be decoded comes with its envelope and an error, and the
// rest still follow. If the listing itself fails, that error comes last, with a zero Entry.
//
// A damaged value comes a little out of order, with only its topic and [statestore.ErrDamaged].
// So does a value on which a conversion fails, with its topic, its revision and that error.
func (r *Reader[T]) All(ctx context.Context, match topicpath.Pattern) iter.Seq2[Entry[T], error] {
	return r.AllWhere(ctx, match, "")
}

// AllWhere is [Reader.All] for only the values for which an expression is true, such as
// "value.percent < 20". [statestore.ListOptions] says what the expression sees. It sees a value
// after a registered conversion, but before the function of [AlsoRead]. A value of another major
// that cannot be converted comes with only its topic, its revision and [statestore.ErrMajorMismatch].
func (r *Reader[T]) AllWhere(ctx context.Context, match topicpath.Pattern, where string) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		majors, err := r.findMajors(ctx)
		if err != nil {
			yield(Entry[T]{}, err)
			return
		}
		opts := statestore.ListOptions{Match: match, Where: where, Limit: statestore.MaxPageEntries, As: majors}
		for {
			page, err := r.backend.List(ctx, opts)
			if err != nil {
				yield(Entry[T]{}, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(r.DecodeEntry(ctx, entry)) {
					return
				}
			}
			for _, topic := range page.Damaged {
				damaged := Entry[T]{Entry: statestore.Entry{Envelope: avroenv.Envelope{Topic: topic}}}
				if !yield(damaged, errcode.Damaged.Errorf("the stored value of %s is damaged", topic)) {
					return
				}
			}
			for _, value := range page.Unreadable {
				entry := statestore.Entry{Envelope: avroenv.Envelope{Topic: value.Topic}, Revision: value.Revision}
				if !yield(Entry[T]{Entry: entry}, value.Cause) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			opts.Cursor = page.Next
		}
	}
}

// Decode reads a binary envelope, a single-object message or a Confluent frame that did not
// come from the store. The result's Revision is 0, and only an envelope has a topic.
func (r *Reader[T]) Decode(ctx context.Context, message []byte) (Entry[T], error) {
	if avroenv.IsConfluent(message) {
		return r.decodeFrame(ctx, message)
	}
	fp, payload, err := avroenv.ParseSingleObject(message)
	if err != nil {
		return Entry[T]{}, err
	}
	var env avroenv.Envelope
	if fp != avroenv.SchemaFingerprint() {
		env = avroenv.Envelope{Fingerprint: fp, Payload: slices.Clone(payload)}
	} else if err := env.UnmarshalBinary(message); err != nil {
		return Entry[T]{}, err
	}
	return r.DecodeEntry(ctx, statestore.Entry{Envelope: env})
}

func (r *Reader[T]) decodeFrame(ctx context.Context, frame []byte) (Entry[T], error) {
	// Backend lacks the method, so that programs' own backends keep compiling.
	ids, ok := r.backend.(framing.Lookup)
	if !ok {
		return Entry[T]{}, errcode.UnsupportedFormat.Errorf(
			"a Confluent frame needs a backend with the method SchemaByID, such as a client or a store")
	}
	var entry statestore.Entry
	if err := framing.Open(ctx, ids, slices.Clone(frame), &entry.Envelope); err != nil {
		return Entry[T]{}, err
	}
	decoded, err := r.DecodeEntry(ctx, entry)
	return decoded, framing.WithID(err, frame)
}

// DecodeEntry decodes the payload of an entry, such as one from GetBatch. A value of
// another type is [statestore.ErrTypeMismatch], and a value of another major is an
// [UnhandledMajorError]: DecodeEntry runs no registered conversion. With an error, the
// result still has everything but its Value.
func (r *Reader[T]) DecodeEntry(ctx context.Context, entry statestore.Entry) (Entry[T], error) {
	decoded := Entry[T]{Entry: entry}
	err := r.decode(ctx, &decoded)
	if err != nil && entry.Envelope.Topic.IsValid() {
		err = fmt.Errorf("%s: %w", entry.Envelope.Topic, err)
	}
	return decoded, err
}

// decode fills in e's Value, Type and Version from its envelope.
func (r *Reader[T]) decode(ctx context.Context, e *Entry[T]) error {
	writer, err := r.backend.Schema(ctx, e.Envelope.Fingerprint)
	if err != nil {
		return err
	}
	e.Type = writer.Type()
	e.Version = writer.Version()
	if e.Type != r.typeName {
		return errcode.TypeMismatch.Errorf("the value is a %s, and this reader is for %s", writer, r.typeName)
	}
	decode, err := r.decoderFor(ctx, writer)
	if err != nil {
		return err
	}
	payload, err := r.payloadOf(ctx, &e.Envelope)
	if err != nil {
		return err
	}
	e.Value, err = decode(ctx, writer, payload)
	return err
}

// payloadOf returns an envelope's payload, and fetches it if it is kept elsewhere.
func (r *Reader[T]) payloadOf(ctx context.Context, env *avroenv.Envelope) ([]byte, error) {
	switch {
	case env.DataRef.IsZero():
		return env.Payload, nil
	case r.fetch == nil:
		return nil, errcode.UnsupportedFormat.Errorf(
			"the value is kept elsewhere, behind a data_ref; read it with WithFetcher")
	}
	return env.DataRef.Fetch(ctx, r.fetch)
}

// decoderFor returns the decoder of the writer's major. It prefers a decoder whose major
// is certain to a decoder whose major is only inferred.
func (r *Reader[T]) decoderFor(ctx context.Context, writer *schemareg.Schema) (decoder[T], error) {
	var inferred decoder[T]
	var otherMajors []int
	for _, m := range r.majors {
		major, certain, err := m.binding.findMajor(ctx, writer.Fingerprint())
		switch {
		case err != nil:
			return nil, err
		case major != writer.Version().Major:
			otherMajors = append(otherMajors, major)
		case certain:
			return m.decode, nil
		case inferred == nil:
			inferred = m.decode
		}
	}
	if inferred != nil {
		return inferred, nil
	}
	slices.Sort(otherMajors)
	return nil, &UnhandledMajorError{
		Type:    writer.Type(),
		Version: writer.Version(),
		Handled: slices.Compact(otherMajors),
	}
}
