package statestore

import (
	"cmp"
	"context"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/queue"
)

// A Message is a change to one topic, as a subscription delivers it to a worker.
type Message struct {
	// Kind is EventPut or EventDelete. With ReceiveOptions.As it can also be EventUnreadable.
	// Entry, Expired and Cause are as in an Event of that kind.
	Kind    EventKind
	Entry   Entry
	Expired bool
	Cause   error
	// DeliveryCount is 1 the first time that this revision is delivered.
	DeliveryCount int
	// FirstDeliveredAt and DeliveredAt are the times of the revision's first and latest delivery.
	FirstDeliveredAt, DeliveredAt time.Time
	// Receipt names the message in a Settlement. It is valid until LeaseExpiresAt, by the
	// storage's clock. The message in a DeadLetter has neither.
	Receipt        string
	LeaseExpiresAt time.Time
}

func newMessage(m *queue.Message) Message {
	return Message{
		Kind:             kindOfChange(&m.Change),
		Entry:            Entry(m.Change.Value),
		Expired:          m.Change.Removal == storage.Expired,
		DeliveryCount:    m.DeliveryCount,
		FirstDeliveredAt: m.FirstDeliveredAt,
		DeliveredAt:      m.DeliveredAt,
		Receipt:          m.Receipt,
		LeaseExpiresAt:   m.LeaseExpiresAt,
	}
}

// ReceiveOptions say how many messages to receive, and how long to wait for them.
type ReceiveOptions struct {
	// Max is the most messages to return, up to MaxReceive. 0 stands for 1.
	Max int
	// Wait is how long to wait if there is no message yet, up to a minute.
	Wait time.Duration
	// As, if set, rewrites each value for a reader's schema. [Store.As] lists its forms. A value
	// that cannot be rewritten comes as a message of the kind EventUnreadable, to be settled like any other.
	As string
}

// MaxReceive is the limit on the messages of one Receive, which is 256.
const MaxReceive = storage.MaxCommitOps

const maxReceiveWait = time.Minute

// Receive leases messages of a subscription to the caller. Each message is the newest change
// of a different topic. Pass its receipt to [Store.Settle] before its lease ends, or the
// message is delivered again. If the wait ends without a message, the result is empty.
func (s *Store) Receive(ctx context.Context, subscription string, opts ReceiveOptions) ([]Message, error) {
	if opts.Max < 0 || opts.Max > MaxReceive || opts.Wait < 0 || opts.Wait > maxReceiveWait {
		return nil, errcode.InvalidRequest.Errorf("max must be from 1 to %d, and wait at most a minute", MaxReceive)
	}
	resolver, err := s.As(ctx, opts.As)
	if err != nil {
		return nil, err
	}
	lookUp := func() (rules.Subscription, error) { return s.subscriptionToWork(ctx, subscription) }
	leased, err := s.queues.Receive(ctx, lookUp, cmp.Or(opts.Max, 1), opts.Wait)
	if err != nil {
		return nil, err
	}
	messages := make([]Message, len(leased))
	for i := range leased {
		messages[i] = newMessage(&leased[i])
	}
	if err := resolveMessages(ctx, resolver, messages); err != nil {
		return nil, err
	}
	return messages, nil
}

var errReceiveFull = errcode.TooLarge.Errorf(
	"rewriting has added %d bytes to the messages before this one; abandon it, and receive fewer at once", MaxPageBytes)

// resolveMessages rewrites the value of each put, or makes its message unreadable.
func resolveMessages(ctx context.Context, resolver *Resolver, messages []Message) error {
	growth := 0
	for i := range messages {
		m := &messages[i]
		if m.Kind != EventPut {
			continue
		}
		storedSize := len(m.Entry.Envelope.Payload)
		m.Cause = errReceiveFull
		if growth <= MaxPageBytes {
			m.Cause = resolver.Resolve(ctx, &m.Entry)
		}
		if isStoreFault(m.Cause) {
			return m.Cause
		}
		growth += len(m.Entry.Envelope.Payload) - storedSize
		if m.Cause != nil {
			m.Kind = EventUnreadable
			m.Entry = withoutValue(&m.Entry)
		}
	}
	return nil
}
