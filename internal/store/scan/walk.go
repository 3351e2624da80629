package scan

import (
	"context"
	"errors"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/storage"
)

// The size of a page, for work that goes through many values and must not hold them all.
const (
	BulkEntries = 500
	BulkBytes   = 1 << 20
)

// Walk calls visit for every page of every range of the query, one page at a time. Pages
// are sorted only within their range, and may be empty. scan holds the size of a page and
// any filters. Walk stops at the first error, from storage or from visit.
func (q *Query) Walk(ctx context.Context, scan storage.Scan, visit func(Range, storage.ScanResult) error) error {
	return q.WalkWithin(ctx, Memory{}, scan, visit)
}

// Memory says who pays for the pages of a walk. In the zero Memory, nobody does.
type Memory struct {
	Account *budget.Account
	// StillWaiting is called now and then while the walk waits for memory. Its error ends the walk.
	StillWaiting func() error
}

// WalkWithin is Walk that holds each page in a memory budget while it is visited.
func (q *Query) WalkWithin(
	ctx context.Context, memory Memory, scan storage.Scan, visit func(Range, storage.ScanResult) error,
) error {
	ranges := q.ranges()
	ctx, cancel := context.WithCancel(ctx) // ends a read ahead that is no longer needed
	defer cancel()
	for _, r := range ranges {
		w := rangeWalk{query: q, scanned: r, scan: scan, memory: memory}
		if err := w.run(ctx, visit); err != nil {
			return err
		}
	}
	return nil
}

// A rangeWalk is the part of a walk that goes through one range.
type rangeWalk struct {
	query   *Query
	scanned Range
	scan    storage.Scan
	memory  Memory
	after   string // the topic after which to start, or ""
}

// A heldPage is the outcome of a read, with the claim that holds it.
type heldPage struct {
	page  storage.ScanResult
	claim budget.Claim
	err   error
}

// run reads each next page while the page before it is being visited. A walk that pays for
// its pages does so only while they are small, and there is room.
func (w *rangeWalk) run(ctx context.Context, visit func(Range, storage.ScanResult) error) error {
	current := w.await(ctx, w.after)
	defer func() { current.claim.Release() }()
	for current.err == nil {
		after := current.page.Resume
		if after == "" {
			return visit(w.scanned, current.page)
		}
		ahead := make(chan heldPage, 1)
		if w.memory.Account == nil || sizeOf(current.page) < BulkBytes {
			go func() { ahead <- w.try(ctx, after) }()
		} else {
			ahead <- heldPage{err: budget.ErrFull}
		}

		if err := visit(w.scanned, current.page); err != nil {
			go func() {
				unwanted := <-ahead
				unwanted.claim.Release()
			}()
			return err
		}
		current.claim.Release()
		current = <-ahead
		if errors.Is(current.err, budget.ErrFull) {
			current = w.await(ctx, after)
		}
	}
	return current.err
}

func (w *rangeWalk) try(ctx context.Context, after string) heldPage {
	held := heldPage{claim: budget.Claim{Account: w.memory.Account}}
	held.page, held.err = w.pageAfter(ctx, after).Try(ctx, &held.claim)
	return held
}

func (w *rangeWalk) await(ctx context.Context, after string) heldPage {
	held := heldPage{claim: budget.Claim{Account: w.memory.Account}}
	held.page, held.err = w.pageAfter(ctx, after).Await(ctx, &held.claim, w.memory.StillWaiting)
	return held
}

func (w *rangeWalk) pageAfter(ctx context.Context, after string) budget.PageRead[storage.ScanResult] {
	read := func() (storage.ScanResult, int, error) {
		page, err := w.query.read(ctx, w.scanned, w.scan, after)
		return page, sizeOf(page), err
	}
	return budget.PageRead[storage.ScanResult]{MaxBytes: w.scan.MaxBytes, Read: read}
}

// sizeOf returns roughly the memory that a page's values take once they are decoded.
func sizeOf(page storage.ScanResult) int {
	const itemOverhead = 256
	size := 0
	for i := range page.Items {
		size += itemOverhead + page.Items[i].Size
	}
	return size
}
