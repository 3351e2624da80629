package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

type engine struct {
	client     *redis.Client
	tailer     *redis.Client // for blocking reads, so that they hold up no others
	prefix     string
	partitions []keys
	limits     storage.LogLimits
}

// keys are one partition's. They share a hash tag, so one script may use them all.
type keys struct {
	state, values, topics, shapes, expiry, usage, log, marks, counters, once, onceExpiry, registry string
}

func newKeys(base string) keys {
	return keys{
		state: base + "state", values: base + "values", topics: base + "topics", shapes: base + "shapes",
		expiry: base + "expiry", usage: base + "usage", log: base + "log", marks: base + "log-marks",
		counters: base + "counters", once: base + "once", onceExpiry: base + "once-expiry", registry: base + "registry",
	}
}

func (e *engine) Partitions() int { return len(e.partitions) }

func (e *engine) Close() error { return errors.Join(e.client.Close(), e.tailer.Close()) }

// Tenant starts each partition's chain, unless that is done.
func (e *engine) Tenant(ctx context.Context, name string) (storage.Engine, error) {
	tenant := *e
	tenant.partitions = make([]keys, len(e.partitions))
	now, err := e.client.Time(ctx).Result()
	for i := 0; i < len(e.partitions) && err == nil; i++ {
		k := newKeys(fmt.Sprintf("%s:{%s:%d}:", e.prefix, name, i))
		tenant.partitions[i] = k
		if err = e.client.HGet(ctx, k.state, "head").Err(); errors.Is(err, redis.Nil) {
			err = e.client.HSetNX(ctx, k.state, "head", now.UnixMicro()).Err()
		}
	}
	return &tenant, readError(err)
}

func (e *engine) Usage(ctx context.Context, partition int) (map[string]int64, error) {
	texts, err := e.client.HGetAll(ctx, e.partitions[partition].usage).Result()
	if err != nil {
		return nil, readError(err)
	}
	usage := make(map[string]int64, len(texts))
	for tag, text := range texts {
		if usage[tag], err = parseInt(text); err != nil {
			return nil, err
		}
	}
	return usage, nil
}

func (e *engine) Sweep(ctx context.Context, partition, limit int) ([]topicpath.Topic, bool, error) {
	k := e.partitions[partition]
	cmd, err := sweepScript.run(ctx, e.client, []string{k.expiry, k.once, k.onceExpiry}, []any{limit})
	if err != nil {
		return nil, false, err
	}
	reply := list(cmd.Val())
	freed, due := integer(reply[0]), list(reply[1])
	expired := make([]topicpath.Topic, len(due))
	for i, topic := range due {
		if expired[i], err = storage.ParseTopic(text(topic)); err != nil {
			return nil, false, err
		}
	}
	return expired, len(expired) == limit || freed == int64(limit), nil
}

// A reply is dynamic, but Redis and the scripts fix its layout. These three
// give the zero value for a nil.

func list(reply any) []any    { v, _ := reply.([]any); return v }
func text(reply any) string   { v, _ := reply.(string); return v }
func integer(reply any) int64 { v, _ := reply.(int64); return v }

func parseInt(s string) (int64, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return 0, storage.Damaged("number", []byte(s))
	}
	return n, nil
}
