package scan

import (
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/parallel"
)

// maxRounds bounds the work for one page when few of the examined topics match.
const maxRounds = 32

// gather reads all the ranges after a topic, round by round, and merges what they hold.
// It stops when it has the wanted number of items or more, or when a limit is reached.
// resume is where to go on, or "" if nothing follows the items.
func (q *Query) gather(
	ctx context.Context, ranges []Range, scan storage.Scan, after string, wanted int,
) (items []storage.Item, resume string, err error) {
	// A page within one root entity promises to show one instant, so it gets one scan.
	isOneInstant := q.whole.oneRoot && scan.Records
	found := make([]storage.ScanResult, len(ranges)) // all that each range has given so far
	unfinished := make([]int, len(ranges))           // the ranges to read in this round
	for i := range ranges {
		found[i].Resume = after
		unfinished[i] = i
	}
	for round := 1; ; round++ {
		scan.Limit = min(wanted-len(items), itemsPerRange(wanted, len(ranges), round))
		err := parallel.UntilError(ctx, len(unfinished), func(ctx context.Context, n int) error {
			i := unfinished[n]
			more, err := q.readForCursor(ctx, ranges[i], scan, found[i].Resume)
			found[i].Items = append(found[i].Items, more.Items...)
			found[i].Resume = more.Resume
			return err
		})
		if err != nil {
			return nil, "", err
		}

		merged, certain, frontier := merge(found)
		items = merged[:certain]
		isFull := len(items) >= wanted || scan.Records && sizeOf(storage.ScanResult{Items: items}) >= scan.MaxBytes
		if frontier == "" || isFull || isOneInstant || round == maxRounds {
			return items, frontier, nil
		}
		unfinished = rangesToGoOn(found, merged, wanted)
	}
}

// rangesToGoOn returns the ranges that may hold more of the wanted items. A range that has stopped
// beyond the last of those does not. So if a page lies in few partitions, only those are read again.
func rangesToGoOn(found []storage.ScanResult, merged []storage.Item, wanted int) []int {
	var indexes []int
	for i, result := range found {
		isBeyond := len(merged) >= wanted && result.Resume >= merged[wanted-1].Key
		if result.Resume != "" && !isBeyond {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// itemsPerRange returns how much to ask of each range. Ranges seldom interleave evenly,
// so it starts at twice a fair share, and doubles with each round.
func itemsPerRange(wanted, ranges, round int) int {
	const spare, maxDoublings = 8, 10
	fairShare := wanted/max(ranges, 1) + spare
	return fairShare << min(round, maxDoublings)
}

// merge sorts the items of several ranges into one list without repeats. The first of them,
// up to the frontier, are certain.
//
// The frontier is the lowest key at which a range stopped before its end, or "" if none
// did. Beyond the frontier that range may hold more, so later items must wait:
//
//	range 1    A  C  (stopped at C)
//	range 2    B  E  (at its end)
//	result     A  B  C  E, with the frontier C. E is not certain: range 1 may yet hold D.
func merge(results []storage.ScanResult) (items []storage.Item, certain int, frontier string) {
	for _, result := range results {
		items = append(items, result.Items...)
		if result.Resume != "" && (frontier == "" || result.Resume < frontier) {
			frontier = result.Resume
		}
	}
	slices.SortFunc(items, func(a, b storage.Item) int { return strings.Compare(a.Key, b.Key) })
	items = slices.CompactFunc(items, func(a, b storage.Item) bool { return a.Key == b.Key })
	certain = sort.Search(len(items), func(i int) bool { return frontier != "" && items[i].Key > frontier })
	return items, certain, frontier
}
