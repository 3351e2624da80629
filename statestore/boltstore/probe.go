package boltstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/errcode"
)

const (
	// minTrialBytes is the least that a trial writes. A disk with less room than that counts as full.
	minTrialBytes = 256 << 10
	// maxFreeBytesTried bounds what a trial adds to its size in order to outgrow the file's free pages.
	maxFreeBytesTried = 16 << 20
	// trialInterval is how long the outcome of a trial stands.
	trialInterval = 200 * time.Millisecond
)

// writeHealth knows whether the disk takes writes.
//
// A commit that succeeds proves little, because a small one may fit into the file's free pages while the
// disk is still full. So after a failure, only a trial that outgrows those pages makes the file healthy again.
type writeHealth struct {
	// failedBytes is the size of the first commit that has failed since a trial last succeeded, or 0.
	failedBytes atomic.Int64

	mu       sync.Mutex // held during a trial
	trialAt  time.Time
	trialErr error
}

func (h *writeHealth) noteFailure(bytes int64) {
	h.failedBytes.CompareAndSwap(0, max(bytes, minTrialBytes))
}

// Probe only reads, unless a commit has failed or the disk is nearly full.
func (e *engine) Probe(ctx context.Context, index int) error {
	if _, err := e.Head(ctx, index); err != nil {
		return err
	}
	if damage := e.file.damage.Load(); damage != nil {
		return *damage
	}
	return e.file.probeDisk()
}

func (f *file) probeDisk() error {
	h := &f.health
	h.mu.Lock()
	defer h.mu.Unlock()
	failedBytes := h.failedBytes.Load()
	if failedBytes == 0 && hasRoom(f.path, minTrialBytes) {
		return nil
	}
	isOutdated := time.Since(h.trialAt) >= trialInterval || failedBytes != 0 && h.trialErr == nil
	if isOutdated {
		h.trialErr = f.tryWrite(f.trialBytes(failedBytes))
		h.trialAt = time.Now()
		if h.trialErr == nil {
			h.failedBytes.Store(0)
		}
	}
	return h.trialErr
}

func (f *file) trialBytes(failedBytes int64) int64 {
	if failedBytes == 0 {
		return minTrialBytes
	}
	freeBytes := int64(f.db.Stats().FreeAlloc)
	return failedBytes + min(freeBytes, maxFreeBytesTried)
}

// tryWrite commits a value of the given size, and deletes it again.
func (f *file) tryWrite(size int64) error {
	err := f.write(func(tx *bbolt.Tx) (changed bool, err error) {
		return true, tx.Bucket(metaBucket).Put(trialKey, make([]byte, size))
	})
	if err == nil {
		err = f.write(func(tx *bbolt.Tx) (changed bool, err error) { return true, tx.Bucket(metaBucket).Delete(trialKey) })
	}
	if errors.Is(err, errcode.OutcomeUnknown) { // The outcome of a trial is of no interest.
		return errcode.Unavailable.Errorf("the file %s takes no writes; is its disk full? %v", f.path, err)
	}
	return err
}
