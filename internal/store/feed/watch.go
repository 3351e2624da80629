package feed

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

// Watch calls yield for each event of a watch, starting after a cursor, or with the
// current values if the cursor is "". It outlasts the failures of storage.
//
// view is any text that stands for how the caller presents values to its watcher. A cursor
// that was given out under another view starts with Reset and the current values. filter may be nil.
//
// It returns nil if yield returns false. Otherwise it returns why the watch ended:
// ctx's cause, tenant.ErrClosed, or an error that trying again would not cure.
func (h *Hub) Watch(
	ctx context.Context, q *scan.Query, filter Filter, view, cursor string, yield func(Event) bool,
) error {
	positions, err := decodeCursor(q, view, cursor)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(h.ctx, func() { cancel(tenant.ErrClosed) })
	defer stop()

	w := &watch{
		hub:         h,
		query:       q,
		view:        view,
		filter:      filter,
		startCursor: cursor,
		yield:       yield,
		account:     budget.ClaimOf(ctx).Account,
		positions:   positions,
		needsReset:  cursor != "",
		lastEvent:   time.Now(),
	}
	if w.account != nil {
		w.held.budget = w.account.Budget
	}
	defer w.held.clear()
	err = w.run(ctx)
	if errors.Is(err, errWatcherLeft) {
		return nil
	}
	return err
}

// A watch is one watcher's way through the logs. Only one goroutine uses it.
type watch struct {
	hub   *Hub
	query *scan.Query
	view  string
	yield func(Event) bool
	// account pays for the pages that the watch reads. It is nil if there is no memory budget.
	account *budget.Account

	// positions holds, for each of the query's partitions, the log entry up to which the
	// watcher has every change. It is nil until a snapshot is complete.
	positions []int64
	// snapshot is not nil while the log may still bring changes that the snapshot included.
	snapshot *snapshot

	// filter is nil unless the watch is filtered. See filter.go.
	filter Filter
	// filterView is the filter's View for the values that the watcher holds. It is "" until the first Refresh.
	filterView string
	// startCursor is the cursor that the watch began at. Whether it is still good depends on filterView.
	startCursor string
	// held has the watcher's topics, once knowsHeld is true.
	held      heldTopics
	knowsHeld bool

	// needsReset is true if the watcher may hold values, so a snapshot must start with Reset.
	needsReset bool
	// synced and stale say which of the two the watcher was told last, if either still holds.
	synced, stale bool

	lastEvent      time.Time
	lastCheckpoint time.Time
	lastCursor     string // of the last checkpoint
}

// run follows the logs, and starts again whenever that ends in a way that can be cured.
func (w *watch) run(ctx context.Context) error {
	delay := backoff.Delay{First: 20 * time.Millisecond, Longest: time.Second}
	for {
		err := w.follow(ctx)
		if w.synced {
			delay.Reset()
		}
		switch {
		case errors.Is(err, errWatcherLeft):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil: // The hub dropped the listener. Catch up at once.
			continue
		case errors.Is(err, errLogGap), errors.Is(err, errFilterChanged):
			w.positions = nil // Start again with a snapshot.
		case errors.Is(err, errcode.Unavailable):
			if err := w.emitStale(err); err != nil {
				return err
			}
		default:
			return err
		}
		delay.Sleep(ctx)
	}
}

// follow joins the hub, brings the watcher up to where its listener starts, and then
// relays the listener's changes. It returns nil if the hub drops the listener without a failure.
func (w *watch) follow(ctx context.Context) error {
	if err := w.refreshFilter(ctx); err != nil {
		return err
	}
	heads, err := w.hub.heads(ctx, w.query.Partitions())
	if err != nil {
		return err
	}
	var memory *budget.Budget
	if w.account != nil {
		memory = w.account.Budget
	}
	l, listenerStart := w.hub.joinWithin(memory, w.query, heads)
	defer w.hub.leave(l)

	// The cursor of a store with another number of partitions counts as no cursor.
	if len(w.positions) != len(heads) {
		err = w.sendSnapshot(ctx, heads)
	} else if w.filter != nil && !w.knowsHeld {
		err = w.recallHeld(ctx)
	}
	if err != nil {
		return err
	}
	for i, head := range heads {
		if w.positions[i] > head { // Storage has gone backwards.
			return errLogGap
		}
		target := max(head, listenerStart[i], w.snapshot.lastPosition(i))
		if err := w.catchUp(ctx, i, target); err != nil {
			return err
		}
	}
	if w.snapshot.hasUnconfirmedPage() {
		return errLogGap
	}
	if w.snapshot.isUnsent() {
		w.held.endDoubt()
	}
	w.snapshot = nil
	if err := w.emitSynced(); err != nil {
		return err
	}
	return w.relay(ctx, l)
}

