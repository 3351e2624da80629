package schemareg

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
)

// An Event is one change of the registry. Its Kind says which of the fields after Actor
// are set. Later releases may add kinds, so ignore a Kind that you do not know.
type Event struct {
	// Sequence numbers the events from 1, without gaps. It is the same on every server.
	// It is 0 for a change that a check only reports.
	Sequence int64 `json:"sequence,omitempty"`
	// Kind says what happened.
	Kind EventKind `json:"kind"`
	// At is when it happened, in UTC.
	At time.Time `json:"at"`
	// Actor is who made the change: a token's identity, "anonymous" on a server without
	// authentication, "local" in the library, or "statestored" for the registry itself.
	Actor string `json:"actor"`

	// Type is the full name of the type that the event is about.
	Type string `json:"type,omitempty"`
	// Version and Fingerprint identify a published schema.
	Version     Version                 `json:"version,omitzero"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	// Compatibility says how a published schema relates to the earlier versions. In a
	// TypeConfigured event it is the type's new policy.
	Compatibility Compatibility `json:"compatibility,omitempty"`
	// DefaultMajor is the type's new default major.
	DefaultMajor int `json:"default_major,omitempty"`
	// Major is the major whose status or acknowledgement has changed.
	Major int `json:"major,omitempty"`
	// Consumer is the consumer whose acknowledgement has changed.
	Consumer string `json:"consumer,omitempty"`
	// Forced says that a major's status was changed with [StatusChange.Force].
	Forced bool `json:"forced,omitempty"`
	// Definition is the definition after the change, or as it was when it was removed.
	Definition Definition `json:"definition,omitzero"`
	// Changed has the JSON names of the fields of Definition that differ from before.
	Changed []string `json:"changed,omitempty"`
	// DedupWindow is the store's new dedup window.
	DedupWindow Duration `json:"dedup_window,omitempty"`
	// Subscription has the settings of the subscription that the event is about.
	Subscription Subscription `json:"subscription,omitzero"`
	// Conversion is the conversion after the change, or as it was when it was removed.
	Conversion Conversion `json:"conversion,omitzero"`
	// ID is the id that a schema got, or that a subject's version has. See [Schema.ID].
	ID int `json:"id,omitempty"`
	// Subject is the subject of Confluent's API that has changed. It is empty for a global setting.
	Subject string `json:"subject,omitempty"`
	// SubjectVersion is the number of the subject's version.
	SubjectVersion int `json:"subject_version,omitempty"`
	// Level and Mode are a subject's new settings, such as BACKWARD and IMPORT. Empty means removed.
	Level string `json:"level,omitempty"`
	Mode  string `json:"mode,omitempty"`
}

// An EventKind says what kind of change an [Event] records.
type EventKind string

// These events are about a type.
const (
	SchemaPublished EventKind = "schema_published" // a new version was registered
	TypeConfigured  EventKind = "type_configured"  // the policy or the default major was set
)

// These events are about a topic definition.
const (
	TopicRegistered EventKind = "topic_registered" // a new definition was added
	TopicChanged    EventKind = "topic_changed"    // fields have changed, but not the state
	TopicActivated  EventKind = "topic_activated"  // the state became StateActive
	TopicDeprecated EventKind = "topic_deprecated" // the state became StateDeprecated
	TopicRetired    EventKind = "topic_retired"    // the state became StateRetired
	TopicRemoved    EventKind = "topic_removed"    // the definition was removed
)

// These events are about a major.
const (
	Acknowledged             EventKind = "acknowledged"              // a consumer can read the major
	AcknowledgementWithdrawn EventKind = "acknowledgement_withdrawn" // a consumer no longer can
	MajorPending             EventKind = "major_pending"             // the status became Pending
	MajorActivated           EventKind = "major_activated"           // the status became Active
	MajorRetired             EventKind = "major_retired"             // the status became Retired
)

// These events are about a conversion between two majors.
const (
	ConversionRegistered EventKind = "conversion_registered" // a new conversion was added
	ConversionChanged    EventKind = "conversion_changed"    // the conversion was replaced
	ConversionRemoved    EventKind = "conversion_removed"    // the conversion was removed
)

// EnvelopeProfileChanged records a new dedup window for the store.
const EnvelopeProfileChanged EventKind = "envelope_profile_changed"

// These events are about a subscription.
const (
	SubscriptionCreated EventKind = "subscription_created" // a new subscription was added
	SubscriptionStarted EventKind = "subscription_started" // the current values have been queued
	SubscriptionChanged EventKind = "subscription_changed" // the lease or the delivery limit was set
	SubscriptionRemoved EventKind = "subscription_removed" // the subscription was removed
)

// These events are about the ids and subjects of Confluent's API.
const (
	SchemaIdentified      EventKind = "schema_identified"       // an id was imported, or given without a new version
	SubjectVersionAdded   EventKind = "subject_version_added"   // a schema was registered in a subject
	SubjectVersionDeleted EventKind = "subject_version_deleted" // a subject's version was soft-deleted
	SubjectVersionRemoved EventKind = "subject_version_removed" // a subject's version was deleted permanently
	SubjectLevelSet       EventKind = "subject_level_set"       // a compatibility level was set or removed
	SubjectModeSet        EventKind = "subject_mode_set"        // a mode was set or removed
)

// EventOptions select one page of events. The zero value selects the first page.
type EventOptions struct {
	// After is the Sequence of the last event that the caller already has, or 0.
	After int64
	// Limit is the most events to return, up to 1,000. It is 100 if 0.
	Limit int
	// Wait is how long to wait if there is no event after After yet, up to a minute.
	Wait time.Duration
}

// The limits of EventOptions.
const (
	defaultEventLimit = 100
	maxEventLimit     = 1000
	maxEventWait      = time.Minute
)

// An EventPage is one page of the registry's history.
type EventPage struct {
	// Events are in order, oldest first.
	Events []Event `json:"events"`
	// Latest is the Sequence of the registry's newest event, or 0 if it has none.
	Latest int64 `json:"latest"`
}

// Events returns a page of the registry's history, which is kept for good. To follow the
// history, call again with After set to the last Sequence received, and with a Wait. If
// the wait ends without an event, the page is empty. An After beyond the newest event is
// an error.
func (r *Registry) Events(ctx context.Context, opts EventOptions) (EventPage, error) {
	if opts.Limit < 0 || opts.Limit > maxEventLimit || opts.Wait < 0 || opts.Wait > maxEventWait {
		return EventPage{}, errcode.InvalidRequest.Errorf(
			"limit must be from 1 to %d, and wait at most a minute", maxEventLimit)
	}
	if err := r.Refresh(ctx); err != nil {
		return EventPage{}, err
	}
	s := r.current()
	latest := int64(len(s.events))
	if opts.After < 0 || opts.After > latest {
		return EventPage{}, errcode.InvalidRequest.Errorf(
			"after must be from 0 to %d, the latest event, not %d", latest, opts.After)
	}

	if opts.After == latest && opts.Wait > 0 {
		select {
		case <-s.superseded:
			s = r.current()
			latest = int64(len(s.events))
		case <-time.After(opts.Wait):
		case <-ctx.Done():
			return EventPage{}, errcode.Unavailable.Errorf("waiting for events: %w", context.Cause(ctx))
		}
	}

	// The log is shorter than before the wait if storage has lost records meanwhile.
	start := min(opts.After, latest)
	end := min(start+int64(cmp.Or(opts.Limit, defaultEventLimit)), latest)
	return EventPage{Events: copyEvents(s.events[start:end]), Latest: latest}, nil
}

// copyEvents returns deep copies, which a caller may change without harming the state.
func copyEvents(stored []storedEvent) []Event {
	events := make([]Event, len(stored))
	for i, e := range stored {
		events[i] = e.Event
		events[i].Definition = e.Definition.clone()
		events[i].Conversion = e.Conversion.clone()
		events[i].Changed = slices.Clone(e.Changed)
	}
	return events
}
