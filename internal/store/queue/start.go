package queue

import (
	"context"
	"errors"

	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

// Start queues the current values of a subscription that is starting, and records that
// this is done. If another goroutine is starting a subscription, Start waits for its turn.
// It does nothing for a subscription that has started or was removed.
func (m *Manager) Start(ctx context.Context, sub rules.Subscription) error {
	if !sub.Starting {
		return nil
	}
	if err := m.starting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.starting.Release(1)
	if isSuperseded(m.tenant.Rules.Current(), sub) {
		return nil
	}

	err := m.queueCurrentValues(ctx, sub)
	if errors.Is(err, errSuperseded) {
		return nil
	}
	if err != nil {
		return err
	}
	return m.tenant.Rules.MarkStarted(ctx, sub)
}

func (m *Manager) queueCurrentValues(ctx context.Context, sub rules.Subscription) error {
	// Once a partition knows of the subscription, its commits queue whatever changes.
	// So the scan that follows cannot miss a value.
	err := m.tenant.EachPartition(func(p *tenant.Partition) error { return p.AlignRegistry(ctx) })
	if err != nil {
		return err
	}
	pages := storage.Scan{Records: true, Limit: storage.MaxCommitOps, MaxBytes: scan.BulkBytes}
	return m.topicsOf(sub).Walk(ctx, pages, func(r scan.Range, page storage.ScanResult) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		var topics []storage.TopicState
		for _, item := range page.Items {
			topics = append(topics, stateOfValue(scan.Topic(item), item.Record))
		}
		return enqueue(ctx, m.tenant, m.tenant.Partitions[r.Partition], sub, topics)
	})
}
