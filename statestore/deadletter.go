package statestore

import (
	"context"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/topicpath"
)

// A DeadLetter is a message that its subscription has given up on. A subscription keeps
// one for each topic at most: the latest.
//
// If damage in storage has destroyed the message, its Kind is [EventUnreadable], and its Entry has only the topic.
type DeadLetter struct {
	Message
	// Reason is the worker's, "max_deliveries" if the message ran out of deliveries, or "damaged"
	// if it could not be read.
	Reason string
	// DiedAt is when the message became a dead letter.
	DiedAt time.Time
}

// DeadLetterOptions ask for one page of dead letters.
type DeadLetterOptions struct {
	// Limit and Cursor are as in ListOptions.
	Limit  int
	Cursor string
}

// A DeadLetterPage is some of a subscription's dead letters.
type DeadLetterPage struct {
	// Letters are in byte order of their topics.
	Letters []DeadLetter
	// Next is the next page's Cursor, or "" on the last page.
	Next string
}

// DeadLetters returns one page of a subscription's dead letters.
func (s *Store) DeadLetters(ctx context.Context, subscription string, opts DeadLetterOptions) (DeadLetterPage, error) {
	sub, err := s.subscriptionToWork(ctx, subscription)
	if err != nil {
		return DeadLetterPage{}, err
	}
	limit, err := pageLimit(opts.Limit)
	if err != nil {
		return DeadLetterPage{}, err
	}
	selection := "dead " + sub.ID
	after, err := cursor.Decode(selection, opts.Cursor)
	if err != nil {
		return DeadLetterPage{}, err
	}

	letters, resume, err := s.queues.DeadLetters(ctx, sub, after, limit)
	if err != nil {
		return DeadLetterPage{}, err
	}
	page := DeadLetterPage{Next: cursor.Encode(selection, resume)}
	for _, letter := range letters {
		message := newMessage(&letter.Message)
		if letter.Message.Change.Removal == storage.Unreadable {
			message.Kind = EventUnreadable
		}
		page.Letters = append(page.Letters, DeadLetter{Message: message, Reason: letter.Reason, DiedAt: letter.DiedAt})
	}
	return page, nil
}

// ReplayDeadLetter turns a topic's dead letter into a message again. If the topic has
// changed since, the message carries its present state, because an older value must not
// undo a newer one. If the topic has no dead letter, the error is ErrTopicNotFound.
func (s *Store) ReplayDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	sub, err := s.subscriptionToWork(ctx, subscription)
	if err != nil {
		return err
	}
	return s.queues.ReplayDeadLetter(ctx, sub, topic)
}

// DropDeadLetter removes a topic's dead letter. If the topic has none, the error is ErrTopicNotFound.
func (s *Store) DropDeadLetter(ctx context.Context, subscription string, topic topicpath.Topic) error {
	sub, err := s.subscriptionToWork(ctx, subscription)
	if err != nil {
		return err
	}
	return s.queues.DropDeadLetter(ctx, sub, topic)
}

// ReplayAllDeadLetters is [Store.ReplayDeadLetter] for each of a subscription's dead letters, and returns
// how many it replayed.
//
// It is not atomic: it takes up to 256 letters at a time, and passes each topic once. So a letter that dies
// meanwhile may stay. After ErrOutcomeUnknown some letters are done, and it is safe to repeat.
func (s *Store) ReplayAllDeadLetters(ctx context.Context, subscription string) (replayed int, err error) {
	sub, err := s.subscriptionToWork(ctx, subscription)
	if err != nil {
		return 0, err
	}
	return s.queues.ReplayAllDeadLetters(ctx, sub)
}

// DropAllDeadLetters removes a subscription's dead letters, and returns how many it removed.
// It works in steps, as [Store.ReplayAllDeadLetters] does.
func (s *Store) DropAllDeadLetters(ctx context.Context, subscription string) (dropped int, err error) {
	sub, err := s.subscriptionToWork(ctx, subscription)
	if err != nil {
		return 0, err
	}
	return s.queues.DropAllDeadLetters(ctx, sub)
}
