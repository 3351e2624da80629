// Package schemareg keeps writer schemas for good, by fingerprint and by version.
//
// A registered schema is a named type called <Type>_v<major>. The first of a
// major is N.0, and each compatible revision is the next minor. A change that is
// not compatible with every earlier minor needs a new major.
//
// A [Registry] is reached through statestore.Store.Registry. The client package
// returns the same types and errors.
package schemareg

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

const storageTimeout = 10 * time.Second

// A Registry folds an append-only log into memory. Several may share one log.
// It catches up before it answers "unknown" and before it judges a change. It
// is safe for concurrent use.
type Registry struct {
	log       storage.RegistryLog
	state     atomic.Pointer[state]
	lost      atomic.Bool // the log no longer holds what state was folded from
	refreshes coalesce.Queue[struct{}, struct{}]
	changing  sync.Mutex // spares one process's changes from racing each other
}

// New reads a registry from its log. It is for package statestore: the log's
// type is internal to this module.
func New(ctx context.Context, log storage.RegistryLog) (*Registry, error) {
	r := &Registry{log: log}
	r.state.Store(newState())
	r.refreshes.Run = func(calls []struct{}) ([]struct{}, error) { return calls, r.fold() }
	return r, r.Refresh(ctx)
}

// Refresh reads what others have registered. A store calls it several times a second.
func (r *Registry) Refresh(ctx context.Context) error {
	_, err := r.refreshes.Do(ctx, struct{}{}, 0)
	if errors.Is(err, coalesce.ErrNotSent) || errors.Is(err, coalesce.ErrSent) {
		return errcode.Unavailable.Errorf("reading the registry: %w", ctx.Err())
	}
	return err
}

var errLost = errcode.Unavailable.Errorf("storage has lost registered schemas that this server has seen; restore it, or restart the server")

// fold reads the last known record again, to notice a log that went backwards.
func (r *Registry) fold() error {
	ctx, cancel := context.WithTimeout(context.Background(), storageTimeout)
	defer cancel()
	current := r.state.Load()
	records, err := r.log.ReadRegistry(ctx, max(current.length-1, 0))
	if err != nil {
		return err
	}
	if current.length > 0 {
		if r.lost.Store(len(records) == 0 || !bytes.Equal(records[0], current.last)); r.lost.Load() {
			return errLost
		}
		records = records[1:]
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
	r.state.Store(next)
	return nil
}

// fresh answers from the newest state.
func fresh[T any](ctx context.Context, r *Registry, ask func(*state) (T, error)) (answer T, err error) {
	if err := r.Refresh(ctx); err != nil {
		return answer, err
	}
	return ask(r.state.Load())
}

// remembered answers from memory if it can.
func remembered[T any](ctx context.Context, r *Registry, ask func(*state) (T, error)) (T, error) {
	if answer, err := ask(r.state.Load()); err == nil && !r.lost.Load() {
		return answer, nil
	}
	return fresh(ctx, r, ask)
}

// change plans events on a copy of the newest state and appends them all, and
// plans again if another server appended first.
func (r *Registry) change(ctx context.Context, dryRun bool, plan func(*draft) error) error {
	if !dryRun {
		r.changing.Lock()
		defer r.changing.Unlock()
	}
	for {
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		base := r.state.Load()
		d := &draft{state: base.clone()}
		if err := plan(d); err != nil || dryRun || len(d.records) == 0 {
			return err
		}
		appended, err := r.log.AppendRegistry(ctx, base.length, d.records)
		if err != nil {
			return err
		}
		if appended {
			_ = r.Refresh(ctx) // The change is stored, and a later refresh will do as well.
			return nil
		}
	}
}
