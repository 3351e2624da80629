package tenant

import (
	"context"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// UpdateHistories makes updates in the partition. It fills in the Keep of each from the registry, so
// an update that has only its topic is a trim.
func (p *Partition) UpdateHistories(ctx context.Context, updates []storage.HistoryUpdate) error {
	for batch := range slices.Chunk(updates, storage.MaxCommitOps) {
		err := p.RetryIfRegistryChanged(ctx, func() error {
			current := p.tenant.Rules.Current()
			for i := range batch {
				batch[i].Keep = storage.HistoryLimits{} // A name that is no topic is damage, and keeps nothing.
				if topic, err := topicpath.Parse(batch[i].Topic); err == nil {
					batch[i].Keep = current.HistoryLimits(topic)
				}
			}
			ok, err := p.tenant.Engine.UpdateHistories(ctx, p.Index, current.Hash(), batch)
			if err == nil && !ok {
				return ErrRegistryChanged
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// TrimHistories brings the histories of some of the partition's topics within their limits.
func (p *Partition) TrimHistories(ctx context.Context, topics []string) error {
	updates := make([]storage.HistoryUpdate, len(topics))
	for i, topic := range topics {
		updates[i].Topic = topic
	}
	return p.UpdateHistories(ctx, updates)
}

// TrimAllHistories brings every history of the partition within its limits.
func (p *Partition) TrimAllHistories(ctx context.Context) error {
	return p.WalkHistoryTopics(ctx, func(topics []string) error { return p.TrimHistories(ctx, topics) })
}

// WalkHistoryTopics calls visit for each page of the partition's topics that have a history.
func (p *Partition) WalkHistoryTopics(ctx context.Context, visit func(topics []string) error) error {
	for after := ""; ; {
		if ctx.Err() != nil {
			return errcode.Unavailable.Errorf("given up: %w", context.Cause(ctx))
		}
		topics, err := p.tenant.Engine.HistoryTopics(ctx, p.Index, after, storage.MaxCommitOps)
		if err != nil || len(topics) == 0 {
			return err
		}
		if err := visit(topics); err != nil {
			return err
		}
		after = topics[len(topics)-1]
	}
}

// A HistoryTrimmer applies a change of a definition's limits to the histories that are already stored.
// No commit or sweep would do that for a topic that has gone silent.
type HistoryTrimmer struct {
	Tenant *Tenant

	doneFor storage.RegistryHash // the last registry that left nothing to do
}

// Maintain trims every history, unless some server has done so since the limits last changed. A store
// calls it several times a second, from one goroutine. It asks storage nothing while the registry stays the same.
func (h *HistoryTrimmer) Maintain(ctx context.Context) error {
	current := h.Tenant.Rules.Current()
	if current.Hash() == h.doneFor {
		return nil
	}
	if lastChange := current.LastHistoryChange(); lastChange != 0 {
		if err := h.trimUpTo(ctx, lastChange); err != nil {
			return err
		}
	}
	h.doneFor = current.Hash()
	return nil
}

func (h *HistoryTrimmer) trimUpTo(ctx context.Context, eventSequence int64) error {
	t := h.Tenant
	trimmedUpTo, err := t.Engine.TrimmedUpTo(ctx)
	if err != nil || trimmedUpTo == eventSequence {
		return err
	}
	for _, p := range t.Partitions {
		if err := p.TrimAllHistories(ctx); err != nil {
			return err
		}
	}
	return t.Engine.SetTrimmedUpTo(ctx, eventSequence)
}
