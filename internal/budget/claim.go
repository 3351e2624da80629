package budget

import (
	"context"
	"errors"
	"sync/atomic"
)

const (
	// SmallSize is how many bytes a request may hold however full the budget is, so that large
	// requests cannot shut out small ones. Work of that size needs no reservation either.
	SmallSize = 64 << 10
	// SmallValue is the size of the largest value that can be read without a reservation.
	SmallValue = SmallSize / copies
	// uncountedSize is how many of a request's bytes are not even counted. Most requests thus never take the lock.
	uncountedSize = 8 << 10
)

// An Account is what one request holds of a budget. It must not be copied once it is in use.
// A nil *Account stands for a program that uses the store as a library, whose claims always succeed.
type Account struct {
	Budget *Budget
	// Allowance is nil if the request has its small bytes to itself. Set it before the first claim.
	Allowance *Allowance

	held atomic.Int64
}

// An Allowance makes the requests of one connection share SmallSize. Without it, each of them
// could hold that much. The zero value is ready to use.
type Allowance struct{ held atomic.Int64 }

// Held returns how many bytes the account's claims hold.
func (a *Account) Held() int { return int(a.held.Load()) }

// add changes what the account holds. It returns by how much that changes the bytes that the
// budget counts, and the total that decides whether the request is small.
func (a *Account) add(size int64) (counted, total int64) {
	total = a.held.Add(size)
	if a.Allowance != nil {
		total = a.Allowance.held.Add(size)
	}
	return max(total-uncountedSize, 0) - max(total-size-uncountedSize, 0), total
}

// A Claim is the memory for one thing, such as a body, an answer or a page. It is for one goroutine at a time.
// Each method replaces what the claim had before. On a claim without an Account, they do nothing and succeed.
type Claim struct {
	Account *Account

	reserved, held int64
}

// Reserve reserves size bytes for work that does not wait for a client. It waits up to MaxWait for them.
// The error is ErrFull, or says that ctx has ended.
func (c *Claim) Reserve(ctx context.Context, size int) error {
	return c.counting(c.reserve(ctx, toReserve, size))
}

// ReserveToKeep is Reserve for work whose result must be held with ForceHold. It also waits while
// earlier results of that kind have overdrawn the budget.
func (c *Claim) ReserveToKeep(ctx context.Context, size int) error {
	return c.counting(c.reserve(ctx, toReserveToKeep, size))
}

// TryReserve is Reserve that does not wait. It reports whether there was room.
func (c *Claim) TryReserve(size int) bool {
	c.Release()
	if c.Account == nil || size <= SmallSize {
		return true
	}
	b := c.Account.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.tryTake(toReserve, int64(size)) {
		return false
	}
	c.reserved = int64(size)
	return true
}

func (c *Claim) reserve(ctx context.Context, n need, size int) error {
	c.Release() // Two claims that each kept some and waited for more could block each other.
	if c.Account == nil || size <= SmallSize {
		return nil
	}
	if err := c.Account.Budget.take(ctx, n, int64(size)); err != nil {
		return err
	}
	c.reserved = int64(size)
	return nil
}

// Hold holds size bytes of a body or an answer, and does not wait. If they do not fit, it releases
// the claim and returns ErrFull.
func (c *Claim) Hold(size int) error {
	if c.set(toHold, int64(size), true) {
		return nil
	}
	c.Release()
	return c.counting(ErrFull)
}

// Grow is Hold that waits up to MaxWait. The claim keeps what it has meanwhile, because those bytes are in use.
func (c *Claim) Grow(ctx context.Context, size int) error {
	if c.set(toHold, int64(size), true) {
		return nil
	}
	if err := c.holdMore(ctx, toHold, int64(size)-c.held); err != nil {
		c.Release()
		return c.counting(err)
	}
	return nil
}

// ForceHold holds size bytes even if they do not fit. It is for what cannot be taken back, such as a write's outcome.
func (c *Claim) ForceHold(size int) { c.set(toHold, int64(size), false) }

