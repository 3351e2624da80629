package storage

import (
	"regexp"
	"strconv"
)

// This file says what a commit and the change log make of damaged data.

// UnknownRevision is the revision of a damaged record whose header does not name one.
const UnknownRevision = 1

// headerPattern reads a record's header as leniently as damage.lua of the Redis engine does.
var headerPattern = regexp.MustCompile(`^(\d+) \d+ [\d,]*:?[^ :]+[^ ]* ([^ ]+) `)

// GuessHeader returns the revision and the fingerprint that a damaged record seems to have.
//
// A Lua script cannot afford to test a checksum, so the Redis engine believes a header that parses.
// The file engine calls GuessHeader, so that both give a write the same answer.
func GuessHeader(damaged []byte) (revision int64, fingerprint string) {
	fields := headerPattern.FindSubmatch(damaged)
	if fields == nil {
		return UnknownRevision, ""
	}
	revision, err := strconv.ParseInt(string(fields[1]), 10, 64)
	if err != nil || revision == 0 || revision >= 1<<53 {
		return UnknownRevision, ""
	}
	return revision, string(fields[2])
}

// A StoredChange is a change of a log entry in its stored form. See [Change.Append].
type StoredChange struct {
	Topic string
	Data  []byte
}

// ReadLogEntry parses the changes of a log entry. Their records share memory with stored.
//
// A damaged change becomes a put of a damaged record. That record has a Revision, because the changes
// of an entry have consecutive revisions. If even the topic is damaged, the result is a [LostLogEntry].
func ReadLogEntry(id, prev int64, stored []StoredChange) LogEntry {
	entry := LogEntry{ID: id, Prev: prev, Changes: make([]Change, len(stored))}
	for i, s := range stored {
		change, err := ParseChange(s.Topic, s.Data)
		if err != nil {
			change.Topic, err = ParseTopic(s.Topic)
			if err != nil {
				return LostLogEntry(id)
			}
			changesAfter := int64(len(stored) - 1 - i)
			change.Record = Record{Revision: id - changesAfter, Damaged: append([]byte{}, s.Data...)}
		}
		entry.Changes[i] = change
	}
	return entry
}

// LostLogEntry stands for a log entry that is too damaged to tell which topics it changed.
// It names itself as the entry before, so that readers of the log see a gap.
func LostLogEntry(id int64) LogEntry { return LogEntry{ID: id, Prev: id} }
