// Package coalesce lets concurrent calls share a round trip, without a timer: a
// lone call goes at once, and calls that arrive meanwhile form the next batch.
// A call never joins a batch that has already left, so it sees everything that
// was done before it began.
package coalesce

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrFull means that too much is waiting. The call was not run.
	ErrFull = errors.New("too many requests are waiting")
	// ErrNotSent comes with the context's error when a call was given up
	// before its batch left. It will not be run.
	ErrNotSent = errors.New("given up before it was sent")
	// ErrSent comes with the context's error when a call was given up after
	// its batch left. It may have been run, or may yet be.
	ErrSent = errors.New("given up after it was sent")
)

// A Queue runs calls in batches, in the order of arrival.
type Queue[In, Out any] struct {
	// Run handles a batch and returns one result for each input, in order. Its
	// error goes to every call. It must bound its own time.
	Run func([]In) ([]Out, error)
	// MaxBatch and MaxWaiting bound the total weight of a batch and of the
	// queue. A lone call may exceed them.
	MaxBatch, MaxWaiting int
	// MaxDelay, unless 0, is how long a call may wait before it ends in ErrFull.
	MaxDelay time.Duration
	// Lanes is how many batches may run at once, which may then overtake each other; 1 if 0.
	Lanes int

	mu      sync.Mutex
	waiting []*batch[In, Out]
	weight  int
	running int
	usual   atomic.Int32 // the size of the last batch
}

// A batch is some calls. Until it leaves, the queue's mutex guards it.
type batch[In, Out any] struct {
	queue  *Queue[In, Out]
	since  time.Time
	ins    []In
	weight int
	gone   []int // the places of the calls that were given up in time, in order
	left   atomic.Bool

	done chan struct{}
	outs []Out
	err  error
}

// A Call is one input on its way.
type Call[In, Out any] struct {
	batch *batch[In, Out]
	place int
	err   error // if it was not queued
}

// Do submits one call and waits for it.
func (q *Queue[In, Out]) Do(ctx context.Context, in In, weight int) (Out, error) {
	return q.Submit(ctx, in, weight).Wait(ctx)
}

// Submit queues a call. An idle queue waits for Start or Wait, so that calls which
// are submitted together leave together.
func (q *Queue[In, Out]) Submit(ctx context.Context, in In, weight int) Call[In, Out] {
	if err := ctx.Err(); err != nil {
		return Call[In, Out]{err: fmt.Errorf("%w: %w", ErrNotSent, err)}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	last := len(q.waiting) - 1
	if last >= 0 && q.weight+weight > q.MaxWaiting {
		return Call[In, Out]{err: ErrFull}
	}
	if last < 0 || q.waiting[last].weight+weight > q.MaxBatch {
		q.waiting, last = append(q.waiting, &batch[In, Out]{queue: q, since: time.Now(), ins: make([]In, 0, q.usual.Load()), done: make(chan struct{})}), last+1
	}
	b := q.waiting[last]
	b.ins, b.weight, q.weight = append(b.ins, in), b.weight+weight, q.weight+weight
	return Call[In, Out]{batch: b, place: len(b.ins) - 1}
}

// takeLane reports whether the caller is to run the queue, for a batch that waits.
func (b *batch[In, Out]) takeLane() bool {
	if b == nil || b.left.Load() {
		return false
	}
	q := b.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	free := q.running < max(q.Lanes, 1) && !b.left.Load()
	if free {
		q.running++
	}
	return free
}

// Start sends a call on its way, for a caller that first waits for another queue.
func (c Call[In, Out]) Start() {
	if c.batch.takeLane() {
		go c.batch.queue.drain()
	}
}

// Wait returns the call's result, or gives the call up when ctx ends.
func (c Call[In, Out]) Wait(ctx context.Context) (out Out, err error) {
	b := c.batch
	switch {
	case b == nil:
		return out, c.err
	case ctx.Done() == nil: // It cannot be given up, so it needs no other goroutine.
		if b.takeLane() {
			b.queue.runOne()
		}
		<-b.done
	case !b.isDone():
		c.Start()
		select {
		case <-b.done:
		case <-ctx.Done():
			if err := c.giveUp(); err != nil {
				return out, fmt.Errorf("%w: %w", err, ctx.Err())
			}
		}
	}
	if b.err != nil {
		return out, b.err
	}
	goneBefore, _ := slices.BinarySearch(b.gone, c.place)
	return b.outs[c.place-goneBefore], nil
}

func (b *batch[In, Out]) isDone() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// giveUp returns nil if the call has its result after all.
func (c Call[In, Out]) giveUp() error {
	b := c.batch
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	switch {
	case b.isDone():
		return nil
	case b.left.Load():
		return ErrSent
	}
	at, _ := slices.BinarySearch(b.gone, c.place)
	b.gone = slices.Insert(b.gone, at, c.place)
	return ErrNotSent
}

// runOne runs a batch in a lane that it holds, and leaves any further ones to another goroutine.
func (q *Queue[In, Out]) runOne() {
	if first := q.next(); first != nil {
		first.run()
		if second := q.next(); second != nil {
			go func() {
				second.run()
				q.drain()
			}()
		}
	}
}

func (q *Queue[In, Out]) drain() {
	for b := q.next(); b != nil; b = q.next() {
		b.run()
	}
}

// next takes the next batch. With nothing to take, it gives up the lane.
func (q *Queue[In, Out]) next() *batch[In, Out] {
	if q.usual.Load() > 1 { // Callers that have just been answered may be about to call again.
		runtime.Gosched()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.running--
		return nil
	}
	b := q.waiting[0]
	q.waiting, q.weight = slices.Delete(q.waiting, 0, 1), q.weight-b.weight
	q.usual.Store(int32(len(b.ins)))
	b.left.Store(true)
	return b
}

// run keeps a panic to its batch, as net/http would keep it to its request.
func (b *batch[In, Out]) run() {
	defer func() {
		if p := recover(); p != nil {
			b.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		close(b.done)
	}()
	for _, place := range slices.Backward(b.gone) {
		b.ins = slices.Delete(b.ins, place, place+1)
	}
	if limit := b.queue.MaxDelay; limit > 0 && time.Since(b.since) > limit {
		b.err = ErrFull
	} else if len(b.ins) > 0 {
		b.outs, b.err = b.queue.Run(b.ins)
	}
}