// AwaitHold holds size bytes for a stream, and waits up to MaxWait. The account must hold no other large claim.
func (c *Claim) AwaitHold(ctx context.Context, size int) error {
	return c.counting(c.awaitHold(ctx, size))
}

// AwaitHoldForEver is AwaitHold that waits until ctx ends. It calls stillWaiting every MaxWait,
// and stops if that fails.
func (c *Claim) AwaitHoldForEver(ctx context.Context, size int, stillWaiting func() error) error {
	return persist(func() error { return c.awaitHold(ctx, size) }, stillWaiting)
}

// AwaitValue is AwaitHoldForEver for the work on one value of a watch. It does nothing if the value is
// small, or if the account holds as many bytes already. A watch that holds a page has had its turn:
// if it waited here, the pages could fill the budget for good.
func (c *Claim) AwaitValue(ctx context.Context, size int, stillWaiting func() error) error {
	if c.Account == nil || size <= SmallSize || c.Account.Held() >= size {
		return nil
	}
	return c.AwaitHoldForEver(ctx, Cost(size), stillWaiting)
}

// HeldByOthers returns how many bytes the other claims of the account hold.
func (c *Claim) HeldByOthers() int { return c.Account.Held() - int(c.held) }

func (c *Claim) awaitHold(ctx context.Context, size int) error {
	c.Release()
	if c.Account == nil || size <= SmallSize {
		c.ForceHold(size)
		return nil
	}
	return c.holdMore(ctx, toStream, int64(size))
}

// holdMore waits for room to hold more bytes, and then ends the claim's reservation.
func (c *Claim) holdMore(ctx context.Context, n need, more int64) error {
	b := c.Account.Budget
	if err := b.take(ctx, n, more); err != nil {
		return err
	}
	counted, _ := c.Account.add(more)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held -= more - counted // take has counted every byte.
	b.reserved -= c.reserved
	c.held += more
	c.reserved = 0
	b.admitWaiters()
	return nil
}

// Release gives back all that the claim has.
func (c *Claim) Release() {
	if c.reserved != 0 || c.held != 0 {
		c.ForceHold(0)
	}
}

// set ends the claim's reservation, and makes it hold size bytes. If they do not fit and
// may be refused, it changes nothing and returns false.
func (c *Claim) set(n need, size int64, mayRefuse bool) bool {
	if c.Account == nil {
		return true
	}
	added := size - c.held
	counted, total := c.Account.add(added)
	if counted == 0 && c.reserved == 0 {
		c.held = size
		return true
	}

	b := c.Account.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	excess := b.heldInTheWay(n, size) - c.held // The claim is not in its own way.
	b.held += counted
	if mayRefuse && added > 0 && total > SmallSize && excess > 0 {
		counted, _ = c.Account.add(-added)
		b.held += counted
		b.evict(excess) // That may be too late for this request, but makes room for its next try.
		return false
	}
	b.reserved -= c.reserved
	c.held = size
	c.reserved = 0
	b.admitWaiters()
	return true
}

// counting passes an error on, and counts it if it is a refusal.
func (c *Claim) counting(err error) error {
	if err != nil && errors.Is(err, ErrFull) {
		c.Account.Budget.countRefusal()
	}
	return err
}

type claimKey struct{}

// WithClaim returns a context that carries the claim for a request's answer. It is for the calls
// in which only the store knows when it reads, or how much: gets, those that wait, and those that go on and on.
func WithClaim(ctx context.Context, c *Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, c)
}

// HasClaim reports whether a context carries a claim.
func HasClaim(ctx context.Context) bool { return ctx.Value(claimKey{}) != nil }

// ClaimOf returns the claim that a context carries, or else one without an Account.
func ClaimOf(ctx context.Context) *Claim {
	if c, ok := ctx.Value(claimKey{}).(*Claim); ok {
		return c
	}
	return new(Claim)
}

// ReserveValues is ReserveToKeep for a read of up to count values, which stops after the value
// that brings it to maxBytes.
func (c *Claim) ReserveValues(ctx context.Context, count, maxBytes int) error {
	if c.Account == nil {
		return nil
	}
	return c.ReserveToKeep(ctx, c.Account.Budget.ValuesCost(count, maxBytes))
}
