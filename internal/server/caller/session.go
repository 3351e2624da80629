package caller

import (
	"context"
	"errors"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/server/metrics"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// This file has what a front end needs whose protocol keeps state for a connection, as MQTT does.

// CheckDelete returns an error unless the caller's scopes and the topic's definition let it delete a topic.
// It needs [WriteValues], and changes nothing.
func (c *Caller) CheckDelete(ctx context.Context, topic topicpath.Topic) error {
	store, err := c.forReading(ctx, WriteValues)
	if err != nil || c.credential == nil {
		return err
	}
	if err := c.credential.CheckWrite(topic); err != nil {
		return err
	}
	resolution, err := store.Registry().Resolve(ctx, topic)
	if errors.Is(err, errcode.DefinitionNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.credential.CheckDelete(rules.TopicRules{
		Topic:      topic,
		Definition: resolution.Definition.Name,
		Producers:  resolvedProducers(resolution),
	})
}

// resolvedProducers implements [rules.Producers] for the one topic of a resolution.
type resolvedProducers schemareg.Resolution

func (r resolvedProducers) Allows(topic topicpath.Topic, id string) bool {
	isAnyone := slices.Equal(r.Definition.Producers, []string{"*"})
	return isAnyone || slices.Contains(r.IDs(topic), id)
}

func (r resolvedProducers) IDs(topicpath.Topic) []string {
	if r.Producer != "" {
		return []string{r.Producer}
	}
	return r.Producers
}

// CheckReadSome returns an error unless the caller's scopes let it read some of a pattern's topics.
func (c *Caller) CheckReadSome(ctx context.Context, pattern topicpath.Pattern) error {
	if err := c.Require(ctx, ReadValues); err != nil || c.credential == nil {
		return err
	}
	_, err := c.credential.Readable(pattern)
	return err
}

// HoldForLong holds size bytes of the memory budget for state that lasts as long as a watch, and reports
// whether there was room. The front end must be able to do without. Give the bytes back with ReleaseHeld.
func (g *Gateway) HoldForLong(size int) bool { return g.budget.ShareForLong(size) }

// ReleaseHeld gives back what HoldForLong took.
func (g *Gateway) ReleaseHeld(size int) { g.budget.Unshare(size) }

// MQTTMetrics returns the metrics of the MQTT listener.
func (g *Gateway) MQTTMetrics() *metrics.MQTT { return g.metrics.MQTT }
