package schemareg

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

const storageTimeout = 10 * time.Second

// leader is the partition whose copy of the log decides the order of changes.
// The others follow, by whoever finds one behind.
const leader = 0

// A log is the stored log as this process has folded it.
type log struct {
	storage.RegistryLog
	state     atomic.Pointer[state]
	lost      atomic.Bool // storage no longer holds what state was folded from
	refreshes coalesce.Queue[struct{}, struct{}]
	changing  sync.Mutex // spares one process's changes from racing each other
}

func newLog(stored storage.RegistryLog) *log {
	l := &log{RegistryLog: stored}
	l.state.Store(newState())
	l.refreshes.Run = func(calls []struct{}) ([]struct{}, error) { return calls, l.fold() }
	return l
}

var errLost = errcode.Unavailable.Errorf("storage has lost registered schemas that this server has seen; restore it, or restart the server")

func (l *log) fold() error {
	ctx, cancel := context.WithTimeout(context.Background(), storageTimeout)
	defer cancel()
	current := l.state.Load()
	mark, err := l.RegistryMark(ctx, leader)
	if err != nil {
		return err
	}
	var records [][]byte
	if mark != current.mark() {
		if records, err = l.ReadRegistry(ctx, leader, len(current.events)); err != nil {
			return err
		}
	}
	if l.lost.Store(!leadsTo(current.mark(), records, mark)); l.lost.Load() {
		return errLost
	}
	if len(records) == 0 {
		return nil
	}
	next := current.clone()
	for _, record := range records {
		if err := next.apply(record); err != nil {
			return err
		}
	}
	next.indexDefinitions()
	l.state.Store(next)
	close(current.superseded)
	return nil
}

// leadsTo reports whether a log comes to a mark within the records. More may
// have been appended since the mark was read.
func leadsTo(from storage.Mark, records [][]byte, to storage.Mark) bool {
	for i := 0; i < len(records) && from != to; i++ {
		from = from.Next(records[i])
	}
	return from == to
}

// append stores what next has beyond base, unless base is out of date.
func (r *Registry) append(ctx context.Context, base, next *state) (done bool, err error) {
	// A change must not build on a leader that has lost what a follower still has.
	if err := r.alignAll(ctx); err != nil {
		return false, err
	}
	if done, err = r.log.AppendRegistry(ctx, leader, base.mark(), next.recordsAfter(base.mark())); done {
		_ = r.Refresh(ctx) // The change is stored, and whoever next needs it finishes this.
		_ = r.alignAll(ctx)
	}
	return done, err
}

func (r *Registry) alignAll(ctx context.Context) error {
	for partition := leader + 1; partition < r.log.Partitions(); partition++ {
		if err := r.align(ctx, partition); err != nil {
			return err
		}
	}
	return nil
}

// align makes a follower's copy equal to the leader's, by extending the shorter.
func (r *Registry) align(ctx context.Context, partition int) error {
	for {
		mark, err := r.log.RegistryMark(ctx, partition)
		if err != nil || mark == r.log.state.Load().mark() {
			return err
		}
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		current := r.log.state.Load()
		short, after, missing := partition, mark, current.recordsAfter(mark)
		if mark == current.mark() {
			return nil
		}
		if missing == nil {
			short, after = leader, current.mark()
			if missing, err = r.log.ReadRegistry(ctx, partition, len(current.events)); err != nil {
				return err
			}
			if !leadsTo(after, missing, mark) {
				return errcode.Unavailable.Errorf("partitions %d and %d hold different registries; restore the store from a backup", leader, partition)
			}
		}
		if _, err := r.log.AppendRegistry(ctx, short, after, missing); err != nil {
			return errcode.Unavailable.Errorf("copying the registry to partition %d: %v", short, err) // Not %w: the caller's own write has not begun.
		}
	}
}
