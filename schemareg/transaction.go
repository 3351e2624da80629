package schemareg

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// A transaction is a private copy of the state, with events that are not yet in the log.
// Each emitted event is applied to the copy at once, so later steps see its effect.
type transaction struct {
	*state
	now   time.Time // the time of all its events
	actor string    // the author of the events that are emitted next
	// firstRequested is the index in events at which the caller's own change starts. New
	// events before it were simply due, such as the retirement of a definition at sunset.
	firstRequested int
	// newMajors has the majors that the caller's change has added.
	newMajors map[majorKey]bool
	// replacedMinors has a schema for each major that the caller's change has added minors to: the one that was
	// its newest until then.
	replacedMinors []*Schema
	// shortenedHistories names the definitions that keep less history than before.
	shortenedHistories []string
}

// A majorKey identifies one major of a type.
type majorKey struct {
	typ   string
	major int
}

// A changeFunc makes a change by emitting events. It may run several times, each time
// on a new transaction, so it must reset any result that it passes out.
type changeFunc func(*transaction) error

// An updateMode says whether a change is stored.
type updateMode int

const (
	commit updateMode = iota
	dryRun
)

// modeFor returns the mode for the Check field of a public option.
func modeFor(checkOnly bool) updateMode {
	if checkOnly {
		return dryRun
	}
	return commit
}

// update runs change on the latest state, and appends all its events to the log or none.
// If another server has appended meanwhile, it starts again. It returns the finished
// transaction, which holds the state after the change.
func (r *Registry) update(ctx context.Context, mode updateMode, change changeFunc) (*transaction, error) {
	if mode == commit {
		r.log.updating.Lock()
		defer r.log.updating.Unlock()
	}
	for {
		if err := r.Refresh(ctx); err != nil {
			return nil, err
		}
		base := r.current()
		tx := newTransaction(base)
		if err := tx.run(r.actor, change); err != nil {
			return nil, err
		}
		if mode == dryRun || len(tx.events) == len(base.events) {
			return tx, nil
		}
		appended, err := r.appendChanges(ctx, base, tx.state)
		if appended || err != nil {
			return tx, err
		}
	}
}

func newTransaction(base *state) *transaction {
	return &transaction{
		state:     base.clone(),
		now:       time.Now().UTC().Truncate(time.Millisecond),
		newMajors: map[majorKey]bool{},
	}
}

// run emits the events that are due, then those of change, and then the changes of
// status that follow from them.
func (tx *transaction) run(actor string, change changeFunc) error {
	tx.actor = systemActor
	if err := tx.retireDueDefinitions(); err != nil {
		return err
	}
	if err := tx.updateMajorStatuses(); err != nil {
		return err
	}

	tx.actor = actor
	tx.firstRequested = len(tx.events)
	if err := change(tx); err != nil {
		return err
	}
	if err := tx.checkNewMinors(); err != nil {
		return err
	}
	return tx.updateMajorStatuses()
}

// noteNewMinor must be called before a version is added to a major.
func (tx *transaction) noteNewMinor(t typeState, major int) {
	isOfMajor := func(s *Schema) bool { return s.typ == t.name && s.version.Major == major }
	if t.hasMajor(major) && !slices.ContainsFunc(tx.replacedMinors, isOfMajor) {
		tx.replacedMinors = append(tx.replacedMinors, t.newestMinor(major))
	}
}

// checkNewMinors refuses new minors that break a conversion or a rule. It runs at the end, so that one change
// can add a field to two majors, or bring a minor together with the conversion that it needs.
func (tx *transaction) checkNewMinors() error {
	for _, previous := range tx.replacedMinors {
		if err := tx.checkConversionsAfter(majorKey{previous.typ, previous.version.Major}); err != nil {
			return err
		}
		if err := tx.checkRulesAfter(previous); err != nil {
			return err
		}
	}
	return nil
}

// emit is emitRecord for an event that needs none of a record's extra fields.
func (tx *transaction) emit(e Event) error { return tx.emitRecord(record{Event: e}) }

// emitRecord gives a record its time and actor, and applies it. The record goes through
// JSON first, so that this process gets exactly the state that other servers will read.
func (tx *transaction) emitRecord(r record) error {
	r.At = tx.now
	r.Actor = tx.actor
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return tx.apply(text)
}
