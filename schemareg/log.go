package schemareg

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/storage"
)

// refreshTimeout bounds one read of the log. Many callers may share that read, so it
// cannot use the context of any of them.
const refreshTimeout = 10 * time.Second

// An eventLog is the log in storage, and the state that this process has built from it.
type eventLog struct {
	storage.RegistryLog
	state atomic.Pointer[state]
	// recordsLost is true while storage is known to lack records that state was built from.
	recordsLost atomic.Bool
	reportLoss  func(message string)
	compiler    expression.Compiler
	// refreshes lets concurrent calls of Refresh share one catchUp.
	refreshes coalesce.Queue[struct{}, struct{}]
	// updating keeps this process's changes from racing each other. It only saves retries:
	// the conditional append is what makes changes safe.
	updating sync.Mutex
}

func newEventLog(stored storage.RegistryLog, compiler expression.Compiler, reportLoss func(message string)) *eventLog {
	l := &eventLog{RegistryLog: stored, compiler: compiler, reportLoss: reportLoss}
	l.state.Store(l.emptyState())
	l.refreshes.Run = func(calls []struct{}) ([]struct{}, error) { return calls, l.catchUp() }
	return l
}

// emptyState returns the state that this process builds on when it reads the log from its start.
func (l *eventLog) emptyState() *state {
	s := newState()
	s.compiler = l.compiler
	return s
}

// catchUp brings the state up to date with the leader's copy of the log.
func (l *eventLog) catchUp() error {
	ctx, cancel := context.WithTimeout(context.Background(), refreshTimeout)
	defer cancel()

	current := l.state.Load()
	next, err := l.readNextState(ctx, current)
	if err != nil {
		return err
	}
	if next != current {
		next.showImportedIDs()
		l.state.Store(next)
		close(current.superseded)
	}
	l.recordsLost.Store(false)
	return nil
}

// readNextState returns the state of the leader's log. That is current if nothing is new.
func (l *eventLog) readNextState(ctx context.Context, current *state) (*state, error) {
	leaderHash, err := l.RegistryHash(ctx, leaderPartition)
	if errors.Is(err, storage.ErrGone) {
		l.recordsLost.Store(true)
	}
	if err != nil {
		return nil, err
	}
	if leaderHash == current.registryHash() {
		return current, nil
	}
	newRecords, err := l.ReadRegistry(ctx, leaderPartition, len(current.events))
	if err != nil {
		return nil, err
	}
	if current.registryHash().LeadsTo(leaderHash, newRecords) {
		return current.withRecords(newRecords)
	}

	// The leader's log does not continue ours, so storage has lost records, as a failover
	// can. A follower may still have them.
	l.recordsLost.Store(true)
	records, err := l.repairLeader(ctx)
	if err != nil {
		return nil, err
	}
	if current.isPrefixOf(records) {
		return current.withRecords(records[len(current.events):])
	}
	l.reportLoss("storage has lost changes of the registry; going on with the one that it holds")
	return l.emptyState().withRecords(records)
}

// isPrefixOf reports whether a whole log starts with the records that s was built from.
func (s *state) isPrefixOf(records [][]byte) bool {
	return storage.EmptyRegistry.LeadsTo(s.registryHash(), records)
}

// appendChanges stores the records that next has beyond base, in every partition. It
// stores nothing and returns false if the log has grown since base was read.
func (r *Registry) appendChanges(ctx context.Context, base, next *state) (appended bool, err error) {
	// A change must not build on a leader that has lost what a follower still has.
	if err := r.alignFollowers(ctx); err != nil {
		return false, err
	}
	baseHash := base.registryHash()
	appended, err = r.log.AppendRegistry(ctx, leaderPartition, baseHash, next.recordsAfter(baseHash))
	if !appended {
		return false, err
	}

	// Try the followers even if the refresh fails: until they have the change, they still
	// take writes by the old rules.
	err = r.Refresh(ctx)
	alignErr := r.alignFollowers(ctx)
	if err == nil {
		err = alignErr
	}
	if err != nil {
		return true, errcode.OutcomeUnknown.Errorf(
			"the change is stored, but does not bind every partition yet: %v", err)
	}
	return true, nil
}
