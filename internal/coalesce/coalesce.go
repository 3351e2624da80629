// Package coalesce lets concurrent calls share a round trip, without a timer: a
// lone call goes at once, and calls that arrive meanwhile form the next batch.
// A call never joins a batch that has already left, so it sees everything that
// was done before it began.
package coalesce

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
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
	waiting []*Call[In, Out]
	weight  int
	running int
}

// A Call is one input on its way.
type Call[In, Out any] struct {
	in      In
	weight  int
	since   time.Time
	claimed atomic.Bool // by a batch, or by a caller that gave up
	done    chan struct{}
	out     Out
	err     error
}

// Do submits one call and waits for it.
func (q *Queue[In, Out]) Do(ctx context.Context, in In, weight int) (Out, error) {
	return q.Submit(ctx, in, weight).Wait(ctx)
}

// Submit queues a call. Calls from one goroutine run in the order submitted.
func (q *Queue[In, Out]) Submit(ctx context.Context, in In, weight int) *Call[In, Out] {
	c := &Call[In, Out]{in: in, weight: weight, since: time.Now(), done: make(chan struct{})}
	if err := ctx.Err(); err != nil {
		return c.fail(fmt.Errorf("%w: %w", ErrNotSent, err))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 && q.weight+weight > q.MaxWaiting {
		return c.fail(ErrFull)
	}
	q.waiting, q.weight = append(q.waiting, c), q.weight+weight
	if q.running < max(q.Lanes, 1) {
		q.running++
		go q.drain()
	}
	return c
}

func (c *Call[In, Out]) fail(err error) *Call[In, Out] {
	c.err = err
	close(c.done)
	return c
}

// Wait returns the call's result, or gives the call up when ctx ends.
func (c *Call[In, Out]) Wait(ctx context.Context) (out Out, err error) {
	select {
	case <-c.done:
		return c.out, c.err
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return c.out, c.err
	default:
	}
	if c.claimed.CompareAndSwap(false, true) {
		return out, fmt.Errorf("%w: %w", ErrNotSent, ctx.Err())
	}
	return out, fmt.Errorf("%w: %w", ErrSent, ctx.Err())
}

func (q *Queue[In, Out]) drain() {
	for batch := q.next(); batch != nil; batch = q.next() {
		ins := make([]In, len(batch))
		for i, c := range batch {
			ins[i] = c.in
		}
		outs, err := q.run(ins)
		for i, c := range batch {
			if c.err = err; err == nil {
				c.out = outs[i]
			}
			close(c.done)
		}
	}
}

// run keeps a panic to its batch, as net/http would keep it to its request.
func (q *Queue[In, Out]) run(ins []In) (outs []Out, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return q.Run(ins)
}

// next takes the next batch. With nothing to take, it ends the drain.
func (q *Queue[In, Out]) next() (batch []*Call[In, Out]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, weight, now := 0, 0, time.Now()
	for _, c := range q.waiting {
		if batch != nil && weight+c.weight > q.MaxBatch {
			break
		}
		taken, q.weight = taken+1, q.weight-c.weight
		if q.MaxDelay > 0 && now.Sub(c.since) > q.MaxDelay {
			c.fail(ErrFull)
		} else if c.claimed.CompareAndSwap(false, true) {
			batch, weight = append(batch, c), weight+c.weight
		}
	}
	clear(q.waiting[:taken])
	if q.waiting = q.waiting[taken:]; batch == nil {
		q.running--
	}
	return batch
}
