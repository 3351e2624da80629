package feed

import (
	"errors"
	"time"

	"github.com/statestored/statestored/internal/store/tenant"
)

const (
	checkpointInterval = 800 * time.Millisecond
	heartbeatInterval  = 3 * time.Second
)

// errWatcherLeft unwinds a watch whose yield has returned false.
var errWatcherLeft = errors.New("the watcher has stopped")

func (w *watch) emit(event Event) error {
	if !w.yield(event) {
		return errWatcherLeft
	}
	if !event.More {
		w.lastEvent = time.Now()
	}
	return nil
}

// emitChanges emits changes as one run, in which all but the last have More set.
func (w *watch) emitChanges(changes []*tenant.Change) error {
	for i, change := range changes {
		w.needsReset = true
		if err := w.emit(Event{Kind: Changed, Change: change, More: i < len(changes)-1}); err != nil {
			return err
		}
	}
	return nil
}

// emitSynced tells the watcher that it has caught up, unless it knows.
func (w *watch) emitSynced() error {
	if w.synced {
		return nil
	}
	w.synced = true
	w.stale = false
	w.needsReset = true
	// Every Synced is followed by a checkpoint as soon as possible, even if nothing changes.
	w.lastCursor = ""
	w.makeCheckpointDue()
	return w.emit(Event{Kind: Synced, Cursor: w.cursor()})
}

// emitStale tells the watcher that storage cannot be reached. If the watcher knows, it
// gets heartbeats instead.
func (w *watch) emitStale(cause error) error {
	if w.stale {
		return w.emitProgress()
	}
	w.stale = true
	w.synced = false
	return w.emit(Event{Kind: Stale, Cause: cause})
}

func (w *watch) cursor() string { return encodeCursor(w.query, w.view+w.filterView, w.positions) }

func (w *watch) makeCheckpointDue() { w.lastCheckpoint = time.Time{} }

// emitProgress emits a checkpoint or a heartbeat, if one is due.
//
// A checkpoint promises that nothing emitted before it comes again after it. So there is
// none until the log has been replayed past the snapshot's last page.
func (w *watch) emitProgress() error {
	mayCheckpoint := w.synced && w.snapshot == nil
	if mayCheckpoint && time.Since(w.lastCheckpoint) >= checkpointInterval {
		cursor := w.cursor()
		if cursor != w.lastCursor {
			w.lastCursor = cursor
			w.lastCheckpoint = time.Now()
			return w.emit(Event{Kind: Checkpoint, Cursor: cursor})
		}
	}
	if time.Since(w.lastEvent) >= heartbeatInterval {
		return w.emit(Event{Kind: Heartbeat})
	}
	return nil
}
