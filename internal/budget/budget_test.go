package budget_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/testkit"
)

const mib = 1 << 20

func newBudget() *budget.Budget { return budget.New(64*mib, mib) }

func newClaim(b *budget.Budget) *budget.Claim {
	return &budget.Claim{Account: &budget.Account{Budget: b}}
}

// fill holds all that may be held, in 6 claims.
func fill(t *testing.T, b *budget.Budget) (claims []*budget.Claim) {
	for range 6 {
		c := newClaim(b)
		testkit.Check(t, c.Hold(8*mib))
		claims = append(claims, c)
	}
	return claims
}

type clientFunc func()

func (f clientFunc) Interrupt() { f() }

func TestAReservationWaitsBrieflyAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		first := newClaim(b)
		testkit.Check(t, first.Reserve(t.Context(), 64*mib))

		began := time.Now()
		testkit.WantError(t, newClaim(b).Reserve(t.Context(), mib), errcode.Overloaded, "--max-memory")
		if waited := time.Since(began); waited != budget.MaxWait || b.Stats().Refusals != 1 {
			t.Errorf("it waited for %v, and the figures are %+v", waited, b.Stats())
		}
		testkit.Check(t, newClaim(b).Reserve(t.Context(), budget.SmallSize))

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.WantError(t, newClaim(b).Reserve(impatient, mib), errcode.Unavailable)

		time.AfterFunc(time.Second, first.Release)
		testkit.Check(t, newClaim(b).Reserve(t.Context(), mib))
		if used := b.Stats().Used; used != mib {
			t.Errorf("%d bytes are in use", used)
		}
	})
}

func TestTheSmallestWaiterGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		leaving := newClaim(b)
		testkit.Check(t, newClaim(b).Reserve(t.Context(), 54*mib))
		testkit.Check(t, leaving.Reserve(t.Context(), 10*mib))
		large := make(chan error)
		go func() { large <- newClaim(b).Reserve(t.Context(), 10*mib) }()
		synctest.Wait()

		time.AfterFunc(time.Second, leaving.Release)
		testkit.Check(t, newClaim(b).Reserve(t.Context(), mib))
		testkit.WantError(t, <-large, budget.ErrFull)
	})
}

func TestHeldAnswersLeaveRoomToFindASmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		fill(t, b)
		newClaim(b).ForceHold(20 * mib)

		c := newClaim(b)
		testkit.Check(t, c.Reserve(t.Context(), 51*mib))
		testkit.Check(t, c.Hold(budget.SmallSize))
		testkit.WantError(t, c.Hold(budget.SmallSize+1), budget.ErrFull)
		testkit.WantError(t, c.ReserveToKeep(t.Context(), mib), budget.ErrFull)
	})
}

func TestAnAnswerLargerThanTheBudgetGetsItsTurn(t *testing.T) {
	b := budget.New(4*mib, mib)
	c := newClaim(b)
	testkit.Check(t, c.Reserve(t.Context(), 51*mib))
	testkit.Check(t, c.Hold(16*mib))
	testkit.WantError(t, newClaim(b).Hold(16*mib), budget.ErrFull)
}

func TestOnlyAsManyStalledClientsAreCutOffAsAreInTheWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		cutOff := make([]bool, 6)
		for i, c := range fill(t, b) {
			interrupted := make(chan struct{})
			stall := c.Account.Stall(clientFunc(func() { close(interrupted) }))
			if i == 0 { // This client moves.
				stall.End()
				continue
			}
			go func() {
				select {
				case <-interrupted:
					cutOff[i] = stall.End()
					c.Release()
				case <-t.Context().Done():
				}
			}()
		}

		began := time.Now()
		testkit.Check(t, newClaim(b).Grow(t.Context(), 10*mib))
		if waited := time.Since(began); waited != budget.MaxStall {
			t.Errorf("it waited for %v", waited)
		}
		time.Sleep(time.Hour) // Nobody needs the others' memory.
		if cutOff[0] || !cutOff[1] || !cutOff[2] || b.Stats().Evictions != 2 {
			t.Errorf("cut off: %v; the figures are %+v", cutOff, b.Stats())
		}
	})
}

func TestALargePageWaitsForRoomAndASmallOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		hogs := fill(t, b)
		hogs[1].Release() // That is room for a request, but not for a stream.
		waits := 0
		await := func(size int) *budget.Claim {
			c := newClaim(b)
			read := budget.PageRead[int]{MaxBytes: mib, Read: func() (int, int, error) { return size, size, nil }}
			page, err := read.Await(t.Context(), c, func() error { waits++; return nil })
			if err != nil || page != size || c.Account.Held() != budget.PageCopies*size {
				t.Fatalf("got the page %d and %v, and %d bytes are held", page, err, c.Account.Held())
			}
			return c
		}
		await(100).Release()
		time.AfterFunc(2*budget.MaxWait+time.Second, hogs[0].Release)
		await(mib)
		if waits != 2 || b.Stats().Refusals != 0 {
			t.Errorf("it said %d times that it waits; the figures are %+v", waits, b.Stats())
		}
	})
}

func TestSharedBytesTakeAQuarter(t *testing.T) {
	b := newBudget()
	if !b.Share(16*mib, false) || b.Share(1, false) || !b.Share(1, true) {
		t.Errorf("the figures are %+v", b.Stats())
	}
}

func TestEveryByteComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		allowances := []*budget.Allowance{nil, {}, {}}
		var requests sync.WaitGroup
		for seed := range uint64(60) {
			requests.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				c := newClaim(b)
				c.Account.Allowance = allowances[seed%3]
				defer c.Release()
				for range 50 {
					size := random.IntN(1 << random.IntN(25))
					switch random.IntN(5) { // A refusal is as good as a success here.
					case 0:
						_ = c.Reserve(t.Context(), size)
					case 1:
						_ = c.Hold(size)
					case 2:
						_ = c.AwaitHold(t.Context(), size)
					case 3:
						c.ForceHold(size)
					case 4:
						_ = c.Grow(t.Context(), size)
					}
					time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
				}
			})
		}
		requests.Wait()
		if stats := b.Stats(); stats.Used != 0 || stats.Refusals == 0 {
			t.Errorf("the figures are %+v", stats)
		}
	})
}
