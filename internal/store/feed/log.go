package feed

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/parallel"
	"github.com/statestored/statestored/internal/store/scan"
)

const (
	// tailWait is how often a tail that gets no entries checks the log's head.
	tailWait = 500 * time.Millisecond
	// logTimeout bounds one read of a log, so that storage that hangs shows as stale.
	logTimeout = 4 * time.Second
	// maxCatchUps bounds the watches that read a log at once. When many resume together,
	// that bounds their memory and their load on storage.
	maxCatchUps = 4
)

// errLogGap means that a log does not continue from a position. The log was trimmed past
// the position, or storage lost it, or an import changed values without logging them.
var errLogGap = errors.New("the change log does not go on from here")

// heads returns the latest position of each partition.
func (h *Hub) heads(ctx context.Context, partitions []int) ([]int64, error) {
	heads := make([]int64, len(partitions))
	err := parallel.UntilError(ctx, len(partitions), func(ctx context.Context, i int) (err error) {
		ctx, cancel := context.WithTimeout(ctx, logTimeout)
		defer cancel()
		heads[i], err = h.tenant.Engine.Head(ctx, partitions[i])
		return err
	})
	return heads, err
}

// awaitLog waits for the entries that follow a position. It is for a tail, and may return none.
func (h *Hub) awaitLog(partition int, position int64) ([]storage.LogEntry, error) {
	entries, err := h.blockOnLog(h.ctx, partition, position, tailWait)
	if err != nil || len(entries) > 0 {
		return entries, err
	}
	return h.awaitQuietLog(partition, position)
}

// awaitQuietLog blocks in storage for as long as an engine allows, so that a quiet log costs next to nothing.
//
// Silence may also mean that storage hangs, or that the log was lost or went backwards. So the tail
// keeps comparing its position with the tenant's polls, and reads the log if they do not agree.
func (h *Hub) awaitQuietLog(partition int, position int64) ([]storage.LogEntry, error) {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	type answer struct {
		entries []storage.LogEntry
		err     error
	}
	answered := make(chan answer, 1)
	h.running.Go(func() {
		entries, err := h.blockOnLog(ctx, partition, position, storage.MaxAwait)
		answered <- answer{entries, err}
	})
	checks := time.Tick(tailWait)
	for {
		if !h.tenant.LastPoll().ShowsHead(partition, position) {
			readCtx, cancelRead := context.WithTimeout(ctx, logTimeout)
			entries, err := h.readLog(readCtx, partition, position)
			cancelRead()
			if err != nil || len(entries) > 0 {
				return entries, err
			}
		}
		select {
		case a := <-answered:
			return a.entries, a.err
		case <-checks:
		}
	}
}

func (h *Hub) blockOnLog(
	ctx context.Context, partition int, position int64, wait time.Duration,
) ([]storage.LogEntry, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+logTimeout)
	defer cancel()
	entries, err := h.tenant.Engine.AwaitChanges(ctx, partition, position, wait)
	if err != nil {
		return nil, err
	}
	return entries, checkChain(entries, position)
}

// readLogInTurn is readLog for a watch that is catching up.
func (h *Hub) readLogInTurn(ctx context.Context, partition int, position int64) ([]storage.LogEntry, error) {
	if err := h.catchUps.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.catchUps.Release(1)
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	return h.readLog(ctx, partition, position)
}

// readLog returns some of the entries that follow a position. It returns no entries and
// no error only if the position is the log's head.
func (h *Hub) readLog(ctx context.Context, partition int, position int64) ([]storage.LogEntry, error) {
	head, err := h.tenant.Engine.Head(ctx, partition)
	if err != nil || head == position {
		return nil, err
	}
	entries, err := h.tenant.Engine.Changes(ctx, partition, position, scan.BulkBytes)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errLogGap
	}
	return entries, checkChain(entries, position)
}

// checkChain returns errLogGap unless the entries follow a position with none missing.
func checkChain(entries []storage.LogEntry, position int64) error {
	for _, entry := range entries {
		if entry.Prev != position {
			return errLogGap
		}
		position = entry.ID
	}
	return nil
}
