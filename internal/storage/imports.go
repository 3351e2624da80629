package storage

import "context"

// Imports is the part of an engine that remembers the imports which have begun and not ended, so that
// an interrupted import can go on as it began. They are kept with partition 0.
type Imports interface {
	// BeginImport stores a note under an import's ID, unless that ID has a note already. It returns the
	// notes of all the imports that have not ended, by ID. Neither an ID nor a note may be empty.
	BeginImport(ctx context.Context, id, note string) (notes map[string]string, err error)
	// EndImport removes the note of an import, if there is one.
	EndImport(ctx context.Context, id string) error
}
