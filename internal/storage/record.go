package storage

import (
	"bytes"
	"hash/crc32"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// A Record is a stored value. The zero Record stands for no value. Both engines store a record as
//
//	<revision> <expires at> <checksum>[,<stored at>]:<schema name>[:<written by>] <fingerprint> <body>
//	                                                 |------------------- the tail -----------------|
//
// The numbers are decimal, so that a Lua script can read them without a library. The body comes
// last and may hold any bytes. The stored time is left out if it equals [TimeOfRevision], as it usually does.
//
// In format 1 the third field is the schema name alone. Format 2 changes only that field, which a server
// of format 1 ignores when it reads a value. So such a server still reads an upgraded store correctly.
type Record struct {
	Revision  int64
	ExpiresAt int64 // in Unix milliseconds; 0 for never
	// StoredAt is when the value was committed, in Unix milliseconds by the engine's clock.
	StoredAt    int64
	SchemaName  string
	Fingerprint string
	// WrittenBy is who made the write, if that was not the value's producer.
	WrittenBy string
	Body      []byte
	// Format1 is true for a record that format 1 wrote. It has no checksum and no WrittenBy,
	// and its StoredAt is the time of its revision.
	Format1 bool
	// Damaged is the stored form of a record that does not parse or that fails its checksum, and
	// otherwise nil. None of those bytes can be trusted, so [ReadRecord] sets no other field then.
	Damaged []byte
	// Withheld is the size of a record that exceeds the limit of a [Read], and otherwise 0.
	// No other field is set then.
	Withheld int
}

// Size returns roughly how many bytes a record takes, or would take if it were not withheld.
func (r Record) Size() int { return len(r.Body) + len(r.Damaged) + r.Withheld }

// recordHeaderFields is how many fields come before a record's body.
const recordHeaderFields = 4

// TimeOfRevision returns the time, in Unix milliseconds, at which a revision was most likely made.
// A revision is the clock in microseconds, unless an earlier revision was ahead of the clock.
func TimeOfRevision(revision int64) int64 { return revision / 1000 }

// LiveAt reports whether r is a value that has not expired at the time now. A damaged record
// counts as live, so that it is reported and not passed over.
func (r Record) LiveAt(now int64) bool {
	if r.Damaged != nil {
		return true
	}
	return r.Revision != 0 && (r.ExpiresAt == 0 || r.ExpiresAt > now)
}

// Exists reports whether r is anything but the zero Record. A damaged record exists.
func (r Record) Exists() bool { return r.Revision != 0 || r.Damaged != nil }

// MayHaveFingerprint reports whether r passes a filter by fingerprints. Every record passes an empty
// filter. A damaged record passes every filter, because its fingerprint is not known.
func (r Record) MayHaveFingerprint(fingerprints []string) bool {
	return len(fingerprints) == 0 || r.Damaged != nil || slices.Contains(fingerprints, r.Fingerprint)
}

// Clone returns a copy of r that shares no memory with the data that r was read from.
func (r Record) Clone() Record {
	r.Body = bytes.Clone(r.Body)
	r.Damaged = bytes.Clone(r.Damaged)
	return r
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// TailCRC returns the CRC-32C of a record's tail.
func TailCRC(tail []byte) uint32 { return crc32.Checksum(tail, castagnoli) }

// checksum adds the record's three numbers to the CRC of its tail, modulo 2^32. A script chooses
// those numbers, and can add them much faster than it could compute a CRC.
func (r Record) checksum(tailCRC uint32) int64 {
	return int64(tailCRC + uint32(r.Revision) + uint32(r.ExpiresAt) + uint32(r.StoredAt))
}

// Append appends the record's stored form.
func (r Record) Append(dst []byte) []byte {
	if r.Damaged != nil {
		return append(dst, r.Damaged...)
	}
	dst = strconv.AppendInt(dst, r.Revision, 10)
	dst = append(dst, ' ')
	dst = strconv.AppendInt(dst, r.ExpiresAt, 10)
	dst = append(dst, ' ')
	if r.Format1 {
		return r.AppendTail(dst)
	}
	// The CRC is taken in two parts, so that the body is copied only once.
	beforeBody := r.appendNames(nil)
	tailCRC := crc32.Update(TailCRC(beforeBody), castagnoli, r.Body)
	dst = strconv.AppendInt(dst, r.checksum(tailCRC), 10)
	if r.StoredAt != TimeOfRevision(r.Revision) {
		dst = append(dst, ',')
		dst = strconv.AppendInt(dst, r.StoredAt, 10)
	}
	dst = append(dst, ':')
	dst = append(dst, beforeBody...)
	return append(dst, r.Body...)
}

// AppendTail appends the stored form from the schema name on. That is the part which is known
// before a commit has chosen the revision and the times.
func (r Record) AppendTail(dst []byte) []byte { return append(r.appendNames(dst), r.Body...) }

// appendNames appends the part of the tail that comes before the body.
func (r Record) appendNames(dst []byte) []byte {
	dst = append(dst, r.SchemaName...)
	if r.WrittenBy != "" {
		dst = append(dst, ':')
		dst = append(dst, url.QueryEscape(r.WrittenBy)...)
	}
	dst = append(dst, ' ')
	dst = append(dst, r.Fingerprint...)
	return append(dst, ' ')
}

// ParseRecord reads what [Record.Append] wrote, and tests its checksum. The Body shares memory
// with data. Nil data, which is how engines report a missing key, gives the zero Record.
func ParseRecord(data []byte) (Record, error) {
	if data == nil {
		return Record{}, nil
	}
	bodyStart := 0
	for range recordHeaderFields {
		space := bytes.IndexByte(data[bodyStart:], ' ')
		if space < 0 {
			return Record{}, Damaged("record", data)
		}
		bodyStart += space + 1
	}
	// The four fields share one allocation.
	header := string(data[:bodyStart-1])
	revisionText, header, _ := strings.Cut(header, " ")
	expiryText, header, _ := strings.Cut(header, " ")
	details, fingerprint, _ := strings.Cut(header, " ")

	revision, revisionErr := strconv.ParseInt(revisionText, 10, 64)
	expiresAt, expiryErr := strconv.ParseInt(expiryText, 10, 64)
	if revisionErr != nil || expiryErr != nil || revision <= 0 {
		return Record{}, Damaged("record", data)
	}
	r := Record{
		Revision:    revision,
		ExpiresAt:   expiresAt,
		StoredAt:    TimeOfRevision(revision),
		Fingerprint: fingerprint,
		Body:        data[bodyStart:],
	}
	// A schema name never starts with a digit. So damage to one byte cannot make a record pass for format 1.
	if details != "" && !unicode.IsDigit(rune(details[0])) && !strings.Contains(details, ":") {
		r.SchemaName = details
		r.Format1 = true
		return r, nil
	}

	numbers, names, _ := strings.Cut(details, ":")
	tailStart := bodyStart - len(names) - len(" ") - len(fingerprint) - len(" ")
	checksum, ok := r.parseDetails(numbers, names)
	if !ok || checksum != r.checksum(TailCRC(data[tailStart:])) {
		return Record{}, Damaged("record, whose checksum does not match", data)
	}
	return r, nil
}

// ReadRecord is [ParseRecord] for a caller that reads many topics, and must not fail them all for one.
// It reports damage in [Record.Damaged].
func ReadRecord(data []byte) Record {
	record, err := ParseRecord(data)
	if err != nil {
		return Record{Damaged: data}
	}
	return record
}

// parseDetails reads the third field of format 2, which has been cut at its first colon.
func (r *Record) parseDetails(numbers, names string) (checksum int64, ok bool) {
	checksumText, storedAtText, hasStoredAt := strings.Cut(numbers, ",")
	checksum, err := strconv.ParseInt(checksumText, 10, 64)
	if err != nil {
		return 0, false
	}
	if hasStoredAt {
		r.StoredAt, err = strconv.ParseInt(storedAtText, 10, 64)
		if err != nil {
			return 0, false
		}
	}
	schemaName, writtenBy, _ := strings.Cut(names, ":")
	r.SchemaName = schemaName
	r.WrittenBy, err = url.QueryUnescape(writtenBy)
	return checksum, err == nil
}

// Damaged returns the error for stored data that does not parse. The message calls
// the data what, such as "record", and quotes its start.
func Damaged(what string, data []byte) error {
	return errcode.Damaged.Errorf("the store holds a damaged %s: %s", what, errcode.Quote(data))
}

// ParseTopic reads a topic that comes from storage. Unlike topicpath.Parse, it
// blames a bad topic on the store and not on the caller.
func ParseTopic(text string) (topicpath.Topic, error) {
	topic, err := topicpath.Parse(text)
	if err != nil {
		return topic, Damaged("topic", []byte(text))
	}
	return topic, nil
}
