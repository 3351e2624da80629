package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// maxRounds bounds the repeats of a step whose own changes can call for more.
const maxRounds = 4

// A Repairer mends tenants, and counts what it does in one report.
type Repairer struct {
	// Save and Progress may be nil. statestore.RepairOptions describes them.
	Save     func([]DamagedData) error
	Progress func(values int64)
	Report   RepairReport

	values int64
}

// DamagedData has the fields of statestore.DamagedData, and converts to one.
type DamagedData struct {
	Tenant       string
	Topic        string
	Subscription string
	Problem      string
	Data         []byte
}

// A RepairReport has the fields of statestore.RepairReport, and converts to one.
type RepairReport struct {
	Mended  int64
	Removed int64
}

// Repair mends one tenant.
func (r *Repairer) Repair(ctx context.Context, t *tenant.Tenant) error {
	for _, p := range t.Partitions {
		repair := partitionRepair{Repairer: r, engine: t.Engine, tenant: t, partition: p}
		if err := repair.run(ctx); err != nil {
			return fmt.Errorf("repairing partition %d of the tenant %s: %w", p.Index, t.Name, err)
		}
	}
	return nil
}

// A partitionRepair mends one partition.
type partitionRepair struct {
	*Repairer
	engine    storage.Repairs
	tenant    *tenant.Tenant
	partition *tenant.Partition
}

func (r *partitionRepair) run(ctx context.Context) error {
	if err := r.mendRegistry(ctx); err != nil {
		return err
	}
	// The removal of a record is a commit, which needs the indexes and the queues to work.
	if err := r.reindex(ctx); err != nil {
		return err
	}
	removedBefore := r.Report.Removed
	for range maxRounds {
		isCounted, err := r.mendValues(ctx)
		if err != nil {
			return err
		}
		if isCounted {
			break
		}
	}
	if r.Report.Removed > removedBefore { // A damaged record does not say which entries were its own.
		if err := r.reindex(ctx); err != nil {
			return err
		}
	}
	for _, sub := range r.tenant.Rules.Current().Subscriptions() {
		if err := r.removeDamagedLetters(ctx, sub); err != nil {
			return err
		}
	}
	return r.mendHistories(ctx)
}

// save passes on what is about to be removed. Without r.Save it returns false, and nothing may be removed.
func (r *partitionRepair) save(damaged []DamagedData) (mayRemove bool, err error) {
	if r.Save == nil || len(damaged) == 0 {
		return false, nil
	}
	for i := range damaged {
		damaged[i].Tenant = r.tenant.Name
	}
	if err := r.Save(damaged); err != nil {
		return false, fmt.Errorf("saving damaged data: %w", err)
	}
	return true, nil
}

// mendRegistry replaces a damaged copy of the registry with the one that this process has read.
// If no sound copy was left, that is the damaged one, which so gets a hash that matches it.
func (r *partitionRepair) mendRegistry(ctx context.Context) error {
	if err := errors.Join(r.tenant.RestoreRegistry(ctx), r.tenant.Registry.Refresh(ctx)); err != nil {
		return err
	}
	stored, err := tenant.ReadRegistryCopy(ctx, r.tenant.Engine, r.partition.Index)
	if err != nil {
		return err
	}
	if !stored.IsSound() {
		problem := fmt.Sprintf("partition %d's copy of the registry does not match its checksum", r.partition.Index)
		mayReplace, err := r.save([]DamagedData{{Problem: problem, Data: bytes.Join(stored.Records, []byte("\n"))}})
		if !mayReplace {
			return err
		}
		_, err = r.tenant.Engine.ReplaceRegistry(ctx, r.partition.Index, stored.Hash, r.tenant.Rules.Current().Records(0))
		if err != nil {
			return err
		}
		r.Report.Mended++
	}
	return r.partition.AlignRegistry(ctx)
}

func (r *partitionRepair) reindex(ctx context.Context) error {
	mended, err := r.engine.Reindex(ctx, r.partition.Index)
	r.Report.Mended += mended
	if err != nil {
		return err
	}
	for _, sub := range r.tenant.Rules.Current().Subscriptions() {
		if err := r.reindexQueue(ctx, sub); err != nil {
			return err
		}
	}
	return nil
}

