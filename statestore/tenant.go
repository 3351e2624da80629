package statestore

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/internal/store/feed"
	"github.com/statestored/statestored/internal/store/observe"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
)

// DefaultTenant is "default": the name of the tenant whose store an engine's Open returns.
const DefaultTenant = storage.DefaultTenant

// Tenant returns another tenant's store on the same storage, and creates the tenant if
// there is none. Tenants share no values, schemas, definitions, events or message ids.
// A name has 1 to 64 ASCII letters, digits and _.-, and starts with a letter or digit.
//
// The returned store needs no closing: it stays open as long as the first store does.
func (s *Store) Tenant(ctx context.Context, name string) (*Store, error) {
	return s.shared.openTenant(ctx, name)
}

// Tenants returns the sorted names of all tenants that the storage holds.
func (s *Store) Tenants(ctx context.Context) ([]string, error) {
	return s.tenant.Engine.Tenants(ctx)
}

const (
	openTimeout = 10 * time.Second
	// maintenanceInterval is how often each background task of a tenant runs.
	maintenanceInterval = 200 * time.Millisecond
)

// shared is what all the stores on one storage have in common. It opens a tenant when
// that is first asked for, and keeps it open until the storage is closed.
type shared struct {
	backend  tenant.Backend
	opts     Options
	observer observe.Slot

	open    sync.Map            // a tenant's name → its *Store, without restrictions
	opening *semaphore.Weighted // held while a tenant is opened, and while all are closed

	ctx        context.Context // ends when the storage is closed
	cancel     context.CancelFunc
	background sync.WaitGroup
}

func newShared(ctx context.Context, backend tenant.Backend, opts Options) *shared {
	sh := &shared{backend: backend, opts: opts, opening: semaphore.NewWeighted(1)}
	sh.ctx, sh.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return sh
}

// lookUp returns a tenant's store, or nil if the tenant is not open.
func (sh *shared) lookUp(name string) *Store {
	found, _ := sh.open.Load(name)
	store, _ := found.(*Store)
	return store
}

// openTenants yields the name and the store of each tenant that is open.
func (sh *shared) openTenants() iter.Seq2[string, *Store] {
	return func(yield func(string, *Store) bool) {
		sh.open.Range(func(name, store any) bool { return yield(name.(string), store.(*Store)) })
	}
}

func (sh *shared) openTenant(ctx context.Context, name string) (*Store, error) {
	if store := sh.lookUp(name); store != nil {
		return store, nil
	}
	if err := storage.CheckTenant(name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if err := sh.opening.Acquire(ctx, 1); err != nil {
		return nil, errcode.Unavailable.Errorf("opening the tenant %s: %w", name, err)
	}
	defer sh.opening.Release(1)
	if store := sh.lookUp(name); store != nil { // Another call opened it during the wait.
		return store, nil
	}
	if sh.ctx.Err() != nil {
		return nil, tenant.ErrClosed
	}
	return sh.startTenant(ctx, name)
}

// startTenant assembles a tenant's store, and starts its background tasks.
func (sh *shared) startTenant(ctx context.Context, name string) (*Store, error) {
	t, err := tenant.Open(ctx, sh.backend, name, sh.opts.Logger, &sh.observer)
	if err != nil {
		return nil, err
	}
	if err := t.Rules.SetDedupWindow(ctx, sh.opts.DedupWindow); err != nil {
		return nil, err
	}
	hub := feed.NewHub(sh.ctx, t)
	store := &Store{tenant: t, hub: hub, queues: queue.NewManager(t, hub), shared: sh, policy: access.Local}

	sh.background.Go(func() { repeat(sh.ctx, t.Log, "following the registry", t.Rules.Maintain) })
	sh.background.Go(func() { repeat(sh.ctx, t.Log, "tending the partitions", t.Maintain) })
	sh.background.Go(func() { repeat(sh.ctx, t.Log, "tending the subscriptions", store.queues.Maintain) })
	trimmer := &tenant.HistoryTrimmer{Tenant: t}
	sh.background.Go(func() { repeat(sh.ctx, t.Log, "applying new limits to histories", trimmer.Maintain) })
	sh.open.Store(name, store)
	return store, nil
}

// repeat runs a task until ctx ends. It logs when the task begins to fail, and when it recovers.
func repeat(ctx context.Context, log *slog.Logger, task string, run func(context.Context) error) {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	wasFailing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := run(ctx)
		switch {
		case err != nil && !wasFailing && ctx.Err() == nil:
			log.Warn(task+" fails", "error", err)
		case err == nil && wasFailing:
			log.Info(task + " works again")
		}
		wasFailing = err != nil
	}
}

func (sh *shared) close() error {
	sh.cancel()
	// Wait for a tenant that is being opened. Without a deadline, Acquire cannot fail.
	_ = sh.opening.Acquire(context.Background(), 1)
	defer sh.opening.Release(1)
	sh.background.Wait()
	// The engine is closed before the hubs, because only that interrupts a tail's blocking read.
	err := sh.backend.Close()
	for _, store := range sh.openTenants() {
		store.hub.Close()
	}
	return err
}
