package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/storage"
)

// This file implements storage.Polls with plain commands in pipelines. A script costs Redis many times as
// much as such a command, and so does a trip of its own. Pub/Sub is not used: it drops messages, and
// it would need ACL rules that a store's user does not otherwise have.

func (e *engine) States(ctx context.Context) []storage.PartitionState {
	keys := make([]string, len(e.partitions))
	for i := range keys {
		keys[i] = e.partitions[i].state
	}
	readState := func(key string) command { return command{"hmget", key, "head", "events-hash", "queue-clock"} }
	states := make([]storage.PartitionState, len(keys))
	for i, answer := range e.commands.poll(ctx, keys, readState) {
		states[i] = parsePolledState(answer)
	}
	return states
}

// parsePolledState reads {head, registry hash, queue clock}, any of which may be nil.
func parsePolledState(answer pollAnswer) storage.PartitionState {
	if answer.err != nil {
		return storage.PartitionState{Err: answer.err}
	}
	fields := asList(answer.reply)
	if len(fields) != 3 {
		return storage.PartitionState{Err: unexpectedReply("HMGET", fields)}
	}
	state, err := parseState(fields[:2])
	polled := storage.PartitionState{Head: state.head, RegistryHash: state.registryHash, Now: answer.now, Err: err}
	// Every change to a queue records the queue clock's reading. Another change in this same millisecond
	// would record the same one, so a reading that has not passed yet must differ from the next poll's.
	last, lead := parseQueueClock(fields[2])
	polled.QueueChanges = last
	if last >= answer.now+lead {
		polled.QueueChanges = -answer.now
	}
	return polled
}

func (e *engine) SweepsDue(ctx context.Context, partitions []int) []storage.Due {
	const setsPerPartition = 3
	var keys []string
	for _, partition := range partitions {
		k := &e.partitions[partition]
		keys = append(keys, k.expiry, k.dedupExpiry, k.historyExpiry)
	}
	dues := make([]storage.Due, 0, len(partitions))
	for firsts := range slices.Chunk(e.firstScores(ctx, keys), setsPerPartition) {
		earliest := firsts[0]
		for _, due := range firsts[1:] {
			if earliest.Err == nil && (due.Err != nil || due.At < earliest.At) {
				earliest = due
			}
		}
		dues = append(dues, earliest)
	}
	return dues
}

func (e *engine) LeasesDue(ctx context.Context, partitions []int, q storage.Queue) []storage.Due {
	keys := make([]string, len(partitions))
	for i, partition := range partitions {
		keys[i] = e.partitions[partition].appendNamedQueueKeys(nil, q.ID, "schedule")[0]
	}
	dues := e.firstScores(ctx, keys)

	// The queue clock is never behind Redis's, so it matters only where a topic seems to be due later.
	var later []*storage.Due
	var stateKeys []string
	for i, due := range dues {
		if due.Err == nil && due.At > due.Now && due.At != storage.Never {
			later = append(later, &dues[i])
			stateKeys = append(stateKeys, e.partitions[partitions[i]].state)
		}
	}
	readClock := func(key string) command { return command{"hget", key, "queue-clock"} }
	for i, answer := range e.commands.poll(ctx, stateKeys, readClock) {
		*later[i] = byQueueClock(later[i].At, answer)
	}
	return dues
}

// parseQueueClock reads "<last reading> <lead>". As in queue.lua, anything else counts as two zeros.
func parseQueueClock(reply any) (last, lead int64) {
	if _, err := fmt.Sscanf(asString(reply), "%d %d", &last, &lead); err != nil {
		return 0, 0
	}
	return last, lead
}

// byQueueClock compares a due time with a stored queue clock.
func byQueueClock(at int64, clock pollAnswer) storage.Due {
	last, lead := parseQueueClock(clock.reply)
	now := clock.now + lead
	if hasStepped := now < last; hasStepped {
		at = now
	}
	return storage.Due{At: at, Now: now, Err: clock.err}
}

// firstScores reads the lowest score of each of some sorted sets, whose scores are times.
func (e *engine) firstScores(ctx context.Context, keys []string) []storage.Due {
	readFirst := func(key string) command { return command{"zrange", key, "0", "0", "withscores"} }
	dues := make([]storage.Due, len(keys))
	for i, answer := range e.commands.poll(ctx, keys, readFirst) {
		dues[i] = storage.Due{At: storage.Never, Now: answer.now, Err: answer.err}
		if memberAndScore := asList(answer.reply); len(memberAndScore) == 2 {
			dues[i].At, dues[i].Err = parseScore(memberAndScore[1])
		}
	}
	return dues
}

// maxScore is the highest whole number that a score holds exactly.
const maxScore = 1 << 53

// parseScore reads a time that Redis may have printed with an exponent.
func parseScore(reply any) (int64, error) {
	score, err := strconv.ParseFloat(asString(reply), 64)
	if isTime := score >= 0 && score <= maxScore; err != nil || !isTime {
		return 0, storage.Damaged("score", asBytes(reply))
	}
	return int64(score), nil
}

// A pollAnswer is the reply about one key, and the clock of the key's node in milliseconds.
type pollAnswer struct {
	reply any
	now   int64
	err   error
}

// poll runs a read-only command on each key. It sends one pipeline to each master, all at the same time.
func (r *router) poll(ctx context.Context, keys []string, commandFor func(key string) command) []pollAnswer {
	answers := make([]pollAnswer, len(keys))
	byMaster := map[*redis.Client][]int{} // indexes of keys
	for i, key := range keys {
		master, err := r.masterOf(ctx, key)
		if err != nil {
			answers[i].err = readError(err)
			continue
		}
		byMaster[master] = append(byMaster[master], i)
	}

	var polls sync.WaitGroup
	for _, indexes := range byMaster {
		polls.Go(func() {
			commands := make([]command, len(indexes))
			for n, i := range indexes {
				commands[n] = commandFor(keys[i])
			}
			replies, now, err := r.sendWithClock(ctx, keys[indexes[0]], commands)
			for n, i := range indexes {
				if n < len(replies) {
					answers[i] = pollAnswer{reply: replies[n], now: now}
				} else {
					answers[i].err = err
				}
			}
		})
	}
	polls.Wait()
	return answers
}

// sendWithClock sends reads once to the master of key, and also reads that master's clock. It returns the
// replies that came before the first error.
func (r *router) sendWithClock(
	ctx context.Context, key string, commands []command,
) (replies []any, nowMillis int64, err error) {
	replies, err = r.sendUnlessStalled(ctx, request{key: key, commands: append([]command{{"time"}}, commands...)})
	if len(replies) == 0 {
		return nil, 0, readError(err)
	}
	now, timeErr := parseTime(replies[0])
	if timeErr != nil {
		return nil, 0, timeErr
	}
	return replies[1:], now.UnixMilli(), readError(err)
}
