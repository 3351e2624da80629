package storagetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// The tests of histories all use this topic.
const kept = "A.1.X"

var (
	tenChanges = storage.HistoryLimits{Changes: 10}
	oneHour    = storage.HistoryLimits{Age: time.Hour}
)

// keeping gives an operation limits for its history, and the registry hash that a fast path needs.
func keeping(keep storage.HistoryLimits, op storage.Op) storage.Op {
	op.History = keep
	op.RegistryHash = storage.EmptyRegistry
	return op
}

// putEach puts each body a minute after the one before, and leaves the clock a minute after the last.
func (s *suite) putEach(keep storage.HistoryLimits, bodies ...string) {
	for _, body := range bodies {
		s.do(keeping(keep, put(kept, body)), storage.Passed)
		s.advance(time.Minute)
	}
}

func (s *suite) historyPage(read storage.HistoryRead) storage.HistoryPage {
	read.Topic = topicpath.MustParse(kept)
	if read.MaxBytes == 0 {
		read.MaxBytes = manyBytes
	}
	return testkit.Must(s.engine.History(s.Context(), partition, read))
}

// describePage returns the body of each value of a page, and the reason and the actor of each tombstone.
func describePage(page storage.HistoryPage) (words []string) {
	records := []storage.Record{page.Present}
	for _, change := range page.Past {
		records = append(records, change.Record)
	}
	for _, record := range records {
		if record.Removal() != 0 {
			words = append(words, fmt.Sprintf("%c(%s)", record.Removal(), record.WrittenBy))
		} else if record.Exists() {
			words = append(words, string(record.Body))
		}
	}
	return words
}

// history describes the changes that are within some limits, newest first. It reads them in small pages.
func (s *suite) history(keep storage.HistoryLimits) string {
	var words []string
	for read := (storage.HistoryRead{Keep: keep, Limit: 2}); ; {
		page := s.historyPage(read)
		words = append(words, describePage(page)...)
		if page.Next == 0 {
			return strings.Join(words, " ")
		}
		read.From = page.Next
	}
}

func (s *suite) storedHistory() string { return s.history(storage.WholeHistory) }

func (s *suite) historyTopics() string {
	return strings.Join(testkit.Must(s.engine.HistoryTopics(s.Context(), partition, "", 10)), " ")
}

func (s *suite) updateHistory(update storage.HistoryUpdate) {
	s.Helper()
	update.Topic = kept
	updates := []storage.HistoryUpdate{update}
	s.equal(testkit.Must(s.engine.UpdateHistories(s.Context(), partition, storage.EmptyRegistry, updates)), true)
}

func testHistoryChanges(s *suite) {
	s.do(put(kept, "before"), storage.Passed)
	s.putEach(tenChanges, "1")
	s.commit(storage.Txn{keeping(tenChanges, put(kept, "2"))}, storage.Txn{keeping(tenChanges, put(kept, "3"))})
	deletion := keeping(tenChanges, remove(kept))
	deletion.WrittenBy = "ann: ü"
	revision := s.do(deletion, storage.Passed).Revision
	s.equal(s.storedHistory(), "d(ann: ü) 3 2 1 before")
	page := s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 2})
	s.equal([]int64{page.Present.Revision, page.Present.StoredAt}, []int64{revision, s.in(0)})
	s.equal([]int64{page.Past[0].ReplacedBy, page.Past[0].ReplacedAt}, []int64{revision, s.in(0)})

	// What changes nothing leaves no trace.
	s.do(deletion, storage.Passed)
	s.do(keeping(tenChanges, when(storage.IfPresent, put(kept, "refused"))), storage.RevisionMismatch)

	s.do(keeping(tenChanges, withTTL(time.Second, put(kept, "4"))), storage.Passed)
	s.advance(time.Second)
	s.commit(storage.Txn{deletion}, storage.Txn{keeping(tenChanges, put(kept, "5"))}, storage.Txn{deletion})
	s.open(storage.DefaultTenant, storage.LogLimits{})
	s.equal(s.storedHistory(), "d(ann: ü) 5 x() 4 d(ann: ü) 3 2 1 before")
	s.equal(s.historyTopics(), kept)
	s.equal(describePage(s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 9, MaxBytes: 1}))[0], "d(ann: ü)")
}