func (r *partitionRepair) reindexQueue(ctx context.Context, sub rules.Subscription) error {
	for range maxRounds {
		repair, err := r.engine.ReindexQueue(ctx, r.partition.Index, sub.Queue(), sub.Pattern)
		if err != nil || repair.Mended == 0 && len(repair.Lost) == 0 {
			return err
		}
		slices.SortFunc(repair.Lost, func(a, b topicpath.Topic) int { return strings.Compare(a.String(), b.String()) })
		var requests []queue.Request
		for _, topic := range slices.Compact(repair.Lost) {
			requests = append(requests, queue.Request{Topic: topic})
		}
		err = queue.Add(ctx, r.tenant, r.partition, sub, requests)
		if errors.Is(err, errcode.SubscriptionNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		r.Report.Mended += repair.Mended + int64(len(requests))
	}
	return nil
}

// mendValues removes the damaged records, and corrects the head and the usage counters. isCounted is
// false if writes kept it from counting the values.
func (r *partitionRepair) mendValues(ctx context.Context) (isCounted bool, err error) {
	census, err := startCensus(ctx, r.tenant.Engine, r.partition.Index)
	if err != nil {
		return false, err
	}
	var newestRevision int64
	err = walkStored(ctx, r.tenant, r.partition, func(page []storage.InspectedTopic) error {
		var damaged []DamagedData
		for _, stored := range page {
			value, err := readSoundValue(ctx, r.tenant, r.partition, stored)
			switch {
			case isOutage(err):
				return err
			case err == nil || isRegistryFault(err):
				census.note(stored.Topic, value.record.Fingerprint)
				newestRevision = max(newestRevision, value.record.Revision)
			default:
				damaged = append(damaged, DamagedData{Topic: stored.Topic, Problem: err.Error(), Data: stored.Record})
			}
		}
		r.values += int64(len(page))
		if r.Progress != nil {
			r.Progress(r.values)
		}
		if err := r.removeRecords(ctx, damaged); err != nil {
			return err
		}
		if err := r.relistHistories(ctx, page); err != nil {
			return err
		}
		return census.keepUp(ctx)
	})
	if err != nil {
		return false, err
	}

	deltas, head, isCounted, err := census.finish(ctx)
	if err != nil || len(deltas) == 0 && newestRevision <= head {
		return isCounted, err
	}
	r.Report.Mended += max(int64(len(deltas)), 1)
	return isCounted, r.engine.AdjustCounts(ctx, r.partition.Index, deltas, newestRevision)
}

// expiredStandIn takes the place of a damaged record for a moment. No read returns an expired value, and the
// next commit or sweep removes it as it would any other. So watchers and subscriptions learn that the value
// is gone, even if the repair is killed in between.
var expiredStandIn = storage.Record{Revision: 1, ExpiresAt: 1, SchemaName: "damaged", Fingerprint: "damaged"}

// removeRecords removes each record that no write has replaced since it was read.
func (r *partitionRepair) removeRecords(ctx context.Context, damaged []DamagedData) error {
	mayRemove, err := r.save(damaged)
	if !mayRemove {
		return err
	}
	var expired []topicpath.Topic
	for _, record := range damaged {
		var replacement storage.Record // for a name under which no caller can have seen a value
		topic, err := topicpath.Parse(record.Topic)
		if err == nil && r.tenant.PartitionOf(topic) == r.partition {
			replacement = expiredStandIn
			expired = append(expired, topic)
		}
		replaced, err := r.engine.ReplaceRecord(ctx, r.partition.Index, record.Topic, record.Data, replacement)
		if err != nil {
			return err
		}
		if replaced {
			r.Report.Removed++
		}
	}
	for topics := range slices.Chunk(expired, storage.MaxCommitOps) {
		if err := r.partition.RemoveExpired(ctx, topics); err != nil {
			return err
		}
	}
	return nil
}

// removeDamagedLetters takes the damaged value out of each dead letter that has one. The letter itself
// stays, because it shows that a change was never processed, and can still be replayed.
func (r *partitionRepair) removeDamagedLetters(ctx context.Context, sub rules.Subscription) error {
	return queue.WalkDeadLetters(ctx, r.tenant, r.partition, sub, func(letters []storage.Delivery) error {
		for _, letter := range letters {
			problem := checkDeadLetter(ctx, r.tenant, letter)
			if isOutage(problem) {
				return problem
			}
			if !errors.Is(problem, errcode.Damaged) {
				continue
			}
			damaged := DamagedData{
				Topic: letter.Topic.String(), Subscription: sub.Name, Problem: problem.Error(), Data: letter.Append(nil),
			}
			if mayRemove, err := r.save([]DamagedData{damaged}); !mayRemove {
				return err
			}
			replaced, err := r.engine.ReplaceDeadLetter(ctx, r.partition.Index, sub.Queue(), letter, withoutValue(letter))
			if err != nil {
				return err
			}
			if replaced {
				r.Report.Removed++
			}
		}
		return nil
	})
}

// withoutValue returns a dead letter as a subscription makes it of a change that cannot be read.
func withoutValue(letter storage.Delivery) storage.Delivery {
	letter.Change = storage.Change{Topic: letter.Topic, Removal: storage.Unreadable}
	letter.Reason = storage.ReasonDamaged
	return letter
}
