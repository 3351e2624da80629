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

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// A Message is a change that a subscription delivers, with the value of a put decoded.
// For a delete, Value is zero.
type Message[T any] struct {
	statestore.Message
	Value T
}

// ErrPoison marks a message that no retry can help. If a handler's error matches it,
// [Reader.Work] makes the message a dead letter at once, with the error's text as the reason.
var ErrPoison = errors.New("the message cannot be handled")

// WorkOptions configure [Reader.Work]. The zero value is ready to use.
type WorkOptions struct {
	// Concurrency is how many messages are handled at once; 1 if 0.
	Concurrency int
	// RetryDelay is how long a message waits after its first failure; a second if 0.
	// The delay doubles with each further failure, up to 64 times RetryDelay.
	RetryDelay time.Duration
	// OnError, if set, is called with each error that does not end Work, such as a
	// handler's error or a server that is down. It may be called concurrently.
	OnError func(error)
}

const (
	defaultRetryDelay = time.Second
	maxRetryDoublings = 6
	// receiveWait is how long one Receive waits for a message.
	receiveWait = 20 * time.Second
	// maxSettlesInFlight is how many calls of Settle are under way at once. Further settlements gather for the next.
	maxSettlesInFlight = 2
)

// Work passes a subscription's messages to handle. It runs until ctx ends or until an
// error that waiting would not mend, such as a subscription that does not exist. It
// then waits for the running handlers, and returns the cause, which is never nil.
//
// If handle returns nil, the message is completed. After an error or a panic, the message
// is delivered again later, unless the error matches [ErrPoison]. A value of another type, one of
// another major that cannot be converted, or one that does not fit T becomes a dead letter
// without a call of handle.
//
// Work extends a message's lease while handle runs. If it cannot, it cancels handle's
// context before the lease ends.
func (r *Reader[T]) Work(
	ctx context.Context, subscription string, opts WorkOptions, handle func(context.Context, Message[T]) error,
) error {
	opts.Concurrency = max(opts.Concurrency, 1)
	opts.RetryDelay = cmp.Or(opts.RetryDelay, defaultRetryDelay)
	w := &worker[T]{reader: r, subscription: subscription, opts: opts, handle: handle}
	w.settlements = coalesce.Queue[settlement, settled]{
		MaxBatch:   statestore.MaxReceive,
		MaxWaiting: math.MaxInt,
		MaxRunning: maxSettlesInFlight,
		Run: func(batch []settlement) ([]settled, error) {
			// Work that is done must be reported, even after ctx has ended.
			return w.sendSettlements(context.WithoutCancel(ctx), batch)
		},
	}
	return w.run(ctx)
}

// A worker is the state of one call of Work.
type worker[T any] struct {
	reader       *Reader[T]
	subscription string
	opts         WorkOptions
	handle       func(context.Context, Message[T]) error
	settlements  coalesce.Queue[settlement, settled]
}

// run receives as many messages as there are free handlers, again and again. So no
// message uses up its lease while it waits for a handler.
func (w *worker[T]) run(ctx context.Context) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	slots := semaphore.NewWeighted(int64(w.opts.Concurrency))
	delay := outageDelay()
	for {
		free := acquireFreeSlots(ctx, slots)
		if free == 0 {
			return context.Cause(ctx)
		}
		majors, _ := w.reader.findMajors(ctx) // Without them, a message that needs converting is delivered again.
		opts := statestore.ReceiveOptions{Max: free, Wait: receiveWait, As: majors}
		messages, err := w.reader.backend.Receive(ctx, w.subscription, opts)
		slots.Release(int64(free - len(messages)))
		for _, m := range messages {
			handlers.Go(func() {
				defer slots.Release(1)
				for next := &m; next != nil; {
					next = w.process(ctx, next, opts.As)
				}
			})
		}

		switch {
		case err == nil || ctx.Err() != nil:
			delay.Reset()
		case isTransient(err) || errcode.Of(err) == errcode.Internal || errcode.Of(err) == errcode.Damaged:
			w.report(err)
			delay.Sleep(ctx)
		default:
			return err
		}
	}
}

