package client

import (
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// A filteredView is the set of topics that the caller of a filtered watch holds.
//
// A server that resumes a filtered watch does not know this set. So for a topic that has changed since the cursor,
// it may send a delete although the caller does not hold the topic. The view lets the client drop those deletes.
// It is nil while the set is not known, as in a watch that began at a cursor.
type filteredView map[topicpath.Topic]struct{}

// clearView notes that the caller holds no values.
func (w *watch) clearView() {
	if w.where != "" {
		w.view = filteredView{}
	}
}

// apply updates the view. It reports whether the event is a delete of a topic that is known not to be in it.
func (v filteredView) apply(e *statestore.Event) (isNeedless bool) {
	if v == nil {
		return false
	}
	topic := e.Entry.Envelope.Topic
	if e.Kind != statestore.EventDelete {
		v[topic] = struct{}{}
		return false
	}
	_, isHeld := v[topic]
	delete(v, topic)
	return !isHeld
}
