package scan

import (
	"strings"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A plan says which ranges of which indexes hold the topics of one pattern.
// A shape is a topic without its ids, such as Site.Sensor.Reading.
//
//	Site.1.>                   the topics that start with "Site.1."
//	Site.*.Sensor.*.Reading    the shape Site.Sensor.Reading, in each partition
//	*.*.Alarm                  each shape that fits, merged by the engine
//	Site.1.*.*.Alarm           the topics that start with "Site.1.", filtered
//
// A pattern within one root entity always has a single range. So one scan makes a whole
// page, which therefore shows one instant.
type plan struct {
	pattern topicpath.Pattern
	// prefix is the pattern's text before its first wildcard.
	prefix string
	shape  storage.ShapePattern
	// oneRoot is true if every matching topic has the same root entity.
	oneRoot bool
	// partitions are those that can hold a matching topic, in ascending order.
	partitions []int
}

func newPlan(pattern topicpath.Pattern, partitionCount int) plan {
	p := plan{pattern: pattern, prefix: beforeWildcard(pattern.String()), shape: storage.ShapePatternOf(pattern)}
	segments := strings.Split(pattern.String(), ".")
	firstPair := strings.Join(segments[:min(2, len(segments))], ".")
	if root, err := topicpath.ParseEntity(firstPair); err == nil {
		p.oneRoot = true
		p.partitions = []int{storage.PartitionOf(root, partitionCount)}
		return p
	}
	for i := range partitionCount {
		p.partitions = append(p.partitions, i)
	}
	return p
}

func beforeWildcard(pattern string) string {
	if i := strings.IndexAny(pattern, "*>"); i >= 0 {
		return pattern[:i]
	}
	return pattern
}

// isPrefix reports whether the pattern matches exactly the topics that start with its prefix.
func (p *plan) isPrefix() bool { return p.prefix+">" == p.pattern.String() }

// needsManyShapes reports whether the pattern's topics are best found by merging the shapes that fit it.
func (p *plan) needsManyShapes() bool { return !p.shape.IsOneShape() && !p.oneRoot && !p.isPrefix() }

// A Range is a stretch of one index in one partition, read for one part of a query.
// Ranges are comparable.
type Range struct {
	Partition int

	part  int
	index storage.Index
	// keyPrefix stands before the topic in each key: a shape and storage.ShapeEnd in the
	// index by shape, and nothing in the index by topic.
	keyPrefix string
}

func topicRange(part, partition int) Range {
	return Range{Partition: partition, part: part, index: storage.ByTopic}
}

func shapeRange(part, partition int, shape string) Range {
	return Range{Partition: partition, part: part, index: storage.ByShape, keyPrefix: shape + storage.ShapeEnd}
}

// RangesOf returns the two ranges, one in each index, in which the query may have read a topic.
func (q *Query) RangesOf(topic topicpath.Topic, partition int) [2]Range {
	part := q.partOf(topic)
	shape, _, _ := strings.Cut(storage.ShapeKey(topic), storage.ShapeEnd)
	return [2]Range{topicRange(part, partition), shapeRange(part, partition, shape)}
}

// ranges returns ranges that together hold all of the query's topics: one for each part in
// each of that part's partitions.
func (q *Query) ranges() []Range {
	var all []Range
	for i, part := range q.parts {
		for _, partition := range part.partitions {
			if part.shape.IsOneShape() {
				all = append(all, shapeRange(i, partition, string(part.shape)))
			} else {
				all = append(all, topicRange(i, partition))
			}
		}
	}
	return all
}
