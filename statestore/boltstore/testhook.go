package boltstore

import (
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/storage/testhook"
	"github.com/statestored/statestored/statestore"
)

func init() {
	testhook.OpenFileEngine = func(path string, partitions int, clock func() time.Time) (storage.Engine, error) {
		e, err := openFile(path, statestore.Options{Partitions: partitions})
		if err != nil {
			return nil, err
		}
		e.clock = clock
		e.file.db.NoSync = true
		return e, nil
	}
}