func testHistoryNotAskedFor(s *suite) {
	s.putEach(storage.HistoryLimits{}, "1", "2")
	s.equal(s.storedHistory(), "2")
	s.do(remove(kept), storage.Passed)
	s.equal(s.storedHistory(), "")
	s.equal(s.historyTopics(), "")
}

func testHistoryByCount(s *suite) {
	s.putEach(storage.HistoryLimits{Changes: 1}, "1", "2")
	s.equal(s.storedHistory(), "2")
	three := storage.HistoryLimits{Changes: 3}
	s.putEach(three, "3", "4", "5", "6")
	s.equal(s.storedHistory(), "6 5 4")
	s.do(keeping(three, remove(kept)), storage.Passed)
	s.equal(s.storedHistory(), "d() 6 5")
	s.equal(s.engine.SweepsDue(s.Context(), []int{partition})[0].At, int64(storage.Never))
}

func testHistoryByAge(s *suite) {
	due := func() int64 { return s.engine.SweepsDue(s.Context(), []int{partition})[0].At }
	s.putEach(oneHour, "1", "2", "3")
	s.equal(due(), s.in(58*time.Minute)) // "1" was replaced two minutes ago.
	s.advance(58*time.Minute - time.Millisecond)
	s.equal(s.history(oneHour), "3 2 1")
	s.equal(len(s.sweep().AgedHistories), 0)

	// A read hides what is too old at once. A trim removes it.
	s.advance(time.Millisecond)
	s.equal([]string{s.history(oneHour), s.storedHistory()}, []string{"3 2", "3 2 1"})
	s.equal(s.sweep().AgedHistories, []string{kept})
	s.updateHistory(storage.HistoryUpdate{Keep: oneHour})
	s.equal(s.storedHistory(), "3 2")
	s.equal(due(), s.in(time.Hour/16))

	// A silent topic is left with its value, and a deleted one with nothing.
	s.advance(time.Hour)
	s.updateHistory(storage.HistoryUpdate{Keep: oneHour})
	s.equal([]any{s.storedHistory(), s.historyTopics(), due()}, []any{"3", "", int64(storage.Never)})
	s.do(keeping(oneHour, remove(kept)), storage.Passed)
	s.equal(due(), s.in(time.Hour))
	s.advance(time.Hour)
	s.equal([]string{s.history(oneHour), s.storedHistory()}, []string{"", "d() 3"})
	s.updateHistory(storage.HistoryUpdate{Keep: oneHour})
	s.equal([]any{s.storedHistory(), s.historyTopics(), due()}, []any{"", "", int64(storage.Never)})
}

func testHistoryAt(s *suite) {
	start := s.in(0)
	s.putEach(tenChanges, "1", "2", "3", "4")
	minute := time.Minute.Milliseconds()
	for at, want := range map[int64]string{
		start - 1: "1", start + minute - 1: "1", start + minute: "2", start + 3*minute - 1: "3", start + 3*minute: "4",
	} {
		s.equal(describePage(s.historyPage(storage.HistoryRead{Keep: tenChanges, At: at, Limit: 1})), []string{want})
	}
	beyondLimits := s.historyPage(storage.HistoryRead{Keep: storage.HistoryLimits{Changes: 2}, At: start, Limit: 1})
	s.equal(len(describePage(beyondLimits)), 0)
}

// While no history is asked for, a tombstone must not stand for the time after the next put.
func testHistoryGap(s *suite) {
	s.putEach(tenChanges, "1")
	s.do(keeping(tenChanges, remove(kept)), storage.Passed)
	s.do(put(kept, "unrecorded"), storage.Passed)
	s.do(remove(kept), storage.Passed)
	s.putEach(tenChanges, "2")
	s.equal(s.storedHistory(), "2 1")
}

