package boltstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/statestore"
)

// copyBytesPerCommit bounds the memory that the copy of a file takes.
const copyBytesPerCommit = 16 << 20

// Compact shrinks the file of a store that is not open, and returns its sizes in bytes. A file otherwise
// keeps the room of deleted values, for later writes.
//
// Compact writes a copy beside the file, and gives it the file's name only when all of it is on disk. So it
// needs room for the copy, and a crash leaves either the old file or the new one.
func Compact(ctx context.Context, path string) (before, after int64, err error) {
	before, after, err = compact(ctx, path)
	if err != nil {
		return 0, 0, fmt.Errorf("compacting the store %s: %w", path, err)
	}
	return before, after, nil
}

func compact(ctx context.Context, path string) (before, after int64, err error) {
	e, err := checkAndOpen(ctx, path, statestore.Options{MustExist: true})
	if err != nil {
		return 0, 0, err
	}
	defer e.Close() //nolint:errcheck // Nothing is waiting to be written.

	path, err = filepath.EvalSymlinks(path) // Replace the file, and not a link to it.
	if err != nil {
		return 0, 0, err
	}
	old, err := os.Stat(path)
	if err != nil {
		return 0, 0, err
	}
	// The name is always the same, so that this run removes what a killed one has left.
	draft := path + ".compacting"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, err
	}
	after, err = writeCopy(draft, old, func(db *bbolt.DB) error {
		err := catchDamage(path, func() error { return bbolt.Compact(db, e.file.db, copyBytesPerCommit) })
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return 0, 0, err
	}
	if after >= old.Size() {
		return old.Size(), old.Size(), os.Remove(draft)
	}
	return old.Size(), after, replaceFile(draft, path, filepath.Dir(path), e.Close)
}

// writeCopy creates a database that fill writes, with the owner and the permissions of the original.
// It returns the size of the file when that is on disk. After an error it leaves no file.
func writeCopy(path string, original fs.FileInfo, fill func(*bbolt.DB) error) (size int64, err error) {
	created, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() {
		if err = errors.Join(err, created.Close()); err != nil {
			err = errors.Join(err, os.Remove(path))
		}
	}()
	db, err := bbolt.Open(path, 0, &bbolt.Options{NoSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return 0, err
	}
	err = fill(db)
	if err == nil {
		err = db.View(func(tx *bbolt.Tx) error {
			size = tx.Size()
			return nil
		})
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return 0, err
	}
	// Only the superuser may give a file away. Anyone else who can read the original keeps the copy.
	if err := copyOwner(path, original); err != nil && !errors.Is(err, fs.ErrPermission) {
		return 0, err
	}
	// bbolt grows a file in large steps, so the file ends with room that no page uses.
	return size, errors.Join(created.Truncate(size), created.Chmod(original.Mode().Perm()), created.Sync())
}
