package avroenv

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/statestored/statestored/topicpath"
)

// A Position is the highest sequence of one producer on one topic.
type Position struct {
	Topic    topicpath.Topic `json:"topic"`
	Producer string          `json:"producer"`
	Sequence int64           `json:"sequence"`
}

// highWaters holds the highest sequence by topic and producer.
type highWaters struct {
	mu      sync.Mutex
	byTopic map[topicpath.Topic]map[string]int64
}

// raise sets one to what next makes of it, unless that is lower, and returns
// what it was and what it is.
func (h *highWaters) raise(topic topicpath.Topic, producer string, next func(int64) int64) (before, after int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before = h.byTopic[topic][producer]
	if after = max(before, next(before)); after == before {
		return before, after
	}
	if h.byTopic == nil {
		h.byTopic = map[topicpath.Topic]map[string]int64{}
	}
	if h.byTopic[topic] == nil {
		h.byTopic[topic] = map[string]int64{}
	}
	h.byTopic[topic][producer] = after
	return before, after
}

func to(sequence int64) func(int64) int64 { return func(int64) int64 { return sequence } }

// successor sticks at the largest int64, which a store then refuses as stale.
func successor(sequence int64) int64 { return min(sequence, math.MaxInt64-1) + 1 }

// A SequenceTracker hands out a publisher's sequences. Its zero value is ready,
// and it is safe for concurrent use.
type SequenceTracker struct{ last highWaters }

// Next takes the next sequence, from 1.
func (t *SequenceTracker) Next(topic topicpath.Topic, producer string) int64 {
	_, sequence := t.last.raise(topic, producer, successor)
	return sequence
}

// Peek returns what Next would, and does not take it.
func (t *SequenceTracker) Peek(topic topicpath.Topic, producer string) int64 {
	last, _ := t.last.raise(topic, producer, to(0))
	return successor(last)
}

// Snapshot returns the last sequences taken, in order of topic and producer.
func (t *SequenceTracker) Snapshot() []Position {
	t.last.mu.Lock()
	defer t.last.mu.Unlock()
	var all []Position
	for topic, producers := range t.last.byTopic {
		for producer, sequence := range producers {
			all = append(all, Position{topic, producer, sequence})
		}
	}
	slices.SortFunc(all, func(a, b Position) int { return cmp.Or(a.Topic.Compare(b.Topic), cmp.Compare(a.Producer, b.Producer)) })
	return all
}

// Restore goes on after the positions. It never goes back, so an old snapshot does no harm.
func (t *SequenceTracker) Restore(positions ...Position) {
	for _, p := range positions {
		t.last.raise(p.Topic, p.Producer, to(p.Sequence))
	}
}

// A GapDetector tells a reader which messages it has missed or seen before. Its
// zero value is ready, and it is safe for concurrent use.
type GapDetector struct{ seen highWaters }

// An Observation is what a GapDetector makes of one message.
type Observation struct {
	First     bool  // of its producer on its topic, so nothing is known of a gap
	Duplicate bool  // at or below the high water: a repeat, or late
	Gap       int64 // how many were missed just before it
	HighWater int64 // the highest so far, this one included
}

// Observe notes an envelope. One without a sequence gives the zero Observation.
func (d *GapDetector) Observe(e Envelope) Observation {
	if e.Sequence < 1 {
		return Observation{}
	}
	before, after := d.seen.raise(e.Topic, e.Producer.ID, to(e.Sequence))
	o := Observation{First: before == 0, Duplicate: before == after, HighWater: after}
	if !o.First && !o.Duplicate {
		o.Gap = after - before - 1
	}
	return o
}

// Forget drops a topic, as a store does when its value is deleted or expires.
func (d *GapDetector) Forget(topic topicpath.Topic) {
	d.seen.mu.Lock()
	defer d.seen.mu.Unlock()
	delete(d.seen.byTopic, topic)
}
