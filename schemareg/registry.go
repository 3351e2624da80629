package schemareg

import (
	"context"
	"errors"

	"github.com/statestored/statestored/internal/coalesce"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
)

// A Registry holds one tenant's schemas and topic definitions. Get it from
// statestore.Store.Registry. It is safe for concurrent use.
//
// Several processes may share the storage behind a Registry. Each reads the changes of
// the others before it makes a change, and before it answers that something is not found.
type Registry struct {
	log   *eventLog
	usage storage.Usage // counts and finds the stored values
	actor string        // the author that this handle's events name
}

// The actors of changes for which no caller is named.
const (
	localActor  = "local"       // a program that uses the library
	systemActor = "statestored" // the registry itself
)

// New reads a registry from storage. It is for package statestore alone: the types of its
// arguments are internal to this module, and they may change in any release. Other
// programs call statestore.Store.Registry.
//
// The registry calls reportLoss when it finds that storage has lost some of its changes.
func New(
	ctx context.Context, stored storage.RegistryLog, usage storage.Usage, compiler expression.Compiler,
	reportLoss func(message string),
) (*Registry, rules.Source[*Schema], error) {
	r := &Registry{log: newEventLog(stored, compiler, reportLoss), usage: usage, actor: localActor}
	err := r.Refresh(ctx)
	leaderIsDown := errors.Is(err, errcode.Unavailable) && !errors.Is(err, storage.ErrGone)
	if leaderIsDown && r.log.startFromFollowers(ctx) {
		err = nil
	}
	return r, rulesSource{r.As(systemActor)}, err
}

// As returns a handle on the same registry whose changes are recorded with the given
// [Event.Actor]. The receiver keeps its own actor.
func (r *Registry) As(actor string) *Registry {
	return &Registry{log: r.log, usage: r.usage, actor: actor}
}

// Refresh reads the changes that other processes have made. An open store does this
// several times a second, so few programs need to call it.
func (r *Registry) Refresh(ctx context.Context) error {
	_, err := r.log.refreshes.Do(ctx, struct{}{}, 0)
	if errors.Is(err, coalesce.ErrNotSent) || errors.Is(err, coalesce.ErrSent) {
		return errcode.Unavailable.Errorf("reading the registry: %w", ctx.Err())
	}
	return err
}

// current returns the state as this process last read it. It does not wait.
func (r *Registry) current() *state { return r.log.state.Load() }

// queryLatest reads any new records from storage, and then runs query.
func queryLatest[T any](ctx context.Context, r *Registry, query func(*state) (T, error)) (T, error) {
	if err := r.Refresh(ctx); err != nil {
		var zero T
		return zero, err
	}
	return query(r.current())
}

// queryCached runs query on the state in memory, and goes to storage only if that fails.
// Use it for answers that never change once they exist, such as a fingerprint's schema.
func queryCached[T any](ctx context.Context, r *Registry, query func(*state) (T, error)) (T, error) {
	answer, err := query(r.current())
	if err == nil && !r.log.recordsLost.Load() {
		return answer, nil
	}
	return queryLatest(ctx, r, query)
}
