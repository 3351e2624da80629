package typed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// A Message is a subscription's, with the value of a put.
type Message[T any] struct {
	statestore.Message
	Value T
}

// ErrPoison makes a dead letter at once of a message whose handler's error matches it.
var ErrPoison = errors.New("the message cannot be handled")

// WorkOptions configure Work. The zero value is ready to use.
type WorkOptions struct {
	// Concurrency is how many messages are handled at once; 1 if 0.
	Concurrency int
	// RetryDelay follows a message's first failure, and doubles with each further one, up to 64 times; a second if 0.
	RetryDelay time.Duration
	// OnError, if set, is told of each error that Work outlasts. It may be called concurrently.
	OnError func(error)
}

// Work hands a subscription's messages to handle, until ctx ends or the subscription
// cannot be worked. It returns why, once the handlers have.
//
// A message is completed if handle returns nil. After an error or a panic it is tried
// again, unless that matches ErrPoison. One of another type or major is a dead letter.
// Its lease is extended while handle runs; should that fail, handle's context ends in time.
func (r *Reader[T]) Work(ctx context.Context, subscription string, opts WorkOptions, handle func(context.Context, Message[T]) error) error {
	opts.Concurrency, opts.RetryDelay = max(opts.Concurrency, 1), cmp.Or(opts.RetryDelay, time.Second)
	w := &worker[T]{Reader: r, opts: opts, handle: handle}
	w.settlements = coalesce.Queue[statestore.Settlement, statestore.BatchItem[statestore.Settled]]{
		MaxBatch: statestore.MaxReceive, MaxWaiting: math.MaxInt, Lanes: 2,
		Run: func(all []statestore.Settlement) ([]statestore.BatchItem[statestore.Settled], error) {
			return r.backend.Settle(context.WithoutCancel(ctx), subscription, all) // What is done is told, even at the end.
		},
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	free := semaphore.NewWeighted(int64(opts.Concurrency))
	for delay := (backoff.Delay{First: 20 * time.Millisecond, Longest: 2 * time.Second}); free.Acquire(ctx, 1) == nil; {
		room := 1
		for room < statestore.MaxReceive && free.TryAcquire(1) {
			room++
		}
		messages, err := r.backend.Receive(ctx, subscription, statestore.ReceiveOptions{Max: room, Wait: 20 * time.Second})
		free.Release(int64(room - len(messages)))
		for _, m := range messages {
			handlers.Go(func() {
				defer free.Release(1)
				w.work(ctx, m)
			})
		}
		switch {
		case err == nil || ctx.Err() != nil:
			delay.Reset()
		case !passing(err) && errcode.Of(err) != errcode.Internal:
			return err
		default:
			w.report(err)
			delay.Sleep(ctx)
		}
	}
	return context.Cause(ctx)
}

type worker[T any] struct {
	*Reader[T]
	opts        WorkOptions
	handle      func(context.Context, Message[T]) error
	settlements coalesce.Queue[statestore.Settlement, statestore.BatchItem[statestore.Settled]]
}

func (w *worker[T]) report(err error) {
	if w.opts.OnError != nil {
		w.opts.OnError(err)
	}
}

func (w *worker[T]) settle(s statestore.Settlement) error {
	item, err := w.settlements.Do(context.Background(), s, 1)
	return cmp.Or(err, item.Err)
}

func (w *worker[T]) work(ctx context.Context, m statestore.Message) {
	held, release := w.hold(ctx, &m)
	err := w.run(held, m)
	release()
	verdict := statestore.Settlement{Receipt: m.Receipt, Action: statestore.Complete}
	switch {
	case errors.Is(err, ErrPoison):
		verdict.Action, verdict.Reason = statestore.MoveToDeadLetters, strings.ToValidUTF8(err.Error()[:min(len(err.Error()), statestore.MaxReason)], "")
	case err != nil && ctx.Err() != nil: // Another worker can have it at once.
		verdict.Action = statestore.Abandon
	case err != nil:
		verdict.Action, verdict.After = statestore.Abandon, schemareg.Duration(min(w.opts.RetryDelay<<min(m.DeliveryCount-1, 6), schemareg.MaxLease))
	}
	if err = errors.Join(err, w.settle(verdict)); err != nil {
		w.report(fmt.Errorf("%s: %w", m.Entry.Envelope.Topic, err))
	}
}

func (w *worker[T]) run(ctx context.Context, m statestore.Message) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	decoded := Entry[T]{Entry: m.Entry}
	if m.Kind == statestore.EventPut {
		err = w.decode(ctx, &decoded)
	}
	// Any other failure is this worker's, and another may succeed.
	if _, otherMajor := errors.AsType[*UnhandledMajorError](err); otherMajor || errors.Is(err, errcode.TypeMismatch) || errors.Is(err, errcode.InvalidPayload) {
		return errcode.Tag(ErrPoison, err)
	} else if err != nil {
		return err
	}
	return w.handle(ctx, Message[T]{m, decoded.Value})
}

// hold extends a lease after each third of it. The context ends shortly before the lease would.
func (w *worker[T]) hold(ctx context.Context, m *statestore.Message) (_ context.Context, release func()) {
	lease := m.LeaseExpiresAt.Sub(m.DeliveredAt) // by one clock
	trusted := lease * 8 / 10                    // It began before the message arrived.
	ctx, cancel := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(trusted, func() { cancel(errcode.InvalidReceipt.Errorf("the lease could not be extended")) })
	renewal := time.AfterFunc(lease/3, func() {
		for ctx.Err() == nil {
			asked, pause := time.Now(), lease/3
			switch err := w.settle(statestore.Settlement{Receipt: m.Receipt, Action: statestore.Extend, After: schemareg.Duration(lease)}); {
			case err == nil:
				expiry.Reset(time.Until(asked.Add(trusted)))
			case errors.Is(err, statestore.ErrInvalidReceipt):
				cancel(err)
			default:
				pause = lease / 20
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
		expiry.Stop()
	})
	return ctx, func() {
		renewal.Stop()
		expiry.Stop()
		cancel(nil)
	}
}
