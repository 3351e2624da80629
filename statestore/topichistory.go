package statestore

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/topicpath"
)

// A Change is one step in a topic's history.
type Change struct {
	// Kind is EventPut or EventDelete. It is EventUnreadable for a change that is damaged, or on which
	// a conversion has failed.
	Kind EventKind
	// Entry is the value that was put. For the other kinds it has only the topic, the Revision and StoredAt.
	// Damage may have destroyed those two as well.
	Entry Entry
	// Expired is true for an EventDelete whose value reached the end of its TTL.
	Expired bool
	// Actor is who made the change. For a put, that is Entry.WrittenBy or else the producer. For a delete, it is
	// the token's identity, "anonymous" on a server without authentication, or "local" in the library.
	// An expiry has no actor.
	Actor string
	// Cause is why an EventUnreadable cannot be read.
	Cause error
}

// HistoryOptions ask for one page of a topic's history. The zero value asks for the newest changes.
type HistoryOptions struct {
	// Since, unless it is zero, leaves out the changes that were stored before it. A value that an import put in
	// place of another change counts from the time of the import, although it keeps its own StoredAt.
	Since time.Time
	// Limit is the most changes in the page, up to MaxPageEntries. 0 stands for 100.
	Limit int
	// Cursor is the Next of the page before, or "" for the first page.
	Cursor string
	// As, if set, rewrites each value for a reader's schema, as in ListOptions.
	As string
}

// A HistoryPage is part of a topic's history.
type HistoryPage struct {
	// Changes are newest first.
	Changes []Change
	// Next is the next page's Cursor, or "" on the last page. Go on until it is "": a page before the last
	// is short if its values are large.
	Next string
}

// History returns one page of a topic's changes, newest first and starting with the present one. The topic's
// definition says how many are kept, in [schemareg.Definition.History] and HistoryFor. If it keeps none, the
// page has only the topic's value, if there is one. Writes between two pages make no page miss or repeat a change.
func (s *Store) History(ctx context.Context, topic topicpath.Topic, opts HistoryOptions) (HistoryPage, error) {
	if err := s.checkRead(topic); err != nil {
		return HistoryPage{}, err
	}
	limit, err := pageLimit(opts.Limit)
	if err != nil {
		return HistoryPage{}, err
	}
	resolver, err := s.As(ctx, opts.As)
	if err != nil {
		return HistoryPage{}, err
	}
	from, err := decodeHistoryCursor(topic, opts.Cursor)
	if err != nil {
		return HistoryPage{}, err
	}
	stored, err := s.readHistory(ctx, storage.HistoryRead{Topic: topic, From: from, Limit: limit, MaxBytes: MaxPageBytes})
	if err != nil {
		return HistoryPage{}, err
	}

	page := HistoryPage{Next: encodeHistoryCursor(topic, stored.Next)}
	size := 0
	changes := stored.Changes()
	for i, past := range changes {
		if size > MaxPageBytes && past.ReplacedBy != 0 { // Rewriting has made the values grow.
			page.Next = encodeHistoryCursor(topic, past.ReplacedBy)
			break
		}
		if past.Record.Damaged == nil && time.UnixMilli(past.Record.StoredAt).Before(opts.Since) {
			replacedAt, err := s.olderChangeReplacedAt(ctx, topic, changes[i:], stored.Next)
			if err != nil {
				return HistoryPage{}, err
			}
			if time.UnixMilli(replacedAt).Before(opts.Since) {
				page.Next = ""
				break
			}
		}
		change, err := s.decodeChange(ctx, topic, past.Record, resolver)
		if err != nil {
			return HistoryPage{}, err
		}
		size += len(change.Entry.Envelope.Payload)
		page.Changes = append(page.Changes, change)
	}
	return page, nil
}

// olderChangeReplacedAt returns when the change before rest[0] was replaced. rest is the end of a page, and next
// is that page's Next.
//
// The time matters only for a value that an import brought back: that keeps its old StoredAt, but counts from
// the import. For any other change the result may be 0, as it is if the time is not known.
func (s *Store) olderChangeReplacedAt(
	ctx context.Context, topic topicpath.Topic, rest []storage.PastChange, next int64,
) (int64, error) {
	if len(rest) > 1 {
		return rest[1].ReplacedAt, nil
	}
	if next <= rest[0].Record.Revision { // An import replaces a change under a newer revision than its value has.
		return 0, nil
	}
	older, err := s.readHistory(ctx, storage.HistoryRead{Topic: topic, From: next, Limit: 1, MaxBytes: MaxPageBytes})
	if err != nil || len(older.Past) == 0 {
		return 0, err
	}
	return older.Past[0].ReplacedAt, nil
}