func testHistoryNewLimits(s *suite) {
	s.putEach(tenChanges, "1", "2", "3", "4")
	s.do(keeping(tenChanges, remove(kept)), storage.Passed)
	three := storage.HistoryLimits{Changes: 3}
	s.equal([]string{s.history(three), s.history(storage.HistoryLimits{})}, []string{"d() 4 3", ""})

	outdated := []storage.HistoryUpdate{{Topic: kept}}
	s.equal(testkit.Must(s.engine.UpdateHistories(s.Context(), partition, "outdated", outdated)), false)
	s.updateHistory(storage.HistoryUpdate{Keep: three})
	s.equal(s.storedHistory(), "d() 4 3")
	s.updateHistory(storage.HistoryUpdate{})
	s.equal([]string{s.storedHistory(), s.historyTopics()}, []string{"", ""})

	s.equal(testkit.Must(s.engine.TrimmedUpTo(s.Context())), int64(0))
	testkit.Check(s, s.engine.SetTrimmedUpTo(s.Context(), 7))
	s.equal(testkit.Must(s.engine.TrimmedUpTo(s.Context())), int64(7))
}

func testHistoryMerge(s *suite) {
	s.putEach(tenChanges, "1", "2", "3", "4")
	s.do(keeping(tenChanges, remove(kept)), storage.Passed)
	whole := s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 10})
	past := whole.Past
	s.updateHistory(storage.HistoryUpdate{Keep: tenChanges, Remove: [][]byte{
		whole.Present.Append(nil), past[0].Append(nil), past[2].Append(nil), past[3].Append(nil),
	}})
	s.equal(s.storedHistory(), "3")

	for range 2 {
		s.updateHistory(storage.HistoryUpdate{
			Keep: tenChanges, Tombstone: whole.Present, Add: []storage.PastChange{past[3], past[0], past[2], past[1]},
		})
		s.equal(s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 10}), whole)
	}

	// A backup of a deleted value replaces the tombstone.
	// A past that ends in a tombstone may not be newer than that value.
	s.do(keeping(tenChanges, restore(kept, storage.Backup{Revision: past[0].Record.Revision})), storage.Passed)
	restored := s.storedHistory()
	s.equal(restored, string(s.get(kept).Body)+" d() 4 3 2 1")
	newer := storage.PastChange{ReplacedBy: whole.Present.Revision + 1000, ReplacedAt: s.in(0), Record: past[0].Record}
	s.updateHistory(storage.HistoryUpdate{Keep: tenChanges, Tombstone: whole.Present, Add: []storage.PastChange{newer}})
	s.equal(s.storedHistory(), restored)

	// A past that ends in a value may be newer.
	s.updateHistory(storage.HistoryUpdate{Keep: tenChanges, Add: []storage.PastChange{newer}})
	s.equal(s.storedHistory(), string(s.get(kept).Body)+" 4 d() 4 3 2 1")
}

// A later backup of the same store knows when the change that its value replaces here was really replaced.
func testHistoryMergeOfLaterBackup(s *suite) {
	s.putEach(tenChanges, "1", "2")
	replaced := s.get(kept)
	later := storage.PastChange{ReplacedBy: replaced.Revision + 1, ReplacedAt: s.in(0), Record: replaced}
	s.advance(time.Minute)
	s.do(keeping(tenChanges, restore(kept, storage.Backup{Revision: later.ReplacedBy})), storage.Passed)
	before := s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 10})

	// A backup that lacks the replaced change leaves it as it is.
	s.updateHistory(storage.HistoryUpdate{Keep: tenChanges, Add: before.Past[1:]})
	s.equal(s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 10}), before)

	for range 2 {
		s.updateHistory(storage.HistoryUpdate{Keep: tenChanges, Add: []storage.PastChange{later, before.Past[1]}})
		s.equal(s.storedHistory(), "old 2 1")
		s.equal(s.historyPage(storage.HistoryRead{Keep: tenChanges, Limit: 10}).Past[0], later)
	}
}