// catchUp reads the log of the query's i-th partition, until the watcher has reached a target.
func (w *watch) catchUp(ctx context.Context, i int, target int64) error {
	claim := budget.Claim{Account: w.account}
	defer claim.Release()
	read := budget.PageRead[batch]{
		MaxBytes: scan.BulkBytes,
		Read:     func() (batch, int, error) { return w.readBatch(ctx, i) },
	}
	for w.positions[i] < target {
		b, err := read.Await(ctx, &claim, w.emitProgress)
		if err != nil {
			return err
		}
		for _, position := range b.entries {
			w.snapshot.confirm(i, position)
		}
		if err := w.deliver(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// readBatch reads the watcher's next changes from the log of the query's i-th partition. It also returns their size.
func (w *watch) readBatch(ctx context.Context, i int) (b batch, size int, err error) {
	partition := w.query.Partitions()[i]
	entries, err := w.hub.readLogInTurn(ctx, partition, w.positions[i])
	if err != nil {
		return batch{}, 0, err
	}
	if len(entries) == 0 { // The log ends before the target, so storage has gone backwards.
		return batch{}, 0, errLogGap
	}
	b.positions = slices.Clone(w.positions)
	for _, entry := range entries {
		for _, change := range entry.Changes {
			if w.query.Has(change.Topic) {
				logged := &loggedChange{Change: change, partition: partition, position: entry.ID}
				b.changes = append(b.changes, logged)
				size += logged.size()
			}
		}
		b.positions[i] = entry.ID
		b.entries = append(b.entries, entry.ID)
	}
	return b, size, nil
}

// relay delivers what the hub queues, until the hub drops the listener.
func (w *watch) relay(ctx context.Context, l *listener) error {
	// The first tick comes at a random time, or watches that start together would send
	// their checkpoints together ever after.
	ticker := time.NewTicker(1 + rand.N(checkpointInterval))
	defer ticker.Stop()
	for {
		b, dropped, cause := w.hub.take(l)
		if err := w.deliverQueued(ctx, l, b); err != nil {
			return err
		}
		if dropped {
			return cause
		}
		select {
		case <-l.wake:
		case <-ticker.C:
			w.makeCheckpointDue()
			ticker.Reset(checkpointInterval)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deliverQueued is deliver for a batch from a listener's queue.
func (w *watch) deliverQueued(ctx context.Context, l *listener, b batch) error {
	defer l.release(b.changes)
	return w.deliver(ctx, b)
}

// deliver emits those changes of a batch that the watcher does not have yet, and moves
// on to the batch's positions. It decodes them all first, so that an error emits none.
func (w *watch) deliver(ctx context.Context, b batch) error {
	changes := make([]*tenant.Change, 0, len(b.changes))
	for _, change := range b.changes {
		if w.hasAlready(change) {
			continue
		}
		decoded, err := change.decode(ctx, w.hub.tenant)
		if err != nil {
			return err
		}
		changes = append(changes, decoded)
	}
	changes, err := w.narrow(ctx, changes)
	if err != nil {
		return err
	}
	if err := w.emitChanges(changes); err != nil {
		return err
	}
	if len(changes) > 0 {
		committedAt := time.UnixMicro(changes[0].Value.Revision) // A revision is its commit's time.
		w.hub.tenant.Observer.Get().Delivered(time.Since(committedAt))
	}
	for i, position := range b.positions {
		w.positions[i] = max(w.positions[i], position)
	}
	return w.emitProgress()
}

// hasAlready reports whether the watcher got a change from the log or with the snapshot.
func (w *watch) hasAlready(change *loggedChange) bool {
	return change.position <= w.positions[w.indexOf(change.partition)] || w.snapshot.includes(w.query, change)
}

// indexOf returns the place of a partition among the query's.
func (w *watch) indexOf(partition int) int {
	i, _ := slices.BinarySearch(w.query.Partitions(), partition)
	return i
}