// GetAt returns the value that a topic held at a time, by the storage's clock and to the millisecond.
// If the topic is known to have held none, the error is ErrTopicNotFound. If its history does not
// cover that time, the error is ErrHistoryNotKept.
//
// reader, unless it is "", names a schema to rewrite the value in. [Store.As] lists its forms.
func (s *Store) GetAt(ctx context.Context, topic topicpath.Topic, at time.Time, reader string) (Entry, error) {
	if err := s.checkRead(topic); err != nil {
		return Entry{}, err
	}
	resolver, err := s.As(ctx, reader)
	if err != nil {
		return Entry{}, err
	}
	record, err := s.recordAt(ctx, topic, at)
	if err != nil {
		return Entry{}, err
	}
	entry, err := s.decodeKept(ctx, topic, record)
	if err != nil {
		return Entry{}, err
	}
	if err := resolver.Resolve(ctx, &entry); err != nil {
		return Entry{}, err
	}
	return entry, nil
}

// recordAt returns the record of the value that a topic held at a time. It may be damaged.
func (s *Store) recordAt(ctx context.Context, topic topicpath.Topic, at time.Time) (storage.Record, error) {
	const endOfYear9999 = 253402300799999
	millis := min(max(at.UnixMilli(), 1), endOfYear9999) // Nothing was stored before or after.
	stored, err := s.readHistory(ctx, storage.HistoryRead{Topic: topic, At: millis, Limit: 1, MaxBytes: MaxPageBytes})
	if err != nil {
		return storage.Record{}, err
	}
	var record storage.Record
	if changes := stored.Changes(); len(changes) > 0 {
		record = changes[0].Record
	}

	when := at.UTC().Format(time.RFC3339Nano)
	isKnown := record.Exists() && record.StoredAt <= millis || !record.Exists() && millis >= stored.Now
	if !isKnown {
		return storage.Record{}, errcode.HistoryNotKept.Errorf(
			"the history of %s does not cover %s; its definition's history and history_for say how much is kept",
			topic, when)
	}
	if record.Removal() != 0 || !record.LiveAt(millis) {
		return storage.Record{}, errcode.TopicNotFound.Errorf("%s held no value at %s", topic, when)
	}
	return record, nil
}

// readHistory makes a read within the limits of the topic's definition.
func (s *Store) readHistory(ctx context.Context, read storage.HistoryRead) (storage.HistoryPage, error) {
	if err := s.tenant.Registry.Refresh(ctx); err != nil { // Another server may just have changed the limits.
		return storage.HistoryPage{}, err
	}
	read.Keep = s.tenant.Rules.Current().HistoryLimits(read.Topic)
	page, err := s.tenant.Engine.History(ctx, s.tenant.PartitionOf(read.Topic).Index, read)
	if !read.Keep.KeepsAny() && !page.Present.LiveAt(page.Now) { // Without history, an expired value is gone at once.
		page.Present = storage.Record{}
	}
	return page, err
}

// decodeKept is decode for a record of a history. A put or a delete is no remedy for damage to that.
func (s *Store) decodeKept(ctx context.Context, topic topicpath.Topic, record storage.Record) (Entry, error) {
	entry, err := s.decode(ctx, topic, record)
	if errors.Is(err, ErrDamaged) {
		err = errcode.Damaged.Errorf("a change in the history of %s is damaged; 'statestored verify' tells more", topic)
	}
	return entry, err
}

// decodeChange decodes a value or a tombstone. A fault of that one change makes it an EventUnreadable.
func (s *Store) decodeChange(
	ctx context.Context, topic topicpath.Topic, record storage.Record, resolver *Resolver,
) (Change, error) {
	var change Change
	change.Entry.Envelope.Topic = topic
	change.Entry.Revision = record.Revision
	if record.Damaged == nil {
		change.Entry.StoredAt = time.UnixMilli(record.StoredAt).UTC()
	}
	if removal := record.Removal(); removal != 0 {
		change.Kind = EventDelete
		change.Expired = removal == storage.Expired
		change.Actor = record.WrittenBy
		return change, nil
	}

	entry, err := s.decodeKept(ctx, topic, record)
	change.Actor = cmp.Or(entry.WrittenBy, entry.Envelope.Producer.ID)
	if err == nil {
		err = resolver.Resolve(ctx, &entry)
	}
	switch {
	case errors.Is(err, ErrDamaged) || errors.Is(err, errConversionFailed):
		change.Kind = EventUnreadable
		change.Cause = err
	case err != nil:
		return Change{}, err
	default:
		change.Kind = EventPut
		change.Entry = entry
	}
	return change, nil
}

// The position in a history's cursor is a storage.HistoryPage.Next.

func encodeHistoryCursor(topic topicpath.Topic, next int64) string {
	if next == 0 {
		return ""
	}
	return cursor.Encode("history "+topic.String(), strconv.FormatInt(next, 10))
}

func decodeHistoryCursor(topic topicpath.Topic, text string) (from int64, err error) {
	position, err := cursor.Decode("history "+topic.String(), text)
	if err != nil || position == "" {
		return 0, err
	}
	next, err := strconv.ParseUint(position, 10, 53)
	if err != nil {
		return 0, errcode.InvalidRequest.Errorf("the cursor %s is not that of a history", errcode.Quote(text))
	}
	return int64(next), nil
}
