package queue

import (
	"context"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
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
	letter, err := m.deadLetter(ctx, sub, topic)
	if err != nil {
		return err
	}
	err = Add(ctx, m.tenant, m.tenant.PartitionOf(topic), sub, []Request{{Topic: topic, Removal: letter.Removal}})
	m.wakeWorkers(sub)
	if err != nil {
		return err
	}
	return m.removeDeadLetter(ctx, sub, letter)
}

// DropDeadLetter removes a topic's dead letter.
func (m *Manager) DropDeadLetter(ctx context.Context, sub rules.Subscription, topic topicpath.Topic) error {
	letter, err := m.deadLetter(ctx, sub, topic)
	if err != nil {
		return err
	}
	return m.removeDeadLetter(ctx, sub, letter)
}

// deadLetter returns a topic's dead letter, or errcode.TopicNotFound.
func (m *Manager) deadLetter(
	ctx context.Context, sub rules.Subscription, topic topicpath.Topic,
) (storage.Delivery, error) {
	letter, found, err := FindDeadLetter(ctx, m.tenant, sub, topic)
	if err == nil && !found {
		err = errcode.TopicNotFound.Errorf("the subscription %s has no dead letter of %s",
			sub.Name, errcode.Quote(topic.String()))
	}
	return letter, err
}

// removeDeadLetter removes a letter, unless a newer one of the same topic has replaced it.
func (m *Manager) removeDeadLetter(ctx context.Context, sub rules.Subscription, letter storage.Delivery) error {
	// A Count of 0 asks the engine to remove the letter that has this Until.
	removal := storage.Delivery{Change: storage.Change{Topic: letter.Topic}, Until: letter.Until}
	return m.tenant.Engine.SetDeadLetter(ctx, m.tenant.PartitionOf(letter.Topic).Index, sub.Queue(), removal)
}
