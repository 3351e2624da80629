package tenant

import (
	"context"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

const (
	// A tenant is idle once it has not changed for idleAfter. It is then polled only after
	// idleInterval, or when a sweep is due. An expiry must be reported within a second even if the
	// value is put just after a poll.
	idleAfter    = 2 * time.Second
	idleInterval = 500 * time.Millisecond
	// MaxPollAge is how long a Poll can stand in for storage. The next one is overdue by then.
	MaxPollAge = time.Second
)

// A Poll is how all of a tenant's partitions stood at about one time. One poll serves the sweeps, the
// tails and the waiting workers, so that none of them has to ask storage whether there is news.
// It does not change once it is published.
type Poll struct {
	// States is by partition. It is nil until the first poll.
	States []storage.PartitionState
	// Next is closed when there is a newer poll.
	Next chan struct{}

	sentAt    time.Time
	changedAt time.Time // when a poll last differed from the one before it
}

// LastPoll returns the newest poll. It does not wait.
func (t *Tenant) LastPoll() *Poll { return t.lastPoll.Load() }

// IsFresh reports whether the poll is younger than MaxPollAge.
func (p *Poll) IsFresh() bool { return time.Since(p.sentAt) < MaxPollAge }

// ShowsHead reports whether the poll is fresh, and has found a partition at the given head.
func (p *Poll) ShowsHead(partition int, head int64) bool {
	return p.IsFresh() && p.States[partition].Err == nil && p.States[partition].Head == head
}

// ShowsFailure reports whether the poll could not read a partition.
func (p *Poll) ShowsFailure(partition int) bool {
	return p.States != nil && p.States[partition].Err != nil
}

// isEnoughForNow reports whether the tenant is idle, and the next poll can wait.
func (p *Poll) isEnoughForNow() bool {
	return time.Since(p.changedAt) > idleAfter && time.Since(p.sentAt) < idleInterval
}

// poll reads the state of every partition, and publishes it. Only Maintain calls it.
func (t *Tenant) poll(ctx context.Context) *Poll {
	last := t.LastPoll()
	poll := &Poll{Next: make(chan struct{}), sentAt: time.Now(), changedAt: last.changedAt}
	poll.States = t.Engine.States(ctx)
	if !slices.EqualFunc(poll.States, last.States, isUnchanged) {
		poll.changedAt = poll.sentAt
	}
	t.lastPoll.Store(poll)
	close(last.Next)
	return poll
}

func isUnchanged(a, b storage.PartitionState) bool {
	return a.Err == nil && b.Err == nil &&
		a.Head == b.Head && a.RegistryHash == b.RegistryHash && a.QueueChanges == b.QueueChanges
}
