package queue

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

var errLeaseEnded = errcode.InvalidReceipt.Errorf(
	"the receipt's lease has ended, or its message is settled; if it is not done, it comes again")

// A Settlement says what to do with one leased message. Settle fills in its outcome.
type Settlement struct {
	Receipt string
	Action  storage.SettleAction
	// After is the delay of an Abandon, or the new lease of an Extend. For an Extend,
	// 0 stands for the subscription's own lease.
	After time.Duration
	// Reason is any text that explains a dead letter.
	Reason string

	// Err is the failure, if any. Settle skips a settlement whose Err is set already.
	Err error
	// Topic is the message's topic, and LeaseExpiresAt the end of its lease after an Extend.
	// Both are zero after a failure.
	Topic          topicpath.Topic
	LeaseExpiresAt time.Time
}

// A settleCall pairs a Settlement with its form for the engine.
type settleCall struct {
	outcome *Settlement
	request storage.Settlement
}

// Settle carries out each settlement by itself, and stores its outcome in it.
func (m *Manager) Settle(ctx context.Context, sub rules.Subscription, settlements []Settlement) {
	byPartition := make([][]settleCall, len(m.tenant.Partitions))
	for i := range settlements {
		s := &settlements[i]
		if s.Err != nil {
			continue
		}
		request, err := s.forEngine(sub)
		if err != nil {
			s.Err = err
			continue
		}
		partition := m.tenant.PartitionOf(request.Topic).Index
		byPartition[partition] = append(byPartition[partition], settleCall{outcome: s, request: request})
	}
	_ = m.tenant.EachPartition(func(p *tenant.Partition) error {
		for calls := range slices.Chunk(byPartition[p.Index], storage.MaxCommitOps) {
			m.settleTogether(ctx, sub, p, calls)
		}
		return nil // Each failure is in its own settlement.
	})
}

func (s *Settlement) forEngine(sub rules.Subscription) (storage.Settlement, error) {
	token, topic, err := parseReceipt(sub, s.Receipt)
	if err != nil {
		return storage.Settlement{}, err
	}
	request := storage.Settlement{Topic: topic, Token: token, Action: s.Action, After: s.After}
	request.Reason = url.QueryEscape(cmp.Or(s.Reason, "unspecified")) // An engine takes one word.
	if s.Action == storage.Extend && s.After == 0 {
		request.After = sub.Lease
	}
	return request, nil
}

// settleTogether sends settlements of one partition in one trip.
func (m *Manager) settleTogether(ctx context.Context, sub rules.Subscription, p *tenant.Partition, calls []settleCall) {
	requests := make([]storage.Settlement, len(calls))
	for i, call := range calls {
		requests[i] = call.request
	}
	results, err := m.tenant.Engine.Settle(ctx, p.Index, sub.Queue(), requests)
	m.wakeWorkers(sub, p.Index)
	for i, call := range calls {
		switch {
		case err != nil:
			call.outcome.Err = err
		case !wasLeased(results[i]):
			call.outcome.Err = errLeaseEnded
		default:
			call.outcome.Topic = call.request.Topic
			if call.request.Action == storage.Extend {
				call.outcome.LeaseExpiresAt = timeOf(results[i].Until)
			}
		}
	}
}

// wasLeased reports whether the engine found the lease that a settlement named.
func wasLeased(result storage.Delivery) bool { return result.Count > 0 }

// Peek returns the change that a receipt's message carries, and leaves its lease as it is.
func (m *Manager) Peek(ctx context.Context, sub rules.Subscription, receipt string) (tenant.Change, error) {
	token, topic, err := parseReceipt(sub, receipt)
	if err != nil {
		return tenant.Change{}, err
	}
	peek := []storage.Settlement{{Topic: topic, Token: token, Action: storage.Peek}}
	results, err := m.tenant.Engine.Settle(ctx, m.tenant.PartitionOf(topic).Index, sub.Queue(), peek)
	if err != nil {
		return tenant.Change{}, err
	}
	if !wasLeased(results[0]) {
		return tenant.Change{}, errLeaseEnded
	}
	return m.tenant.DecodeChange(ctx, results[0].Change)
}
