// Package rules is the contract between the schema registry and the store.
//
// The store needs things from the registry that users must not depend on, such as
// the rules for one topic at one instant. Package schemareg implements the interfaces
// here, so none of those things has to be part of its public API.
//
// The type parameter Schema is always *schemareg.Schema. This package cannot name
// that type, because schemareg imports this package.
package rules

import (
	"context"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A Source is one tenant's registry as its store uses it.
type Source[Schema any] interface {
	// Current returns the registry as this process last read it. It does not wait.
	Current() Snapshot[Schema]
	// Align brings this process and one partition's copy of the registry up to date,
	// so that the two have the same hash.
	Align(ctx context.Context, partition int) error
	// Maintain reads the changes of other servers, and retires the definitions whose
	// sunset has come. The store calls it several times a second.
	Maintain(ctx context.Context) error

	// Fingerprints returns the fingerprints of a type, such as Reading, or of one of
	// its majors, such as Reading_v1. The oldest comes first.
	Fingerprints(ctx context.Context, name string) ([]fingerprint.Fingerprint, error)
	// SetDedupWindow sets how long every server remembers a message id.
	// A window of 0 changes nothing.
	SetDedupWindow(ctx context.Context, window time.Duration) error
	// Import brings in the records of another registry's log, as a backup holds them.
	//
	// It returns the store's subscriptions for whose names the backup has a whole backlog,
	// whether or not this call added them.
	//
	// Before each attempt to add subscriptions, it calls beforeAdding with their queue IDs.
	// An error from that ends the import.
	Import(
		ctx context.Context, records [][]byte, beforeAdding func(queueIDs []string) error,
	) ([]ImportedSubscription, error)

	// Subscribe records a new subscription, or changes the lease and the delivery limit
	// of the subscription with that name. It ignores the fields ID and Starting.
	// The event names actor as the author of the change.
	Subscribe(ctx context.Context, actor string, sub Subscription) (created bool, err error)
	// MarkStarted records that a subscription's queue has been given the current values.
	MarkStarted(ctx context.Context, sub Subscription) error
	// Unsubscribe records that a subscription is removed.
	Unsubscribe(ctx context.Context, actor, name string) error
}

// A Snapshot is the registry at one instant. It never changes.
type Snapshot[Schema any] interface {
	// Hash identifies the snapshot. A commit that carries the hash is refused if the
	// registry has changed since, so no value is stored under outdated rules.
	Hash() storage.RegistryHash
	// Records returns the log that the snapshot was built from, without its first
	// skip records.
	Records(skip int) [][]byte

	// ForTopic returns the rules for one topic.
	ForTopic(topic topicpath.Topic) TopicRules
	// HistoryLimits returns how much of a topic's history is kept. ForTopic has the same, and takes longer.
	HistoryLimits(topic topicpath.Topic) storage.HistoryLimits
	// LastHistoryChange returns the sequence of the last event that may have given other limits to a topic
	// that has a history, or 0. It reads through the events.
	LastHistoryChange() int64
	// Writers returns the schemas that a value of the topic may be written in, in the
	// order in which to try them. A valid fingerprint narrows them to that schema. A
	// version such as "1.2" or "1" narrows them to that minor or major. With neither,
	// they are the minors of the type's default major. If their major takes no writes, Writers
	// returns the schemas together with the error.
	Writers(topicRules TopicRules, fp fingerprint.Fingerprint, version string) ([]Schema, error)
	// CheckValue returns errcode.RuleViolated unless a value meets the rules of a definition. It sets in.Schema
	// itself. in.Payload must be valid in writer. writer is nil for a value that is behind a data_ref.
	CheckValue(definition string, writer Schema, in expression.Input) error
	// OnWrite returns the schema in which to store a put whose writer is of a retired major, and the conversion
	// to that schema. stored is nil if no conversions with on_write lead to an active major.
	OnWrite(writer Schema) (stored Schema, conversion expression.Conversion, err error)
	// HasOnWrite reports whether a conversion with on_write starts at a schema's major, retired or not.
	HasOnWrite(writer Schema) bool
	// RedefinedFields returns the paths of the fields that a schema's major shares with its type's default major,
	// but whose values the conversions between the two compute anew. Such a field may have another meaning in each.
	RedefinedFields(schema Schema) (paths []string, defaultMajor int)

	// Converter returns what rewrites payloads of writer as payloads of reader. Within a major,
	// that is Avro's resolution. Between majors, it is the shortest chain of registered
	// conversions. The error is errcode.MajorMismatch if there is no chain, and
	// errcode.TypeMismatch for two types. The call is cheap enough to make for each value.
	Converter(writer, reader Schema) (expression.Conversion, error)
	// ConversionsChangedAt returns the sequence of the last event that changed how values are
	// converted into a major for which isRead is true, or 0 if there was none. The number is
	// the same on every server. A watch must reset when it changes.
	ConversionsChangedAt(isRead func(typ string, major int) bool) int64
	// WithConversion returns a snapshot for a preview: it has one more conversion, or another one between the
	// same two majors, and nothing is registered. The error is that of registering the conversion.
	WithConversion(c Conversion) (Snapshot[Schema], error)
	// CheckActive returns errcode.NotActive unless values may be stored in a schema's major.
	CheckActive(schema Schema) error
	// Superseded returns a channel that is closed when this process has a newer snapshot.
	Superseded() <-chan struct{}

	// NewestMinors returns the newest minor of each major of each type that a pattern's topics can hold.
	NewestMinors(pattern topicpath.Pattern) []Schema
	// Version is schemareg.Registry.Version at this instant.
	Version(typ, selector string) (Schema, error)
	// Codec returns a schema in the form that expressions are compiled against.
	Codec(schema Schema) *codec.Schema

	// Subscription returns the subscription with a name, or errcode.SubscriptionNotFound.
	Subscription(name string) (Subscription, error)
	// Subscriptions returns every subscription, in order of name.
	Subscriptions() []Subscription
	// Queues returns the queue IDs of the subscriptions whose patterns match a topic.
	Queues(topic topicpath.Topic) []string
	// RemovedQueues returns the queue IDs of every removed subscription, oldest first.
	RemovedQueues() []string
}

// A Conversion has the fields of a schemareg.Conversion that decide what a value becomes.
type Conversion struct {
	Type     string
	From, To int
	Fields   map[string]string
	Drops    []string
}

// A Subscription is a schemareg.Subscription together with the state of its queue.
type Subscription struct {
	Name          string
	Pattern       topicpath.Pattern
	Lease         time.Duration
	MaxDeliveries int
	Start         string // a schemareg.Start

	// ID names the queue. A subscription that is removed and made again gets a new ID.
	ID string
	// Starting is true until the current values have been queued.
	Starting bool
}

// Queue returns the subscription's queue, as an engine knows it.
func (s Subscription) Queue() storage.Queue {
	return storage.Queue{ID: s.ID, Lease: s.Lease, MaxDeliveries: s.MaxDeliveries}
}

// An ImportedSubscription is a subscription of the store whose name a backup has too.
type ImportedSubscription struct {
	Subscription
	// GetsOwnValues says that the subscription did not come with the backup's history, and starts
	// from the current values. So its queue is given the values that the store had of its own.
	GetsOwnValues bool
}
