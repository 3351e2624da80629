package redisstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// An engine implements storage.Engine, which documents its exported methods. Most of them run a
// Lua script, whose header describes the arguments and the reply.
type engine struct {
	commands *router
	tails    *router // for blocking reads, so that they cannot use up the connections of commands

	prefix     string
	limits     storage.LogLimits // of each tenant's logs
	replicas   int
	mustExist  bool
	acceptLoss bool
	log        *slog.Logger
	tenants    *sync.Map // a name → the *engine of that tenant; all the engines share it
	logGrowth  *storage.LogGrowth

	// These have an element for each partition. In an engine that belongs to no tenant, only the
	// length of partitions means anything.
	partitions    []partitionKeys
	getsWithClock []atomic.Int32 // how many more calls of Get will ask for the time; see Get
}

func (e *engine) Partitions() int { return len(e.partitions) }

func (e *engine) Close() error {
	e.trimAtClose()
	return errors.Join(e.commands.close(), e.tails.close())
}

// ask runs one command on one key, and returns its reply. The command must be safe to run twice.
func (e *engine) ask(ctx context.Context, name, key string, args ...any) (any, error) {
	replies, err := e.commands.read(ctx, key, append(command{name, key}, args...))
	if err != nil {
		return nil, readError(err)
	}
	return replies[0], nil
}

// A partitionState is what callers need of a partition's state key.
type partitionState struct {
	head         int64
	registryHash storage.RegistryHash // "" until the partition is upgraded from format 1
}

// readState fails with errGone if the partition does not exist.
func (e *engine) readState(ctx context.Context, partition int) (partitionState, error) {
	reply, err := e.ask(ctx, "hmget", e.partitions[partition].state, "head", "events-hash")
	if err != nil {
		return partitionState{}, err
	}
	return parseState(asList(reply))
}

// parseState reads {head, registry hash}, either of which may be nil.
func parseState(reply []any) (partitionState, error) {
	if len(reply) != 2 {
		return partitionState{}, unexpectedReply("HMGET", reply)
	}
	if reply[0] == nil {
		return partitionState{}, errGone
	}
	head, err := parseDecimal(reply[0])
	return partitionState{head: head, registryHash: storage.RegistryHash(asString(reply[1]))}, err
}

func (e *engine) Head(ctx context.Context, partition int) (int64, error) {
	state, err := e.readState(ctx, partition)
	return state.head, err
}

// checkExists fails with errGone if Redis has lost a partition. A read that finds nothing calls it,
// so that a lost partition does not pass for an empty one.
func (e *engine) checkExists(ctx context.Context, partition int) error {
	_, err := e.readState(ctx, partition)
	return err
}

// Probe sends a write that leaves nothing behind. A Redis that is full, read-only or unable to save
// refuses even that.
func (e *engine) Probe(ctx context.Context, partition int) error {
	state := e.partitions[partition].state
	probe := state + "-probe"
	commands := []command{{"exists", state}, {"set", probe, "", "xx"}} // With XX, Redis has nothing to save.
	if e.replicas > 0 {
		// WAIT finds a hung replica only after a write that is replicated, so this write must change something.
		commands = e.withWait(command{"exists", state}, command{"set", probe, ""}, command{"del", probe})
	}
	replies, err := e.commands.read(ctx, state, commands...)
	if err != nil {
		return readError(err)
	}
	if asInt(replies[0]) == 0 {
		return errGone
	}
	return readError(e.checkReplicas(replies))
}

func (e *engine) Sweep(ctx context.Context, partition, limit int) (storage.SweepResult, error) {
	k := &e.partitions[partition]
	keys := []string{k.state, k.expiry, k.dedup, k.dedupEntries, k.dedupExpiry, k.historyExpiry}
	reply, err := e.runRepeatable(ctx, sweepScript, keys, limit)
	if err != nil {
		return storage.SweepResult{}, err
	}
	result, notTopics, err := parseSweep(reply, limit)
	if err != nil || len(notTopics) == 0 {
		return result, err
	}
	// No commit would remove these, so they would stay at the front of the expiry set for ever.
	_, err = e.commands.read(ctx, k.expiry, append(command{"zrem", k.expiry}, notTopics...))
	return result, readError(err)
}

// parseSweep reads a reply of sweep.lua. notTopics are the due members of the expiry set that are damaged.
func parseSweep(reply []any, limit int) (result storage.SweepResult, notTopics []any, err error) {
	if len(reply) != 5 {
		return result, nil, unexpectedReply("sweep.lua", reply)
	}
	state, err := parseState(reply[:2])
	if err != nil {
		return result, nil, err
	}
	dedupTopics := asInt(reply[2])
	expired := asList(reply[3])
	aged := asStrings(reply[4])
	result = storage.SweepResult{
		AgedHistories: aged,
		Expired:       make([]topicpath.Topic, 0, len(expired)),
		More:          len(expired) == limit || dedupTopics == int64(limit) || len(aged) == limit,
		Head:          state.head,
		RegistryHash:  state.registryHash,
	}
	for _, member := range expired {
		if topic, err := topicpath.Parse(asString(member)); err == nil {
			result.Expired = append(result.Expired, topic)
		} else {
			notTopics = append(notTopics, member)
		}
	}
	return result, notTopics, nil
}
