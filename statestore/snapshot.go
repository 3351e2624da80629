package statestore

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/statestored/statestored/internal/storage"
)

const snapshotPageEntries = 500

// A snapshot is read in pages while writes go on, so each page is as of its own
// log position. The log is then replayed from before the first page, less what
// a topic's own page already holds:
//
//	log     10 start   11 put A   12 put Z   13 put A
//	pages              [A…M] at 11           [N…Z] at 13
//	replay             held       held       yielded
//
// So a watch remembers a position for each page, rather than for each topic.
type snapshot struct {
	pages map[source][]snapshotPage // in order
	// unconfirmed has, for each of the query's partitions, the pages' positions
	// that the replay has not come by yet.
	unconfirmed []map[int64]bool
}

type snapshotPage struct {
	last string // the last topic that it could hold
	head int64
}

func (s *snapshot) holds(q *query, c *change) bool {
	if s == nil {
		return false
	}
	part := q.partOf(c.Topic)
	pages, ok := s.pages[source{part, c.partition, storage.ByTopic, ""}]
	if !ok {
		shapeKey := storage.ShapeKey(c.Topic)
		pages = s.pages[source{part, c.partition, storage.ByShape, strings.TrimSuffix(shapeKey, c.Topic.String())}]
	}
	i := sort.Search(len(pages), func(i int) bool { return pages[i].last >= c.Topic.String() })
	return i < len(pages) && c.logID <= pages[i].head
}

// reach returns how far a partition must be replayed. Like the next two, it
// takes nil for no snapshot.
func (s *snapshot) reach(i int) (position int64) {
	if s != nil {
		for head := range s.unconfirmed[i] {
			position = max(position, head)
		}
	}
	return position
}

func (s *snapshot) confirm(i int, position int64) {
	if s != nil {
		delete(s.unconfirmed[i], position)
	}
}

// isLost reports, after the replay, whether a page was read from a history that
// storage has since lost.
func (s *snapshot) isLost() bool {
	return s != nil && slices.ContainsFunc(s.unconfirmed, func(heads map[int64]bool) bool { return len(heads) > 0 })
}

// sendSnapshot yields the current values and EventSynced. heads are from before it began.
func (w *watch) sendSnapshot(ctx context.Context, heads []int64) error {
	w.positions, w.snapshot, w.synced = nil, nil, false
	if w.dirty {
		w.dirty = false
		if err := w.emit(Event{Kind: EventReset}); err != nil {
			return err
		}
	}
	s := &snapshot{pages: map[source][]snapshotPage{}, unconfirmed: make([]map[int64]bool, len(heads))}
	for i := range heads {
		s.unconfirmed[i] = map[int64]bool{}
	}
	scan := storage.Scan{Limit: snapshotPageEntries, Records: true, MaxBytes: maxQueueWeight}
	if err := w.all(ctx, scan, func(src source, page storage.ScanResult) error {
		s.pages[src] = append(s.pages[src], snapshotPage{cmp.Or(page.Resume, storage.AfterAll), page.Head})
		if i, _ := slices.BinarySearch(w.partitions, src.partition); page.Head != heads[i] {
			s.unconfirmed[i][page.Head] = true
		}
		return w.sendPage(ctx, page)
	}); err != nil {
		return err
	}
	w.positions, w.snapshot = slices.Clone(heads), s
	return w.markSynced()
}

func (w *watch) sendPage(ctx context.Context, page storage.ScanResult) error {
	entries, err := w.store.entries(ctx, page.Items, false)
	if err != nil {
		return err
	}
	for i := range entries {
		w.dirty = true
		if err := w.emit(Event{Kind: EventPut, Entry: entries[i], More: i < len(entries)-1}); err != nil {
			return err
		}
	}
	return w.pulse()
}
