package redisstore

import "fmt"

// This file has the name of every Redis key. docs/storage.md says what each holds. None may change.

// formatKey returns the key of the store's format record.
func (e *engine) formatKey() string { return e.prefix + ":format" }

// partitionKeys are the keys of one partition. They share a hash tag, so a Cluster keeps them
// in one slot and one script may use them all.
type partitionKeys struct {
	base string // what every key starts with

	state        string
	registry     string
	values       string
	topics       string
	shapes       string
	expiry       string
	usage        string
	log          string
	logSteps     string
	sequences    string
	dedup        string
	dedupEntries string
	dedupExpiry  string
	imports      string

	tombstones    string
	historyTopics string
	historyExpiry string

	format1 format1Keys
}

// format1Keys are the keys that format 2 has under other names. See upgrade.go.
type format1Keys struct {
	registry, dedup, dedupExpiry string
}

// keysOf returns the keys of one of a tenant's partitions. The hash tag includes the partition
// count. So if the store is made anew with another count, a server that is still running from
// before cannot write into it.
func (e *engine) keysOf(tenant string, partition int) partitionKeys {
	base := fmt.Sprintf("%s:{%s:%d/%d}:", e.prefix, tenant, partition, e.Partitions())
	return partitionKeys{
		base:          base,
		state:         base + "state",
		registry:      base + "events",
		values:        base + "values",
		topics:        base + "topics",
		shapes:        base + "shapes",
		expiry:        base + "expiry",
		usage:         base + "usage",
		log:           base + "log",
		logSteps:      base + "log-marks",
		sequences:     base + "counters",
		dedup:         base + "dedup",
		dedupEntries:  base + "dedup-entries",
		dedupExpiry:   base + "dedup-expiry",
		imports:       base + "imports",
		tombstones:    base + "tombstones",
		historyTopics: base + "history-topics",
		historyExpiry: base + "history-expiry",
		format1:       format1Keys{registry: base + "registry", dedup: base + "once", dedupExpiry: base + "once-expiry"},
	}
}

// past returns the key of a topic's past changes. Redis goes by a key's first hash tag, so braces in the
// topic do no harm.
func (k *partitionKeys) past(topic string) string { return k.base + "past:" + topic }

// stateKeyPattern returns a pattern for SCAN that matches the state key of every partition of
// every tenant. It also returns the text that comes before the tenant's name in such a key.
func (e *engine) stateKeyPattern() (pattern, beforeTenant string) {
	beforeTenant = e.prefix + ":{"
	return fmt.Sprintf("%s*/%d}:state", beforeTenant, e.Partitions()), beforeTenant
}

// appendQueueKeys appends the keys of a queue, in the order that queue.lua expects.
func (k *partitionKeys) appendQueueKeys(keys []string, id string) []string {
	return k.appendNamedQueueKeys(keys, id, "entries", "schedule", "since", "leased", "lanes", "dead", "dead-list")
}

// appendFormat1QueueKeys appends format 1's names for a queue's first two keys. See upgrade.go.
func (k *partitionKeys) appendFormat1QueueKeys(keys []string, id string) []string {
	return k.appendNamedQueueKeys(keys, id, "items", "due")
}

// appendMovedQueueKeys appends today's names for the keys of appendFormat1QueueKeys.
func (k *partitionKeys) appendMovedQueueKeys(keys []string, id string) []string {
	return append(keys, k.appendQueueKeys(nil, id)[:2]...)
}

func (k *partitionKeys) appendNamedQueueKeys(keys []string, id string, names ...string) []string {
	base := k.base + "queue:" + id + ":"
	for _, name := range names {
		keys = append(keys, base+name)
	}
	return keys
}
