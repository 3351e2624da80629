package statestore

import "github.com/statestored/statestored/internal/errcode"

// Errors for errors.Is, from a Store and from a client alike. Each has the code
// of the same name in the HTTP API. Packages topicpath, avroenv and schemareg
// have the others.
var (
	ErrTopicNotFound  error = errcode.TopicNotFound
	ErrInvalidRequest error = errcode.InvalidRequest
	ErrInvalidPayload error = errcode.InvalidPayload
	ErrTooLarge       error = errcode.TooLarge
	// ErrTypeMismatch means that a schema is not of the topic's type.
	ErrTypeMismatch error = errcode.TypeMismatch
	// ErrMajorMismatch means that a value is of another major than was expected.
	ErrMajorMismatch error = errcode.MajorMismatch
	// ErrRevisionMismatch means that a write's Condition did not hold.
	ErrRevisionMismatch error = errcode.RevisionMismatch
	// ErrIDReused means that a message id came again with another value.
	ErrIDReused error = errcode.IDReused
	// ErrStaleSequence is what a StaleSequenceError matches.
	ErrStaleSequence error = errcode.StaleSequence
	// ErrUnsupportedFormat means that a value cannot be given in the form asked
	// for, as when its envelope has a DataRef in place of a payload.
	ErrUnsupportedFormat error = errcode.UnsupportedFormat

	ErrSubscriptionNotFound error = errcode.SubscriptionNotFound
	// ErrSubscriptionConflict means that a subscription has another pattern, or that there are too many.
	ErrSubscriptionConflict error = errcode.SubscriptionConflict
	// ErrInvalidReceipt means that a lease has ended, or was never given out here.
	ErrInvalidReceipt error = errcode.InvalidReceipt

	// ErrUnauthenticated means that a server wants a token, or another one.
	ErrUnauthenticated error = errcode.Unauthenticated
	// ErrForbidden means that a token lacks a scope, or that a topic has another producer.
	ErrForbidden error = errcode.Forbidden

	// ErrOverloaded and ErrUnavailable mean that nothing was written.
	ErrOverloaded  error = errcode.Overloaded
	ErrUnavailable error = errcode.Unavailable
	// ErrOutcomeUnknown means that a write may or may not have been applied.
	ErrOutcomeUnknown error = errcode.OutcomeUnknown
)

// A StaleSequenceError refuses a sequence at or below its producer's highest.
type StaleSequenceError struct {
	Detail    string
	HighWater int64
}

func (e *StaleSequenceError) Error() string { return e.Detail }

// Unwrap returns ErrStaleSequence.
func (e *StaleSequenceError) Unwrap() error { return ErrStaleSequence }
