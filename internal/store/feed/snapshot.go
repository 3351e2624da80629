package feed

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
)

// A snapshot is the record of how a watch read the current values.
//
// The values are read in pages while writes go on, so each page shows the store at a log
// position of its own. The watch then replays the log from before the first page, and
// skips each change that its topic's page already included:
//
//	log     10 start   11 put A   12 put Z   13 put A
//	pages              [A…M] at 11           [N…Z] at 13
//	replay             skipped    skipped    emitted
//
// So a watch remembers one position for each page, rather than one for each topic.
//
// A nil *snapshot stands for no snapshot. Every method but addPage accepts it.
type snapshot struct {
	pages map[scan.Range][]snapshotPage // in order of topic
	// unconfirmed holds, for each of the query's partitions, the positions of the pages
	// that the replay has not come to yet.
	unconfirmed []map[int64]bool
	// unsent is true if the values were only read, and the watcher has not got them. See recallHeld.
	unsent bool
}

type snapshotPage struct {
	lastTopic string // the page covers the topics up to this one
	position  int64
}

func newSnapshot(partitions int) *snapshot {
	s := &snapshot{pages: map[scan.Range][]snapshotPage{}}
	for range partitions {
		s.unconfirmed = append(s.unconfirmed, map[int64]bool{})
	}
	return s
}

// addPage records a page of the query's i-th partition, whose replay starts after start.
func (s *snapshot) addPage(r scan.Range, page storage.ScanResult, i int, start int64) {
	lastTopic := cmp.Or(page.Resume, storage.AfterAll)
	s.pages[r] = append(s.pages[r], snapshotPage{lastTopic: lastTopic, position: page.Head})
	if page.Head != start {
		s.unconfirmed[i][page.Head] = true
	}
}

func (s *snapshot) isUnsent() bool { return s != nil && s.unsent }

// includes reports whether the watcher has got a topic's page, and it was read after a change to that topic.
func (s *snapshot) includes(q *scan.Query, change *loggedChange) bool {
	if s == nil || s.unsent {
		return false
	}
	topic := change.Topic.String()
	for _, r := range q.RangesOf(change.Topic, change.partition) {
		pages := s.pages[r]
		i := sort.Search(len(pages), func(i int) bool { return pages[i].lastTopic >= topic })
		if i < len(pages) {
			return change.position <= pages[i].position
		}
	}
	return false
}

// lastPosition returns how far the query's i-th partition must still be replayed, or 0.
func (s *snapshot) lastPosition(i int) int64 {
	if s == nil {
		return 0
	}
	var last int64
	for position := range s.unconfirmed[i] {
		last = max(last, position)
	}
	return last
}

// confirm notes that the replay has found a position in the log of the i-th partition.
func (s *snapshot) confirm(i int, position int64) {
	if s != nil {
		delete(s.unconfirmed[i], position)
	}
}

// hasUnconfirmedPage reports, after the replay, whether a page was read at a position that
// the log does not have. Storage has then lost writes that the page may have shown.
func (s *snapshot) hasUnconfirmedPage() bool {
	if s == nil {
		return false
	}
	return slices.ContainsFunc(s.unconfirmed, func(positions map[int64]bool) bool { return len(positions) > 0 })
}

// sendSnapshot emits the current values and then Synced. heads are the positions from
// before the first page, at which the replay starts.
func (w *watch) sendSnapshot(ctx context.Context, heads []int64) error {
	w.positions = nil
	w.snapshot = nil
	w.synced = false
	if w.needsReset {
		w.needsReset = false
		if err := w.emit(Event{Kind: Reset}); err != nil {
			return err
		}
	}

	s := newSnapshot(len(heads))
	pages := storage.Scan{Records: true, Limit: scan.BulkEntries, MaxBytes: scan.BulkBytes}
	if err := w.readValues(ctx, s, heads, pages, w.emitChanges); err != nil {
		return err
	}
	w.positions = slices.Clone(heads)
	w.snapshot = s
	return w.emitSynced()
}

// readValues reads the current values, notes their pages in s, and calls use with those that pass the filter.
// The replay starts at starts. w.positions must be nil.
func (w *watch) readValues(
	ctx context.Context, s *snapshot, starts []int64, pages storage.Scan, use func([]*tenant.Change) error,
) error {
	w.held.clear()
	memory := scan.Memory{Account: w.account, StillWaiting: w.emitProgress}
	err := w.query.WalkWithin(ctx, memory, pages, func(r scan.Range, page storage.ScanResult) error {
		i := w.indexOf(r.Partition)
		s.addPage(r, page, i, starts[i])
		puts, err := w.decodePage(ctx, page.Items)
		if err != nil {
			return err
		}
		if err := use(puts); err != nil {
			return err
		}
		return w.emitProgress()
	})
	w.knowsHeld = err == nil
	return err
}

func (w *watch) decodePage(ctx context.Context, items []storage.Item) ([]*tenant.Change, error) {
	puts := make([]*tenant.Change, len(items))
	for i, item := range items {
		put, err := w.hub.tenant.DecodeItem(ctx, item)
		if err != nil {
			return nil, err
		}
		puts[i] = &put
	}
	clear(items) // The decoded values are copies, and the watcher may take long over them.
	return w.narrow(ctx, puts)
}
