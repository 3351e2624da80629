package feed

import (
	"hash/maphash"
	"maps"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/topicpath"
)

const (
	// bytesPerHeldTopic is roughly what one topic takes in a heldTopics, with the spare room of its map.
	bytesPerHeldTopic = 48
	// heldTopicsPerCharge is how many topics are charged to the memory budget at a time. The first so many are free.
	heldTopicsPerCharge = 128
)

// A topicKey is a hash of a topic that is too long to collide. Unlike the topic, it is small and has no pointer.
type topicKey [2]uint64

var topicSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(topic topicpath.Topic) topicKey {
	return topicKey{maphash.String(topicSeeds[0], topic.String()), maphash.String(topicSeeds[1], topic.String())}
}

// A heldTopics remembers which topics the watcher of a filtered watch holds. A log entry has only a topic's new value.
// So this is how the watch tells a value that has stopped matching from one that never matched.
//
// It errs on one side only: when in doubt, it says that the watcher may hold a topic.
// That costs a needless delete, and never leaves the watcher with a value that no longer matches.
type heldTopics struct {
	// topics is true for a topic that the watcher holds. It is false for one that was dropped while in doubt.
	topics map[topicKey]bool
	// gaveUp is true once the budget has had no room. Every topic is in doubt from then on.
	gaveUp bool

	budget  *budget.Budget // nil if there is none
	charged int            // in topics
}

func (h *heldTopics) add(topic topicpath.Topic) { h.set(keyOf(topic), true) }

// drop notes that the watcher must no longer hold a topic. It reports whether the watcher has to be told.
// inDoubt says that the watcher may hold the topic although it was never added.
func (h *heldTopics) drop(topic topicpath.Topic, inDoubt bool) (mayHaveHeld bool) {
	key := keyOf(topic)
	isHeld, isKnown := h.topics[key]
	mayHaveHeld = isHeld || h.gaveUp || inDoubt && !isKnown
	if inDoubt {
		h.set(key, false)
	} else {
		delete(h.topics, key)
	}
	return mayHaveHeld
}

func (h *heldTopics) set(key topicKey, isHeld bool) {
	if h.gaveUp {
		return
	}
	if h.topics == nil {
		h.topics = map[topicKey]bool{}
	}
	h.topics[key] = isHeld
	if h.budget == nil || len(h.topics) <= h.charged+heldTopicsPerCharge {
		return
	}
	if !h.budget.ShareForLong(heldTopicsPerCharge * bytesPerHeldTopic) {
		h.clear()
		h.gaveUp = true
		return
	}
	h.charged += heldTopicsPerCharge
}

// endDoubt forgets the topics that were dropped while in doubt. No later call of drop may be in doubt.
func (h *heldTopics) endDoubt() {
	maps.DeleteFunc(h.topics, func(_ topicKey, isHeld bool) bool { return !isHeld })
}

// clear forgets all topics, and gives their memory back.
func (h *heldTopics) clear() {
	if h.charged > 0 {
		h.budget.Unshare(h.charged * bytesPerHeldTopic)
	}
	*h = heldTopics{budget: h.budget}
}
