package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/keys"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// errSuperseded is the error of enqueue for a subscription that isSuperseded.
var errSuperseded = errors.New("the subscription was removed, or another server has started it")

// isSuperseded reports whether a subscription has been removed, or was starting and no longer is.
func isSuperseded(current tenant.Rules, sub rules.Subscription) bool {
	now, err := current.Subscription(sub.Name)
	if err != nil || now.ID != sub.ID {
		return true
	}
	return sub.Starting && !now.Starting
}

// enqueue adds up to storage.MaxCommitOps topics of one partition to a subscription's queue.
func enqueue(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, sub rules.Subscription, topics []storage.TopicState,
) error {
	return p.RetryIfRegistryChanged(ctx, func() error {
		current := t.Rules.Current()
		if isSuperseded(current, sub) {
			return errSuperseded
		}
		if len(topics) == 0 {
			return nil
		}
		sameRegistry, err := t.Engine.Enqueue(ctx, p.Index, sub.Queue(), current.Hash(), topics)
		if err == nil && !sameRegistry {
			return tenant.ErrRegistryChanged
		}
		return err
	})
}

// stateOfValue returns what a queue keeps of a topic's value. A damaged value is queued like any
// other, and so becomes a dead letter.
func stateOfValue(topic topicpath.Topic, record storage.Record) storage.TopicState {
	if record.Damaged != nil {
		return storage.TopicState{Topic: topic, Revision: storage.DamagedRevision}
	}
	state := storage.TopicState{Topic: topic, Revision: record.Revision}
	var env avroenv.Envelope
	if err := env.UnmarshalBinary(record.Body); err == nil {
		state.SessionKey = keys.Session(&env)
	}
	return state
}

// A Request asks Add to queue one topic.
type Request struct {
	Topic topicpath.Topic
	// Removal is what the message says if the topic holds no value. Anything but storage.Expired
	// stands for storage.Deleted.
	Removal storage.Removal
}

// Add queues topics of one partition in their present state. A topic that is in the queue
// already stays as it is.
func Add(ctx context.Context, t *tenant.Tenant, p *tenant.Partition, sub rules.Subscription, requests []Request) error {
	sub.Starting = false // These topics are wanted even if the start ends meanwhile.
	for chunk := range slices.Chunk(requests, storage.MaxCommitOps) {
		states, err := presentStates(ctx, t, p, chunk)
		if err != nil {
			return err
		}
		err = enqueue(ctx, t, p, sub, states)
		if errors.Is(err, errSuperseded) {
			return errcode.SubscriptionNotFound.Errorf("the subscription %s has just been removed", sub.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func presentStates(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, requests []Request,
) ([]storage.TopicState, error) {
	topics := make([]topicpath.Topic, len(requests))
	for i, request := range requests {
		topics[i] = request.Topic
	}
	records, err := t.Engine.Get(ctx, p.Index, topics)
	if err != nil {
		return nil, err
	}
	states := make([]storage.TopicState, len(requests))
	for i, request := range requests {
		states[i] = stateOfValue(request.Topic, records[i])
		states[i].Removal = storage.Deleted
		if request.Removal == storage.Expired {
			states[i].Removal = storage.Expired
		}
	}
	return states, nil
}

// WalkBacklog calls visit for each topic that waits in one partition of a subscription's
// queue. The order is not defined, and a topic may come more than once.
func WalkBacklog(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, sub rules.Subscription,
	visit func(storage.BacklogEntry) error,
) error {
	cursor := ""
	for {
		page, next, err := t.Engine.Backlog(ctx, p.Index, sub.Queue(), cursor)
		if err != nil {
			return err
		}
		for _, entry := range page {
			if err := visit(entry); err != nil {
				return err
			}
		}
		if next == "" {
			return nil
		}
		cursor = next
	}
}

// WalkDeadLetters calls visit for each page of a subscription's dead letters in one partition.
func WalkDeadLetters(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, sub rules.Subscription,
	visit func([]storage.Delivery) error,
) error {
	from := ""
	for {
		letters, err := t.Engine.DeadLetters(ctx, p.Index, sub.Queue(), from, storage.MaxCommitOps, scan.BulkBytes)
		if err != nil || len(letters) == 0 {
			return err
		}
		if err := visit(letters); err != nil {
			return err
		}
		from = justAfter(letters[len(letters)-1].Topic.String())
	}
}

// FindDeadLetter returns a topic's dead letter, if the subscription has one.
func FindDeadLetter(
	ctx context.Context, t *tenant.Tenant, sub rules.Subscription, topic topicpath.Topic,
) (letter storage.Delivery, found bool, err error) {
	letters, err := t.Engine.DeadLetters(ctx, t.PartitionOf(topic).Index, sub.Queue(), topic.String(), 1, 1)
	if err != nil || len(letters) == 0 || letters[0].Topic != topic {
		return storage.Delivery{}, false, err
	}
	return letters[0], true, nil
}

// justAfter returns the first text that sorts after a topic.
func justAfter(topic string) string { return topic + "\x00" }
