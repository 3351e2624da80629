package client

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
)

const (
	// lanes is how many shared requests of a kind are under way at once.
	lanes = 2
	// A call weighs 1, and 1 more for each bytesPerWeight, so a request holds about 1 MiB.
	maxShared, bytesPerWeight = 256, 4 << 10
)

// A sharer lets concurrent calls share a batch request. There is no timer: a call
// goes at once if a lane is free, and else with all that come until one is. None
// joins a request that has left, so each sees every write that ended before it began.
type sharer[In, Out any] struct {
	queue   coalesce.Queue[shared[In], statestore.BatchItem[Out]]
	send    func(context.Context, []In) ([]statestore.BatchItem[Out], error)
	timeout time.Duration
	kind    call // says what giving up means
	alone   bool
}

type shared[In any] struct {
	ctx   context.Context
	since time.Time
	in    In
}

func newSharer[In, Out any](c *Client, alone, readOnly bool, send func(context.Context, []In) ([]statestore.BatchItem[Out], error)) *sharer[In, Out] {
	s := &sharer[In, Out]{send: send, timeout: c.timeout, kind: call{readOnly: readOnly}, alone: alone}
	s.queue = coalesce.Queue[shared[In], statestore.BatchItem[Out]]{Run: s.run, Lanes: lanes, MaxBatch: maxShared, MaxWaiting: math.MaxInt, MaxDelay: c.timeout / 2}
	return s
}

func (s *sharer[In, Out]) do(ctx context.Context, in In, bytes int) (out Out, err error) {
	if s.alone {
		return s.doAlone(ctx, in)
	}
	item, err := s.queue.Do(ctx, shared[In]{ctx, time.Now(), in}, 1+bytes/bytesPerWeight)
	switch {
	case err == nil:
		return item.Value, item.Err
	case errors.Is(err, coalesce.ErrSent):
		return out, s.kind.lost(err)
	case errors.Is(err, coalesce.ErrNotSent):
		return out, errcode.Unavailable.Errorf("the request was %w", err)
	case errors.Is(err, coalesce.ErrFull):
		return out, errcode.Unavailable.Errorf("the server is unavailable: earlier requests have had no answer for %s", s.timeout/2)
	}
	return out, err
}

func (s *sharer[In, Out]) doAlone(ctx context.Context, in In) (out Out, err error) {
	items, err := s.send(ctx, []In{in})
	if err != nil {
		return out, err
	}
	return items[0].Value, items[0].Err
}

// run sends a request that lasts until its first call's timeout, or until all its callers have given up.
func (s *sharer[In, Out]) run(calls []shared[In]) ([]statestore.BatchItem[Out], error) {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(calls[0].ctx), calls[0].since.Add(s.timeout))
	defer cancel()
	ins := make([]In, len(calls))
	var gone atomic.Int32
	leave := func() {
		if int(gone.Add(1)) == len(calls) {
			cancel()
		}
	}
	for i, c := range calls {
		if ins[i] = c.in; c.ctx.Done() != nil {
			defer context.AfterFunc(c.ctx, leave)()
		}
	}
	return s.send(ctx, ins)
}
