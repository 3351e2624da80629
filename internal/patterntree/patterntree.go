// Package patterntree finds the patterns that match a topic without visiting the others.
package patterntree

import (
	"iter"
	"strings"

	"github.com/statestored/statestored/topicpath"
)

// A Tree holds values under patterns. It is a trie with one level for each segment, in which the wildcards are keys
// like any other. With a under Site.1.Info, b under Site.*.Info and c under Site.1.>, it is:
//
//	Site ─┬─ 1 ─┬─ Info  {a}
//	      │     └─ >     {c}
//	      └─ * ─── Info  {b}
//
// A search follows at most three children of a node: the topic's own segment, * and >.
//
// The zero Tree is empty. Searches may run concurrently with each other, but not with Add or Remove.
type Tree[T comparable] struct {
	children map[string]*Tree[T] // by segment
	values   map[T]bool          // the values whose pattern ends at this node
}

// Add puts v under a pattern. Adding the same pair again changes nothing.
func (t *Tree[T]) Add(pattern topicpath.Pattern, v T) {
	node := t
	for segment := range strings.SplitSeq(pattern.String(), ".") {
		if node.children == nil {
			node.children = map[string]*Tree[T]{}
		}
		if node.children[segment] == nil {
			node.children[segment] = &Tree[T]{}
		}
		node = node.children[segment]
	}
	if node.values == nil {
		node.values = map[T]bool{}
	}
	node.values[v] = true
}

// Remove takes v away from under a pattern. The pair must have been added.
func (t *Tree[T]) Remove(pattern topicpath.Pattern, v T) { t.remove(pattern.String(), v) }

// remove takes the segments of the pattern that remain at this node. It drops the nodes that become empty.
func (t *Tree[T]) remove(pattern string, v T) {
	if pattern == "" {
		delete(t.values, v)
		return
	}
	segment, rest, _ := strings.Cut(pattern, ".")
	child := t.children[segment]
	child.remove(rest, v)
	if len(child.children) == 0 && len(child.values) == 0 {
		delete(t.children, segment)
	}
}

// AppendMatches appends to dst the values of every pattern that matches topic, in no particular order.
// A value that is under several of those patterns is appended once for each. A nil Tree matches nothing.
func (t *Tree[T]) AppendMatches(dst []T, topic topicpath.Topic) []T {
	return t.appendMatches(dst, topic.String())
}

// appendMatches takes the segments of the topic that remain at this node.
func (t *Tree[T]) appendMatches(dst []T, topic string) []T {
	if t == nil {
		return dst
	}
	if topic == "" {
		for v := range t.values {
			dst = append(dst, v)
		}
		return dst
	}
	segment, rest, _ := strings.Cut(topic, ".")
	dst = t.children[segment].appendMatches(dst, rest)
	dst = t.children["*"].appendMatches(dst, rest)
	return t.children[">"].appendMatches(dst, "") // > takes all the remaining segments.
}

// Overlapping yields the values of every pattern that shares a topic with pattern, in no particular order.
func (t *Tree[T]) Overlapping(pattern topicpath.Pattern) iter.Seq[T] {
	return func(yield func(T) bool) { t.yieldOverlapping(pattern.String(), yield) }
}

// yieldOverlapping takes the segments of the pattern that remain at this node. It returns false once yield has.
func (t *Tree[T]) yieldOverlapping(pattern string, yield func(T) bool) bool {
	if t == nil {
		return true
	}
	if pattern == "" {
		for v := range t.values {
			if !yield(v) {
				return false
			}
		}
		return true
	}
	segment, rest, _ := strings.Cut(pattern, ".")
	if segment != "*" && segment != ">" {
		return t.children[segment].yieldOverlapping(rest, yield) &&
			t.children["*"].yieldOverlapping(rest, yield) &&
			t.children[">"].yieldOverlapping("", yield)
	}
	for key, child := range t.children {
		remaining := rest
		if key == ">" {
			remaining = ""
		}
		if !child.yieldOverlapping(remaining, yield) {
			return false
		}
		if segment == ">" && !child.yieldOverlapping(">", yield) { // > also takes the segments below the child.
			return false
		}
	}
	return true
}
