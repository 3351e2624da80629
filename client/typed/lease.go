package typed

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// A leaseKeeper extends the lease of one message while its handler runs. With a lease of
// 30 seconds, it asks for an extension every 10 seconds, and tries again every 1.5 seconds
// after a failure. It cancels the handler 24 seconds after it last asked with success.
type leaseKeeper struct {
	receipt string
	length  time.Duration
	settle  func(statestore.Settlement) error
	cancel  context.CancelCauseFunc // of the handler's context
}

func (k *leaseKeeper) extendInterval() time.Duration { return k.length / 3 }

func (k *leaseKeeper) retryInterval() time.Duration { return k.length / 20 }

// safeLength is how long a lease is relied on. The rest is a margin, because the lease
// began before the message arrived, and a handler takes time to stop.
func (k *leaseKeeper) safeLength() time.Duration { return k.length * 8 / 10 }

// keepLease extends a message's lease until stop is called. It returns a context that
// ends shortly before the lease would, or as soon as the lease is known to be lost.
func keepLease(
	ctx context.Context, m *statestore.Message, settle func(statestore.Settlement) error,
) (leaseCtx context.Context, stop func()) {
	k := &leaseKeeper{
		receipt: m.Receipt,
		length:  m.LeaseExpiresAt.Sub(m.DeliveredAt), // Both are by the storage's clock, so this machine's may differ.
		settle:  settle,
	}
	leaseCtx, k.cancel = context.WithCancelCause(ctx)
	safeUntil := time.Now().Add(k.safeLength())
	// Most handlers end before the first extension, and so need no goroutine and no second timer.
	firstExtension := time.AfterFunc(k.extendInterval(), func() { k.extendUntilDone(leaseCtx, safeUntil) })
	return leaseCtx, func() {
		firstExtension.Stop()
		k.cancel(nil)
	}
}

// extendUntilDone cancels the handler at safeUntil, unless an extension has succeeded by then.
func (k *leaseKeeper) extendUntilDone(ctx context.Context, safeUntil time.Time) {
	expiry := time.AfterFunc(time.Until(safeUntil), func() {
		k.cancel(errcode.InvalidReceipt.Errorf("the lease could not be extended"))
	})
	defer expiry.Stop()
	extension := statestore.Settlement{
		Receipt: k.receipt,
		Action:  statestore.Extend,
		After:   schemareg.Duration(k.length),
	}
	for ctx.Err() == nil {
		pause := k.extendInterval()
		askedAt := time.Now()
		err := k.settle(extension)
		switch {
		case err == nil:
			expiry.Reset(time.Until(askedAt.Add(k.safeLength())))
		case errors.Is(err, statestore.ErrInvalidReceipt):
			k.cancel(err)
		default:
			pause = k.retryInterval()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
