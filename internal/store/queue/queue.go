// Package queue delivers the changes of a subscription's topics to its workers.
//
// A subscription's settings are in the registry, and its queue is in the engine, one part
// in each partition. Each commit adds its topics to the queues that match them, so this
// package handles only the rest:
//
//   - start.go: queues the values that were there before a subscription was.
//   - receive.go, round.go, settle.go, receipt.go: leases messages, and ends their leases.
//   - line.go: lets workers wait for a message.
//   - deadletter.go: lists, replays and drops dead letters.
//   - damage.go: turns what cannot be read into dead letters.
//   - remove.go: deletes the queues of removed subscriptions.
//   - contents.go: reads and fills a queue directly, as backups do.
//
// The package checks no permissions.
package queue

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/feed"
	"github.com/statestored/statestored/internal/store/parallel"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

// A Manager runs the queues of one tenant. It is safe for concurrent use. It keeps no
// lease in memory, so any number of servers can serve the same subscription.
type Manager struct {
	tenant *tenant.Tenant
	hub    *feed.Hub

	// starting is held while this process queues the current values of a subscription.
	starting *semaphore.Weighted
	// deleted counts the removed queues whose data this process has deleted. Only Maintain uses it.
	deleted int

	mu sync.Mutex
	// lines has the line of each queue that has workers, by ID.
	lines map[string]*line
}

// NewManager returns the Manager of a tenant. The caller runs [Manager.Maintain].
func NewManager(t *tenant.Tenant, hub *feed.Hub) *Manager {
	return &Manager{tenant: t, hub: hub, starting: semaphore.NewWeighted(1), lines: map[string]*line{}}
}

// Maintain deletes the queues of removed subscriptions, and starts new subscriptions.
// Every server does so, as the one that took the request may have stopped since.
// A store calls it several times a second, from one goroutine.
func (m *Manager) Maintain(ctx context.Context) error {
	if err := m.deleteRemovedQueues(ctx); err != nil {
		return err
	}
	for _, sub := range m.tenant.Rules.Current().Subscriptions() {
		if err := m.Start(ctx, sub); err != nil {
			return err
		}
	}
	return nil
}

// Size adds up a subscription's queue over its partitions. It leaves out Waiting, which
// serves only to verify one partition.
func (m *Manager) Size(ctx context.Context, sub rules.Subscription) (storage.QueueSize, error) {
	partitions := m.topicsOf(sub).Partitions()
	sizes := make([]storage.QueueSize, len(partitions))
	err := parallel.UntilError(ctx, len(partitions), func(ctx context.Context, i int) (err error) {
		sizes[i], err = m.tenant.Engine.QueueSize(ctx, partitions[i], sub.Queue())
		return err
	})
	var total storage.QueueSize
	for _, size := range sizes {
		total.Topics += size.Topics
		total.Leased += size.Leased
		total.DeadLetters += size.DeadLetters
		total.Oldest = max(total.Oldest, size.Oldest)
	}
	return total, err
}

func (m *Manager) topicsOf(sub rules.Subscription) *scan.Query {
	return m.tenant.Query(sub.Pattern)
}
