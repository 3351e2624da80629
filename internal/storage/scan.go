package storage

import (
	"strings"

	"github.com/statestored/statestored/topicpath"
)

// An Index is one of a partition's two ordered sets of keys. Each has one key for
// every stored value.
type Index int

const (
	// ByTopic has the topics themselves as keys.
	ByTopic Index = iota
	// ByShape has the keys that [ShapeKey] returns. Topics that differ only in their ids
	// are next to each other there, so a pattern such as Site.*.Sensor.*.Reading reads
	// only the keys that it matches.
	ByShape
)

const (
	// ShapeEnd separates the shape from the topic in a key of ByShape. No topic contains it.
	ShapeEnd = " "
	// AfterAll is a byte that sorts after every byte of a key, because keys are UTF-8. So
	// prefix+AfterAll sorts after every key that has the prefix.
	AfterAll = "\xff"
	// MaxExamined is the most keys that one Scan looks at, so that a pattern which
	// matches few of them cannot hold up the engine.
	MaxExamined = 10_000
)

// ShapeKey returns a topic's key in ByShape: the topic's shape, ShapeEnd, and the
// topic. The shape is the topic without its ids:
//
//	Site.Sensor.Reading Site.berlin.Sensor.7.Reading
func ShapeKey(topic topicpath.Topic) string {
	var key strings.Builder
	key.Grow(2 * len(topic.String()))
	isName := true // Names and ids alternate.
	for segment := range strings.SplitAfterSeq(topic.String(), ".") {
		if isName {
			key.WriteString(segment)
		}
		isName = !isName
	}
	key.WriteString(ShapeEnd)
	key.WriteString(topic.String())
	return key.String()
}

// TopicOf returns the text of the topic in a key of either index.
func TopicOf(key string) string { return key[strings.Index(key, ShapeEnd)+1:] }

// A Scan asks for a page of the keys of an index, in byte order.
type Scan struct {
	Index Index
	// Prefix leaves out the keys that do not start with it.
	Prefix string
	// After leaves out the keys that are not above it.
	After string
	// Match, unless it is the zero Pattern, leaves out the topics that it does not match.
	Match topicpath.Pattern
	// ViaShapes makes a scan of ByTopic with a Match examine only the topics whose shapes fit
	// the pattern. The engine finds those in ByShape, and merges them. The items are the same,
	// but come sooner if few topics match. It has no effect beyond MaxShapes.
	ViaShapes bool
	// Fingerprints, unless it is empty, leaves out the values that have none of them.
	Fingerprints []string
	// WithExpired includes the values that have expired, but whose expiry is not in the change log yet.
	// The page then shows exactly what the log says up to its Head.
	WithExpired bool
	// Group, unless it is empty, is a separator of one byte. Keys form a group if they are
	// equal up to the first separator after Prefix, and the scan returns only the first
	// key of each group. With the Prefix "Site." and the Group ".", that is one topic for
	// each site.
	Group string

	// Limit is the most items to return.
	Limit int
	// Records asks for each item's record too. The scan then also stops after the item
	// that brings the records' total size to MaxBytes.
	Records  bool
	MaxBytes int
}

// An Item is one key that a Scan found.
type Item struct {
	Key string
	// Size is the length of the record's stored form.
	Size int
	// Record is set only if the Scan asked for records.
	Record Record
}

// A ScanResult is one page of a Scan.
type ScanResult struct {
	Items []Item
	// Resume is the After of the next page, or "" if the scan reached the end. A page may
	// have few items or none and still not be the last, because of MaxExamined.
	Resume string
	// Head is the head of the change log at the instant of the scan.
	Head int64
}
