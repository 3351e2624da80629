// Package storage is the contract between the store and its engines. The engines
// are in statestore/redisstore and statestore/boltstore, and storagetest is the
// suite that both must pass. docs/storage.md describes what they store.
//
// An engine knows nothing of Avro. It divides a tenant's topics among a fixed
// number of partitions, and keeps these for each partition:
//
//   - a [Record] for each topic that has a value
//   - two ordered indexes of the topics (see [Index])
//   - the expiry time of each value that has one
//   - the usage: how many values have each schema fingerprint
//   - a change log (see [LogEntry])
//   - a copy of the schema registry (see [RegistryLog])
//   - a history for each topic that is to have one (see [Histories])
//   - a queue for each subscription (see [Queues])
//
// [Engine.Commit] changes a value and everything that depends on the value in one
// atomic step, after it has checked the guards of an [Op]. Nothing is atomic
// across partitions.
//
// An engine's error matches errcode.Unavailable if nothing was written,
// errcode.OutcomeUnknown if something may have been written, and errcode.Damaged
// if stored data does not parse.
//
// Unless a method says otherwise, its limits must be positive and its lists of
// work must not be empty. Times are Unix milliseconds by the engine's clock, which
// on Redis is the Redis server's.
package storage

import (
	"context"
	"errors"
	"hash/crc32"
	"time"

	"github.com/statestored/statestored/topicpath"
)

// An Engine holds one tenant's data. It is safe for concurrent use, and on Redis
// several engines may share the same data. The caller may keep what an engine
// returns, but must not change it.
type Engine interface {
	RegistryLog
	Queues
	Histories
	Imports
	Polls
	Repairs

	// Tenant returns the engine of the named tenant, and creates the tenant's
	// partitions if they do not exist. The two engines share their connections or
	// their file, so closing either closes both.
	Tenant(ctx context.Context, name string) (Engine, error)
	// Tenants returns the names of all the tenants in the store, sorted.
	Tenants(ctx context.Context) ([]string, error)

	// Commit runs transactions in order, with at most MaxCommitOps operations in
	// all. Each transaction is applied whole or not at all, and sees the changes of
	// the earlier ones. All the changes become one entry of the change log.
	//
	// If an operation's topic holds an expired value, Commit removes that value
	// first, even if the transaction then fails. Only an operation whose verdict is
	// RegistryChanged leaves an expired value in place.
	//
	// results[i][j] is the outcome of txns[i][j].
	Commit(ctx context.Context, partition int, txns []Txn) (results [][]Result, err error)
	// Get returns the topics' records as they were at one instant. A topic whose
	// value is absent or has expired gets the zero Record.
	Get(ctx context.Context, partition int, topics []topicpath.Topic) ([]Record, error)
	// GetWithin is Get with a limit for each record. In place of a larger record it
	// returns only the size, in Withheld, and may do so even if the value has expired.
	GetWithin(ctx context.Context, partition int, reads []Read) ([]Record, error)
	// Scan reads part of an index at one instant. It leaves out expired values.
	Scan(ctx context.Context, partition int, scan Scan) (ScanResult, error)

	// Head returns the ID of the last entry of the change log. If there has been no
	// entry yet, it returns the Prev that the first entry will have.
	Head(ctx context.Context, partition int) (int64, error)
	// Changes returns up to MaxChanges of the retained log entries whose IDs are
	// above after, oldest first. It stops after the entry that brings their total
	// size to maxBytes. Each engine measures an entry in its own encoding.
	Changes(ctx context.Context, partition int, after int64, maxBytes int) ([]LogEntry, error)
	// AwaitChanges is Changes for the one reader that tails a partition. If there
	// is no entry above after, it waits for one, and returns nothing once wait has
	// passed. The wait must be at most MaxAwait. Only the limits of the log itself
	// bound the size of the answer.
	AwaitChanges(ctx context.Context, partition int, after int64, wait time.Duration) ([]LogEntry, error)

	// Sweep finds up to limit values that have expired, but does not remove them:
	// the caller does that by committing a Check of each. Sweep also frees the dedup
	// keys of up to limit topics whose dedup windows have all passed, and finds up to
	// limit topics whose histories need a trim by age.
	Sweep(ctx context.Context, partition, limit int) (SweepResult, error)
	// Usage returns how many stored values have each fingerprint. An expired value
	// counts until a Commit removes it.
	Usage(ctx context.Context, partition int) (map[string]int64, error)

	// Inspect returns everything that is stored for the topics above after, in order
	// and at one instant, including values that are expired or damaged. It stops
	// after limit topics, or after the record that brings the records' total size to
	// maxBytes. An empty answer means that no topic follows.
	Inspect(ctx context.Context, partition int, after string, limit, maxBytes int) ([]InspectedTopic, error)
	// Sizes counts the parts of a partition at one instant.
	Sizes(ctx context.Context, partition int) (PartitionSizes, error)
	// Probe returns nil if the partition would accept a write now. It changes nothing.
	Probe(ctx context.Context, partition int) error

	// Close releases the connections or the file, which all the tenants' engines
	// share. Later calls fail with errcode.Unavailable.
	Close() error
}

// A Read is one topic of [Engine.GetWithin].
type Read struct {
	Topic topicpath.Topic
	// MaxBytes limits the record's size, or is 0 for no limit. An engine may count the record's header too.
	MaxBytes int
	// Lenient lets an engine return a larger record, if it has fetched that record anyway.
	Lenient bool
}

// Limit returns the record, or only its size if that exceeds MaxBytes.
func (r Read) Limit(record Record) Record {
	if size := record.Size(); r.MaxBytes > 0 && size > r.MaxBytes {
		return Record{Withheld: size}
	}
	return record
}

// MaxAwait is the longest wait of [Engine.AwaitChanges].
const MaxAwait = 30 * time.Second

// ErrGone is matched by the errors of an engine whose data has vanished, as when
// Redis restarts empty.
var ErrGone = errors.New("the store is no longer there")

// A SweepResult is what [Engine.Sweep] found. It also carries the partition's head
// and registry hash, so that periodic upkeep needs no second call to notice that
// storage has lost writes.
type SweepResult struct {
	// Expired are topics whose values have expired, the earliest expiry first.
	Expired []topicpath.Topic
	// AgedHistories are the topics whose histories need a trim by age. UpdateHistories does that.
	AgedHistories []string
	// More reports that a limit was reached, so another Sweep may find more to do.
	More         bool
	Head         int64
	RegistryHash RegistryHash
}

// PartitionOf returns the partition that holds all the topics of a root entity.
// The result is part of the storage format and must never change.
func PartitionOf(root topicpath.Entity, partitions int) int {
	if partitions == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(root.String())) % uint32(partitions))
}
