package storage

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// A tenant's partitions share the limits of the change log, so a busy partition can use what quiet
// ones do not. But a commit sees only its own partition. So the logs are trimmed in two ways:
//
//   - Each commit keeps its own partition's log within the tenant's whole limits.
//   - Whenever an engine has added a sixteenth of the limits (see [LogGrowth]), it looks at all the
//     partitions' logs, and drops their oldest entries (see [LogCutoffs]).

// LogLimits bound the size of a tenant's change logs, over all its partitions. The bound is rough,
// because the logs are trimmed a sixteenth at a time, and each always keeps its last entry.
type LogLimits struct {
	Entries int64
	Bytes   int64
}

// The default limits of a tenant's change logs.
const (
	DefaultLogEntries = 100_000
	DefaultLogBytes   = 64 << 20
)

// WithDefaults replaces each limit that is 0 by its default.
func (l LogLimits) WithDefaults() LogLimits {
	return LogLimits{Entries: cmp.Or(l.Entries, DefaultLogEntries), Bytes: cmp.Or(l.Bytes, DefaultLogBytes)}
}

// A LogSize is a part of the limits. WholeLog is all of them.
type LogSize int64

// WholeLog is the size of logs that have reached one of their limits.
const WholeLog LogSize = 1 << 40

// SizeOf returns the part of the limits that some entries take, by the limit that they are closer to.
func (l LogLimits) SizeOf(entries, bytes int64) LogSize {
	const most = 1 << 10 // This keeps sums from overflowing when the limits are tiny.
	part := max(float64(entries)/float64(l.Entries), float64(bytes)/float64(l.Bytes))
	return LogSize(min(part, most) * float64(WholeLog))
}

// A LogPiece is some adjacent entries of a log, which are kept or dropped together.
type LogPiece struct {
	LastID int64
	Size   LogSize
}

// LogCutoffs takes each partition's log, oldest piece first. For each partition it returns the ID up to
// which entries must be dropped, or 0.
//
// The oldest pieces go first, whichever partition they are in, because an ID is a time. So the logs
// reach back equally far, which is what a watch of all partitions needs. But each log keeps its last
// piece, and a quarter of an equal share, so that a busy partition cannot empty a quiet one's log.
func LogCutoffs(logs [][]LogPiece) []int64 {
	type candidate struct {
		LogPiece
		partition int
	}
	var candidates []candidate
	var reserved, unreserved LogSize
	reserve := WholeLog / 4 / LogSize(len(logs))
	for partition, log := range logs {
		var size LogSize // from this piece to the end of the log
		for i, piece := range slices.Backward(log) {
			size += piece.Size
			if i == len(log)-1 || size <= reserve {
				reserved += piece.Size
			} else {
				unreserved += piece.Size
				candidates = append(candidates, candidate{piece, partition})
			}
		}
	}

	// Large last entries of quiet partitions could otherwise leave no room at all.
	room := max(WholeLog-reserved, WholeLog/2)
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.LastID, b.LastID) })
	cutoffs := make([]int64, len(logs))
	for _, oldest := range candidates {
		if unreserved <= room {
			break
		}
		cutoffs[oldest.partition] = oldest.LastID
		unreserved -= oldest.Size
	}
	return cutoffs
}

// TrimInterval is how much an engine adds to a tenant's logs before it trims them all.
const TrimInterval = WholeLog / 16

// A LogGrowth counts what an engine has added to a tenant's logs since it last trimmed them all.
// It is safe for concurrent use, and its zero value is ready.
type LogGrowth struct {
	size     atomic.Int64
	trimming atomic.Bool
}

// Add counts an entry. If it returns true, a trim is due, and the caller must call [LogGrowth.Trim].
// No other caller is told so until then.
func (g *LogGrowth) Add(size LogSize) (mustTrim bool) {
	return LogSize(g.size.Add(int64(size))) >= TrimInterval && g.trimming.CompareAndSwap(false, true)
}

// Trim calls trim, and calls it again if the logs have grown enough meanwhile.
func (g *LogGrowth) Trim(trim func()) {
	for isDue := true; isDue; isDue = g.Add(0) {
		grown := g.size.Load()
		trim()
		g.size.Add(-grown)
		g.trimming.Store(false)
	}
}

// IsZero reports whether a finished trim has seen everything that was added.
func (g *LogGrowth) IsZero() bool { return g.size.Load() == 0 }
