package statestore

import (
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// An Op is one write: a put, a delete or a check, with an optional condition.
type Op struct {
	// Action is Put unless it is set.
	Action Action
	// Envelope is the value to put. A delete or a check uses only its Topic, and must
	// have no MessageID.
	Envelope avroenv.Envelope
	// If must hold, or the operation fails with ErrRevisionMismatch.
	If Condition

	// JSON, if not nil, is the value to put, in place of Envelope.Payload. The store
	// encodes it in the newest schema that accepts it, among those that Envelope.Fingerprint
	// and Version allow. If neither is set, the store tries the minors of the type's default
	// major, and refuses with ErrMajorMismatch to replace a value of another major, unless
	// the default major has a conversion with OnWrite.
	JSON []byte
	// Form says how JSON is written.
	Form schemareg.JSONForm
	// Confluent, if not nil, is the value to put, in place of Envelope.Payload, as a Confluent
	// serializer wrote it: the byte 00, the id of the schema, and the binary. The id gives the
	// fingerprint, as in [Store.SchemaByID].
	Confluent []byte
	// Version limits the put to one version, such as "1.2", or to one major, such as "1".
	Version string

	// KeepExpiry gives a put the time of expiry of the value that it replaces, which may be never.
	// A TTL then counts only if the topic holds no value. A client cannot send such a put in a
	// batch or a transaction, and refuses it there with ErrInvalidRequest.
	KeepExpiry bool
}

// Validate checks that the fields of op go together. It does not check the value against
// a schema; [Store.Validate] does.
func (op *Op) Validate() error {
	env := &op.Envelope
	switch {
	case !env.Topic.IsValid():
		return env.Validate()
	case op.Action < Put || op.Action > Check:
		return errcode.InvalidRequest.Errorf("unknown action %d", op.Action)
	case op.Action != Put && env.MessageID != "":
		return errcode.InvalidRequest.Errorf(
			"only a put can have a message id; to retry a delete safely, make it conditional on the revision")
	case op.JSON != nil && (len(env.Payload) > 0 || !env.DataRef.IsZero()):
		return errcode.InvalidRequest.Errorf("give the value once: as JSON, as a payload, or behind a data_ref")
	case op.Confluent != nil && (op.JSON != nil || len(env.Payload) > 0 || !env.DataRef.IsZero()):
		return errcode.InvalidRequest.Errorf("give the value once: a Confluent frame leaves no room for another")
	}
	return nil
}

// An Action is what an Op does.
type Action int

// The actions.
const (
	// Put stores a value.
	Put Action = iota
	// Delete removes a value. It succeeds also if there is none.
	Delete
	// Check only tests the Op's condition. In a transaction, it makes the other operations
	// depend on a topic that they do not write.
	Check
)

// A Condition is what must hold for an Op to be applied. Make one with IfRevision,
// IfAbsent or IfPresent. The zero Condition always holds. Conditions are comparable.
type Condition struct {
	revision   int64
	byRevision bool
	present    bool
}

// IfRevision holds if the topic's value has that revision. 0 means that it has no value.
func IfRevision(revision int64) Condition { return Condition{revision: revision, byRevision: true} }

// IfAbsent holds if the topic has no value. It equals IfRevision(0).
func IfAbsent() Condition { return IfRevision(0) }

// IfPresent holds if the topic has a value.
func IfPresent() Condition { return Condition{present: true} }

// Revision returns the revision that c asks for. ok is false for IfPresent and for the zero Condition.
func (c Condition) Revision() (revision int64, ok bool) { return c.revision, c.byRevision }

func (c Condition) validate() error {
	if c.revision < 0 || c.revision > tenant.MaxRevision {
		return errcode.InvalidRequest.Errorf("%d is no revision; revisions are from 1 to 2^53-1", c.revision)
	}
	return nil
}

// guard returns a valid condition in the engine's form.
func (c Condition) guard() storage.Condition {
	switch c {
	case Condition{}:
		return storage.Always
	case IfPresent():
		return storage.IfPresent
	case IfAbsent():
		return storage.IfAbsent
	}
	return storage.Condition(c.revision)
}

// A Result is the outcome of an Op that succeeded.
type Result struct {
	Topic topicpath.Topic `json:"topic"`
	// Revision is the revision of the change. Where there was no change:
	//
	//   - A Duplicate has the revision of the first write. An operation without a message
	//     id in a duplicate transaction gets that of one with an id.
	//   - A check has the revision of the stored value, or 0 if there is none.
	//   - A delete that found no value has a revision at which the topic held none.
	Revision int64 `json:"revision"`
	// Fingerprint and Version name the schema of the value that was put.
	Fingerprint fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	Version     schemareg.Version       `json:"version,omitzero"`
	Outcome     Outcome                 `json:"outcome"`
	// Created is true if a put found the topic empty.
	Created bool `json:"created,omitempty"`
	// Gap is how many sequence numbers the producer skipped before this put's.
	Gap int64 `json:"gap,omitempty"`
	// SunsetAt is set if a put's topic is deprecated. It is when the topic stops taking writes.
	SunsetAt time.Time `json:"sunset_at,omitzero"`
}

// An Outcome says whether an Op that succeeded did anything.
type Outcome string

// The outcomes.
const (
	// Applied means that the operation took effect.
	Applied Outcome = "applied"
	// Duplicate means that its message id had been applied before, so nothing was written.
	Duplicate Outcome = "duplicate"
	// Valid means that the operation would be applied. Only [Store.Validate] returns it.
	Valid Outcome = "valid"
)
