package statestore

import (
	"context"
	"io"

	"github.com/statestored/statestored/internal/store/backup"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// ImportOptions say what to import. The zero value imports everything, and keeps newer values.
type ImportOptions struct {
	// Progress, if set, is called now and then with the counts so far.
	Progress func(ImportReport)
	// Tenant, if set, is the only tenant to import. The export must have it.
	Tenant string
	// Match, if set, limits the values, backlogs and dead letters to the topics that it
	// matches. The registry is imported whole.
	Match topicpath.Pattern
	// Overwrite also replaces the values that were written after the export. Such a topic
	// gets a new revision, as from a put, and keeps its sequences. A topic that the export
	// lacks is never deleted.
	Overwrite bool
}

// An ImportReport counts what became of an export's values.
type ImportReport struct {
	// Restored counts the values that were written.
	Restored int64
	// Skipped counts the values that have expired, and those whose topic the store holds
	// at the same revision or a higher one. With Overwrite, the store must also hold the same envelope.
	Skipped int64
	// Unmatched counts the values that ImportOptions.Tenant and ImportOptions.Match left out.
	Unmatched int64
}

// Import reads what Export wrote into the tenants that the export names, in constant memory.
// It keeps version numbers, revisions, sequences and times of expiry. It validates each
// value, but accepts it even if its major or its definition takes no more writes.
// Running watches get EventReset. A topic's history is merged with what the store has of it.
//
// A subscription that is new to the store keeps its settings, and gets its backlog and
// dead letters from the export. If it starts from the current values and the store's
// registry has changes of its own, it also gets the topics that the store already held.
// For a subscription that the store already had, each restored value is a change, and a
// value that the store already held is not delivered again.
//
// Import is not atomic. Only at the end of a file can it tell that the file was cut off or
// altered, and it keeps what it has read by then. Run again with the same export and Match,
// an interrupted import ends as it would have without the interruption.
func (s *Store) Import(ctx context.Context, r io.Reader, opts ImportOptions) (ImportReport, error) {
	importer := backup.Importer{Open: s.openForImport, Tenant: opts.Tenant, Match: opts.Match, Overwrite: opts.Overwrite}
	if opts.Progress != nil {
		importer.Progress = func(report backup.ImportReport) { opts.Progress(ImportReport(report)) }
	}
	err := importer.Import(ctx, r)
	return ImportReport(importer.Report), err
}

func (s *Store) openForImport(ctx context.Context, name string) (*tenant.Tenant, *queue.Manager, error) {
	store, err := s.Tenant(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return store.tenant, store.queues, nil
}
