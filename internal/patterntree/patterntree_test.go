package patterntree

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/topicpath"
)

func TestPatternTreeAgreesWithMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	draw := func(from ...string) []string {
		segments := make([]string, 3+2*r.IntN(2))
		for i := range segments {
			segments[i] = from[r.IntN(len(from))]
		}
		return segments
	}
	type subscriber struct{ pattern topicpath.Pattern }
	var tree Tree[*subscriber]
	subscribers := make([]*subscriber, 200)
	for i := range subscribers {
		segments := draw("A", "B", "*")
		if r.IntN(3) == 0 {
			segments = append(segments[:r.IntN(len(segments)+1)], ">")
		}
		subscribers[i] = &subscriber{pattern: topicpath.MustParsePattern(strings.Join(segments, "."))}
		tree.Add(subscribers[i].pattern, subscribers[i])
	}
	for len(subscribers) > 0 {
		topic := topicpath.MustParse(strings.Join(draw("A", "B"), "."))
		got := tree.AppendMatches(nil, topic)
		want := 0
		for _, sub := range subscribers {
			if sub.pattern.Match(topic) {
				want++
				if !slices.Contains(got, sub) {
					t.Fatalf("%s misses %s", sub.pattern, topic)
				}
			}
		}
		if len(got) != want {
			t.Fatalf("%s has %d subscribers, want %d", topic, len(got), want)
		}
		tree.Remove(subscribers[0].pattern, subscribers[0])
		subscribers = subscribers[1:]
	}
	if len(tree.children) > 0 {
		t.Errorf("left over: %v", tree.children)
	}
}

func TestOverlappingAgreesWithIntersect(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	var tree Tree[int]
	patterns := make([]topicpath.Pattern, 300)
	for i := range patterns {
		segments := make([]string, 3+2*r.IntN(2))
		for j := range segments {
			segments[j] = []string{"A", "B", "C", "*"}[r.IntN(4)]
		}
		if r.IntN(3) == 0 {
			segments = append(segments[:r.IntN(len(segments)+1)], ">")
		}
		patterns[i] = topicpath.MustParsePattern(strings.Join(segments, "."))
		tree.Add(patterns[i], i)
	}
	for _, pattern := range patterns {
		var want []int
		for i, other := range patterns {
			if _, ok := pattern.Intersect(other); ok {
				want = append(want, i)
			}
		}
		if got := slices.Sorted(tree.Overlapping(pattern)); !slices.Equal(got, want) {
			t.Fatalf("%s: got %v, want %v", pattern, got, want)
		}
		for range tree.Overlapping(pattern) {
			break // Go panics if the iterator goes on.
		}
	}
}
