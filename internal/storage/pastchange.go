package storage

import (
	"bytes"
	"strconv"
)

// A PastChange is a value or a tombstone that a later change has replaced. Both engines store it as
//
//	<replaced by> <replaced at> <checksum> <record>
//
// The checksum is the sum of the two numbers, modulo 2^32. The record has a checksum of its own.
type PastChange struct {
	// ReplacedBy is the revision of the change that replaced the record, and ReplacedAt is its time.
	// A topic's past is in order of ReplacedBy. Both are 0 if the header is damaged.
	ReplacedBy, ReplacedAt int64
	Record                 Record
}

func (c PastChange) checksum() int64 { return int64(uint32(c.ReplacedBy) + uint32(c.ReplacedAt)) }

// Append appends the change's stored form. For a damaged change, those are the bytes that were read.
func (c PastChange) Append(dst []byte) []byte {
	if c.ReplacedBy != 0 {
		dst = c.AppendHeader(dst)
	}
	return c.Record.Append(dst)
}

// AppendHeader appends the stored form up to the record.
func (c PastChange) AppendHeader(dst []byte) []byte {
	for _, number := range [...]int64{c.ReplacedBy, c.ReplacedAt, c.checksum()} {
		dst = strconv.AppendInt(dst, number, 10)
		dst = append(dst, ' ')
	}
	return dst
}

// ReadPastChange reads what [PastChange.Append] wrote. It reports damage in the change's Record, which
// shares memory with data.
func ReadPastChange(data []byte) PastChange {
	change, record, ok := CutPastHeader(data)
	if !ok {
		return PastChange{Record: Record{Damaged: append([]byte{}, data...)}}
	}
	change.Record = ReadRecord(record)
	return change
}

// CutPastHeader splits a stored past change into one without a Record, and the record's stored form.
// ok is false if the header is damaged.
func CutPastHeader(data []byte) (header PastChange, record []byte, ok bool) {
	var numbers [3]int64
	for i := range numbers {
		text, rest, found := bytes.Cut(data, []byte(" "))
		number, err := strconv.ParseUint(string(text), 10, 53)
		if !found || err != nil {
			return PastChange{}, nil, false
		}
		numbers[i] = int64(number)
		data = rest
	}
	header = PastChange{ReplacedBy: numbers[0], ReplacedAt: numbers[1]}
	return header, data, header.ReplacedBy != 0 && header.checksum() == numbers[2]
}

// A tombstone has the reason for the removal in place of a schema name, and no fingerprint.
const (
	deletedName   = "deleted"
	expiredName   = "expired"
	noFingerprint = "-"
)

// NewTombstone returns the record that stands for a removal in a history. The caller sets its Revision
// and its StoredAt. actor is who deleted the value, and "" for an expiry.
func NewTombstone(removal Removal, actor string) Record {
	tombstone := Record{SchemaName: deletedName, Fingerprint: noFingerprint, WrittenBy: actor}
	if removal == Expired {
		tombstone.SchemaName = expiredName
	}
	return tombstone
}

// Removal returns why the value went away if r is a tombstone, and otherwise 0.
func (r Record) Removal() Removal {
	switch {
	case r.Fingerprint != noFingerprint:
		return 0
	case r.SchemaName == expiredName:
		return Expired
	}
	return Deleted
}
