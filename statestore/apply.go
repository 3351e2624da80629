package statestore

import (
	"context"
	"errors"
	"slices"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// Put stores an envelope as its topic's value. The envelope's fingerprint must be that of
// a registered schema of the topic's type, and its payload must be valid in that schema.
// To put JSON, or to set a condition, use [Store.Apply].
func (s *Store) Put(ctx context.Context, env avroenv.Envelope) (Result, error) {
	return s.Apply(ctx, Op{Envelope: env})
}

// Delete removes a topic's value. It succeeds also if the topic holds none.
func (s *Store) Delete(ctx context.Context, topic topicpath.Topic) error {
	_, err := s.Apply(ctx, Op{Action: Delete, Envelope: avroenv.Envelope{Topic: topic}})
	return err
}

// Apply runs one operation. After ErrOutcomeUnknown the operation may or may not have been
// applied; a put that has a message id is then safe to repeat. After any other error,
// nothing was written.
func (s *Store) Apply(ctx context.Context, op Op) (Result, error) {
	item := s.applyEach(ctx, []Op{op}, s.commitEach)[0]
	s.countRejection(op.Envelope.Topic, item.Err)
	return item.Value, item.Err
}

// ApplyBatch runs up to MaxPageEntries operations, and returns an outcome for each, in
// order. Each succeeds or fails by itself, and those on one topic run in order.
// The error is only for a batch that is too large, of which nothing is run.
func (s *Store) ApplyBatch(ctx context.Context, ops []Op) ([]BatchItem[Result], error) {
	if err := checkOps(ops, MaxPageEntries); err != nil {
		return nil, err
	}
	items := s.applyEach(ctx, ops, s.commitEach)
	for i := range items {
		s.countRejection(ops[i].Envelope.Topic, items[i].Err)
	}
	return items, nil
}

// Validate is a dry run of a put. It answers as Apply would now, with the Outcome Valid in
// place of Applied, and changes nothing. It ignores op.Action.
func (s *Store) Validate(ctx context.Context, op Op) (Result, error) {
	op.Action = Put
	item := s.applyEach(ctx, []Op{op}, s.checkEach)[0]
	return asDryRun(item.Value, item.Err)
}

// asDryRun rewords the outcome of a write whose guards were only tested.
func asDryRun(result Result, err error) (Result, error) {
	if errors.Is(err, ErrOutcomeUnknown) { // A dry run has certainly written nothing.
		return Result{}, errcode.Unavailable.Errorf("storage did not answer")
	}
	if result.Outcome == Applied {
		result.Outcome = Valid
	}
	return result, err
}

// applyEach writes operations, and repeats those that met a changed registry.
func (s *Store) applyEach(ctx context.Context, ops []Op, commit commitFunc) []BatchItem[Result] {
	items := make([]BatchItem[Result], len(ops))
	writes := s.write(ctx, ops, commit)
	for i := range writes {
		items[i] = writes[i].outcome()
	}
	if slices.ContainsFunc(items, metChangedRegistry) {
		b := batchRetry{store: s, ops: ops, items: items, commit: commit}
		b.run(ctx)
	}
	return items
}

func (w *write) outcome() BatchItem[Result] {
	if w.err != nil {
		return BatchItem[Result]{Err: w.err}
	}
	return BatchItem[Result]{Value: w.result}
}

func metChangedRegistry(item BatchItem[Result]) bool {
	return errors.Is(item.Err, tenant.ErrRegistryChanged)
}

// A batchRetry repeats the operations of a batch that met a changed registry, and
// replaces their items. Each partition's operations are repeated together.
type batchRetry struct {
	store  *Store
	ops    []Op
	items  []BatchItem[Result]
	commit commitFunc
}

func (b *batchRetry) run(ctx context.Context) {
	byPartition := map[*tenant.Partition][]int{}
	for i := range b.ops {
		p := b.store.tenant.PartitionOf(b.ops[i].Envelope.Topic)
		byPartition[p] = append(byPartition[p], i)
	}
	_ = b.store.tenant.EachPartition(func(p *tenant.Partition) error {
		indexes := byPartition[p]
		if len(b.repeatable(indexes)) == 0 {
			return nil
		}
		err := p.AlignRegistry(ctx)
		if err == nil {
			err = p.RetryIfRegistryChanged(ctx, func() error { return b.attempt(ctx, indexes) })
		}
		for _, i := range b.repeatable(indexes) {
			b.items[i].Err = err
		}
		return nil // Each failure is in its own item.
	})
}

// attempt writes again those of the operations that are repeatable.
func (b *batchRetry) attempt(ctx context.Context, indexes []int) error {
	again := b.repeatable(indexes)
	ops := make([]Op, len(again))
	for n, i := range again {
		ops[n] = b.ops[i]
	}
	writes := b.store.write(ctx, ops, b.commit)
	for n, i := range again {
		b.items[i] = writes[n].outcome()
	}
	if len(b.repeatable(indexes)) > 0 {
		return tenant.ErrRegistryChanged
	}
	return nil
}

// repeatable returns those of the indexes whose operations met a changed registry. It leaves
// out an operation if a later one on the same topic may have been applied, as repeating the
// earlier would then reverse their order.
func (b *batchRetry) repeatable(indexes []int) []int {
	var again []int
	writtenLater := map[topicpath.Topic]bool{}
	for _, i := range slices.Backward(indexes) {
		item := b.items[i]
		topic := b.ops[i].Envelope.Topic
		switch {
		case item.Err == nil || errors.Is(item.Err, ErrOutcomeUnknown):
			writtenLater[topic] = true
		case metChangedRegistry(item) && !writtenLater[topic]:
			again = append(again, i)
		}
	}
	slices.Reverse(again)
	return again
}

// countRejection tells the observer about a write that failed. It ignores a nil error.
func (s *Store) countRejection(topic topicpath.Topic, err error) {
	if err == nil {
		return
	}
	topicRules := s.tenant.Rules.Current().ForTopic(topic)
	s.tenant.Observer.Get().Rejected(s.tenant.Name, errcode.Of(err).Name, topicRules.Type, topicRules.Definition)
}
