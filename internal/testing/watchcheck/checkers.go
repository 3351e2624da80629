package watchcheck

import (
	"bytes"
	"fmt"
	"maps"
	"math"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Checkers has a checker for each guarantee, by the guarantee's name.
// A checker returns the first breach that it finds, or nil.
var Checkers = map[string]func(*History) error{
	"phased":     phased,
	"faithful":   faithful,
	"ordered":    ordered,
	"complete":   complete,
	"convergent": convergent,
}

// phased checks that no delete and no cursor comes before synced.
func phased(h *History) error {
	for _, ep := range h.epochs() {
		for _, e := range ep.snapshot {
			if e.Kind == statestore.EventDelete || e.Cursor != "" {
				return fmt.Errorf("%s came before synced", e)
			}
		}
	}
	return nil
}

// faithful checks that every change matches the pattern and really happened, and that it changes a filtered view.
func faithful(h *History) error {
	writes := h.writesByTopic()
	for _, ep := range h.epochs() {
		for _, c := range ep.changes {
			if !h.Match.Match(c.topic()) || !h.happened(c, writes[c.topic()]) {
				return fmt.Errorf("%s did not happen, or is not watched", c)
			}
			// A value that had expired when the watch began is in no snapshot, but its expiry may be reported.
			isNeedless := c.Kind == statestore.EventDelete && c.previous.Kind != statestore.EventPut && !c.Expired
			if h.Passes != nil && isNeedless {
				return fmt.Errorf("%s is for a value that was not in the filtered view", c)
			}
		}
	}
	return nil
}

// happened reports whether a change is one of its topic's writes. An expiry is
// no write: it must follow a write with a TTL, and must not be told twice.
func (h *History) happened(c change, writes []Write) bool {
	var latest Write // the last write up to the change's revision
	for _, w := range writes {
		if w.Revision <= c.Entry.Revision && w.Revision > latest.Revision {
			latest = w
		}
	}
	if c.Expired {
		return latest.HasTTL && !c.previous.Expired
	}
	switch {
	case latest.Revision != c.Entry.Revision:
		return false
	case c.Unmatched:
		return latest.Payload != nil && !h.shows(latest)
	case c.Kind == statestore.EventDelete:
		return latest.Payload == nil
	}
	return h.shows(latest) && bytes.Equal(latest.Payload, c.Entry.Envelope.Payload)
}

// ordered checks that a topic's revisions only rise between resets, so that nothing is repeated.
func ordered(h *History) error {
	for _, ep := range h.epochs() {
		for _, c := range ep.changes {
			if c.Entry.Revision <= c.previous.Entry.Revision {
				return fmt.Errorf("%s came after %s", c, c.previous)
			}
		}
	}
	return nil
}

// complete checks that no change is skipped after synced, until a reset says so.
func complete(h *History) error {
	writes := h.writesByTopic()
	for _, ep := range h.epochs() {
		for _, c := range ep.changes {
			if c.inSnapshot {
				continue
			}
			if err := h.checkGap(ep, writes[c.topic()], c.previous, c.Entry.Revision); err != nil {
				return err
			}
		}
	}
	// The watch ran until it had caught up, so no write may follow the last change that it saw.
	last := h.lastEpoch()
	for topic, topicWrites := range writes {
		if !h.Match.Match(topic) {
			continue
		}
		if err := h.checkGap(last, topicWrites, last.latest[topic], math.MaxInt64); err != nil {
			return err
		}
	}
	return nil
}

// checkGap returns an error if one of a topic's writes lies between two changes that the
// watcher saw one after the other. previous is zero if the watcher had seen nothing of the topic in
// this epoch. Then only a write that began after synced was surely due to the watcher.
//
// A filtered watch must skip a write that finds no value in the view and leaves none there.
func (h *History) checkGap(ep *epoch, writes []Write, previous Seen, next int64) error {
	seen := previous.Entry.Revision
	for _, w := range writes {
		changesView := h.Passes == nil || h.shows(w) || previous.Kind == statestore.EventPut
		wasDue := changesView && (seen > 0 || w.Began > ep.syncedAt)
		if wasDue && seen < w.Revision && w.Revision < next {
			return fmt.Errorf("revision %d of %s was skipped", w.Revision, w.Topic)
		}
	}
	return nil
}

// convergent checks that the watcher's view ends equal to the store, or to the part of it that passes the filter.
func convergent(h *History) error {
	want := maps.Clone(h.Final)
	maps.DeleteFunc(want, func(topic topicpath.Topic, _ int64) bool { return !h.Match.Match(topic) })
	for _, w := range h.Writes {
		if want[w.Topic] == w.Revision && !h.shows(w) {
			delete(want, w.Topic)
		}
	}
	view := map[topicpath.Topic]int64{}
	for topic, e := range h.lastEpoch().latest {
		if e.Kind == statestore.EventPut {
			view[topic] = e.Entry.Revision
		}
	}
	if !maps.Equal(view, want) {
		return fmt.Errorf("the view has %d topics and the store %d, or their revisions differ", len(view), len(want))
	}
	return nil
}
