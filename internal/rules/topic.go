package rules

import (
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// TopicRules are what the registry says about writes to one topic.
type TopicRules struct {
	Topic topicpath.Topic
	// Type is the full name of the type that the topic holds, or "" if no type fits.
	Type string
	// DedupWindow is how long a message id is remembered.
	DedupWindow time.Duration

	// Definition is the name of the topic definition that matches the topic. If none
	// matches, Definition and all the fields below it are zero.
	Definition string
	// Producers says who may write the topic.
	Producers Producers
	// TTL applies to a value that has no TTL of its own.
	TTL time.Duration
	// HasRules says that a put's value must pass Snapshot.CheckValue.
	HasRules bool
	// History says how much of the topic's history is kept.
	History storage.HistoryLimits
	// DeprecatedAt and SunsetAt are zero unless the definition was deprecated.
	DeprecatedAt, SunsetAt time.Time
	// NotActive is the error for a put while the definition is a draft or is retired.
	NotActive error
}

// Producers are the producers that a definition allows. A topic that is passed to a method
// must match the definition's pattern.
type Producers interface {
	// Allows reports whether the producer with an id may write a topic.
	Allows(topic topicpath.Topic, id string) bool
	// IDs returns the ids of a topic's producers.
	IDs(topic topicpath.Topic) []string
}

// CheckProducer returns errcode.Forbidden if the topic's definition does not allow the
// producer id. Any producer may write a topic that has no definition.
func (t TopicRules) CheckProducer(id string) error {
	if t.Definition == "" || t.Producers.Allows(t.Topic, id) {
		return nil
	}
	other := "the envelope names none"
	if id != "" {
		other = "not " + errcode.Quote(id)
	}
	return errcode.Forbidden.Errorf("only %s may write %s, by the definition %s; %s",
		describeProducers(t.Producers.IDs(t.Topic)), t.Topic, t.Definition, other)
}

// describeProducers names producers for an error message. It shortens a long list.
func describeProducers(ids []string) string {
	const maxNamed = 5
	if len(ids) == 1 {
		return "the producer " + errcode.Quote(ids[0])
	}
	var names []string
	for _, id := range ids[:min(len(ids), maxNamed)] {
		names = append(names, errcode.Quote(id))
	}
	text := "the producers " + strings.Join(names, ", ")
	if len(ids) > maxNamed {
		text += " and others"
	}
	return text
}
