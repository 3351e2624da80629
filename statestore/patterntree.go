package statestore

import "strings"

// A patternTree finds the subscribers of a topic without visiting the others.
// Each level is one segment, and the wildcards are keys like any other.
type patternTree struct {
	children    map[string]*patternTree
	subscribers map[*subscriber]bool // whose pattern ends here
}

func (t *patternTree) add(sub *subscriber) {
	for segment := range strings.SplitSeq(sub.pattern.String(), ".") {
		if t.children == nil {
			t.children = map[string]*patternTree{}
		}
		if t.children[segment] == nil {
			t.children[segment] = &patternTree{}
		}
		t = t.children[segment]
	}
	if t.subscribers == nil {
		t.subscribers = map[*subscriber]bool{}
	}
	t.subscribers[sub] = true
}

func (t *patternTree) remove(sub *subscriber) { t.prune(sub, sub.pattern.String()) }

func (t *patternTree) prune(sub *subscriber, pattern string) {
	if pattern == "" {
		delete(t.subscribers, sub)
		return
	}
	segment, rest, _ := strings.Cut(pattern, ".")
	child := t.children[segment]
	if child.prune(sub, rest); len(child.children)+len(child.subscribers) == 0 {
		delete(t.children, segment)
	}
}

// appendMatches takes what remains of a topic at this level. A nil tree matches nothing.
func (t *patternTree) appendMatches(dst []*subscriber, topic string) []*subscriber {
	if t == nil {
		return dst
	}
	if topic == "" {
		for sub := range t.subscribers {
			dst = append(dst, sub)
		}
		return dst
	}
	segment, rest, _ := strings.Cut(topic, ".")
	dst = t.children[segment].appendMatches(dst, rest)
	dst = t.children["*"].appendMatches(dst, rest)
	return t.children[">"].appendMatches(dst, "")
}
