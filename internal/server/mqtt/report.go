package mqtt

import (
	"maps"
	"slices"
	"sync"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/internal/wire"
)

// errorsTopic is where a connection is told of its own problems. No other connection sees them.
const errorsTopic = "$statestored/errors"

// matchesErrorsTopic reports whether a filter matches errorsTopic. One that starts with a wildcard never does,
// as section 4.7.2 of the standard says of all topics that start with $.
func matchesErrorsTopic(filter string) bool {
	switch filter {
	case errorsTopic, errorsTopic + "/#", "$statestored/#", "$statestored/+", "$statestored/+/#":
		return true
	}
	return false
}

// errorFilters are a connection's subscriptions to errorsTopic. They are safe for concurrent use.
type errorFilters struct {
	mu  sync.Mutex
	ids map[string]int // each filter's subscription identifier, which may be 0
}

func (f *errorFilters) add(filter string, subscriptionID int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ids == nil {
		f.ids = map[string]int{}
	}
	f.ids[filter] = subscriptionID
}

func (f *errorFilters) remove(filter string) (existed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, existed = f.ids[filter]
	delete(f.ids, filter)
	return existed
}

// subscriptionIDs returns one identifier for each subscription.
func (f *errorFilters) subscriptionIDs() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.ids))
}

// A report is the JSON of a message on errorsTopic.
type report struct {
	wire.Problem
	Topic    string `json:"topic"`               // the MQTT topic or filter that the problem is about
	PacketID uint16 `json:"packet_id,omitempty"` // of a refused publish
}

// appendReport appends a report at QoS 0, once for each subscription identifier. If the report is too large
// for the client, it appends nothing and ok is false.
func (c *connection) appendReport(dst []byte, r report, subscriptionIDs []int) (_ []byte, ok bool) {
	start := len(dst)
	for _, id := range subscriptionIDs {
		var p packet.Publish
		p.Topic = errorsTopic
		p.Payload, _ = jsontext.Marshal(r) // A report always marshals.
		p.Properties = packet.Properties{ContentType: wire.ProblemMediaType, SubscriptionID: id}
		before := len(dst)
		dst = packet.AppendPublish(dst, c.version, &p)
		if len(dst)-before > c.maxPacket {
			return dst[:start], false
		}
	}
	return dst, true
}
