package boltstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore/boltstore/internal/boltfile"
)

// This file keeps a damaged file from ending the process. A file is checked before bbolt opens it, and
// catchDamage is for the damage that comes while it is open.

// damagedFile returns the error for a file whose own structure is damaged, rather than a record in it.
func damagedFile(path string, cause error) error {
	return errcode.Damaged.Errorf("the file %s is damaged: %w", path, cause)
}

// readPages calls read with the pages of a file, and keeps writers away from the file meanwhile.
func readPages(path string, read func(*boltfile.File) error) error {
	// To open a file for reading, bbolt takes the lock and looks only at the headers. If those are damaged
	// there is no lock, but then no writer can open the file either.
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return storage.ErrLocked
	}
	if err == nil {
		defer db.Close() //nolint:errcheck // It was only read.
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	pages, err := boltfile.Open(file, info.Size())
	if err != nil {
		return errNotAStore
	}
	return read(pages)
}

// checkPages reads a whole file, and returns the first damage to its pages. A write to such a file
// would spread the damage. lacksHeader is true if the file is sound, but may be without its last commit.
func checkPages(ctx context.Context, path string) (lacksHeader bool, err error) {
	err = readPages(path, func(pages *boltfile.File) error {
		lacksHeader = !pages.HasBothHeaders()
		return pages.Walk(boltfile.Visitor{
			Entry:  func([]string, boltfile.Entry) error { return ctx.Err() },
			Damage: func(damage boltfile.Damage) error { return damagedFile(path, damage.Err) },
		})
	})
	return lacksHeader, err
}

// checkLayout returns an error unless every tenant has all the buckets that layout.go lists.
func checkLayout(tx *bbolt.Tx, partitions int) error {
	return tx.ForEach(func(name []byte, tenant *bbolt.Bucket) error {
		if bytes.Equal(name, metaBucket) {
			return nil
		}
		_, isTenant := tenantOf(string(name))
		if !isTenant || tenant == nil || tenant.Bucket(partitionName(partitions)) != nil {
			return fmt.Errorf("the bucket %q is not that of a tenant", name)
		}
		for index := range partitions {
			if err := checkPartitionLayout(tenant.Bucket(partitionName(index))); err != nil {
				return fmt.Errorf("partition %d of %q %w", index, name, err)
			}
		}
		return nil
	})
}

func checkPartitionLayout(root *bbolt.Bucket) error {
	if err := checkBuckets(root, partitionBuckets); err != nil {
		return err
	}
	if root.Bucket([]byte(historyBucket)) != nil {
		if err := checkBuckets(root, historyBuckets); err != nil {
			return err
		}
	}
	if len(root.Get(headKey)) != intSize {
		return errors.New("has no head")
	}
	return root.ForEach(func(name, _ []byte) error {
		if !bytes.HasPrefix(name, []byte(queuePrefix)) {
			return nil
		}
		return checkBuckets(root.Bucket(name), queueBuckets)
	})
}

func checkBuckets(parent *bbolt.Bucket, names []string) error {
	for _, name := range names {
		if parent == nil || parent.Bucket([]byte(name)) == nil {
			return fmt.Errorf("lacks the bucket %q", name)
		}
	}
	return nil
}

// catchDamage calls use, which works on the file at path through bbolt. It turns a panic into an error,
// and also the fault that comes of reading a page which the file no longer has.
func catchDamage(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagedFile(path, fmt.Errorf("%v", cause))
		}
	}()
	return use()
}
