package statestore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/patterntree"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

const (
	tailWait = 500 * time.Millisecond
	// logTimeout bounds a read of the log, so that a hanging storage shows as stale.
	logTimeout = 4 * time.Second
	// maxLogReads bounds the watches that read the log at once, and so their memory
	// and their load on storage when many resume together.
	maxLogReads = 4
	// A subscriber whose queue weighs more than this is dropped, and catches up
	// from the log when it is ready. A change weighs its body and changeWeight.
	maxQueueWeight = 1 << 20
	changeWeight   = 256
)

var errChainBroken = errors.New("the change log does not go on from here")

// A hub tails each watched partition's log once, and hands each change to the
// subscribers that it matches. It never waits for one, and it mends nothing: on
// any trouble it drops them, and they find their own way back.
type hub struct {
	engine storage.Engine
	ctx    context.Context // ends with the store
	tails  sync.WaitGroup
	reads  *semaphore.Weighted

	mu       sync.Mutex
	feeds    []*feed // by partition; nil while nobody watches it
	patterns patterntree.Tree[*subscriber]
}

// A feed is one tail.
type feed struct {
	position    int64
	subscribers map[*subscriber]bool
}

// A change is one in the log, shared by all who get it.
type change struct {
	storage.Change
	partition int
	logID     int64

	mu    sync.Mutex
	event *Event // once it is decoded
}

func (c *change) weight() int { return changeWeight + len(c.Record.Body) }

// A subscriber is a watch's place at the hub. The hub's mutex guards it.
type subscriber struct {
	patterns   []topicpath.Pattern
	partitions []int
	wake       chan struct{}

	queue     []*change
	weight    int
	droppedAt []int64 // the feeds' positions when it was dropped
	cause     error   // if a feed failed
}

// subscribe returns the positions after which the subscriber gets every change.
// A feed that has to be started starts at its partition's head.
func (h *hub) subscribe(q *query, heads []int64) (*subscriber, []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sub := &subscriber{patterns: q.patterns(), partitions: q.partitions, wake: make(chan struct{}, 1)}
	if sub.cause = h.ctx.Err(); sub.cause != nil {
		sub.droppedAt = heads
		return sub, heads
	}
	for i, p := range q.partitions {
		if h.feeds[p] == nil {
			f := &feed{position: heads[i], subscribers: map[*subscriber]bool{}}
			h.feeds[p] = f
			h.tails.Go(func() { h.tail(p, f, heads[i]) })
		}
		h.feeds[p].subscribers[sub] = true
	}
	for _, pattern := range sub.patterns {
		h.patterns.Add(pattern, sub)
	}
	return sub, h.positions(sub)
}

func (h *hub) positions(sub *subscriber) []int64 {
	if sub.droppedAt != nil {
		return sub.droppedAt
	}
	positions := make([]int64, len(sub.partitions))
	for i, p := range sub.partitions {
		positions[i] = h.feeds[p].position
	}
	return positions
}

// A delivery is all the changes that match, up to some positions.
type delivery struct {
	changes   []*change
	positions []int64
	dropped   bool // nothing follows
	cause     error
}

func (h *hub) take(sub *subscriber) delivery {
	h.mu.Lock()
	defer h.mu.Unlock()
	d := delivery{sub.queue, h.positions(sub), sub.droppedAt != nil, sub.cause}
	sub.queue, sub.weight = nil, 0
	return d
}

func (h *hub) unsubscribe(sub *subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(sub, nil)
}

func (h *hub) drop(sub *subscriber, cause error) {
	if sub.droppedAt != nil {
		return
	}
	sub.droppedAt, sub.cause = h.positions(sub), cause
	for _, p := range sub.partitions {
		delete(h.feeds[p].subscribers, sub)
	}
	for _, pattern := range sub.patterns {
		h.patterns.Remove(pattern, sub)
	}
	sub.signal()
}

func (sub *subscriber) signal() {
	select {
	case sub.wake <- struct{}{}:
	default:
	}
}

// wait returns once the tails have ended, which they do with the store.
func (h *hub) wait() {
	h.mu.Lock() // lets a subscribe that is under way start its tails
	started := slices.ContainsFunc(h.feeds, func(f *feed) bool { return f != nil })
	h.mu.Unlock()
	if started {
		h.tails.Wait()
	}
}

func (h *hub) tail(partition int, f *feed, position int64) {
	for {
		entries, err := h.await(partition, position)
		if !h.dispatch(partition, f, entries, err) {
			return
		}
		if len(entries) > 0 {
			position = entries[len(entries)-1].ID
		}
	}
}

func (h *hub) await(partition int, position int64) ([]storage.LogEntry, error) {
	ctx, cancel := context.WithTimeout(h.ctx, logTimeout)
	defer cancel()
	entries, err := h.engine.AwaitChanges(ctx, partition, position, tailWait)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0: // Silence could also be a log that was lost or went backwards.
		return readLog(ctx, h.engine, partition, position)
	}
	return entries, checkChain(entries, position)
}

// read is readLog for a watch, in its turn.
func (h *hub) read(ctx context.Context, partition int, position int64) ([]storage.LogEntry, error) {
	if err := h.reads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.reads.Release(1)
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	return readLog(ctx, h.engine, partition, position)
}

// readLog returns entries that go on from a position, and none only if that is the head.
func readLog(ctx context.Context, engine storage.Engine, partition int, position int64) ([]storage.LogEntry, error) {
	head, err := engine.Head(ctx, partition)
	if err != nil || head == position {
		return nil, err
	}
	entries, err := engine.Changes(ctx, partition, position, maxQueueWeight)
	if err == nil && len(entries) == 0 {
		err = errChainBroken
	}
	if err == nil {
		err = checkChain(entries, position)
	}
	return entries, err
}

func checkChain(entries []storage.LogEntry, position int64) error {
	for _, entry := range entries {
		if entry.Prev != position {
			return errChainBroken
		}
		position = entry.ID
	}
	return nil
}

// dispatch hands out entries, or an error. It reports whether the feed goes on.
func (h *hub) dispatch(partition int, f *feed, entries []storage.LogEntry, err error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil || len(f.subscribers) == 0 {
		if errors.Is(err, errChainBroken) {
			err = nil // each watch checks its own position
		}
		for sub := range f.subscribers {
			h.drop(sub, err)
		}
		h.feeds[partition] = nil
		return false
	}
	var matched []*subscriber
	for _, entry := range entries {
		for _, c := range entry.Changes {
			if matched = h.patterns.AppendMatches(matched[:0], c.Topic); len(matched) > 0 {
				h.enqueue(matched, &change{Change: c, partition: partition, logID: entry.ID})
			}
		}
		f.position = entry.ID
	}
	return true
}

// enqueue drops a full subscriber only between entries, where a cursor can point.
func (h *hub) enqueue(subscribers []*subscriber, c *change) {
	for _, sub := range subscribers {
		last := len(sub.queue) - 1
		if last >= 0 && sub.queue[last] == c { // by another of its patterns
			continue
		}
		if sub.weight > maxQueueWeight && (sub.queue[last].logID != c.logID || sub.queue[last].partition != c.partition) {
			h.drop(sub, nil)
			continue
		}
		sub.queue, sub.weight = append(sub.queue, c), sub.weight+c.weight()
		sub.signal()
	}
}
