package boltstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore"
)

// lockTimeout is how long to wait for another process to close the file.
const lockTimeout = time.Second

var errNotAStore = errors.New("the file is not a statestored store")

// checkAndOpen is openFile for a file that may be missing or damaged.
func checkAndOpen(ctx context.Context, path string, opts statestore.Options) (*engine, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && opts.MustExist:
		return nil, storage.ErrNoStore
	case err == nil && info.Size() == 0 && opts.MustExist:
		return nil, fmt.Errorf("%w: the file is empty", storage.ErrNoStore)
	case err == nil && info.Size() > 0 && info.Mode().IsRegular():
		lacksHeader, err := checkPages(ctx, path)
		if err != nil {
			return nil, err
		}
		if lacksHeader {
			cmp.Or(opts.Logger, slog.Default()).Error(
				"one of the file's two headers is damaged; unless a crash did that, the last commit may be lost",
				"file", path)
		}
	}
	return openFile(path, opts)
}

// openFile opens or creates a store's file. The engine that it returns belongs to no
// tenant: call its Tenant method to get one that does.
func openFile(path string, opts statestore.Options) (*engine, error) {
	newFormat, err := storage.NewFormat(opts.Partitions)
	if err != nil {
		return nil, err
	}
	f, err := lockFile(path)
	if err != nil {
		return nil, err
	}

	var partitions int
	err = catchDamage(path, func() error {
		tx, err := f.db.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // It fails only after Commit.
		oldFormat := formatOf(tx)
		if err := initIfEmpty(tx, newFormat); err != nil {
			return err
		}
		partitions, err = upgradeFormat(tx, opts.Partitions)
		if err != nil {
			return err
		}
		if err := checkLayout(tx, partitions); err != nil {
			return damagedFile(path, err)
		}
		if formatOf(tx) == oldFormat { // Without a commit, a store opens on a full disk too.
			return nil
		}
		return tx.Commit()
	})
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	limits := storage.LogLimits{Entries: opts.ChangeLogEntries, Bytes: opts.ChangeLogBytes}
	return &engine{
		file:      f,
		clock:     time.Now,
		limits:    limits.WithDefaults(),
		committed: make([]signal, partitions),
	}, nil
}

// formatOf returns the format record, or "" if there is none.
func formatOf(tx *bbolt.Tx) string {
	if meta := tx.Bucket(metaBucket); meta != nil {
		return string(meta.Get(formatKey))
	}
	return ""
}

// initIfEmpty makes a store of a database that has no buckets, by writing the format record.
func initIfEmpty(tx *bbolt.Tx, format []byte) error {
	if firstBucket, _ := tx.Cursor().First(); firstBucket != nil {
		return nil
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(formatKey, format)
}

// upgradeFormat checks the format record, and rewrites it if it is that of an older format.
// It returns the store's partition count, which must be the wanted one unless that is 0.
func upgradeFormat(tx *bbolt.Tx, wanted int) (partitions int, err error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil && tx.Bucket([]byte(tenantPrefix+storage.DefaultTenant)) != nil {
		return 0, storage.Damaged("format record", nil)
	}
	if meta == nil {
		return 0, errNotAStore
	}
	format := meta.Get(formatKey)
	partitions, err = storage.CheckFormat(format, wanted)
	if err != nil {
		return 0, err
	}
	// Everything that format 1 kept in a file is valid as it is, so the upgrade is this one write.
	_, upgraded, err := storage.UpgradedFormat(format)
	if err != nil || upgraded == nil {
		return partitions, err
	}
	return partitions, meta.Put(formatKey, upgraded)
}
