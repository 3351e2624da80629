package boltstore

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/statestored/statestored/internal/storage"
)

// A dedupEntry is one dedup key that a topic remembers, in its stored form. A topic's entries
// are stored one after another, oldest first.
type dedupEntry []byte

// Where each field of a dedupEntry starts. The key comes first.
const (
	dedupDigest0At     = 16
	dedupDigest1At     = 24
	dedupRevisionAt    = 32 // of the write that brought the key
	dedupDeadlineAt    = 40 // when the window ends
	dedupFingerprintAt = 48
	dedupEntrySize     = 56
)

func newDedupEntry(d *storage.Dedup, revision, deadline int64) dedupEntry {
	return slices.Concat(
		d.Key[:], d.Digests[0][:], d.Digests[1][:], encodeInt(revision), encodeInt(deadline), d.Fingerprint[:])
}

func (e dedupEntry) hasKey(d *storage.Dedup) bool { return bytes.HasPrefix(e, d.Key[:]) }

func (e dedupEntry) deadline() int64 { return int64(binary.BigEndian.Uint64(e[dedupDeadlineAt:])) }

func (e dedupEntry) firstWrite() *storage.FirstWrite {
	return &storage.FirstWrite{
		Revision:    int64(binary.BigEndian.Uint64(e[dedupRevisionAt:])),
		Digests:     [2][8]byte{[8]byte(e[dedupDigest0At:]), [8]byte(e[dedupDigest1At:])},
		Fingerprint: [8]byte(e[dedupFingerprintAt:]),
	}
}

// parseDedupEntries splits a topic's stored entries. They share memory with data.
func parseDedupEntries(data []byte) ([]dedupEntry, error) {
	if len(data)%dedupEntrySize != 0 {
		return nil, storage.Damaged("list of dedup keys", data)
	}
	return slices.Collect(slices.Chunk(dedupEntry(data), dedupEntrySize)), nil
}

// dedupEntries returns a topic's entries, or none if they are damaged.
func (p *partition) dedupEntries(topic string) []dedupEntry {
	entries, _ := parseDedupEntries(p.get(dedupBucket, topic))
	return entries
}

// findDedupKey returns the topic's entry for the key of d, if there is one whose window is still open.
func (p *partition) findDedupKey(topic string, d *storage.Dedup) (entry dedupEntry, found bool) {
	for _, entry := range p.dedupEntries(topic) {
		if entry.hasKey(d) && entry.deadline() > p.now {
			return entry, true
		}
	}
	return nil, false
}

// rememberDedupKey adds an entry to a topic. It drops the oldest entries as long as there are too
// many or their windows have passed.
func (p *partition) rememberDedupKey(topic string, d *storage.Dedup, revision int64) {
	entries := p.dedupEntries(topic)
	p.delete(dedupExpiryBucket, timeKey(lastDeadline(entries), topic))
	for len(entries) >= storage.MaxDedupKeys || len(entries) > 0 && entries[0].deadline() <= p.now {
		entries = entries[1:]
	}
	entries = append(entries, newDedupEntry(d, revision, p.now+d.Window.Milliseconds()))
	p.put(dedupExpiryBucket, timeKey(lastDeadline(entries), topic), nil)
	p.put(dedupBucket, []byte(topic), slices.Concat(entries...))
}

// lastDeadline returns when the last of the entries' windows ends, or 0 if there are no entries.
func lastDeadline(entries []dedupEntry) int64 {
	var last int64
	for _, entry := range entries {
		last = max(last, entry.deadline())
	}
	return last
}
