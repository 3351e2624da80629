package backup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/keys"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

const (
	// maxBatchBytes bounds the values that wait for their partitions' commits to fill.
	maxBatchBytes = 4 << 20
	// maxRestoredRevision leaves an eighth of all revisions for the writes after an import.
	maxRestoredRevision = tenant.MaxRevision - tenant.MaxRevision/8
)

// A valueBatch is the values that wait to be restored.
type valueBatch struct {
	byPartition [][]storage.Op
	bytes       int
}

func newValueBatch(t *tenant.Tenant) valueBatch {
	return valueBatch{byPartition: make([][]storage.Op, len(t.Partitions))}
}

func (ti *tenantImport) addValue(ctx context.Context, line exportfile.Line) error {
	if err := ti.flushEvents(ctx); err != nil { // The value's schema may be among them.
		return err
	}
	var env avroenv.Envelope
	if err := env.UnmarshalBinary(line.Envelope); err != nil {
		return line.Fault(err)
	}
	if !ti.matches(env.Topic) {
		ti.Report.Unmatched++
		return nil
	}
	op, err := ti.restoreOp(ctx, line, &env)
	if err != nil {
		return line.Fault(err)
	}
	partition := ti.tenant.PartitionOf(op.Topic).Index
	ti.values.byPartition[partition] = append(ti.values.byPartition[partition], op)
	ti.values.bytes += len(op.Body)
	if len(ti.values.byPartition[partition]) == storage.MaxCommitOps || ti.values.bytes > maxBatchBytes {
		return ti.flush(ctx)
	}
	return nil
}

// restoreOp validates a value's line, and returns the operation that restores the value.
func (ti *tenantImport) restoreOp(
	ctx context.Context, line exportfile.Line, env *avroenv.Envelope,
) (storage.Op, error) {
	writer, err := ti.tenant.Registry.Schema(ctx, env.Fingerprint)
	if err == nil && env.DataRef.IsZero() {
		err = writer.Validate(env.Payload)
	}
	if err != nil {
		return storage.Op{}, fmt.Errorf("%s: %w", env.Topic, err)
	}
	backup, ok := backupOf(line)
	if !ok {
		return storage.Op{}, fmt.Errorf("%s: its revision, times or sequences are out of range", env.Topic)
	}
	writtenBy, err := url.QueryUnescape(line.WrittenBy)
	if err != nil {
		return storage.Op{}, fmt.Errorf("%s: written_by: %w", env.Topic, err)
	}
	return storage.Op{
		Action:      storage.Restore,
		Topic:       env.Topic,
		SchemaName:  keys.SchemaName(writer),
		Fingerprint: env.Fingerprint.String(),
		Body:        line.Envelope,
		WrittenBy:   writtenBy,
		SessionKey:  keys.Session(env),
		Backup:      backup,
	}, nil
}

// backupOf returns a line's revision, times and sequences. ok is false if any is out of range.
func backupOf(line exportfile.Line) (backup *storage.Backup, ok bool) {
	switch {
	case line.Revision <= 0 || line.Revision >= maxRestoredRevision:
		return nil, false
	case min(line.ExpiresAt, line.StoredAt) < 0 || max(line.ExpiresAt, line.StoredAt) >= tenant.MaxRevision:
		// A script must hold the times exactly too.
		return nil, false
	case len(line.Sequences) > storage.MaxSequences:
		return nil, false
	}
	backup = &storage.Backup{Revision: line.Revision, ExpiresAt: line.ExpiresAt}
	backup.StoredAt = cmp.Or(line.StoredAt, storage.TimeOfRevision(line.Revision))
	for _, s := range line.Sequences {
		producer, err := url.QueryUnescape(s.Producer)
		if err != nil || producer == "" || s.Sequence <= 0 {
			return nil, false
		}
		backup.Sequences = append(backup.Sequences, storage.Sequence{Producer: keys.Producer(producer), Value: s.Sequence})
	}
	return backup, true
}

func (ti *tenantImport) flushValues(ctx context.Context) error {
	reports := make([]ImportReport, len(ti.tenant.Partitions))
	err := ti.tenant.EachPartition(func(p *tenant.Partition) (err error) {
		reports[p.Index], err = ti.restore(ctx, p, ti.values.byPartition[p.Index])
		return err
	})
	ti.values = newValueBatch(ti.tenant)
	for _, report := range reports {
		ti.Report.Restored += report.Restored
		ti.Report.Skipped += report.Skipped
	}
	if ti.Progress != nil {
		ti.Progress(ti.Report)
	}
	return err
}

