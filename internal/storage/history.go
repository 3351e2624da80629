package storage

import (
	"context"
	"time"

	"github.com/statestored/statestored/topicpath"
)

// Histories is the part of an engine that keeps the earlier changes of topics.
//
// A topic's present change is its value, or after a removal its tombstone (see [NewTombstone]). When a
// commit replaces the present change, and the Op asks for history, that change moves to the topic's past:
//
//	               present     past
//	put A at 10    A
//	put B at 20    B           A until 20
//	delete at 30   tombstone   B until 30, A until 20
//	put C at 40    C           tombstone until 40, B until 30, A until 20
//
// So no value is stored twice, and a value from before history was asked for is kept too. Each past change
// says when it was replaced. If changes went unrecorded, no change covers their time, and a reader can tell.
//
// A commit applies the limit by count. The limit by age is applied by UpdateHistories, when Sweep says so.
type Histories interface {
	// History reads part of a topic's history at one instant.
	History(ctx context.Context, partition int, read HistoryRead) (HistoryPage, error)
	// HistoryTopics returns, in order, up to limit of the names above after that have a past or a tombstone.
	// It may also return names that have lost both since their last update.
	HistoryTopics(ctx context.Context, partition int, after string, limit int) ([]string, error)
	// UnlistedHistories returns those of some topics that have a past, but that HistoryTopics leaves out.
	// Only damage causes that.
	UnlistedHistories(ctx context.Context, partition int, topics []string) ([]string, error)
	// UpdateHistories makes up to MaxCommitOps updates, and is safe to repeat. If the partition's registry
	// has another hash, the limits may be outdated, so it stops and returns false.
	UpdateHistories(ctx context.Context, partition int, hash RegistryHash, updates []HistoryUpdate) (ok bool, err error)

	// TrimmedUpTo returns what SetTrimmedUpTo has stored, or 0.
	TrimmedUpTo(ctx context.Context) (int64, error)
	// SetTrimmedUpTo notes that all of the tenant's histories are within the limits that a registry event has set.
	SetTrimmedUpTo(ctx context.Context, eventSequence int64) error
}

// HistoryLimits say how much of a topic's history is kept. The zero value keeps none. If both limits are
// set, a change goes when it passes either.
type HistoryLimits struct {
	// Changes is the most changes to keep, the present one included. 0 sets no limit by count.
	Changes int
	// Age is how long a change is kept after it was replaced, and a tombstone after it was made.
	// 0 sets no limit by age.
	Age time.Duration
}

// KeepsAny reports whether the limits ask for history.
func (l HistoryLimits) KeepsAny() bool { return l != HistoryLimits{} }

// unlimitedPast is more changes than any topic has, and fits a script's numbers.
const unlimitedPast = 1<<31 - 1

// WholeHistory are limits that hide nothing that is stored.
var WholeHistory = HistoryLimits{Changes: unlimitedPast}

// MaxPast returns the most past changes to keep.
func (l HistoryLimits) MaxPast() int {
	switch {
	case l.Changes > 0:
		return l.Changes - 1
	case l.Age > 0:
		return unlimitedPast
	}
	return 0
}

// Cutoff returns the time up to which a change that was replaced, or a tombstone that was made, is too old.
func (l HistoryLimits) Cutoff(now int64) int64 {
	if l.Age == 0 {
		return -1
	}
	return now - l.Age.Milliseconds()
}

// TrimInterval returns the least milliseconds between two trims of a topic by age. Without it, a busy
// topic would be trimmed once for every change.
func (l HistoryLimits) TrimInterval() int64 { return max(l.Age.Milliseconds()/16, 1) }

// A HistoryRead asks for a page of a topic's changes, newest first.
type HistoryRead struct {
	Topic topicpath.Topic
	// Keep leaves out the changes that are beyond its limits, but have not been trimmed yet.
	Keep HistoryLimits

	// The page starts with the present change, unless one of these two is set.

	// From is the Next of the page before.
	From int64
	// At starts the page with the oldest change that was replaced after that time, if there is one.
	At int64

	// The page ends after Limit changes, or after the change that brings their size to MaxBytes.
	// But it never ends just before a change whose header is damaged.
	Limit, MaxBytes int
}

// A HistoryPage is the answer to a HistoryRead.
type HistoryPage struct {
	// Present is the topic's record, even if that has expired, or else its tombstone. It is zero if the
	// topic has neither, or if the page starts in the past.
	Present Record
	// IsTombstone says where Present comes from, which a damaged record would not tell.
	IsTombstone bool
	Past        []PastChange
	// Next is the ReplacedBy of the change that follows the page, or 0 if none does.
	Next int64
	Now  int64
}

// Changes returns the present change, if the page has it, and then the past ones. Nothing has replaced the
// present change, so its header is zero.
func (p HistoryPage) Changes() []PastChange {
	if !p.Present.Exists() {
		return p.Past
	}
	return append([]PastChange{{Record: p.Present}}, p.Past...)
}

// A HistoryUpdate changes one topic's history, in the order of its fields.
type HistoryUpdate struct {
	Topic string
	// Remove has the stored forms of past changes, or of a tombstone, that are to go.
	Remove [][]byte
	// Tombstone, unless it is zero, is stored if the topic has no value and no newer tombstone.
	Tombstone Record
	// Add are merged into the past. A change is skipped if the past has one with the same ReplacedBy.
	//
	// It is also skipped if its ReplacedBy is above the revision of the present change, unless the topic has a value
	// and Tombstone is zero. A restored value keeps its revision, so it can be older than its own past.
	//
	// The change that a restored value has replaced may be among Add too, if the store held an earlier backup.
	// It is then kept only as Add has it, with the time at which it was really replaced.
	Add []PastChange
	// Keep are the limits to trim to. The update also sets when Sweep will next name the topic.
	Keep HistoryLimits
}
