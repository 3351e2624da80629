package caller

import (
	"context"

	"github.com/statestored/statestored/internal/server/metrics"
	"github.com/statestored/statestored/topicpath"
)

// This file has what a front end needs whose protocol keeps state for a connection, as MQTT does.

// Identity returns the tenant and the identity of an authenticated caller. Both are "" on a server
// without authentication.
func (c *Caller) Identity() (tenant, identity string) {
	if c.credential == nil {
		return "", ""
	}
	return c.credential.Tenant, c.credential.Identity
}

// CheckWrite returns an error unless the caller's scopes let it write a topic. It changes nothing.
func (c *Caller) CheckWrite(ctx context.Context, topic topicpath.Topic) error {
	if err := c.Require(ctx, WriteValues); err != nil || c.credential == nil {
		return err
	}
	return c.credential.CheckWrite(topic)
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
