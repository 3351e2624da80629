package queue

import (
	"context"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// A DeadLetter is a decoded dead letter. statestore.DeadLetter describes its fields.
type DeadLetter struct {
	Message Message
	Reason  string
	DiedAt  time.Time
}

// DeadLetters returns up to limit of a subscription's dead letters, in order of topic,
// starting after a topic. resume is the after of the next call, or "" at the end.
func (m *Manager) DeadLetters(
	ctx context.Context, sub rules.Subscription, after string, limit int,
) (letters []DeadLetter, resume string, err error) {
	stored, frontier, err := m.readDeadLetters(ctx, sub, after, limit)
	if err != nil {
		return nil, "", err
	}
	for i, delivery := range stored {
		if i == limit {
			return letters, stored[i-1].Topic.String(), nil
		}
		message, err := m.decodeLetter(ctx, delivery)
		if err != nil {
			return nil, "", err
		}
		reason := reasonOf(delivery)
		letters = append(letters, DeadLetter{Message: message, Reason: reason, DiedAt: timeOf(delivery.Until)})
	}
	if frontier == storage.AfterAll {
		return letters, "", nil
	}
	return letters, frontier, nil
}

// readDeadLetters reads the start of each partition's dead letters, and sorts them together.
//
// The list is complete only up to frontier: the lowest topic at which a partition stopped
// with more to come. If no partition did, frontier is storage.AfterAll.
func (m *Manager) readDeadLetters(
	ctx context.Context, sub rules.Subscription, after string, limit int,
) (letters []storage.Delivery, frontier string, err error) {
	partitions := m.topicsOf(sub).Partitions()
	maxBytes := maxAnswerBytes / len(partitions)
	frontier = storage.AfterAll
	for _, partition := range partitions {
		found, err := m.tenant.Engine.DeadLetters(ctx, partition, sub.Queue(), justAfter(after), limit+1, maxBytes)
		if err != nil {
			return nil, "", err
		}
		bytes := 0
		for _, letter := range found {
			bytes += len(letter.Append(nil))
		}
		if mayHaveMore := len(found) > limit || bytes >= maxBytes; mayHaveMore {
			frontier = min(frontier, found[len(found)-1].Topic.String())
		}
		// Each partition gives at least one letter, however large. Those beyond the frontier are not kept.
		letters = slices.DeleteFunc(append(letters, found...), func(letter storage.Delivery) bool {
			return letter.Topic.String() > frontier
		})
	}
	slices.SortFunc(letters, func(a, b storage.Delivery) int { return a.Topic.Compare(b.Topic) })
	return letters, frontier, nil
}

// ReplayDeadLetter queues a dead letter's topic again, in its present state, and removes the letter.
func (m *Manager) ReplayDeadLetter(ctx context.Context, sub rules.Subscription, topic topicpath.Topic) error {
	return m.handleDeadLetter(ctx, sub, topic, m.replay)
}

// DropDeadLetter removes a topic's dead letter.
func (m *Manager) DropDeadLetter(ctx context.Context, sub rules.Subscription, topic topicpath.Topic) error {
	return m.handleDeadLetter(ctx, sub, topic, m.drop)
}

// ReplayAllDeadLetters is ReplayDeadLetter for each letter of a subscription. It returns how many it replayed.
func (m *Manager) ReplayAllDeadLetters(ctx context.Context, sub rules.Subscription) (int, error) {
	return m.handleAllDeadLetters(ctx, sub, m.replay)
}

// DropAllDeadLetters is DropDeadLetter for each letter of a subscription. It returns how many it dropped.
func (m *Manager) DropAllDeadLetters(ctx context.Context, sub rules.Subscription) (int, error) {
	return m.handleAllDeadLetters(ctx, sub, m.drop)
}

// A letterHandler replays or drops up to storage.MaxCommitOps dead letters of one partition.
type letterHandler func(context.Context, *tenant.Partition, rules.Subscription, []storage.Delivery) error

// handleDeadLetter handles a topic's dead letter, or returns errcode.TopicNotFound.
func (m *Manager) handleDeadLetter(
	ctx context.Context, sub rules.Subscription, topic topicpath.Topic, handle letterHandler,
) error {
	letter, found, err := FindDeadLetter(ctx, m.tenant, sub, topic)
	if err != nil {
		return err
	}
	if !found {
		return errcode.TopicNotFound.Errorf("the subscription %s has no dead letter of %s",
			sub.Name, errcode.Quote(topic.String()))
	}
	return handle(ctx, m.tenant.PartitionOf(topic), sub, []storage.Delivery{letter})
}

// handleAllDeadLetters handles a page of letters at a time. It passes each topic once, so it ends even if
// workers give up on the replayed messages as fast as they come.
func (m *Manager) handleAllDeadLetters(ctx context.Context, sub rules.Subscription, handle letterHandler) (int, error) {
	handled := 0
	for _, index := range m.topicsOf(sub).Partitions() {
		p := m.tenant.Partitions[index]
		err := WalkDeadLetters(ctx, m.tenant, p, sub, func(letters []storage.Delivery) error {
			if err := ctx.Err(); err != nil {
				return errcode.Unavailable.Errorf("the request was given up: %w", err)
			}
			if err := handle(ctx, p, sub, letters); err != nil {
				return err
			}
			handled += len(letters)
			return nil
		})
		if err != nil && handled > 0 {
			// The cause is not wrapped, because its code could say that nothing was written.
			return handled, errcode.OutcomeUnknown.Errorf(
				"only %d dead letters are known to be done; repeat the request: %v", handled, err)
		}
		if err != nil {
			return 0, err
		}
	}
	return handled, nil
}

// replay queues the topics before it removes their letters, so a failure in between loses no message.
func (m *Manager) replay(
	ctx context.Context, p *tenant.Partition, sub rules.Subscription, letters []storage.Delivery,
) error {
	requests := make([]Request, len(letters))
	for i, letter := range letters {
		requests[i] = Request{Topic: letter.Topic, Removal: letter.Removal}
	}
	err := Add(ctx, m.tenant, p, sub, requests)
	m.wakeWorkers(sub)
	if err != nil {
		return err
	}
	return m.drop(ctx, p, sub, letters)
}

// drop removes each letter, unless a newer one of the same topic has replaced it.
func (m *Manager) drop(
	ctx context.Context, p *tenant.Partition, sub rules.Subscription, letters []storage.Delivery,
) error {
	return m.tenant.Engine.RemoveDeadLetters(ctx, p.Index, sub.Queue(), letters)
}
