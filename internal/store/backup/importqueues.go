package backup

import (
	"context"
	"net/url"

	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// A backlogBatch is topics that wait to be queued for one subscription in one partition.
type backlogBatch struct {
	sub       rules.Subscription
	partition *tenant.Partition
	requests  []queue.Request
}

// canTake reports whether the batch has been begun for this queue, and has room.
func (b *backlogBatch) canTake(subscription string, p *tenant.Partition) bool {
	return b.sub.Name == subscription && b.partition == p && len(b.requests) < storage.MaxCommitOps
}

// addToQueue takes the line of a topic in a backlog, or of a dead letter.
func (ti *tenantImport) addToQueue(ctx context.Context, line exportfile.Line) error {
	text, _ := url.QueryUnescape(line.Topic) // A bad escape gives "", which Parse refuses.
	topic, err := topicpath.Parse(text)
	if err != nil {
		return line.Fault(err)
	}
	if !ti.matches(topic) {
		return nil
	}
	p := ti.tenant.PartitionOf(topic)
	if !ti.backlog.canTake(line.Subscription, p) {
		// This also writes the events and the values that the line refers to.
		if err := ti.flush(ctx); err != nil {
			return err
		}
	}

	sub, found := ti.subscriptionFor(line.Subscription, topic)
	if !found { // The store has removed or replaced the subscription since the export.
		return nil
	}
	if line.DeadLetter != nil {
		return ti.restoreDeadLetter(ctx, sub, topic, line)
	}
	request := queue.Request{Topic: topic}
	if line.Expired {
		request.Removal = storage.Expired
	}
	ti.backlog.sub = sub
	ti.backlog.partition = p
	ti.backlog.requests = append(ti.backlog.requests, request)
	return nil
}

// subscriptionFor returns the store's subscription with a name, if its pattern matches a topic.
func (ti *tenantImport) subscriptionFor(name string, topic topicpath.Topic) (sub rules.Subscription, found bool) {
	sub, err := ti.tenant.Rules.Current().Subscription(name)
	return sub, err == nil && sub.Pattern.Match(topic)
}

func (ti *tenantImport) flushBacklog(ctx context.Context) error {
	batch := ti.backlog
	ti.backlog = backlogBatch{}
	if len(batch.requests) == 0 {
		return nil
	}
	isUpToDate, err := ti.unfinished.isUpToDate(ctx, batch.sub.ID)
	if err != nil {
		return err
	}
	if isUpToDate {
		// The subscription was given each stored value when it was stored, and may have completed it since.
		batch.requests, err = ti.withoutStoredTopics(ctx, batch.partition, batch.requests)
		if err != nil {
			return err
		}
	}
	return queue.Add(ctx, ti.tenant, batch.partition, batch.sub, batch.requests)
}

// withoutStoredTopics returns the requests whose topics hold no value.
func (ti *tenantImport) withoutStoredTopics(
	ctx context.Context, p *tenant.Partition, requests []queue.Request,
) ([]queue.Request, error) {
	topics := make([]topicpath.Topic, len(requests))
	for i, request := range requests {
		topics[i] = request.Topic
	}
	records, err := ti.tenant.Engine.Get(ctx, p.Index, topics)
	if err != nil {
		return nil, err
	}
	var remaining []queue.Request
	for i, request := range requests {
		if !records[i].Exists() {
			remaining = append(remaining, request)
		}
	}
	return remaining, nil
}

// queueExpiries tells the subscriptions of some topics that their values have expired since the export.
func (ti *tenantImport) queueExpiries(ctx context.Context, p *tenant.Partition, topics []topicpath.Topic) error {
	for _, sub := range ti.tenant.Rules.Current().Subscriptions() {
		if sub.Starting {
			continue
		}
		var expiries []queue.Request
		for _, topic := range topics {
			if sub.Pattern.Match(topic) {
				expiries = append(expiries, queue.Request{Topic: topic, Removal: storage.Expired})
			}
		}
		if err := queue.Add(ctx, ti.tenant, p, sub, expiries); err != nil {
			return err
		}
	}
	return nil
}

// restoreDeadLetter stores a line's dead letter, unless the store has its own for the topic.
func (ti *tenantImport) restoreDeadLetter(
	ctx context.Context, sub rules.Subscription, topic topicpath.Topic, line exportfile.Line,
) error {
	letter, err := storage.ParseDelivery(topic.String(), line.DeadLetter)
	if err != nil {
		return line.Fault(err)
	}
	if _, err := ti.tenant.DecodeChange(ctx, letter.Change); err != nil {
		return line.Fault(err)
	}
	_, hasOwn, err := queue.FindDeadLetter(ctx, ti.tenant, sub, topic)
	if err != nil || hasOwn {
		return err
	}
	return ti.tenant.Engine.SetDeadLetter(ctx, ti.tenant.PartitionOf(topic).Index, sub.Queue(), letter)
}
