package feed

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/patterntree"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

const (
	// maxQueueSize is how many bytes of changes may wait for one listener.
	maxQueueSize = 1 << 20
	// minQueueSize is how many may wait however full the memory budget is.
	minQueueSize = 8 << 10
)

// A Hub tails each watched partition's log once, and queues each change for the listeners
// whose patterns match it.
//
// The hub never waits for a listener, and repairs nothing. If a listener's queue is full,
// or the log has a gap or cannot be read, the hub drops the listener. Its watch then reads
// the log from its own position, and joins again. So resuming, catching up and recovering
// from a failure are all one path.
type Hub struct {
	tenant   *tenant.Tenant
	ctx      context.Context // ends when the store is closed
	running  sync.WaitGroup  // the tails' goroutines
	catchUps *semaphore.Weighted

	mu       sync.Mutex // also guards every tail and every listener
	closed   bool
	tails    []*tail // by partition; nil while nobody listens to it
	patterns patterntree.Tree[*listener]
}

// A tail follows one partition's log.
type tail struct {
	position  int64 // every change up to here has been queued
	listeners map[*listener]bool
}

// A listener is the place of one watch at the hub.
type listener struct {
	patterns   []topicpath.Pattern
	partitions []int
	budget     *budget.Budget // nil if the queue is not charged to one
	// wake gets a signal when the queue grows and when the listener is dropped.
	wake chan struct{}

	queue     []*loggedChange
	queueSize int
	// droppedAt is nil until the listener is dropped. It then holds the tails' positions.
	droppedAt []int64
	// dropCause is set if the listener was dropped because storage failed or was closed.
	dropCause error
}

// NewHub returns a tenant's hub. Its watches and its tails end when ctx does.
func NewHub(ctx context.Context, t *tenant.Tenant) *Hub {
	return &Hub{
		tenant:   t,
		ctx:      ctx,
		catchUps: semaphore.NewWeighted(maxCatchUps),
		tails:    make([]*tail, len(t.Partitions)),
	}
}

// Close waits for the tails to end. Call it after the hub's context has ended.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	h.running.Wait()
}

// join adds a listener for a query. It returns the positions after which the listener gets
// every change. A partition that has no tail yet gets one that starts at its head.
func (h *Hub) join(q *scan.Query, heads []int64) (*listener, []int64) {
	return h.joinWithin(nil, q, heads)
}

// joinWithin is join for a listener whose queue is charged to a memory budget, which may be nil.
func (h *Hub) joinWithin(memory *budget.Budget, q *scan.Query, heads []int64) (*listener, []int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &listener{patterns: q.Patterns(), partitions: q.Partitions(), budget: memory, wake: make(chan struct{}, 1)}
	if h.closed {
		l.droppedAt = heads
		l.dropCause = tenant.ErrClosed
		return l, heads
	}
	for i, partition := range l.partitions {
		if h.tails[partition] == nil {
			h.startTail(partition, heads[i])
		}
		h.tails[partition].listeners[l] = true
	}
	for _, pattern := range l.patterns {
		h.patterns.Add(pattern, l)
	}
	return l, h.positionsOf(l)
}

// take empties a listener's queue. If the listener was dropped, no batch follows this
// one, and cause is the failure, if any, that it was dropped for. Pass the changes to l.release afterwards.
func (h *Hub) take(l *listener) (b batch, dropped bool, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	b = batch{changes: l.queue, positions: h.positionsOf(l)}
	l.queue = nil
	l.queueSize = 0
	return b, l.droppedAt != nil, l.dropCause
}

// leave removes a listener. It may already have been dropped.
func (h *Hub) leave(l *listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drop(l, nil)
	l.release(l.queue)
	l.queue = nil
}

// runTail passes a partition's log on, until it fails or has no listeners left.
func (h *Hub) runTail(partition int, t *tail, position int64) {
	for {
		entries, err := h.awaitLog(partition, position)
		if goOn := h.dispatch(partition, t, entries, err); !goOn {
			return
		}
		if len(entries) > 0 {
			position = entries[len(entries)-1].ID
		}
	}
}

// dispatch queues the changes that a tail has read. After an error, or with no listeners
// left, it removes the tail and returns false.
func (h *Hub) dispatch(partition int, t *tail, entries []storage.LogEntry, err error) (goOn bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil || len(t.listeners) == 0 {
		h.removeTail(partition, err)
		return false
	}
	var matched []*listener
	for _, entry := range entries {
		for _, change := range entry.Changes {
			matched = h.patterns.AppendMatches(matched[:0], change.Topic)
			if len(matched) > 0 {
				h.enqueue(matched, &loggedChange{Change: change, partition: partition, position: entry.ID})
			}
		}
		t.position = entry.ID
	}
	return true
}

// The methods below are called with h.mu held.

func (h *Hub) startTail(partition int, position int64) {
	t := &tail{position: position, listeners: map[*listener]bool{}}
	h.tails[partition] = t
	h.running.Go(func() { h.runTail(partition, t, position) })
}

func (h *Hub) removeTail(partition int, cause error) {
	if errors.Is(cause, errLogGap) {
		cause = nil // Each watch finds out for itself whether its own position is affected.
	}
	for l := range h.tails[partition].listeners {
		h.drop(l, cause)
	}
	h.tails[partition] = nil
}

// positionsOf returns how far a listener has been served in each of its partitions.
func (h *Hub) positionsOf(l *listener) []int64 {
	if l.droppedAt != nil {
		return l.droppedAt
	}
	positions := make([]int64, len(l.partitions))
	for i, partition := range l.partitions {
		positions[i] = h.tails[partition].position
	}
	return positions
}

// enqueue adds a change to each listener's queue. It drops a listener whose queue is full, or for whose
// change the memory budget has no room. A listener gets all of its changes in a log entry or none,
// because a cursor cannot point inside an entry.
func (h *Hub) enqueue(listeners []*listener, change *loggedChange) {
	for _, l := range listeners {
		if l.droppedAt != nil { // It was dropped for this change, which matched two of its patterns.
			continue
		}
		isMidEntry := false
		if n := len(l.queue); n > 0 {
			last := l.queue[n-1]
			if last == change { // Two of the listener's patterns matched.
				continue
			}
			isMidEntry = last.inSameEntry(change)
		}
		isFull := l.queueSize > maxQueueSize && !isMidEntry
		mustFit := l.queueSize+change.size() <= minQueueSize
		if isFull || !change.hold(l.budget, mustFit) {
			l.takeBackEntryOf(change)
			h.drop(l, nil)
			continue
		}
		l.queue = append(l.queue, change)
		l.queueSize += change.size()
		l.signal()
	}
}

// takeBackEntryOf removes from the queue the changes that are in the same log entry as change.
func (l *listener) takeBackEntryOf(change *loggedChange) {
	start := len(l.queue)
	for start > 0 && l.queue[start-1].inSameEntry(change) {
		start--
		l.queueSize -= l.queue[start].size()
	}
	l.release(l.queue[start:])
	l.queue = slices.Delete(l.queue, start, len(l.queue))
}

func (h *Hub) drop(l *listener, cause error) {
	if l.droppedAt != nil {
		return
	}
	l.droppedAt = h.positionsOf(l)
	l.dropCause = cause
	for _, partition := range l.partitions {
		delete(h.tails[partition].listeners, l)
	}
	for _, pattern := range l.patterns {
		h.patterns.Remove(pattern, l)
	}
	l.signal()
}

func (l *listener) signal() {
	select {
	case l.wake <- struct{}{}:
	default: // A signal is waiting already.
	}
}
