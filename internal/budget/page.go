package budget

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

// maxPageReads bounds the pages that watches read at once. Thousands of watches may start
// together, and their reservations would leave nothing for other requests.
const maxPageReads = 16

// PageCopies is how many times its size a page holds: once for its values, and once as room to encode them.
// A watch that holds a page thus needs no more memory to send it.
const PageCopies = 2

// A PageRead reads one page from storage, and may be run more than once.
type PageRead[Page any] struct {
	// MaxBytes is the size at which the read stops. The page's last value may exceed it.
	MaxBytes int
	// Read returns the page, and how many bytes it takes.
	Read func() (page Page, size int, err error)
}

// Try reads the page, and makes the claim hold it. If there is no room to hold it, the error is ErrFull.
func (r PageRead[Page]) Try(ctx context.Context, c *Claim) (Page, error) {
	var none Page
	c.Release()
	if c.Account == nil {
		page, _, err := r.Read()
		return page, err
	}
	b := c.Account.Budget
	select {
	case b.pageReads <- struct{}{}:
		defer func() { <-b.pageReads }()
	case <-time.After(MaxWait):
		return none, ErrFull
	case <-ctx.Done():
		return none, errcode.Unavailable.Errorf("waiting for memory: %w", context.Cause(ctx))
	}
	if err := c.reserve(ctx, toReserve, b.PageCost(r.MaxBytes)); err != nil {
		return none, err
	}
	page, size, err := r.Read()
	if err == nil && !c.set(toStream, int64(PageCopies*size), true) {
		err = ErrFull
	}
	if err != nil {
		c.Release()
		return none, err
	}
	return page, nil
}

// Await is Try that waits for room until ctx ends. It calls stillWaiting every MaxWait, and stops if that fails.
// The account must hold no other large claim.
//
// It tries first, because most pages turn out small, and a small page needs no room.
func (r PageRead[Page]) Await(ctx context.Context, c *Claim, stillWaiting func() error) (Page, error) {
	page, err := r.Try(ctx, c)
	if !errors.Is(err, ErrFull) {
		return page, err
	}
	cost := c.Account.Budget.PageCost(r.MaxBytes)
	if err := c.AwaitHoldForEver(ctx, cost, stillWaiting); err != nil {
		return page, err
	}
	page, size, err := r.Read()
	c.ForceHold(PageCopies * size)
	return page, err
}

// persist repeats a wait for as long as it ends with ErrFull. In between it calls stillWaiting, which may be nil.
func persist(wait, stillWaiting func() error) error {
	for {
		if err := wait(); !errors.Is(err, ErrFull) {
			return err
		}
		if stillWaiting == nil {
			continue
		}
		if err := stillWaiting(); err != nil {
			return err
		}
	}
}
