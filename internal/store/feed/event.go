// Package feed turns the partitions' change logs into watches.
//
// Each commit adds one entry to its partition's log, and each entry names the one before
// it. A position is the ID of an entry. The parts are:
//
//   - hub.go: a [Hub] tails each watched log once, and queues each change for the
//     listeners whose patterns match it.
//   - log.go: reads a log, and notices a gap in it.
//   - watch.go: one watch. It sends a snapshot if it must, reads the log up to where its
//     listener starts, and then relays what the hub queues.
//   - snapshot.go: reads the current values while writes go on.
//   - filter.go: narrows a watch to the values that pass a filter. held.go remembers which those are.
//   - emit.go: hands events to the watcher, and adds checkpoints and heartbeats.
//   - cursor.go: writes a watch's positions as text.
package feed

import "github.com/statestored/statestored/internal/store/tenant"

// An Event is one step of a watch. statestore.Event describes what each means to a user.
type Event struct {
	Kind Kind
	// Change is set for Changed. Watches share it, so nobody may alter it.
	Change *tenant.Change
	// Cursor is set for Synced and Checkpoint.
	Cursor string
	// Cause is set for Stale.
	Cause error
	// More is true if another event follows at once.
	More bool
}

// A Kind says what an Event means.
type Kind int

// The kinds of event.
const (
	Changed    Kind = iota // a put, a delete or an expiry
	Synced                 // the watcher has caught up
	Reset                  // the watcher must forget its values; a snapshot follows
	Stale                  // storage cannot be reached
	Checkpoint             // a newer cursor
	Heartbeat              // nothing has happened for a while
)
