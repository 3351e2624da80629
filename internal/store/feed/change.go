package feed

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
)

// changeOverhead is roughly the memory that a queued change takes beside its value.
const changeOverhead = 256

// A loggedChange is one change and its place in the logs. All the listeners that get the
// change share one loggedChange, so its value is decoded once.
type loggedChange struct {
	storage.Change
	partition int
	position  int64 // of its log entry

	// A queued change counts once in the memory budget, for as long as any listener has it.
	budget     *budget.Budget // nil until then
	sharedSize int
	holders    atomic.Int32

	mu      sync.Mutex
	decoded *tenant.Change
}

// size may be called only before the change is handed to a watch.
func (c *loggedChange) size() int { return changeOverhead + len(c.Record.Body) + len(c.Record.Damaged) }

// hold counts one more listener that has the change. Unless force is set, it returns false
// if the budget has no room. Without a budget, it does nothing. The caller holds the hub's mutex.
func (c *loggedChange) hold(memory *budget.Budget, force bool) bool {
	if memory == nil {
		return true
	}
	if c.budget == nil {
		if !memory.Share(c.size(), force) {
			return false
		}
		c.budget = memory
		c.sharedSize = c.size()
	}
	c.holders.Add(1)
	return true
}

// release undoes hold for changes that came from the listener's queue.
func (l *listener) release(changes []*loggedChange) {
	if l.budget == nil {
		return
	}
	for _, change := range changes {
		if change.holders.Add(-1) == 0 {
			change.budget.Unshare(change.sharedSize)
		}
	}
}

// inSameEntry reports whether one commit made both changes.
func (c *loggedChange) inSameEntry(other *loggedChange) bool {
	return c.partition == other.partition && c.position == other.position
}

// decode remembers a success, but no error: the next watch may reach the registry.
func (c *loggedChange) decode(ctx context.Context, t *tenant.Tenant) (*tenant.Change, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.decoded != nil {
		return c.decoded, nil
	}
	decoded, err := t.DecodeOrMark(ctx, c.Change)
	if err != nil {
		return nil, err
	}
	c.decoded = &decoded
	c.Record.Body = nil // The decoded value has a copy.
	return c.decoded, nil
}

// A batch holds every change that a watch needs, up to a position in each of its partitions.
type batch struct {
	changes   []*loggedChange
	positions []int64
	// entries has the IDs of the log entries that were read, if the watch read them itself.
	entries []int64
}
