package tenant

import (
	"context"
	"errors"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// maxAttempts bounds how often a write is tried while the registry keeps changing.
const maxAttempts = 20

// ErrRegistryChanged means that a partition refused a write, because its copy of the
// registry is not the one that the write was checked against. Nothing was written.
var ErrRegistryChanged = errcode.Unavailable.Errorf("the registry changed during the write; try again")

// RetryIfRegistryChanged is the one retry loop for writes. It calls attempt until that
// returns something other than ErrRegistryChanged, and returns attempt's last error.
//
// Between attempts it brings this process and the partition to the same registry, so each
// attempt must start from a fresh t.Rules.Current().
func (p *Partition) RetryIfRegistryChanged(ctx context.Context, attempt func() error) error {
	for attempts := 1; ; attempts++ {
		err := attempt()
		if !errors.Is(err, ErrRegistryChanged) || attempts == maxAttempts {
			return err
		}
		if err := p.AlignRegistry(ctx); err != nil {
			return err
		}
	}
}

// AlignRegistry brings this process and the partition's copy of the registry up to date.
func (p *Partition) AlignRegistry(ctx context.Context) error {
	return p.tenant.Rules.Align(ctx, p.Index)
}

// RemoveExpired removes the expired values of up to storage.MaxCommitOps of the partition's topics.
func (p *Partition) RemoveExpired(ctx context.Context, topics []topicpath.Topic) error {
	_, err := p.commitAll(ctx, storage.Op{Action: storage.Check}, topics)
	return err
}

// DeleteAll deletes up to storage.MaxCommitOps of the partition's topics, and returns a result for each.
// Their histories name the actor.
func (p *Partition) DeleteAll(ctx context.Context, actor string, topics []topicpath.Topic) ([]storage.Result, error) {
	return p.commitAll(ctx, storage.Op{Action: storage.Delete, WrittenBy: actor}, topics)
}

// commitAll makes the same operation, without conditions, on each of the topics.
func (p *Partition) commitAll(ctx context.Context, op storage.Op, topics []topicpath.Topic) ([]storage.Result, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	var results []storage.Result
	err := p.RetryIfRegistryChanged(ctx, func() (err error) {
		current := p.tenant.Rules.Current()
		txn := make(storage.Txn, len(topics))
		for i, topic := range topics {
			op.Topic = topic
			op.RegistryHash = current.Hash()
			op.Queues = current.Queues(topic)
			op.History = current.HistoryLimits(topic)
			txn[i] = op
		}
		results, err = p.Commit(ctx, txn)
		if err == nil && results[0].Verdict == storage.RegistryChanged {
			return ErrRegistryChanged
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
