package feed

import (
	"context"
	"slices"

	"github.com/statestored/statestored/internal/store/scan"
)

// A Notifier signals that a topic of a query may have changed, and says in which partition.
// It lets a worker that waits for a message sleep instead of poll.
type Notifier struct {
	hub      *Hub
	listener *listener
}

// Notify returns a Notifier for the changes that are committed from now on.
// The caller must close it.
func (h *Hub) Notify(ctx context.Context, q *scan.Query) (*Notifier, error) {
	heads, err := h.heads(ctx, q.Partitions())
	if err != nil {
		return nil, err
	}
	l, _ := h.join(q, heads)
	return &Notifier{hub: h, listener: l}, nil
}

// Changed returns the channel that gets the signals.
func (n *Notifier) Changed() <-chan struct{} { return n.listener.wake }

// Take returns the partitions of the changes that have been signalled since the last call.
// alive is false if the hub has dropped the Notifier, which then signals nothing more.
func (n *Notifier) Take() (partitions []int, alive bool) {
	taken, dropped, _ := n.hub.take(n.listener) // The caller meets any failure of storage itself.
	for _, change := range taken.changes {
		partitions = append(partitions, change.partition)
	}
	return slices.Compact(partitions), !dropped
}

// Close ends the signals.
func (n *Notifier) Close() { n.hub.leave(n.listener) }
