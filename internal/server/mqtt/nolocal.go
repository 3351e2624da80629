package mqtt

import (
	"maps"
	"sync"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// maxOwnChanges bounds the changes that a connection remembers. Some never come back, such as a delete of
// nothing. Beyond the limit they are all forgotten, so a client may see its own change, but never misses another's.
const maxOwnChanges = 4 * queueLength

// ownChanges serves the option No Local: it remembers a connection's writes until its subscriptions have seen them.
type ownChanges struct {
	// mu is held during a commit, because a watch can see a change before the commit has returned its revision.
	mu        sync.Mutex
	followers map[*subscription]bool // the subscriptions that have the option
	unseen    map[ownChange]bool
}

type ownChange struct {
	subscription *subscription
	topic        topicpath.Topic
	revision     int64
}

// follow says whether a subscription has the option.
func (o *ownChanges) follow(s *subscription, noLocal bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !noLocal {
		delete(o.followers, s)
		maps.DeleteFunc(o.unseen, func(change ownChange, _ bool) bool { return change.subscription == s })
		return
	}
	if o.followers == nil {
		o.followers = map[*subscription]bool{}
		o.unseen = map[ownChange]bool{}
	}
	o.followers[s] = true
}

// record runs a commit, and remembers its changes.
func (o *ownChanges) record(commit func() []outcome) []outcome {
	o.mu.Lock()
	defer o.mu.Unlock()
	outcomes := commit()
	for s := range o.followers {
		for i := range outcomes {
			result := &outcomes[i].Value
			if result.Outcome != statestore.Applied || !s.selection.has(result.Topic) {
				continue
			}
			if len(o.unseen) == maxOwnChanges {
				clear(o.unseen)
			}
			o.unseen[ownChange{subscription: s, topic: result.Topic, revision: result.Revision}] = true
		}
	}
	return outcomes
}

// take reports whether a change that a subscription has seen is the connection's own, and forgets it.
func (o *ownChanges) take(s *subscription, topic topicpath.Topic, revision int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	change := ownChange{subscription: s, topic: topic, revision: revision}
	isOwn := o.unseen[change]
	delete(o.unseen, change)
	return isOwn
}
