package redisstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// The change log is a Redis stream. An entry's stream ID is its ID and this suffix. Its first field
// is "prev", and each further field is a topic, whose value is the stored form of a change.
const streamIDSuffix = "-0"

func (e *engine) Changes(ctx context.Context, partition int, after int64, maxBytes int) ([]storage.LogEntry, error) {
	keys := []string{e.partitions[partition].log}
	reply, err := e.runRepeatable(ctx, changesScript, keys, after, storage.MaxChanges, maxBytes)
	if err != nil {
		return nil, err
	}
	return parseLogEntries(reply)
}

func (e *engine) AwaitChanges(
	ctx context.Context, partition int, after int64, wait time.Duration,
) ([]storage.LogEntry, error) {
	key := e.partitions[partition].log
	blockMillis := max(wait.Milliseconds(), 1) // To Redis, 0 would mean for ever.
	afterID := strconv.FormatInt(after, 10) + streamIDSuffix
	xread := command{"xread", "count", storage.MaxChanges, "block", blockMillis, "streams", key, afterID}
	replies, err := e.tails.read(ctx, key, xread)
	if err != nil {
		return nil, readError(err)
	}
	return parseXRead(asList(replies[0]))
}

// parseXRead reads a reply to XREAD of one stream. That is {{key, entries}}, or nothing if the wait passed.
func parseXRead(streams []any) ([]storage.LogEntry, error) {
	if len(streams) == 0 {
		return nil, nil
	}
	keyAndEntries := asList(streams[0])
	if len(keyAndEntries) != 2 {
		return nil, unexpectedReply("XREAD", streams)
	}
	return parseLogEntries(asList(keyAndEntries[1]))
}

func parseLogEntries(reply []any) ([]storage.LogEntry, error) {
	entries := make([]storage.LogEntry, len(reply))
	for i := range reply {
		var err error
		entries[i], err = parseLogEntry(asList(reply[i]))
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// parseLogEntry reads {stream ID, {"prev", ID, topic, change, topic, change, ...}}.
func parseLogEntry(reply []any) (storage.LogEntry, error) {
	if len(reply) != 2 || len(asList(reply[1])) < 2 {
		return storage.LogEntry{}, unexpectedReply("a read of the change log", reply)
	}
	id, err := parseDecimalText(strings.TrimSuffix(asString(reply[0]), streamIDSuffix))
	if err != nil {
		return storage.LogEntry{}, err
	}
	fields := asList(reply[1])
	prev, err := parseDecimal(fields[1])
	if err != nil {
		return storage.LostLogEntry(id), nil //nolint:nilerr // The entry reports the damage.
	}
	topicsAndChanges := fields[2:]
	changes := make([]storage.StoredChange, len(topicsAndChanges)/2)
	for i := range changes {
		changes[i] = storage.StoredChange{Topic: asString(topicsAndChanges[2*i]), Data: asBytes(topicsAndChanges[2*i+1])}
	}
	return storage.ReadLogEntry(id, prev, changes), nil
}
