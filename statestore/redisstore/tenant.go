package redisstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// Tenant creates the partitions of a tenant that is new. If a tenant that has been used lacks some
// partitions, Redis has lost them, and Tenant creates them only with Options.AcceptLoss.
func (e *engine) Tenant(ctx context.Context, name string) (storage.Engine, error) {
	known, _ := e.tenants.LoadOrStore(name, e.forTenant(name))
	tenant := known.(*engine)
	missing, used, err := tenant.findMissingPartitions(ctx)
	if used && len(missing) > 0 {
		// Another server may have created the tenant and written to it while this one was looking.
		missing, used, err = tenant.findMissingPartitions(ctx)
	}
	if err != nil {
		return nil, err
	}
	if len(missing) == 0 {
		return tenant, nil
	}
	if e.mustExist || used && !e.acceptLoss {
		return nil, errcode.Unavailable.Errorf("%w: Redis lacks %d of the %d partitions of the tenant %s; "+
			"restore them, import a backup, or begin them anew with --accept-loss",
			storage.ErrGone, len(missing), e.Partitions(), name)
	}

	created, err := tenant.createPartitions(ctx, missing)
	if err != nil {
		return nil, err
	}
	if used && created > 0 {
		e.log.Error("Redis had lost whole partitions, which begin again empty",
			"tenant", name, "lost", created, "of", e.Partitions())
	}
	return tenant, nil
}

// forTenant returns a tenant's engine, without looking whether its partitions exist.
func (e *engine) forTenant(name string) *engine {
	tenant := *e
	tenant.logGrowth = new(storage.LogGrowth)
	tenant.partitions = make([]partitionKeys, e.Partitions())
	tenant.getsWithClock = make([]atomic.Int32, e.Partitions())
	for i := range tenant.partitions {
		tenant.partitions[i] = e.keysOf(name, i)
	}
	return &tenant
}

// findMissingPartitions returns the tenant's partitions that do not exist. It also reports whether the
// tenant has been used, which shows in a partition whose registry is not empty.
//
// The partitions of a shard that is down are taken to exist, if all the others do and there are any.
func (e *engine) findMissingPartitions(ctx context.Context) (missing []int, used bool, err error) {
	var down outage
	anyExists := false
	for partition := range e.partitions {
		hash, err := e.registryHashUnlessDown(ctx, &down, partition)
		switch {
		case errors.Is(err, storage.ErrGone):
			missing = append(missing, partition)
		case err != nil:
			return nil, false, err
		case hash != "":
			anyExists = true
			used = used || hash != storage.EmptyRegistry
		}
	}
	if err := down.err(); err != nil && (len(missing) > 0 || !anyExists) {
		return nil, false, err
	}
	return missing, used, nil
}

// createPartitions gives each of the partitions its first head, which is the present time. It returns
// how many it created, as another server may have been quicker with some.
func (e *engine) createPartitions(ctx context.Context, partitions []int) (created int, err error) {
	// The store itself must still be the one that was opened.
	format, err := e.ask(ctx, "get", e.formatKey())
	if err != nil {
		return 0, err
	}
	if _, err := storage.CheckFormat(asBytes(format), e.Partitions()); err != nil {
		return 0, errGone
	}
	for _, partition := range partitions {
		state := e.partitions[partition].state
		replies, err := e.commands.read(ctx, state, command{"time"})
		if err != nil {
			return 0, readError(err)
		}
		now, err := parseTime(replies[0])
		if err != nil {
			return 0, err
		}
		wasSet, err := e.ask(ctx, "hsetnx", state, "head", now.UnixMicro())
		if err != nil {
			return 0, err
		}
		created += int(asInt(wasSet))
		// With only a head, it is an empty partition of format 1. This upgrades it.
		if _, err := e.RegistryHash(ctx, partition); err != nil {
			return 0, err
		}
	}
	return created, nil
}

// keysPerScan is how many keys one SCAN looks at.
const keysPerScan = 1000

// Tenants scans for the partitions' own keys. A stored list of the tenants could lose a name in a
// failover that leaves the tenant's data in another shard.
func (e *engine) Tenants(ctx context.Context) ([]string, error) {
	pattern, beforeTenant := e.stateKeyPattern()
	var mu sync.Mutex
	var names []string
	err := e.commands.eachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		keys := node.Scan(ctx, 0, pattern, keysPerScan).Iterator()
		for key := range keys.Vals(ctx) {
			name, _, _ := strings.Cut(strings.TrimPrefix(key, beforeTenant), ":")
			mu.Lock()
			names = append(names, name)
			mu.Unlock()
		}
		return keys.Err()
	})
	slices.Sort(names)
	return slices.Compact(names), readError(err)
}
