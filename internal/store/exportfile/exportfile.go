// Package exportfile reads and writes the lines of an export.
//
// An export is JSON Lines: a header, the content, and a last line with a checksum.
// docs/storage.md describes each kind of line.
package exportfile

import (
	"net/http"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// MediaType is the Content-Type of an export.
const MediaType = "application/jsonl"

// layoutVersion is the version of what every export has in common: the header, the lines of
// JSON and the checksum. A client refuses a higher one, even if it only saves the file.
// So new kinds of content raise Line.StoreFormat instead, which only an import looks at.
const layoutVersion = 1

// A Line is one line of an export. Each kind of line sets one group of these fields.
type Line struct {
	// The header. Layout is the file's layoutVersion.
	Layout    int       `json:"statestored_export,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`

	// StoreFormat is the storage format of the content. It is on the line after the header,
	// except in an export of format 1. An import of format 1 stops at that unknown line.
	StoreFormat int `json:"store_format,omitempty"`

	// Tenant names the tenant to which the following lines belong.
	Tenant string `json:"tenant,omitempty"`

	// Event is one record of the registry's log.
	Event []byte `json:"event,omitempty"`

	// A value. The times are in Unix milliseconds. StoredAt is left out if it is the time of the revision.
	Envelope  []byte     `json:"envelope,omitempty"`
	Revision  int64      `json:"revision,omitempty"`
	ExpiresAt int64      `json:"expires_at,omitempty"`
	StoredAt  int64      `json:"stored_at,omitempty"`
	WrittenBy string     `json:"written_by,omitempty"` // escaped as in a URL's query
	Sequences []Sequence `json:"sequences,omitempty"`

	// A topic in a subscription's backlog or, if DeadLetter is set, the topic's dead letter.
	Subscription string `json:"subscription,omitempty"`
	Topic        string `json:"topic,omitempty"` // escaped as in a URL's query
	Expired      bool   `json:"expired,omitempty"`
	DeadLetter   []byte `json:"dead_letter,omitempty"`

	// A change in the history of Topic. History is a value's record or a tombstone, in its stored form. The other
	// two are as in storage.PastChange. A tombstone that is the topic's present change has neither.
	History    []byte `json:"history,omitempty"`
	ReplacedBy int64  `json:"replaced_by,omitempty"`
	ReplacedAt int64  `json:"replaced_at,omitempty"`

	// SHA256 is on the last line. It covers all earlier lines, without their line ends.
	SHA256 string `json:"sha256,omitempty"`

	// Number is where Read found the line, counted from 1.
	Number int `json:"-"`
	// ExportedAt is the CreatedAt of the header, which Read gives to every line.
	ExportedAt time.Time `json:"-"`
}

// A Sequence is one producer's highest sequence for a topic.
type Sequence struct {
	Producer string `json:"producer"`        // escaped as in a URL's query
	Sequence int64  `json:"sequence,string"` // a JSON string, so that no tool rounds it
}

// CheckStoreFormat refuses a line that announces content which is too new for this build.
func (l Line) CheckStoreFormat() error {
	if l.StoreFormat > storage.FormatVersion {
		return errcode.InvalidRequest.Errorf(
			"the export has format %d, but this build reads only up to format %d; upgrade statestored",
			l.StoreFormat, storage.FormatVersion)
	}
	return nil
}

// Fault returns an error that blames the line. An error that says to try again later, such
// as an outage of storage, is no fault of the line and is returned as it is.
func (l Line) Fault(err error) error {
	code := errcode.Of(err)
	isTemporary := code.Status == http.StatusTooManyRequests || code.Status > http.StatusInternalServerError
	if isTemporary {
		return err
	}
	return errcode.InvalidRequest.Errorf("line %d of the export: %w", l.Number, err)
}
