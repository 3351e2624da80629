package rules

import (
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
	// Producer is the only producer that may write the topic.
	Producer string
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

// CheckProducer returns errcode.Forbidden if the topic's definition names a producer
// other than id. Any producer may write a topic that has no definition.
func (t TopicRules) CheckProducer(id string) error {
	if t.Definition == "" || id == t.Producer {
		return nil
	}
	other := "the envelope names none"
	if id != "" {
		other = "not " + errcode.Quote(id)
	}
	return errcode.Forbidden.Errorf("only the producer %s may write %s, by the definition %s; %s",
		errcode.Quote(t.Producer), t.Topic, t.Definition, other)
}
