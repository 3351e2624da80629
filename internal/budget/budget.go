// Package budget bounds the memory that a server's requests take together.
//
// Memory is taken in two ways. A request reserves the most that it may need, before it reads storage or decodes a
// body. Once it knows its answer, it gives the reservation back, and holds the answer's size until its client has
// read it:
//
//	Reserve      read, decode, encode      Hold        send        Release
//	[ 51 MiB, for a few milliseconds ][ 2 MiB, for as long as the client takes ]
//
// What is held may take three quarters of the budget. The last quarter is only ever reserved, so it always comes
// free again, whatever clients do. That rules out a deadlock, and leaves room to find the answer to a small call.
// Streams stop at five eighths, so that no number of watchers keeps a writer from sending its value.
//
// The parts are:
//
//   - budget.go: the [Budget], and the queues of those who wait for it.
//   - claim.go: one request's [Account], and the [Claim] by which it reserves and holds.
//   - stall.go: takes memory back from clients that have stopped.
//   - page.go: reads the pages of a watch, which waits for memory instead of failing.
package budget

import (
	"container/list"
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

const (
	// MaxWait is how long a request waits for memory before it is refused. It is longer than
	// MaxStall, so that a request outlasts the stalled clients that are in its way.
	MaxWait = 3 * time.Second
	// evictionInterval is how often a waiting request looks for stalled clients.
	evictionInterval = 250 * time.Millisecond
	// copies is how often a value is in memory on its way: as it was read, decoded, and encoded.
	copies = 3
)

// ErrFull is the error for a request that does not fit in the budget. It matches errcode.Overloaded.
var ErrFull = errcode.Overloaded.Errorf(
	"the server holds too many large requests and answers; try again shortly, or raise --max-memory")

// A Budget is the memory of one server, in bytes. It is safe for concurrent use.
type Budget struct {
	limit    int64
	maxValue int
	// pageReads has a token for each page that a watch is reading.
	pageReads chan struct{}

	mu       sync.Mutex
	reserved int64
	held     int64                // includes shared
	shared   int64                // see Share
	waiting  [needCount][]*waiter // smallest first, and otherwise in order of arrival
	stalls   list.List            // of *Stall, oldest first

	refusals, evictions int64
}

// New returns a budget of limit bytes, for a store whose values have up to maxValue bytes.
func New(limit, maxValue int) *Budget {
	return &Budget{limit: int64(limit), maxValue: maxValue, pageReads: make(chan struct{}, maxPageReads)}
}

// Stats describe a budget at one instant.
type Stats struct {
	// Limit and Used are in bytes.
	Limit, Used int64
	// Refusals counts the requests that got ErrFull, and Evictions the stalled clients that were cut off.
	Refusals, Evictions int64
}

// Stats returns the budget's figures.
func (b *Budget) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Stats{Limit: b.limit, Used: b.reserved + b.held, Refusals: b.refusals, Evictions: b.evictions}
}

// Cost returns how much to reserve for work on values of size bytes in all.
func Cost(size int) int { return copies * size }

// PageCost is Cost for a read that stops after the value that brings it to maxBytes.
func (b *Budget) PageCost(maxBytes int) int { return Cost(maxBytes + b.maxValue) }

// ValuesCost is PageCost for a read that also stops after count values.
func (b *Budget) ValuesCost(count, maxBytes int) int {
	count = min(max(count, 0), maxBytes) // The count may be a client's, and unchecked.
	return min(Cost(count*b.maxValue), b.PageCost(maxBytes))
}

// Share holds size bytes that belong to no single request, such as a change that is queued for many watchers.
// It reports whether it did. Shared bytes may take a quarter of the budget, unless force is set.
func (b *Budget) Share(size int, force bool) bool { return b.share(size, b.quarter(), force) }

// ShareForLong is Share for bytes that may stay for as long as a watch runs. It leaves half of the shared room free.
func (b *Budget) ShareForLong(size int) bool { return b.share(size, b.quarter()/2, false) }

func (b *Budget) share(size int, maxShared int64, force bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	added := int64(size)
	fits := b.shared+added <= maxShared && b.held+added <= b.maxHeldForStreams()
	if !fits && !force {
		return false
	}
	b.shared += added
	b.held += added
	return true
}

