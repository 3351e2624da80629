package redisstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file implements storage.Repairs. Go scans each key, and a script mends what the scan has found.

var (
	repairScript      = newScript("common.lua", "repair.lua")
	repairQueueScript = newScript("common.lua", "queue.lua", "repair_queue.lua")
)

// A repairPass scans one key, and passes what it finds to one method of a script.
type repairPass struct {
	scan, key string // HSCAN or ZSCAN, and its key
	method    string
	// arguments returns the method's arguments for a field and its value, or for a member and its score.
	arguments func(name, value string) []any
}

// repairPageSize is small, because HSCAN returns the values too.
const repairPageSize = 64

// runPasses calls run with the method "prepare", and then with each pass's method for each of its pages.
func (e *engine) runPasses(ctx context.Context, passes []repairPass, run func(args ...any) error) error {
	if err := run("prepare"); err != nil {
		return err
	}
	for _, pass := range passes {
		if err := e.runPass(ctx, pass, run); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) runPass(ctx context.Context, pass repairPass, run func(args ...any) error) error {
	cursor := hscanEnds
	for {
		reply, err := e.ask(ctx, pass.scan, pass.key, cursor, "count", repairPageSize)
		if err != nil {
			return err
		}
		page := asList(reply)
		if len(page) != 2 || len(asList(page[1]))%2 != 0 {
			return unexpectedReply(pass.scan, reply)
		}
		args := []any{pass.method}
		for pair := range slices.Chunk(asList(page[1]), 2) {
			args = append(args, pass.arguments(asString(pair[0]), asString(pair[1]))...)
		}
		if len(args) > 1 {
			if err := run(args...); err != nil {
				return err
			}
		}
		cursor = asString(page[0])
		if cursor == hscanEnds {
			return nil
		}
	}
}

// runRepair calls a method of repair.lua, and returns how many entries it has changed.
func (e *engine) runRepair(ctx context.Context, partition int, args ...any) (mended int64, err error) {
	k := &e.partitions[partition]
	keys := []string{
		k.state, k.values, k.topics, k.shapes, k.expiry, k.usage, k.sequences, k.tombstones, k.historyTopics, k.historyExpiry,
	}
	reply, err := e.runOnce(ctx, repairScript, keys, args...)
	if err != nil {
		return 0, err
	}
	if len(reply) != 1 {
		return 0, unexpectedReply("repair.lua", reply)
	}
	return asInt(reply[0]), nil
}

func (e *engine) Reindex(ctx context.Context, partition int) (mended int64, err error) {
	k := &e.partitions[partition]
	passes := []repairPass{
		{"hscan", k.values, "index", indexArguments},
		{"zscan", k.shapes, "siftShapes", func(key, _ string) []any {
			if !storage.IsShapeKey(key) {
				return []any{key, ""}
			}
			return []any{key, storage.TopicOf(key)}
		}},
		{"zscan", k.expiry, "siftExpiry", func(topic, _ string) []any { return []any{topic, topic} }},
		{"hscan", k.tombstones, "listHistories", func(topic, _ string) []any { return []any{topic} }},
		{"hscan", k.sequences, "siftSequences", func(topic, sequences string) []any {
			_, err := storage.ParseSequences(sequences)
			return []any{topic, sequences, err != nil}
		}},
	}
	err = e.runPasses(ctx, passes, func(args ...any) error {
		n, err := e.runRepair(ctx, partition, args...)
		mended += n
		return err
	})
	return mended, err
}

// indexArguments tests a record's checksum, which the script cannot.
func indexArguments(topic, stored string) []any {
	record := storage.ReadRecord(asBytes(stored))
	if _, err := topicpath.Parse(topic); err != nil || record.Revision == 0 {
		return []any{topic, "", 0}
	}
	return []any{topic, fmt.Sprintf("%d ", record.Revision), record.ExpiresAt}
}

func (e *engine) ReplaceRecord(
	ctx context.Context, partition int, topic string, was []byte, with storage.Record,
) (bool, error) {
	var stored []byte
	if with.Revision != 0 {
		stored = with.Append(nil)
	}
	replaced, err := e.runRepair(ctx, partition, "replace", topic, was, stored, with.ExpiresAt)
	return replaced == 1, err
}

// ReplaceDeadLetter reads the letter again, because a damaged letter's stored form cannot be told from was.
func (e *engine) ReplaceDeadLetter(
	ctx context.Context, partition int, q storage.Queue, was, with storage.Delivery,
) (bool, error) {
	keys := e.workKeys(partition, q)
	topic := was.Topic.String()
	first, err := e.runRepeatable(ctx, workScript, keys, "deadLetters", topic, 1, 1)
	if err != nil || len(first) < 2 || asString(first[0]) != topic {
		return false, err
	}
	stored := asBytes(first[1])
	if !storage.IsStoredLetter(stored, was) {
		return false, nil
	}
	replaced, err := e.runOnce(ctx, workScript, keys, "replaceDeadLetter", topic, stored, with.Append(nil))
	return len(replaced) > 0, err
}

func (e *engine) AdjustCounts(ctx context.Context, partition int, usageDeltas map[string]int64, minHead int64) error {
	args := []any{"adjust", minHead}
	for fingerprint, delta := range usageDeltas {
		args = append(args, fingerprint, delta)
	}
	_, err := e.runRepair(ctx, partition, args...)
	return err
}

func (e *engine) ReindexQueue(
	ctx context.Context, partition int, q storage.Queue, pattern topicpath.Pattern,
) (repair storage.QueueRepair, err error) {
	k := &e.partitions[partition]
	pass := func(scan, name, method string) repairPass {
		arguments := func(topic, _ string) []any { return []any{topic, storage.Matches(pattern, topic)} }
		return repairPass{scan, k.appendNamedQueueKeys(nil, q.ID, name)[0], method, arguments}
	}
	passes := []repairPass{
		pass("hscan", "entries", "topic"),
		pass("zscan", "schedule", "topic"),
		pass("zscan", "since", "topic"),
		pass("zscan", "leased", "topic"),
		pass("zscan", "lanes", "sessionEntry"),
		pass("hscan", "dead", "deadLetter"),
		pass("zscan", "dead-list", "deadLetter"),
	}
	keys := k.appendQueueKeys([]string{k.state, k.values}, q.ID)
	err = e.runPasses(ctx, passes, func(args ...any) error {
		reply, err := e.runOnce(ctx, repairQueueScript, keys, args...)
		if err != nil {
			return err
		}
		if len(reply) == 0 {
			return unexpectedReply("repair_queue.lua", reply)
		}
		repair.Mended += asInt(reply[0])
		for _, lost := range reply[1:] {
			topic, err := storage.ParseTopic(asString(lost))
			if err != nil {
				return err
			}
			repair.Lost = append(repair.Lost, topic)
		}
		return nil
	})
	return repair, err
}
