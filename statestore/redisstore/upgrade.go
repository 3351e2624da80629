package redisstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/storage"
)

// This file upgrades a store from format 1. The work grows with the number of partitions and the size of
// the registry, and not with the number of values: old records and dedup keys are read as they are.
//
// A server of format 1 may still be running on the same Redis, and must stop writing. So each partition
// gets a fence. Its registry is copied to a new key, and the old copy gets one more event, of a kind that
// format 1 does not know. An old server then fails to read the registry, and says that it needs an upgrade.
// Its commits name the hash from before that event, so they are refused.
//
// An old server leases without looking at the registry, and would use up the deliveries of messages that it
// cannot read. So each queue that it may know gets a fence too. The two keys with which a lease and a
// settlement begin move to new names, and a string takes their place, on which the old script fails.
//
// A new partition is fenced too, as an old server could open any tenant that exists.

// fenceEvent is the last record in every registry of format 1.
const fenceEvent = `{"kind":"upgraded_to_format_2"}`

// upgradeStore upgrades a store whose format record says that it needs it. If the process is killed
// on the way, the record still says so, and the next one to open the store goes on.
func (e *engine) upgradeStore(ctx context.Context, format []byte) error {
	during, after, err := storage.UpgradedFormat(format)
	if err != nil || during == nil {
		return err
	}
	// From here on, no server of format 1 can start, or create a tenant.
	if _, err := e.ask(ctx, "set", e.formatKey(), during, "xx"); err != nil {
		return err
	}
	names, err := e.Tenants(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		tenant := e.forTenant(name)
		for partition := range tenant.partitions { // Partition 0, which leads the registry, comes first.
			_, err := tenant.RegistryHash(ctx, partition)
			if err != nil && !errors.Is(err, storage.ErrGone) { // Opening the tenant deals with a lost partition.
				return fmt.Errorf("upgrading the tenant %s: %w", name, err)
			}
		}
	}
	if _, err := e.ask(ctx, "set", e.formatKey(), after, "xx"); err != nil {
		return err
	}
	e.log.Info("upgraded the store", "format", storage.FormatVersion, "tenants", len(names))
	return nil
}

// upgradePartition makes one attempt to upgrade a partition. It fails without an error if a server of
// format 1 changes the registry at the same time, so the caller must look whether it has worked.
func (e *engine) upgradePartition(ctx context.Context, partition int) error {
	k := &e.partitions[partition]
	replies, err := e.commands.read(ctx, k.state,
		command{"hget", k.state, "registry"},
		command{"lrange", k.format1.registry, 0, -1},
	)
	if err != nil {
		return readError(err)
	}
	oldHash := storage.RegistryHash(asString(replies[0]))
	records := asRecords(replies[1])

	hash := cmp.Or(oldHash, storage.EmptyRegistry)
	if last := len(records) - 1; last >= 0 && string(records[last]) == fenceEvent {
		// After a failover has undone an upgrade, an old server may have copied the fence from another partition.
		records = records[:last]
		hash = storage.EmptyRegistry.Next(records...)
	}
	keys := []string{
		k.state, k.registry, k.dedup, k.dedupExpiry,
		k.format1.registry, k.format1.dedup, k.format1.dedupExpiry,
	}
	queueIDs, err := format1QueueIDs(records)
	if err != nil {
		return err
	}
	for _, id := range queueIDs {
		keys = k.appendFormat1QueueKeys(keys, id)
		keys = k.appendMovedQueueKeys(keys, id)
	}
	fencedHash := hash.Next([]byte(fenceEvent))
	_, err = e.runRepeatable(ctx, upgradeScript, keys,
		string(oldHash), len(records), string(hash), fenceEvent, string(fencedHash))
	return err
}

// format1QueueIDs returns the ID of every queue that a registry of format 1 names, even if it was removed.
func format1QueueIDs(records [][]byte) ([]string, error) {
	var ids []string
	for _, record := range records {
		var event struct {
			Queue string `json:"queue"`
		}
		if err := json.Unmarshal(record, &event); err != nil {
			return nil, storage.Damaged("record of the registry", record)
		}
		if event.Queue != "" {
			ids = append(ids, event.Queue)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
