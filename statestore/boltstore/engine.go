package boltstore

import (
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// An engine implements storage.Engine, which documents its exported methods. Their
// parameter index is the number of a partition.
type engine struct {
	file         *file
	clock        func() time.Time
	limits       storage.LogLimits // of each tenant's logs
	tenantBucket []byte
	committed    []signal // for each partition; raised by each Commit

	logGrowth storage.LogGrowth
	hasLogged atomic.Bool // whether this engine has added to a log
}

func (e *engine) Partitions() int { return len(e.committed) }

func (e *engine) Close() error { return e.file.close() }

// A partition is one partition within one bbolt transaction.
type partition struct {
	bucketGroup
	now int64 // in milliseconds; it stands still during the transaction
	err error // the target of bucketGroup.firstErr

	// sawExpired is set by a read that left out a value because it has expired. See view.
	sawExpired bool
}

func (e *engine) partition(tx *bbolt.Tx, index int) *partition {
	p := &partition{now: e.clock().UnixMilli()}
	p.root = tx.Bucket(e.tenantBucket).Bucket(partitionName(index))
	p.firstErr = &p.err
	return p
}

// view calls read with a snapshot of a partition.
//
// A snapshot does not show a commit that is still on its way to the disk. That commit may have
// renewed a value just before it expired, and then the value was never absent. So if read sees an
// expired value, view calls it again under the write lock, which waits for any such commit.
func (e *engine) view(index int, read func(*partition)) error {
	sawExpired := false
	err := e.file.read(func(tx *bbolt.Tx) error {
		p := e.partition(tx, index)
		read(p)
		sawExpired = p.sawExpired
		return p.err
	})
	if err != nil || !sawExpired {
		return err
	}
	return e.update(index, func(p *partition) (changed bool) {
		read(p)
		return false
	})
}

// update calls write with a partition under the write lock. The writes are kept only if
// write returns true and none of them has failed.
func (e *engine) update(index int, write func(*partition) (changed bool)) error {
	return e.file.write(func(tx *bbolt.Tx) (changed bool, err error) {
		p := e.partition(tx, index)
		changed = write(p)
		return changed, p.err
	})
}

// unavailable gives the code Unavailable to an error that came before anything was written.
// It returns nil, and an error that has a code already, as they are.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	if _, hasCode := errors.AsType[*errcode.Code](err); hasCode {
		return err
	}
	return errcode.Unavailable.Errorf("storage is unavailable: %w", err)
}
