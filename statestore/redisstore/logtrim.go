package redisstore

import (
	"context"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/parallel"
)

// The logs are measured and trimmed in steps, as appendLog in commit.lua describes.
// storage.LogCutoffs says how a tenant's partitions share the limits.

const (
	// stepsPerShare is about how many steps make one partition's equal share of the limits.
	stepsPerShare = 16

	trimTimeout        = 30 * time.Second
	trimAtCloseTimeout = time.Second
)

// logSteps returns how many steps the limits are divided into, and the limits of one step.
func (e *engine) logSteps() (count int64, step storage.LogLimits) {
	step.Entries = max(e.limits.Entries/stepsPerShare/int64(e.Partitions()), 1)
	count = max(e.limits.Entries/step.Entries, stepsPerShare)
	step.Bytes = max(e.limits.Bytes/count, 1)
	return count, step
}

// noteLogEntry counts a commit, and starts to trim all the tenant's logs when that is due.
// The commit does not wait for that, or it would wait for every other shard.
func (e *engine) noteLogEntry(txns []storage.Txn) {
	if e.Partitions() == 1 {
		return // The commit has done all the trimming.
	}
	if e.logGrowth.Add(e.limits.SizeOf(1, int64(estimateText(txns)))) {
		go e.logGrowth.Trim(func() { e.trimLogs(trimTimeout) })
	}
}

// trimAtClose trims the logs of each tenant that this process has added to. Otherwise processes
// that each write only a little would never trim them.
func (e *engine) trimAtClose() {
	var trims sync.WaitGroup
	e.tenants.Range(func(_, value any) bool {
		if tenant := value.(*engine); !tenant.logGrowth.IsZero() {
			trims.Go(func() { tenant.trimLogs(trimAtCloseTimeout) })
		}
		return true
	})
	trims.Wait()
}

// trimLogs brings the partitions' logs together within the limits. It passes over a partition that
// fails, for which the next trim makes up. Several servers may trim at once.
func (e *engine) trimLogs(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	logs := make([][]storage.LogPiece, e.Partitions())
	_ = parallel.UntilError(ctx, len(logs), func(ctx context.Context, partition int) error {
		logs[partition] = e.logPieces(ctx, partition)
		return nil
	})
	cutoffs := storage.LogCutoffs(logs)
	_ = parallel.UntilError(ctx, len(logs), func(ctx context.Context, partition int) error {
		if k := &e.partitions[partition]; cutoffs[partition] != 0 {
			_, _ = e.runRepeatable(ctx, trimScript, []string{k.state, k.log, k.logSteps}, cutoffs[partition])
		}
		return nil
	})
}

// logPieces returns the steps of a partition's log, the last of which is not full. It leaves out what it cannot read.
func (e *engine) logPieces(ctx context.Context, partition int) []storage.LogPiece {
	k := &e.partitions[partition]
	replies, err := e.commands.read(ctx, k.state,
		command{"lrange", k.logSteps, 0, -1},
		command{"hmget", k.state, "head", "step-entries", "step-bytes"},
	)
	if err != nil {
		return nil
	}
	var pieces []storage.LogPiece
	add := func(id any, size storage.LogSize) {
		lastID, err := parseDecimal(id)
		if err != nil {
			return
		}
		if len(pieces) == 0 || pieces[len(pieces)-1].LastID != lastID { // A large entry fills several steps.
			pieces = append(pieces, storage.LogPiece{LastID: lastID})
		}
		pieces[len(pieces)-1].Size += size
	}
	steps, _ := e.logSteps()
	for _, id := range asList(replies[0]) {
		add(id, storage.WholeLog/storage.LogSize(steps))
	}
	if state := asList(replies[1]); len(state) == 3 {
		entries, _ := parseDecimal(state[1]) // A log without entries has no counts.
		bytes, _ := parseDecimal(state[2])
		add(state[0], e.limits.SizeOf(entries, bytes))
	}
	return pieces
}
