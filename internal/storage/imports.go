package storage

import "context"

// Imports is the part of an engine that remembers which queues an unfinished import has added, so that
// an interrupted import can go on as it began. They are kept with partition 0.
type Imports interface {
	// ImportedQueues returns the ID of the import of each queue that has one, by queue ID.
	ImportedQueues(ctx context.Context) (map[string]string, error)
	// SetImportOfQueues notes that an import adds some queues. An empty importID removes their notes.
	SetImportOfQueues(ctx context.Context, importID string, queueIDs []string) error
}
