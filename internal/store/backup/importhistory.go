package backup

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// maxBatchChanges bounds the changes that one update of histories restores, so that it holds storage only briefly.
const maxBatchChanges = 1000

// A historyBatch is the changes of histories that wait to be restored. They all belong to one partition.
type historyBatch struct {
	partition      *tenant.Partition
	updates        []storage.HistoryUpdate
	changes, bytes int
	newestRevision int64
	// exportedAt is when the export began, in Unix milliseconds.
	exportedAt int64
}

func (ti *tenantImport) addToHistory(ctx context.Context, line exportfile.Line) error {
	if err := ti.flushEvents(ctx); err != nil { // The change's schema may be among them.
		return err
	}
	name, err := url.QueryUnescape(line.Topic)
	if err != nil {
		return line.Fault(err)
	}
	topic, err := topicpath.Parse(name)
	if err != nil {
		return line.Fault(err)
	}
	if !ti.matches(topic) {
		return nil
	}
	if min(line.ReplacedBy, line.ReplacedAt) < 0 || line.ReplacedAt >= tenant.MaxRevision {
		return line.Fault(fmt.Errorf("a change in the history of %s: replaced_by or replaced_at is out of range", topic))
	}
	change := storage.PastChange{
		ReplacedBy: line.ReplacedBy, ReplacedAt: line.ReplacedAt, Record: storage.ReadRecord(line.History),
	}
	if err := checkKept(ctx, ti.tenant, topic, change); err != nil {
		return line.Fault(fmt.Errorf("a change in the history of %s: %w", topic, err))
	}

	b := &ti.history
	partition := ti.tenant.PartitionOf(topic)
	if b.partition != nil && b.partition != partition || b.changes == maxBatchChanges || b.bytes > maxBatchBytes {
		last := b.updates[len(b.updates)-1]
		if err := ti.flush(ctx); err != nil {
			return err
		}
		if last.Topic == name && last.Tombstone.Exists() { // The rest of this past ends in the same tombstone.
			b.add(name, storage.PastChange{Record: last.Tombstone})
		}
	}
	b.partition = partition
	b.exportedAt = line.ExportedAt.UnixMilli()
	b.add(name, change)
	return nil
}

// add takes a past change, or a tombstone without a header.
func (b *historyBatch) add(topic string, change storage.PastChange) {
	if len(b.updates) == 0 || b.updates[len(b.updates)-1].Topic != topic {
		b.updates = append(b.updates, storage.HistoryUpdate{Topic: topic})
	}
	update := &b.updates[len(b.updates)-1]
	if change.ReplacedBy == 0 {
		update.Tombstone = change.Record
	} else {
		update.Add = append(update.Add, change)
	}
	b.changes++
	b.bytes += change.Record.Size()
	b.newestRevision = max(b.newestRevision, change.ReplacedBy, change.Record.Revision)
}

// flush restores the changes, and empties the batch. The topics' values must have been restored before.
func (b *historyBatch) flush(ctx context.Context, t *tenant.Tenant) error {
	batch := *b
	*b = historyBatch{}
	// Revisions follow the clock. If the export's clock was ahead, later changes must still come after these.
	if batch.newestRevision > time.Now().UnixMicro() {
		if err := t.Engine.AdjustCounts(ctx, batch.partition.Index, nil, batch.newestRevision); err != nil {
			return err
		}
	}
	if batch.changes == 0 {
		return nil
	}
	if err := batch.dropChangesAfterValues(ctx, t); err != nil {
		return err
	}
	return batch.partition.UpdateHistories(ctx, batch.updates)
}

// dropChangesAfterValues leaves out the changes that were replaced during the export, after it had read their
// topic's value. The import restores the topic as it was at that read, when those changes were still to come.
//
// A change from before the export stays even if it is newer than the value, which an earlier import then restored.
func (b *historyBatch) dropChangesAfterValues(ctx context.Context, t *tenant.Tenant) error {
	isDuringExport := func(change storage.PastChange) bool { return change.ReplacedAt >= b.exportedAt }
	for i := range b.updates {
		update := &b.updates[i]
		if update.Tombstone.Exists() || !slices.ContainsFunc(update.Add, isDuringExport) {
			continue // With a tombstone, the engine skips what is newer than the present change.
		}
		topic, err := topicpath.Parse(update.Topic)
		if err != nil {
			return err
		}
		values, err := t.Engine.Get(ctx, b.partition.Index, []topicpath.Topic{topic})
		if err != nil {
			return err
		}
		update.Add = slices.DeleteFunc(update.Add, func(change storage.PastChange) bool {
			return values[0].Exists() && isDuringExport(change) && change.ReplacedBy > values[0].Revision
		})
	}
	return nil
}

// keepExpired records values that have expired since the export in their topics' histories, as the
// store that they came from will have done. Those would otherwise lack their last value.
func (ti *tenantImport) keepExpired(ctx context.Context, p *tenant.Partition, restores []storage.Op) error {
	batch := historyBatch{partition: p}
	current := ti.tenant.Rules.Current()
	for _, op := range restores {
		if !current.HistoryLimits(op.Topic).KeepsAny() {
			continue
		}
		tombstone := storage.NewTombstone(storage.Expired, "")
		tombstone.Revision = op.Backup.Revision + 1
		tombstone.StoredAt = op.Backup.ExpiresAt
		value := storage.Record{
			Revision: op.Backup.Revision, ExpiresAt: op.Backup.ExpiresAt, StoredAt: op.Backup.StoredAt,
			SchemaName: op.SchemaName, Fingerprint: op.Fingerprint, WrittenBy: op.WrittenBy, Body: op.Body,
		}
		batch.add(op.Topic.String(), storage.PastChange{Record: tombstone})
		batch.add(op.Topic.String(),
			storage.PastChange{ReplacedBy: tombstone.Revision, ReplacedAt: tombstone.StoredAt, Record: value})
	}
	return batch.flush(ctx, ti.tenant)
}
