package storage

import (
	"strconv"

	"github.com/statestored/statestored/topicpath"
)

// MaxChanges is the most log entries that one read returns.
const MaxChanges = 128

// A LogEntry holds the changes of one commit, in order. Each entry names the entry
// before it, so a reader can tell when it has missed some:
//
//	{ID: 12, Prev: 10}   a commit with the revisions 11 and 12
//	{ID: 15, Prev: 12}   follows directly
//	{ID: 31, Prev: 20}   does not: entries were trimmed or lost, or a backup was restored
type LogEntry struct {
	// ID is the revision of the last change. In a commit with a Restore, it is higher.
	ID int64
	// Prev is the ID of the entry before.
	Prev    int64
	Changes []Change
}

// A Change is a value that was put, or the removal of a value. The Record of a
// removal has only its Revision.
type Change struct {
	Topic   topicpath.Topic
	Record  Record
	Removal Removal
}

// A Removal says why a value went away. It is 0 in a change that is a put.
type Removal byte

// The reasons for a removal. Their letters are stored.
const (
	Deleted Removal = 'd'
	Expired Removal = 'x'
)

// Append appends the change's stored form, which leaves out the topic. A put is
// stored as its record, and a removal as its letter and its revision: "d17".
func (c Change) Append(dst []byte) []byte {
	if c.Removal == 0 {
		return c.Record.Append(dst)
	}
	dst = append(dst, byte(c.Removal))
	return strconv.AppendInt(dst, c.Record.Revision, 10)
}

// ParseChange reads what [Change.Append] wrote for a topic. The record's Body
// shares memory with data.
func ParseChange(topic string, data []byte) (Change, error) {
	parsedTopic, err := ParseTopic(topic)
	if err != nil {
		return Change{}, err
	}
	if len(data) == 0 {
		return Change{}, Damaged("change", data)
	}
	removal := Removal(data[0])
	if removal != Deleted && removal != Expired {
		record, err := ParseRecord(data)
		return Change{Topic: parsedTopic, Record: record}, err
	}
	revision, err := strconv.ParseInt(string(data[1:]), 10, 64)
	if err != nil {
		return Change{}, Damaged("change", data)
	}
	return Change{Topic: parsedTopic, Record: Record{Revision: revision}, Removal: removal}, nil
}
