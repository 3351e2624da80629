package boltstore

import "github.com/statestored/statestored/internal/storage"

// recordToReplace returns a topic's record for a commit, even if it has expired.
//
// A damaged record comes with the fields that a commit needs to replace it: the revision and the
// fingerprint that it seems to have, and its time in the expiry set.
func (p *partition) recordToReplace(topic string) storage.Record {
	record := storage.ReadRecord(p.get(valuesBucket, topic))
	if record.Damaged != nil {
		record = record.Clone() // The commit overwrites these bytes, and a queue may still want them.
		record.Revision, record.Fingerprint = storage.GuessHeader(record.Damaged)
		record.ExpiresAt = p.searchExpiry(topic)
	}
	return record
}

// searchExpiry returns a topic's time in the expiry set, or 0. The set is ordered by time, so
// this reads all of it.
func (p *partition) searchExpiry(topic string) int64 {
	cursor := p.bucket(expiryBucket).Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		if millis, rest, ok := cutInt(key); ok && string(rest) == topic {
			return millis
		}
	}
	return 0
}

// hasDamagedGuardData reports whether an operation depends on sequences or dedup keys that do not parse.
// A commit treats those as forgotten.
func (p *partition) hasDamagedGuardData(op *storage.Op) bool {
	if op.Sequence != nil {
		if _, err := parseSequences(p.get(sequencesBucket, op.Topic.String())); err != nil {
			return true
		}
	}
	return op.Dedup != nil && len(p.get(dedupBucket, op.Topic.String()))%dedupEntrySize != 0
}
