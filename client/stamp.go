package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A stamper gives puts the client's producer and their sequences.
//
// It lets one call at a time write a topic. So sequences arrive in order, a
// refused call leaves no gap, and a stale sequence can only mean that the count
// was lost, which makes it right to stamp the write again.
type stamper struct {
	producer avroenv.Producer
	tracker  avroenv.SequenceTracker

	mu   sync.Mutex
	busy map[topicpath.Topic]chan struct{} // closed when the topic is free
}

// A sender returns an outcome for each op, or one error for them all.
type sender func([]statestore.Op) ([]resultItem, error)

// maxRecoveries ends the race with another process that uses the same producer id.
const maxRecoveries = 3

func (s *stamper) stamps(op statestore.Op) bool {
	return s.producer.ID != "" && op.Action == statestore.Put && op.Envelope.Producer == avroenv.Producer{} && op.Envelope.Sequence == 0
}

func (s *stamper) run(ctx context.Context, ops []statestore.Op, send sender) ([]resultItem, error) {
	var topics []topicpath.Topic
	for _, op := range ops {
		if s.stamps(op) {
			topics = append(topics, op.Envelope.Topic)
		}
	}
	if topics == nil {
		return send(ops)
	}
	release, err := s.acquire(ctx, topics)
	if err != nil {
		return nil, err
	}
	defer release()

	// A transaction names one stale sequence at a time.
	items, err := s.attempt(ops, send)
	for range len(ops) + maxRecoveries {
		if txn, ok := errors.AsType[*statestore.TxnError](err); !ok || !s.isBehind(ops[txn.Op], err) {
			break
		}
		items, err = s.attempt(ops, send)
	}
	for i := 0; i < maxRecoveries && err == nil && s.resendStale(ops, items, send); {
		i++
	}
	return items, err
}

func (s *stamper) isBehind(op statestore.Op, err error) bool {
	return s.stamps(op) && errors.Is(err, statestore.ErrStaleSequence)
}

// resendStale sends the stale puts again, and reports whether there were any. One
// that a later write to its topic has passed stays stale, or it would undo that one.
func (s *stamper) resendStale(ops []statestore.Op, items []resultItem, send sender) bool {
	var stale []int
	passed := map[topicpath.Topic]bool{}
	for i, op := range slices.Backward(ops) {
		if err, topic := items[i].Err, op.Envelope.Topic; s.isBehind(op, err) && !passed[topic] {
			stale = append(stale, i)
		} else if mayHaveWritten(err) && op.Action != statestore.Check {
			passed[topic] = true
		}
	}
	if stale == nil {
		return false
	}
	slices.Reverse(stale)
	again := make([]statestore.Op, len(stale))
	for k, i := range stale {
		again[k] = ops[i]
	}
	outcomes, err := s.attempt(again, send)
	for k, i := range stale {
		if items[i] = (resultItem{Err: err}); err == nil {
			items[i] = outcomes[k]
		}
	}
	return true
}

func mayHaveWritten(err error) bool {
	return err == nil || errors.Is(err, statestore.ErrOutcomeUnknown)
}

// attempt stamps and sends ops, and notes which sequences the server now has or may have.
func (s *stamper) attempt(ops []statestore.Op, send sender) ([]resultItem, error) {
	stamped, earlier := slices.Clone(ops), map[topicpath.Topic]int64{}
	for i, op := range ops {
		if env := &stamped[i].Envelope; s.stamps(op) {
			env.Producer, env.Sequence = s.producer, s.tracker.Peek(env.Topic, s.producer.ID)+earlier[env.Topic]
			earlier[env.Topic]++
		}
	}
	items, err := send(stamped)
	txn, _ := errors.AsType[*statestore.TxnError](err)
	for i, op := range ops {
		item := resultItem{Err: err}
		if err == nil {
			item = items[i]
		}
		at := avroenv.Position{Topic: op.Envelope.Topic, Producer: s.producer.ID}
		if stale, ok := errors.AsType[*statestore.StaleSequenceError](item.Err); ok && (txn == nil || txn.Op == i) {
			at.Sequence = stale.HighWater
		} else if mayHaveWritten(item.Err) && item.Value.Outcome != statestore.Duplicate {
			at.Sequence = stamped[i].Envelope.Sequence
		}
		if s.stamps(op) {
			s.tracker.Restore(at)
		}
	}
	return items, err
}

// acquire takes all the topics at once, so that two calls cannot wait for each other.
func (s *stamper) acquire(ctx context.Context, topics []topicpath.Topic) (release func(), err error) {
	mine := make(chan struct{})
	for other := s.tryAcquire(topics, mine); other != nil; other = s.tryAcquire(topics, mine) {
		select {
		case <-other:
		case <-ctx.Done():
			return nil, errcode.Unavailable.Errorf("waiting for an earlier write to the topic: %w", ctx.Err())
		}
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, topic := range topics {
			delete(s.busy, topic)
		}
		close(mine)
	}, nil
}

// tryAcquire returns what to wait for if it fails.
func (s *stamper) tryAcquire(topics []topicpath.Topic, mine chan struct{}) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, topic := range topics {
		if other := s.busy[topic]; other != nil {
			return other
		}
	}
	if s.busy == nil {
		s.busy = map[topicpath.Topic]chan struct{}{}
	}
	for _, topic := range topics {
		s.busy[topic] = mine
	}
	return nil
}