// restore commits one partition's values, and counts what became of them.
func (ti *tenantImport) restore(ctx context.Context, p *tenant.Partition, ops []storage.Op) (ImportReport, error) {
	if len(ops) == 0 {
		return ImportReport{}, nil
	}
	var results [][]storage.Result
	err := p.RetryIfRegistryChanged(ctx, func() (err error) {
		results, err = ti.commit(ctx, p, ops)
		return err
	})
	if err != nil {
		return ImportReport{}, err
	}

	var report ImportReport
	var firstErr error
	var expired []topicpath.Topic
	var expiredOps []storage.Op
	for i, op := range ops {
		result := results[i][0]
		switch result.Verdict {
		case storage.Passed:
			report.Restored++
		case storage.RevisionMismatch: // The store has a newer value, or this value has expired.
			report.Skipped++
			if !result.Existed {
				expired = append(expired, op.Topic)
				expiredOps = append(expiredOps, op)
			}
		default:
			firstErr = cmp.Or(firstErr, errcode.TypeMismatch.Errorf(
				"%s holds a %s, which the export's %s cannot replace; delete the value first",
				op.Topic, result.SchemaName, op.SchemaName))
		}
	}
	return report, cmp.Or(firstErr, ti.queueExpiries(ctx, p, expired), ti.keepExpired(ctx, p, expiredOps))
}

// commit makes one attempt to restore values, each in a transaction of its own.
func (ti *tenantImport) commit(ctx context.Context, p *tenant.Partition, ops []storage.Op) ([][]storage.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, errcode.Unavailable.Errorf("given up: %w", err)
	}
	stored, err := ti.findStored(ctx, p, ops)
	if err != nil {
		return nil, err
	}
	current := ti.tenant.Rules.Current()
	txns := make([]storage.Txn, len(ops))
	for i, op := range ops {
		if ti.Overwrite {
			op = overwriting(op, stored[i])
		}
		op.RegistryHash = current.Hash()
		op.History = current.HistoryLimits(op.Topic)
		op.Queues = current.Queues(op.Topic)
		if op.Action == storage.Restore {
			op.Queues = slices.DeleteFunc(op.Queues, func(id string) bool {
				replacesSeed := stored[i].Exists() && ti.seededQueues[id]
				return ti.restoredQueues[id] && !replacesSeed
			})
		}
		txns[i] = storage.Txn{op}
	}

	results, err := ti.tenant.Engine.Commit(ctx, p.Index, txns)
	if err != nil {
		return nil, err
	}
	if results[0][0].Verdict == storage.RegistryChanged {
		// The change may be a failover that lost the imported events, so import them again.
		if _, err := ti.unfinished.importRegistry(ctx, ti.events); err != nil {
			return nil, err
		}
		return nil, tenant.ErrRegistryChanged
	}
	return results, nil
}

// findStored returns the record of each operation's topic. Only overwriting and seeded queues
// need to know, so without either it reads nothing and returns zero records.
func (ti *tenantImport) findStored(
	ctx context.Context, p *tenant.Partition, ops []storage.Op,
) ([]storage.Record, error) {
	if !ti.Overwrite && len(ti.seededQueues) == 0 {
		return make([]storage.Record, len(ops)), nil
	}
	topics := make([]topicpath.Topic, len(ops))
	for i, op := range ops {
		topics[i] = op.Topic
	}
	return ti.tenant.Engine.Get(ctx, p.Index, topics)
}

// overwriting returns the operation that brings back the value of a Restore, whatever is stored.
//
// A topic's revision must never fall, or caches and conditional writes would take the old value for
// the new. So where a Restore would be refused for its revision, the value is put under a new revision.
func overwriting(restore storage.Op, stored storage.Record) storage.Op {
	wouldBeRefused := stored.Revision >= restore.Backup.Revision || stored.Damaged != nil
	if !wouldBeRefused || bytes.Equal(stored.Body, restore.Body) {
		return restore
	}
	put := restore
	put.Action = storage.Put
	put.Backup = nil
	if expiresAt := restore.Backup.ExpiresAt; expiresAt != 0 {
		put.TTL = time.Until(time.UnixMilli(expiresAt)).Truncate(time.Millisecond)
		if put.TTL <= 0 {
			return restore // The engine skips it as expired.
		}
	}
	return put
}