// Unshare gives back what Share took.
func (b *Budget) Unshare(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shared -= int64(size)
	b.held -= int64(size)
	b.admitWaiters()
}

func (b *Budget) quarter() int64 { return b.limit / 4 }
func (b *Budget) maxHeld() int64 { return b.limit - b.quarter() }

func (b *Budget) maxHeldForStreams() int64 { return b.limit / 8 * 5 }

// A need is what a request waits for.
type need int

const (
	toReserve       need = iota // a reservation
	toReserveToKeep             // a reservation whose answer cannot be refused later
	toHold                      // room to hold a body or an answer
	toStream                    // room to hold a part of a watch or of an export
	needCount
)

// A waiter is a request in one of the budget's queues.
type waiter struct {
	size     int64
	admitted chan struct{} // is closed once the bytes are the waiter's
}

// take takes size bytes, and waits up to MaxWait for them. The error is ErrFull, or says that ctx has ended.
func (b *Budget) take(ctx context.Context, n need, size int64) error {
	w := b.takeOrQueue(n, size)
	if w == nil {
		return nil
	}
	timeout := time.NewTimer(MaxWait)
	defer timeout.Stop()
	ticker := time.NewTicker(evictionInterval)
	defer ticker.Stop()
	for {
		select {
		case <-w.admitted:
			return nil
		case <-ticker.C:
			b.mu.Lock()
			b.evict(b.heldInTheWay(n, size))
			b.mu.Unlock()
		case <-timeout.C:
			return b.giveUp(n, w, ErrFull)
		case <-ctx.Done():
			return b.giveUp(n, w, errcode.Unavailable.Errorf("waiting for memory: %w", context.Cause(ctx)))
		}
	}
}

// takeOrQueue takes size bytes and returns nil, or returns a place in the queue.
func (b *Budget) takeOrQueue(n need, size int64) *waiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tryTake(n, size) {
		return nil
	}
	w := &waiter{size: size, admitted: make(chan struct{})}
	queue := b.waiting[n]
	place := sort.Search(len(queue), func(i int) bool { return queue[i].size > size })
	b.waiting[n] = slices.Insert(queue, place, w)
	return w
}

// giveUp takes a waiter out of its queue and returns err. It returns nil if the waiter has just been admitted.
func (b *Budget) giveUp(n need, w *waiter, err error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	place := slices.Index(b.waiting[n], w)
	if place < 0 {
		return nil
	}
	b.waiting[n] = slices.Delete(b.waiting[n], place, place+1)
	return err
}

// countRefusal counts a request that gets ErrFull.
func (b *Budget) countRefusal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals++
}

// The methods below are called with b.mu held.

func (b *Budget) tryTake(n need, size int64) bool {
	if b.heldInTheWay(n, size) > 0 {
		return false
	}
	if n == toHold || n == toStream {
		b.held += size
		return true
	}
	// A reservation that is larger than the last quarter gets that quarter, so that it can run at all.
	if min(b.held, b.maxHeld())+b.reserved+min(size, b.quarter()) > b.limit {
		return false
	}
	b.reserved += size
	return true
}

// heldInTheWay returns how many held bytes must be given back before a need can be met.
func (b *Budget) heldInTheWay(n need, size int64) int64 {
	switch n {
	case toHold:
		// Under a small budget, one answer may be larger than all that may be held. It must still get its turn.
		return b.held + min(size, b.limit/2) - b.maxHeld()
	case toStream:
		// What was shared by force may be queued for the very watch that waits, so it must not be in the way.
		sharedByForce := max(b.shared-b.quarter(), 0)
		return b.held - sharedByForce + min(size, b.quarter()) - b.maxHeldForStreams()
	case toReserveToKeep:
		return b.held - b.maxHeld()
	default:
		return 0
	}
}

func (b *Budget) admitWaiters() {
	for n := range needCount {
		queue := b.waiting[n]
		for len(queue) > 0 && b.tryTake(n, queue[0].size) {
			close(queue[0].admitted)
			queue = queue[1:]
		}
		b.waiting[n] = queue
	}
}
