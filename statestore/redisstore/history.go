package redisstore

import (
	"context"

	"github.com/statestored/statestored/internal/storage"
)

// This file implements storage.Histories. What a commit does to a history is in archive.lua.

var (
	readHistoryScript       = newScript("common.lua", "past.lua", "history_read.lua")
	unlistedHistoriesScript = newScript("common.lua", "history_unlisted.lua")
	updateHistoriesScript   = newScript("common.lua", "past.lua", "history_update.lua")
	historyTrimmedScript    = newScript("common.lua", "history_trimmed.lua")
)

// maxPastArgument returns the scripts' argument maxPast.
func maxPastArgument(keep storage.HistoryLimits) int {
	if !keep.KeepsAny() {
		return -1
	}
	return keep.MaxPast()
}

func (e *engine) History(ctx context.Context, partition int, read storage.HistoryRead) (storage.HistoryPage, error) {
	k := &e.partitions[partition]
	topic := read.Topic.String()
	reply, err := e.runRepeatable(ctx, readHistoryScript, []string{k.state, k.values, k.tombstones, k.past(topic)},
		topic, maxPastArgument(read.Keep), read.Keep.Age.Milliseconds(), read.From, read.At, read.Limit, read.MaxBytes)
	if err != nil {
		return storage.HistoryPage{}, err
	}
	return parseHistory(reply)
}

func parseHistory(reply []any) (storage.HistoryPage, error) {
	const beforePast = 4
	if len(reply) < beforePast {
		return storage.HistoryPage{}, unexpectedReply("history_read.lua", reply)
	}
	page := storage.HistoryPage{
		Now: asInt(reply[0]), Present: asRecord(reply[1]), Next: asInt(reply[2]), IsTombstone: asInt(reply[3]) == 1,
	}
	for _, stored := range reply[beforePast:] {
		page.Past = append(page.Past, storage.ReadPastChange(asBytes(stored)))
	}
	return page, nil
}

func (e *engine) HistoryTopics(ctx context.Context, partition int, after string, limit int) ([]string, error) {
	reply, err := e.ask(ctx, "zrangebylex", e.partitions[partition].historyTopics, "("+after, "+", "limit", 0, limit)
	return asStrings(reply), err
}

func (e *engine) UnlistedHistories(ctx context.Context, partition int, topics []string) ([]string, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	k := &e.partitions[partition]
	keys := []string{k.historyTopics}
	var args []any
	for _, topic := range topics {
		keys = append(keys, k.past(topic))
		args = append(args, topic)
	}
	reply, err := e.runRepeatable(ctx, unlistedHistoriesScript, keys, args...)
	return asStrings(reply), err
}

func (e *engine) UpdateHistories(
	ctx context.Context, partition int, hash storage.RegistryHash, updates []storage.HistoryUpdate,
) (bool, error) {
	k := &e.partitions[partition]
	keys := []string{k.state, k.values, k.tombstones, k.historyTopics, k.historyExpiry}
	args := []any{string(hash)}
	for _, u := range updates {
		keys = append(keys, k.past(u.Topic))
		var tombstone []byte
		if u.Tombstone.Exists() {
			tombstone = u.Tombstone.Append(nil)
		}
		args = append(args, u.Topic, maxPastArgument(u.Keep), u.Keep.Age.Milliseconds(), u.Keep.TrimInterval(), tombstone)
		args = append(args, len(u.Remove))
		for _, stored := range u.Remove {
			args = append(args, stored)
		}
		args = append(args, len(u.Add))
		for _, change := range u.Add {
			args = append(args, change.Append(nil))
		}
	}
	reply, err := e.runOnce(ctx, updateHistoriesScript, keys, args...)
	if err != nil {
		return false, err
	}
	return parseApplied(reply)
}

// trimmedUpToField is in the state of partition 0.
const trimmedUpToField = "history-trimmed"

func (e *engine) TrimmedUpTo(ctx context.Context) (int64, error) {
	reply, err := e.ask(ctx, "hget", e.partitions[0].state, trimmedUpToField)
	eventSequence, _ := parseDecimal(reply) // If it is missing or damaged, the histories are trimmed again.
	return eventSequence, err
}

func (e *engine) SetTrimmedUpTo(ctx context.Context, eventSequence int64) error {
	keys := []string{e.partitions[0].state}
	_, err := e.runRepeatable(ctx, historyTrimmedScript, keys, trimmedUpToField, eventSequence)
	return err
}
