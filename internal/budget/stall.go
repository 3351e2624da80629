package budget

import (
	"container/list"
	"time"
)

// MaxStall is how long a client may neither send nor read before another request may have its memory.
const MaxStall = 2 * time.Second

// A Client is the other end of a request.
type Client interface {
	// Interrupt makes the read or write that waits for the client fail. It is called on a goroutine of its own.
	Interrupt()
}

// A Stall is a time in which a request holds memory and waits for its client.
type Stall struct {
	account *Account
	since   time.Time
	client  Client

	// The budget's mutex guards these.
	place       *list.Element
	interrupted chan struct{} // nil until Interrupt is started, and closed once it has returned
}

// Stall notes that the request starts to wait for its client. If that lasts for MaxStall, and another request
// lacks memory, the client is interrupted.
//
// Call End on the result when the client has moved. The result is nil if the request holds too little to matter.
func (a *Account) Stall(client Client) *Stall {
	if a.held.Load() <= uncountedSize {
		return nil
	}
	b := a.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &Stall{account: a, since: time.Now(), client: client}
	s.place = b.stalls.PushBack(s)
	return s
}

// End ends a stall, which may be nil. Once it returns, Interrupt is not running and will not be called.
func (s *Stall) End() (interrupted bool) {
	if s == nil {
		return false
	}
	b := s.account.Budget
	b.mu.Lock()
	b.stalls.Remove(s.place)
	done := s.interrupted
	b.mu.Unlock()
	if done == nil {
		return false
	}
	<-done
	return true
}

// evict interrupts the longest stalls, until their requests together hold size bytes. The caller holds b.mu.
func (b *Budget) evict(size int64) {
	for place := b.stalls.Front(); place != nil && size > 0; place = place.Next() {
		s := place.Value.(*Stall)
		if time.Since(s.since) < MaxStall {
			return
		}
		size -= s.account.held.Load()
		if s.interrupted != nil {
			continue
		}
		b.evictions++
		s.interrupted = make(chan struct{})
		go func() {
			defer close(s.interrupted)
			s.client.Interrupt()
		}()
	}
}
