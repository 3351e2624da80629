package queue

import (
	"context"
	"slices"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
)

// deleteRemovedQueues deletes the data of the subscriptions that have been removed.
func (m *Manager) deleteRemovedQueues(ctx context.Context) error {
	removed := m.tenant.Rules.Current().RemovedQueues()
	if m.deleted == len(removed) {
		return nil
	}
	err := m.tenant.EachPartition(func(p *tenant.Partition) error { return m.deleteQueues(ctx, p, removed) })
	if err == nil {
		m.deleted = len(removed)
	}
	return err
}

// deleteQueues takes the IDs of all removed queues, oldest first. The partition remembers the last
// that it has deleted, so that a server which starts does not go through them all again.
func (m *Manager) deleteQueues(ctx context.Context, p *tenant.Partition, removed []string) error {
	engine := m.tenant.Engine
	last, err := engine.LastRemovedQueue(ctx, p.Index)
	if err != nil {
		return err
	}
	pending := removed[slices.Index(removed, last)+1:]
	if len(pending) == 0 {
		return nil
	}
	// The partition must know of the removals first, or a commit could still add to the queues.
	if err := p.AlignRegistry(ctx); err != nil {
		return err
	}
	for _, id := range pending {
		if err := engine.RemoveQueue(ctx, p.Index, storage.Queue{ID: id}); err != nil {
			return err
		}
	}
	return engine.SetLastRemovedQueue(ctx, p.Index, pending[len(pending)-1])
}
