// Package patterntree finds the patterns that match a topic without visiting the others.
package patterntree

import (
	"strings"

	"github.com/statestored/statestored/topicpath"
)

// A Tree holds values under patterns. Each level is one segment, and the
// wildcards are keys like any other. Its zero value is empty.
type Tree[T comparable] struct {
	children map[string]*Tree[T]
	values   map[T]bool // whose pattern ends here
}

// Add puts a value under a pattern.
func (t *Tree[T]) Add(pattern topicpath.Pattern, v T) {
	for segment := range strings.SplitSeq(pattern.String(), ".") {
		if t.children == nil {
			t.children = map[string]*Tree[T]{}
		}
		if t.children[segment] == nil {
			t.children[segment] = &Tree[T]{}
		}
		t = t.children[segment]
	}
	if t.values == nil {
		t.values = map[T]bool{}
	}
	t.values[v] = true
}

// Remove undoes an Add.
func (t *Tree[T]) Remove(pattern topicpath.Pattern, v T) { t.prune(pattern.String(), v) }

func (t *Tree[T]) prune(pattern string, v T) {
	if pattern == "" {
		delete(t.values, v)
		return
	}
	segment, rest, _ := strings.Cut(pattern, ".")
	child := t.children[segment]
	if child.prune(rest, v); len(child.children)+len(child.values) == 0 {
		delete(t.children, segment)
	}
}

// AppendMatches appends a value once for each of its patterns that matches.
func (t *Tree[T]) AppendMatches(dst []T, topic topicpath.Topic) []T {
	return t.appendMatches(dst, topic.String())
}

// appendMatches takes what remains of a topic at this level. A nil tree matches nothing.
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
	return t.children[">"].appendMatches(dst, "")
}
