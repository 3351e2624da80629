package mqtt

import (
	"strings"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/topicpath"
)

const (
	// knownEntrySize is roughly what an entry of the map takes, besides the topic's text.
	knownEntrySize = 64
	// knownChunk is how much of the memory budget is taken at a time. The first chunk is not counted.
	knownChunk = 8 << 10
)

// knownTopics are the topics of which a subscriber holds a value.
//
// MQTT cannot tell a client to forget everything, as a watch's reset does. So a reset puts every known topic in
// doubt, the current values confirm those that remain, and the client gets a delete for each of the others.
type knownTopics struct {
	gateway *caller.Gateway

	confirmed map[topicpath.Topic]bool // false for a topic in doubt
	size      int                      // of confirmed, in bytes
	held      int                      // of the memory budget, in bytes
	inDoubt   bool                     // whether doubtAll was called after the last call of doubted
	forgotten bool                     // The budget had no room, so topics are no longer recorded.
}

// add records or confirms a topic.
func (k *knownTopics) add(topic topicpath.Topic) {
	isConfirmed, isKnown := k.confirmed[topic]
	if isConfirmed || k.forgotten {
		return
	}
	if !isKnown {
		k.size += knownEntrySize + len(topic.String())
	}
	if k.size > k.held+knownChunk {
		if !k.gateway.HoldForLong(knownChunk) {
			k.forget()
			return
		}
		k.held += knownChunk
	}
	if k.confirmed == nil {
		k.confirmed = map[topicpath.Topic]bool{}
	}
	// The topic's text may be a part of its whole envelope, which the map must not keep alive.
	k.confirmed[topicpath.MustParse(strings.Clone(topic.String()))] = true
}

func (k *knownTopics) remove(topic topicpath.Topic) {
	if _, isKnown := k.confirmed[topic]; isKnown {
		k.size -= knownEntrySize + len(topic.String())
		delete(k.confirmed, topic)
	}
}

func (k *knownTopics) doubtAll() {
	k.inDoubt = true
	for topic := range k.confirmed {
		k.confirmed[topic] = false
	}
}

// doubted returns the topics that have not been confirmed since doubtAll. ok is false if they are unknown.
func (k *knownTopics) doubted() (topics []topicpath.Topic, ok bool) {
	if !k.inDoubt {
		return nil, true
	}
	k.inDoubt = false
	for topic, isConfirmed := range k.confirmed {
		if !isConfirmed {
			topics = append(topics, topic)
		}
	}
	return topics, !k.forgotten
}

// forget drops all topics for good, and gives their memory back.
func (k *knownTopics) forget() {
	if k.held > 0 {
		k.gateway.ReleaseHeld(k.held)
	}
	*k = knownTopics{gateway: k.gateway, inDoubt: k.inDoubt, forgotten: true}
}
