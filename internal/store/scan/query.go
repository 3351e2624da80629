// Package scan finds the stored topics that match a pattern.
//
// A [Query] picks ranges of the engine's two indexes (plan.go). It then either walks
// through all of them, one after another (walk.go), or merges them into one sorted page
// of a listing or of the topic tree (page.go).
package scan

import (
	"slices"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/topicpath"
)

var everything = topicpath.MustParsePattern(">")

// A Query reads the topics that match a pattern, or those of them that a caller may see.
// It does not change once it is made.
type Query struct {
	engine storage.Engine
	// damagedKey is told of each key of an index that is no topic. The query leaves such keys out.
	damagedKey func(key string)
	// whole is the plan for the pattern that was asked for.
	whole plan
	// parts together match the topics that the query returns. Without a limit on the
	// caller, the only part is whole. A topic that matches several parts belongs to the first.
	parts []plan
	// hidesTopics is true if there may be topics whose names the caller must not learn.
	hidesTopics bool
	// visible, if not nil, filters what the parts find. See asOnePart.
	visible access.Topics
}

// New returns the query for a pattern. The zero pattern matches every topic.
func New(engine storage.Engine, pattern topicpath.Pattern, damagedKey func(key string)) *Query {
	if !pattern.IsValid() {
		pattern = everything
	}
	whole := newPlan(pattern, engine.Partitions())
	return &Query{engine: engine, damagedKey: damagedKey, whole: whole, parts: []plan{whole}}
}

// Limit returns the query for only those of q's topics that are allowed.
// A nil set stands for no limit.
func (q *Query) Limit(allowed access.Topics) *Query {
	if allowed == nil {
		return q
	}
	limited := &Query{engine: q.engine, damagedKey: q.damagedKey, whole: q.whole}
	limited.hidesTopics = !slices.Contains(allowed, everything)
	for _, pattern := range allowed.Within(q.whole.pattern) {
		limited.parts = append(limited.parts, newPlan(pattern, q.engine.Partitions()))
	}
	return limited
}

// asOnePart returns a query that reads the whole pattern, and then drops the topics that
// the caller may not see. That costs more than reading the parts, but needs only one range.
func (q *Query) asOnePart() *Query {
	joined := *q
	joined.visible = q.Patterns()
	joined.parts = []plan{q.whole}
	return &joined
}

// Pattern returns the pattern that was asked for.
func (q *Query) Pattern() topicpath.Pattern { return q.whole.pattern }

// Prefix returns the text before the pattern's first wildcard.
func (q *Query) Prefix() string { return q.whole.prefix }

// IsPrefix reports whether the pattern's only wildcard is a final ">".
func (q *Query) IsPrefix() bool { return q.whole.isPrefix() }

// IsOneRoot reports whether all of the pattern's topics have the same root entity.
func (q *Query) IsOneRoot() bool { return q.whole.oneRoot }

// Partitions returns those that can hold a topic of the pattern, in ascending order.
func (q *Query) Partitions() []int { return q.whole.partitions }

// Patterns returns patterns that together match exactly the query's topics.
func (q *Query) Patterns() access.Topics {
	patterns := make(access.Topics, len(q.parts))
	for i := range q.parts {
		patterns[i] = q.parts[i].pattern
	}
	return patterns
}

// IsPartial reports whether Limit has left out some of the pattern's topics.
func (q *Query) IsPartial() bool { return len(q.parts) != 1 || q.parts[0].pattern != q.whole.pattern }

// Has reports whether a topic is one of the query's.
func (q *Query) Has(topic topicpath.Topic) bool { return q.partOf(topic) >= 0 }

// partOf returns the index of the part that a topic belongs to, or -1.
func (q *Query) partOf(topic topicpath.Topic) int {
	return slices.IndexFunc(q.parts, func(part plan) bool { return part.pattern.Match(topic) })
}

// Topic returns the topic of an item that a query found. A query returns no key that is not a topic.
func Topic(item storage.Item) topicpath.Topic { return topicpath.MustParse(item.Key) }

// Topics returns the topic of each item that a query found.
func Topics(items []storage.Item) []topicpath.Topic {
	topics := make([]topicpath.Topic, len(items))
	for i := range items {
		topics[i] = Topic(items[i])
	}
	return topics
}
