package statestore

import "github.com/statestored/statestored/internal/errcode"

// The errors of a Store and of a client, for errors.Is. Each stands for the code of the
// same name in the HTTP API. Packages topicpath, avroenv and schemareg have the other errors.
var (
	// ErrTopicNotFound means that a topic holds no value, or has no dead letter.
	ErrTopicNotFound error = errcode.TopicNotFound
	// ErrInvalidRequest means that an argument is malformed or out of range.
	ErrInvalidRequest error = errcode.InvalidRequest
	// ErrInvalidPayload means that a value is not valid in its schema.
	ErrInvalidPayload error = errcode.InvalidPayload
	// ErrTooLarge means that a value or a batch exceeds a limit.
	ErrTooLarge error = errcode.TooLarge
	// ErrTypeMismatch means that a schema is not of the topic's type.
	ErrTypeMismatch error = errcode.TypeMismatch
	// ErrMajorMismatch means that a value is of another major than was expected.
	ErrMajorMismatch error = errcode.MajorMismatch
	// ErrRevisionMismatch means that a write's Condition did not hold.
	ErrRevisionMismatch error = errcode.RevisionMismatch
	// ErrIDReused means that a message id came again with a different value.
	ErrIDReused error = errcode.IDReused
	// ErrStaleSequence means that a put's sequence is not above its producer's highest.
	// The error is a *StaleSequenceError.
	ErrStaleSequence error = errcode.StaleSequence
	// ErrUnsupportedFormat means that a value cannot be given in the form that was asked
	// for, as when its envelope has a DataRef in place of a payload.
	ErrUnsupportedFormat error = errcode.UnsupportedFormat

	// ErrSubscriptionNotFound means that no subscription has the name.
	ErrSubscriptionNotFound error = errcode.SubscriptionNotFound
	// ErrSubscriptionConflict means that the subscription with that name has another
	// pattern, or that there are too many subscriptions.
	ErrSubscriptionConflict error = errcode.SubscriptionConflict
	// ErrInvalidReceipt means that a receipt's lease has ended, or that the subscription
	// never gave that receipt out.
	ErrInvalidReceipt error = errcode.InvalidReceipt

	// ErrUnauthenticated means that a server needs a token, or does not accept the one it got.
	ErrUnauthenticated error = errcode.Unauthenticated
	// ErrForbidden means that a token lacks a scope, or that a topic belongs to another producer.
	ErrForbidden error = errcode.Forbidden

	// ErrInvalidExpression means that a filter or a rule does not fit the schemas, or costs too much to run.
	ErrInvalidExpression error = errcode.InvalidExpression
	// ErrRuleViolated means that a put's value breaks one of the rules of its topic's definition.
	ErrRuleViolated error = errcode.RuleViolated
	// ErrHistoryNotKept means that a topic's history does not reach back to the time that was asked for.
	ErrHistoryNotKept error = errcode.HistoryNotKept

	// ErrDamaged means that something stored cannot be read: it does not parse, or it fails
	// its checksum. A put or a delete replaces a damaged value.
	ErrDamaged error = errcode.Damaged
	// ErrOverloaded means that too much is waiting. Nothing was written; try again shortly.
	ErrOverloaded error = errcode.Overloaded
	// ErrUnavailable means that storage or the server cannot be reached. Nothing was written.
	ErrUnavailable error = errcode.Unavailable
	// ErrOutcomeUnknown means that a write may or may not have been applied. Read the
	// topic to find out, or repeat a put that has a message id.
	ErrOutcomeUnknown error = errcode.OutcomeUnknown
)

// A StaleSequenceError refuses a put whose sequence is not above its producer's highest.
type StaleSequenceError struct {
	// Detail is the error's message.
	Detail string
	// HighWater is the producer's highest sequence for the topic. Go on above it.
	HighWater int64
}

// Error returns Detail.
func (e *StaleSequenceError) Error() string { return e.Detail }

// Unwrap returns ErrStaleSequence.
func (e *StaleSequenceError) Unwrap() error { return ErrStaleSequence }
