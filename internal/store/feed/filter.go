package feed

import (
	"context"
	"errors"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

// A Filter narrows a watch to some values. Only one watch uses it.
type Filter interface {
	// Refresh brings the filter up to date with storage. It is called before the other methods.
	Refresh(ctx context.Context) error
	// View returns a text that changes whenever a stored value could get another answer from Test.
	// It is the same on every server, and is never "".
	View(ctx context.Context) (string, error)
	// Test runs the filter on a value, which it must not change. unreadable says why the filter
	// cannot read this value. err is a failure of the filter as a whole.
	Test(ctx context.Context, value *tenant.Value) (passes bool, unreadable, err error)
}

// Unmatched is the Removal of a value that was replaced by one that the filter leaves out. It is never stored.
const Unmatched storage.Removal = 'u'

// errFilterChanged means that the values that the watcher holds may not be those that pass the filter now.
var errFilterChanged = errors.New("the filter has changed its meaning")

// refreshFilter brings the filter up to date. If its view is not the watcher's, a snapshot follows.
func (w *watch) refreshFilter(ctx context.Context) error {
	if w.filter == nil {
		return nil
	}
	if err := w.filter.Refresh(ctx); err != nil {
		return err
	}
	view, err := w.filter.View(ctx)
	if err != nil || view == w.filterView {
		return err
	}
	isFirst := w.filterView == ""
	w.filterView = view
	w.positions = nil
	if isFirst {
		w.positions, err = decodeCursor(w.query, w.view+view, w.startCursor)
	}
	return err
}

// narrow turns changes into those of the filtered view. After an error, the watcher is taken to have got none.
func (w *watch) narrow(ctx context.Context, changes []*tenant.Change) ([]*tenant.Change, error) {
	if w.filter == nil {
		return changes, nil
	}
	outcomes := make([]outcome, len(changes))
	for i, change := range changes {
		if change.Removal != 0 || change.Damage != nil {
			continue
		}
		passes, unreadable, err := w.filter.Test(ctx, &change.Value)
		if err != nil {
			return nil, err
		}
		outcomes[i] = outcome{isLeftOut: !passes && unreadable == nil, unreadable: unreadable}
	}
	// This comes after the tests, so that no answer of a changed filter precedes the reset.
	view, err := w.filter.View(ctx)
	if err != nil {
		return nil, err
	}
	if view != w.filterView {
		return nil, errFilterChanged
	}

	var narrowed []*tenant.Change
	for i, change := range changes {
		if seen := w.applyToView(change, outcomes[i]); seen != nil {
			narrowed = append(narrowed, seen)
		}
	}
	return narrowed, nil
}

// An outcome is what the filter says of a put. It is zero for a value that passes.
type outcome struct {
	isLeftOut  bool
	unreadable error
}

// applyToView notes what a change does to the watcher's values. It returns what to tell the watcher, or nil.
// A value that cannot be read may match, so the watcher is told of it.
func (w *watch) applyToView(change *tenant.Change, o outcome) *tenant.Change {
	topic := change.Value.Envelope.Topic
	withoutValue := tenant.Value{Envelope: avroenv.Envelope{Topic: topic}, Revision: change.Value.Revision}
	if change.Removal == 0 && !o.isLeftOut {
		w.held.add(topic)
		if o.unreadable != nil {
			return &tenant.Change{Value: withoutValue, Damage: o.unreadable}
		}
		return change
	}
	isInSnapshot := w.positions == nil
	switch {
	case isInSnapshot || !w.held.drop(topic, w.snapshot.isUnsent()):
		return nil
	case o.isLeftOut:
		return &tenant.Change{Value: withoutValue, Removal: Unmatched}
	}
	return change
}

// recallHeld finds out which topics a watcher holds that has resumed from a cursor.
//
// It reads the current values, and sends none. That tells about each topic that has not changed since the cursor.
// Of a topic that has, the value at the cursor is gone. So until the watch has caught up, a topic's first change
// that leaves the view is sent as a delete, whether or not the watcher held the topic.
func (w *watch) recallHeld(ctx context.Context) error {
	positions := w.positions
	w.positions = nil
	defer func() { w.positions = positions }()

	s := newSnapshot(len(positions))
	s.unsent = true
	// The watcher still holds a value that has expired, until the log says so.
	pages := storage.Scan{Records: true, WithExpired: true, Limit: scan.BulkEntries, MaxBytes: scan.BulkBytes}
	err := w.readValues(ctx, s, positions, pages, func([]*tenant.Change) error { return nil })
	if err != nil {
		return err
	}
	w.snapshot = s
	return nil
}
