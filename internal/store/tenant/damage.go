package tenant

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/topicpath"
)

// ReportDamage counts damage that a read or a write of a topic has met. It logs at most one line a second.
func (t *Tenant) ReportDamage(topic topicpath.Topic) { t.reportDamageAt(topic.String()) }

// Query returns the query for a pattern. It reports each stored key that is no topic as damage.
func (t *Tenant) Query(pattern topicpath.Pattern) *scan.Query {
	return scan.New(t.Engine, pattern, t.reportDamageAt)
}

func (t *Tenant) reportDamageAt(key string) {
	t.Observer.Get().Damaged(t.Name)
	now := time.Now().Unix()
	if t.lastDamageAt.Swap(now) != now {
		t.Log.Error("a topic's stored data is damaged; 'statestored verify' tells more", "topic", key)
	}
}

// damaged reports that a topic's value is damaged, and returns the error for its reader.
// The error does not quote the record, whose bytes may be those of another topic.
func (t *Tenant) damaged(topic topicpath.Topic, why string) error {
	t.ReportDamage(topic)
	return errcode.Damaged.Errorf("the stored value of %s is damaged: %s; put or delete it", topic, why)
}

// DecodeOrMark is [Tenant.DecodeChange] for a reader of many topics, which must not fail for one.
// It reports a damaged value in [Change.Damage].
func (t *Tenant) DecodeOrMark(ctx context.Context, change storage.Change) (Change, error) {
	decoded, err := t.DecodeChange(ctx, change)
	if !errors.Is(err, errcode.Damaged) {
		return decoded, err
	}
	unreadable := Value{Envelope: avroenv.Envelope{Topic: change.Topic}, Revision: change.Record.Revision}
	return Change{Value: unreadable, Damage: err}, nil
}
