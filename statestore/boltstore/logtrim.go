package boltstore

import (
	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/storage"
)

// piecesPerShare is how finely the logs are trimmed: in this many pieces for each partition's equal share.
const piecesPerShare = 16

// noteLogEntry counts an entry that has been committed, and trims all the tenant's logs when that is due.
// The first entry makes it due, because the process that had the file before may have left them too long.
func (e *engine) noteLogEntry(bytes int) {
	if e.Partitions() == 1 {
		return // The commit has done all the trimming.
	}
	size := e.limits.SizeOf(1, int64(bytes))
	if hadLogged := e.hasLogged.Swap(true); !hadLogged {
		size += storage.TrimInterval
	}
	if e.logGrowth.Add(size) {
		// A failure is no fault of the commit, which is on disk. The next trim makes up for it.
		e.logGrowth.Trim(func() { _ = e.file.write(e.trimLogs) })
	}
}

// trimLogs brings the partitions' logs together within the limits.
func (e *engine) trimLogs(tx *bbolt.Tx) (changed bool, err error) {
	partitions := make([]*partition, e.Partitions())
	logs := make([][]storage.LogPiece, len(partitions))
	for index := range partitions {
		partitions[index] = e.partition(tx, index)
		logs[index] = partitions[index].logPieces(e.limits, storage.WholeLog/piecesPerShare/storage.LogSize(len(logs)))
	}
	for index, cutoff := range storage.LogCutoffs(logs) {
		if cutoff == 0 {
			continue
		}
		p := partitions[index]
		count, size := p.logSize()
		p.trimLog(count, size, func(oldestID, _, _ int64) bool { return oldestID <= cutoff })
		if p.failed() {
			return false, p.err
		}
		changed = true
	}
	return changed, nil
}

// logPieces divides the log into pieces. Each but the last has at least the given size.
func (p *partition) logPieces(limits storage.LogLimits, size storage.LogSize) []storage.LogPiece {
	var pieces []storage.LogPiece
	cursor := p.bucket(logBucket).Cursor()
	for id, entry := cursor.First(); id != nil; id, entry = cursor.Next() {
		if len(pieces) == 0 || pieces[len(pieces)-1].Size >= size {
			pieces = append(pieces, storage.LogPiece{})
		}
		last := &pieces[len(pieces)-1]
		last.LastID = p.number(id)
		last.Size += limits.SizeOf(1, int64(len(entry)))
	}
	return pieces
}

// logSize returns the stored count of the log's entries, and of their bytes.
func (p *partition) logSize() (count, size int64) {
	return p.number(p.root.Get(logEntriesKey)), p.number(p.root.Get(logBytesKey))
}

// trimLog takes the log's present size. It drops the oldest entry for as long as mustDrop says so and
// another entry follows, and then stores the size.
func (p *partition) trimLog(count, size int64, mustDrop func(oldestID, count, size int64) bool) {
	cursor := p.bucket(logBucket).Cursor()
	for count > 1 && !p.failed() {
		id, oldest := cursor.First()
		if !mustDrop(p.number(id), count, size) {
			break
		}
		count--
		size -= int64(len(oldest))
		p.keepError(cursor.Delete())
	}
	p.keepError(p.root.Put(logEntriesKey, encodeInt(count)))
	p.keepError(p.root.Put(logBytesKey, encodeInt(size)))
}
