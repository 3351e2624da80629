package boltstore

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// A file is the open database, which all the tenants' engines share. Every transaction goes through it.
type file struct {
	db     *bbolt.DB
	path   string
	handle *os.File // bbolt's own
	health writeHealth

	// damage is the first damage that a transaction has run into. From then on the file takes no writes.
	damage atomic.Pointer[error]
	// isStuck is set if bbolt has panicked while it held its locks. Any further call would wait for ever.
	isStuck atomic.Bool
}

// lockFile opens or creates a database, for this process alone.
func lockFile(path string) (*file, error) {
	for {
		f := &file{path: path}
		keepHandle := func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		}
		err := catchDamage(path, func() (err error) {
			options := bbolt.Options{Timeout: lockTimeout, FreelistType: bbolt.FreelistMapType, OpenFile: keepHandle}
			f.db, err = bbolt.Open(path, 0o600, &options)
			return err
		})
		if errors.Is(err, bolterrors.ErrTimeout) {
			return nil, storage.ErrLocked
		}
		if err != nil {
			return nil, err
		}
		if !f.wasReplaced() {
			return f, nil
		}
		if err := f.close(); err != nil {
			return nil, err
		}
	}
}

// wasReplaced reports whether the path leads to another file than the open one. That happens if
// Compact finishes while this process waits for the lock.
func (f *file) wasReplaced() bool {
	opened, openedErr := f.handle.Stat()
	named, namedErr := os.Stat(f.path)
	return openedErr == nil && namedErr == nil && !os.SameFile(opened, named)
}

func (f *file) close() error {
	if f.isStuck.Load() {
		_ = f.handle.Close() // It fails only if it is closed already.
		return nil
	}
	return f.db.Close()
}

// read runs a transaction on a snapshot.
func (f *file) read(read func(*bbolt.Tx) error) error {
	return f.run(false, read)
}

// write runs a write transaction. If write reports no change, the transaction is rolled
// back, which saves waiting for the disk.
func (f *file) write(write func(*bbolt.Tx) (changed bool, err error)) error {
	return f.run(true, func(tx *bbolt.Tx) error {
		changed, err := write(tx)
		if err != nil || !changed {
			return err
		}
		if damage := f.damage.Load(); damage != nil {
			return *damage
		}
		if err := tx.Commit(); err != nil {
			stats := tx.Stats()
			f.health.noteFailure(stats.GetPageAlloc())
			return errcode.OutcomeUnknown.Errorf("the write may or may not have reached the disk: %w", err)
		}
		return nil
	})
}

func (f *file) run(writable bool, use func(*bbolt.Tx) error) error {
	if f.isStuck.Load() {
		return *f.damage.Load()
	}
	began, returned := false, false
	err := catchDamage(f.path, func() error {
		tx, err := f.db.Begin(writable)
		began = true
		if err == nil {
			defer tx.Rollback() //nolint:errcheck // It fails only after Commit.
			err = use(tx)
		}
		returned = true
		return err
	})
	if !returned {
		damage := err
		f.damage.CompareAndSwap(nil, &damage)
		if !began {
			f.isStuck.Store(true)
		}
	}
	return unavailable(err)
}