// acquireFreeSlots waits for one slot, and also takes the others that are free, up to
// the limit of one Receive. It returns how many it took, which is 0 if ctx has ended.
func acquireFreeSlots(ctx context.Context, slots *semaphore.Weighted) int {
	if err := slots.Acquire(ctx, 1); err != nil {
		return 0
	}
	taken := 1
	for taken < statestore.MaxReceive && slots.TryAcquire(1) {
		taken++
	}
	return taken
}

// process handles one message and settles it. It returns the message that came with the
// settlement's answer, if one did, for the same handler to go on with.
// asked is the As of the Receive that started the handler.
func (w *worker[T]) process(ctx context.Context, m *statestore.Message, asked string) (next *statestore.Message) {
	leaseCtx, stopExtending := keepLease(ctx, m, w.extend)
	handleErr := w.decodeAndHandle(leaseCtx, *m, asked)
	stopExtending()
	// After a failure, OnError runs first, and a further message would use up its lease meanwhile.
	wantsNext := handleErr == nil && ctx.Err() == nil
	outcome := w.settle(settlement{Settlement: w.settlementFor(ctx, m, handleErr), wantsNext: wantsNext})
	if err := errors.Join(handleErr, outcome.err); err != nil {
		w.report(fmt.Errorf("%s: %w", m.Entry.Envelope.Topic, err))
	}
	return outcome.next
}

func (w *worker[T]) decodeAndHandle(ctx context.Context, m statestore.Message, asked string) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	decoded := Entry[T]{Entry: m.Entry}
	if m.Kind == statestore.EventPut {
		err = w.reader.decode(ctx, &decoded)
	}
	switch {
	case m.Kind == statestore.EventUnreadable && errors.Is(m.Cause, errcode.TooLarge):
		return m.Cause // It may fit into another answer.
	case m.Kind == statestore.EventUnreadable:
		return errcode.Tag(ErrPoison, cmp.Or(m.Cause, statestore.ErrDamaged))
	case w.reader.mightHaveBeenConverted(err, asked):
		return err // The next delivery is asked for with the reader's majors.
	case err == nil:
		return w.handle(ctx, Message[T]{Message: m, Value: decoded.Value})
	case isFaultOfValue(err):
		return errcode.Tag(ErrPoison, err)
	}
	return err
}

// isFaultOfValue reports whether the value itself caused an error of decoding. Any other
// error is this worker's own, and another worker may succeed.
func isFaultOfValue(err error) bool {
	return isOtherMajor(err) || errors.Is(err, errcode.TypeMismatch) || errors.Is(err, errcode.InvalidPayload)
}

// settlementFor decides what becomes of a message. ctx is that of Work.
func (w *worker[T]) settlementFor(ctx context.Context, m *statestore.Message, handleErr error) statestore.Settlement {
	s := statestore.Settlement{Receipt: m.Receipt}
	switch {
	case handleErr == nil:
		s.Action = statestore.Complete
	case errors.Is(handleErr, ErrPoison):
		s.Action = statestore.MoveToDeadLetters
		s.Reason = reasonFrom(handleErr)
	case ctx.Err() != nil: // This worker is stopping, so another may have the message at once.
		s.Action = statestore.Abandon
	default:
		doublings := min(m.DeliveryCount-1, maxRetryDoublings)
		s.Action = statestore.Abandon
		s.After = schemareg.Duration(min(w.opts.RetryDelay<<doublings, schemareg.MaxLease))
	}
	return s
}

// reasonFrom returns as much of an error's text as a dead letter's reason can hold.
func reasonFrom(err error) string {
	text := err.Error()
	text = text[:min(len(text), statestore.MaxReason)]
	return strings.ToValidUTF8(text, "")
}

func (w *worker[T]) report(err error) {
	if w.opts.OnError != nil {
		w.opts.OnError(err)
	}
}
