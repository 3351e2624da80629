package queue

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
)

// maxAnswerBytes bounds the values in one answer: the messages of a Receive, or a page
// of dead letters. The last value may exceed it.
const maxAnswerBytes = 8 << 20

// A Message is a decoded delivery. statestore.Message describes its fields.
type Message struct {
	Change           tenant.Change
	DeliveryCount    int
	FirstDeliveredAt time.Time
	DeliveredAt      time.Time
	Receipt          string
	LeaseExpiresAt   time.Time
}

// decode returns a delivery as a message without a lease.
func (m *Manager) decode(ctx context.Context, delivery storage.Delivery) (Message, error) {
	change, err := m.tenant.DecodeChange(ctx, delivery.Change)
	if err != nil {
		return Message{}, err
	}
	return Message{
		Change:           change,
		DeliveryCount:    delivery.Count,
		FirstDeliveredAt: timeOf(delivery.FirstDeliveredAt),
		DeliveredAt:      timeOf(delivery.LastDeliveredAt),
	}, nil
}

func timeOf(unixMillis int64) time.Time { return time.UnixMilli(unixMillis).UTC() }

// Receive leases up to limit messages. If there are none, it waits for one, for up to wait.
//
// lookUp returns the subscription. It is called again after each wait, because the
// subscription may have started or been removed meanwhile.
func (m *Manager) Receive(
	ctx context.Context, lookUp func() (rules.Subscription, error), limit int, wait time.Duration,
) ([]Message, error) {
	deadline := time.Now().Add(wait)
	for {
		sub, err := lookUp()
		if err != nil {
			return nil, err
		}
		l := m.joinLine(sub.ID, m.topicsOf(sub))
		messages, err := l.leaseNow(ctx, sub, limit)
		if len(messages) == 0 && err == nil && time.Now().Before(deadline) {
			messages, err = l.await(ctx, lookUp, limit, deadline)
		}
		l.leave()
		if !errors.Is(err, errReplaced) {
			return messages, err
		}
	}
}

// errReplaced means that a subscription was removed while a worker waited, and that another has taken its name.
var errReplaced = errors.New("the subscription was replaced")

func interrupted(ctx context.Context) error {
	return errcode.Unavailable.Errorf("receiving: %w", context.Cause(ctx))
}

// leaseNow looks in every partition, whatever the line has heard. So a worker gets any message that was
// due before its call, even if the news of that message is still on its way.
func (l *line) leaseNow(ctx context.Context, sub rules.Subscription, limit int) ([]Message, error) {
	partitions := l.topics.Partitions()
	for len(partitions) > 0 {
		messages, retryAfter, err := l.lease(ctx, sub, partitions, limit)
		if len(messages) > 0 || err != nil {
			return messages, err
		}
		partitions = nil
		for partition, delay := range retryAfter {
			if delay == 0 { // The engine spent its turn on ended leases. More may be due.
				partitions = append(partitions, partition)
			}
		}
	}
	return nil, nil
}

// await waits to be first in line, and then for messages.
func (l *line) await(
	ctx context.Context, lookUp func() (rules.Subscription, error), limit int, deadline time.Time,
) ([]Message, error) {
	select {
	case l.first <- struct{}{}:
		defer func() { <-l.first }()
	case <-time.After(time.Until(deadline)):
		return nil, nil
	case <-ctx.Done():
		return nil, interrupted(ctx)
	}
	for {
		sub, err := lookUp()
		if err != nil {
			return nil, err
		}
		if sub.ID != l.queueID {
			return nil, errReplaced
		}
		if err := l.gatherNews(ctx); err != nil {
			return nil, err
		}
		messages, retryAfter, err := l.lease(ctx, sub, l.takeDue(), limit)
		for partition, delay := range retryAfter {
			l.askWithin(delay, partition)
		}
		if len(messages) > 0 || err != nil || !time.Now().Before(deadline) {
			return messages, err
		}
		l.sleep(ctx, deadline)
	}
}
