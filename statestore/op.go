package statestore

import (
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// An Op is one write, with everything that can be asked of it.
type Op struct {
	Action Action
	// Envelope is the value to put. For other actions only its Topic counts,
	// and a MessageID is an error.
	Envelope avroenv.Envelope
	If       Condition

	// JSON, if not nil, is the value in place of Envelope.Payload. It is encoded
	// in the newest schema that accepts it, among those that Envelope.Fingerprint
	// and Version allow. With neither, those are the minors of the type's default
	// major, and a stored value of another major is ErrMajorMismatch.
	JSON []byte
	Form schemareg.JSONForm
	// Version is a version such as "1.2", or a major such as "1".
	Version string
}

// Validate checks that the fields of op go together. The rest takes a store.
func (op *Op) Validate() error {
	switch env := &op.Envelope; {
	case !env.Topic.IsValid():
		return env.Validate()
	case op.Action < Put || op.Action > Check:
		return errcode.InvalidRequest.Errorf("unknown action %d", op.Action)
	case op.Action != Put && env.MessageID != "":
		return errcode.InvalidRequest.Errorf("only a put can have a message id; to retry a delete safely, make it conditional on the revision")
	case op.JSON != nil && (len(env.Payload) > 0 || !env.DataRef.IsZero()):
		return errcode.InvalidRequest.Errorf("give the value once: as JSON, as a payload, or behind a data_ref")
	}
	return nil
}

func (op *Op) isPinned() bool { return op.Envelope.Fingerprint.IsValid() || op.Version != "" }

// An Action is what an Op does.
type Action int

// The actions.
const (
	Put    Action = iota
	Delete        // succeeds also if there is no value
	Check         // only tests the Condition
)

// A Condition is what must hold for an Op to be applied. Its zero value always
// holds. Conditions are comparable.
type Condition struct {
	revision   int64
	byRevision bool
	present    bool
}

// IfRevision holds if the topic's value has that revision. 0 means no value.
func IfRevision(revision int64) Condition { return Condition{revision: revision, byRevision: true} }

// IfAbsent holds if the topic has no value. It equals IfRevision(0).
func IfAbsent() Condition { return IfRevision(0) }

// IfPresent holds if the topic has a value.
func IfPresent() Condition { return Condition{present: true} }

// Revision returns the argument of IfRevision, if that made c.
func (c Condition) Revision() (revision int64, ok bool) { return c.revision, c.byRevision }

// maxRevision is the largest integer that JavaScript and Lua hold exactly.
const maxRevision = 1<<53 - 1

func (c Condition) guard() (storage.Condition, error) {
	switch {
	case c.revision < 0 || c.revision > maxRevision:
		return 0, errcode.InvalidRequest.Errorf("%d is no revision; revisions are from 1 to 2^53-1", c.revision)
	case c.present:
		return storage.IfPresent, nil
	case c == IfAbsent():
		return storage.IfAbsent, nil
	}
	return storage.Condition(c.revision), nil
}

// A Result is the outcome of an Op.
type Result struct {
	Topic topicpath.Topic `json:"topic"`
	// Revision is that of the change; of the first write, for a duplicate; and of
	// the stored value, or 0, for a check. A delete that found no value, and a part
	// of a duplicate transaction that has no id, get one as of which they held.
	Revision int64 `json:"revision"`
	// Fingerprint and Version are those of the value that was put.
	Fingerprint fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	Version     schemareg.Version       `json:"version,omitzero"`
	Outcome     Outcome                 `json:"outcome"`
	// Created says that a put found the topic empty.
	Created bool `json:"created,omitempty"`
	// Gap is how many of the producer's sequences were missed before this one.
	Gap int64 `json:"gap,omitempty"`
	// SunsetAt is when a put's topic stops taking writes, if it is deprecated.
	SunsetAt time.Time `json:"sunset_at,omitzero"`
}

// An Outcome says whether an Op that succeeded did anything.
type Outcome string

const (
	// Applied means that it took effect.
	Applied Outcome = "applied"
	// Duplicate means that its message id had been applied before, so nothing was written.
	Duplicate Outcome = "duplicate"
	// Valid means that it was only validated.
	Valid Outcome = "valid"
)
