package storagetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file has the steps of a comparison that work on queues.

// The queues of a comparison. The first gets every compared topic, and the second those that end in X.
var (
	allTopicsQueue = storage.Queue{ID: "all", Lease: 2 * tick, MaxDeliveries: 3}
	xTopicsQueue   = storage.Queue{ID: "x", Lease: 4 * tick, MaxDeliveries: 1}
)

var settleActions = []storage.SettleAction{
	storage.Complete, storage.Abandon, storage.Extend, storage.DeadLetter, storage.Peek,
}

func queuesOf(topic topicpath.Topic) []string {
	if topic.Attribute() == "X" {
		return []string{allTopicsQueue.ID, xTopicsQueue.ID}
	}
	return []string{allTopicsQueue.ID}
}

func (c *comparison) randomQueue() storage.Queue {
	return pick(c, allTopicsQueue, allTopicsQueue, xTopicsQueue)
}

func (c *comparison) randomSessionKey() string {
	return pick(c, "", "", sessionKey("a"), sessionKey("a"), sessionKey("-"))
}

// A heldLease is what a worker remembers of a delivery.
type heldLease struct {
	topic topicpath.Topic
	token string
}

func (c *comparison) lease() {
	type answer struct {
		Deliveries []storage.Delivery
		NextDue    time.Duration
	}
	q := c.randomQueue()
	token := pick(c, "worker1", "worker2")
	limit := pick(c, 1, 2, 100)
	maxBytes := pick(c, 1, 60, manyBytes, manyBytes)
	leased := ask(c, fmt.Sprintln("Lease", q, limit, maxBytes), func(e storage.Engine) (answer, error) {
		deliveries, nextDue, err := e.Lease(c.ctx, c.partition, q, token, limit, maxBytes)
		return answer{deliveries, nextDue}, err
	})
	for _, delivery := range leased.Deliveries {
		c.see("redelivery", delivery.Count > 1)
		c.see("delivery of an expiry", delivery.Removal == storage.Expired)
		c.leases = append(c.leases, heldLease{delivery.Topic, token})
	}
	const remembered = 6
	c.leases = c.leases[max(0, len(c.leases)-remembered):]
	if len(leased.Deliveries) > 0 && c.oneIn(3) {
		c.completeTwice(q, token, leased.Deliveries)
	}
}

// completeTwice does what a usual worker does, which random settlements seldom do: it completes
// all that it has leased. It may be late, and it names each topic a second time.
func (c *comparison) completeTwice(q storage.Queue, token string, deliveries []storage.Delivery) {
	if c.oneIn(2) {
		c.advanceClock()
	}
	var settlements []storage.Settlement
	for _, delivery := range slices.Concat(deliveries, deliveries) {
		settlements = append(settlements, storage.Settlement{Topic: delivery.Topic, Token: token, Action: storage.Complete})
	}
	c.sendSettlements(q, settlements)
}

func (c *comparison) settle() {
	if len(c.leases) == 0 {
		return
	}
	q := c.randomQueue()
	settlements := make([]storage.Settlement, 1+c.random.IntN(3))
	for i := range settlements {
		lease := pick(c, c.leases...)
		settlements[i] = storage.Settlement{
			Topic:  lease.topic,
			Token:  lease.token,
			Action: pick(c, settleActions...),
			After:  pick(c, 0, tick, 4*tick),
			Reason: pick(c, "broken", "no+good"),
		}
	}
	c.sendSettlements(q, settlements)
}

func (c *comparison) sendSettlements(q storage.Queue, settlements []storage.Settlement) {
	description := fmt.Sprintf("Settle %v %+v", q, settlements)
	answers := ask(c, description, func(e storage.Engine) ([]storage.Delivery, error) {
		return e.Settle(c.ctx, c.partition, q, settlements)
	})
	for i, answer := range answers {
		c.see("refused settlement", answer.Count == 0)
		c.see(settleOutcome(settlements[i].Action), answer.Count > 0)
	}
}

func (c *comparison) readQueue() {
	q := c.randomQueue()
	ask(c, fmt.Sprint("QueueSize ", q), func(e storage.Engine) (storage.QueueSize, error) {
		return e.QueueSize(c.ctx, c.partition, q)
	})
	backlog := ask(c, fmt.Sprint("Backlog ", q), func(e storage.Engine) ([]storage.BacklogEntry, error) {
		return wholeBacklog(c.ctx, e, c.partition, q)
	})
	for _, entry := range backlog {
		if !entry.Consistent && c.err == nil {
			c.err = fmt.Errorf("both engines have left %s inconsistent in the queue %s", entry.Topic, q.ID)
		}
	}
	c.deadLetters(q)
}

func (c *comparison) deadLetters(q storage.Queue) []storage.Delivery {
	from := pick(c, "", "", "A.1.X", "A.1.X\x00")
	limit := pick(c, 1, 100, 100)
	maxBytes := pick(c, 100, manyBytes, manyBytes)
	description := fmt.Sprintf("DeadLetters %v %q %d %d", q, from, limit, maxBytes)
	letters := ask(c, description, func(e storage.Engine) ([]storage.Delivery, error) {
		return e.DeadLetters(c.ctx, c.partition, q, from, limit, maxBytes)
	})
	for _, letter := range letters {
		c.see("exhausted letter", letter.Reason == storage.Exhausted)
	}
	return letters
}

// administerQueue does what the store does to start a subscription, remove it, or manage its dead letters.
func (c *comparison) administerQueue() {
	q := c.randomQueue()
	switch {
	case c.oneIn(8):
		tell(c, "RemoveQueue", func(e storage.Engine) error { return e.RemoveQueue(c.ctx, c.partition, q) })
	case c.oneIn(2):
		c.enqueue(allTopicsQueue)
	default:
		c.changeDeadLetter(q)
	}
}

func (c *comparison) enqueue(q storage.Queue) {
	topics := c.distinctTopics(len(comparedTopics))
	states := make([]storage.TopicState, len(topics))
	for i, record := range c.get(topics...) {
		states[i] = storage.TopicState{
			Topic:      topics[i],
			Revision:   pick(c, record.Revision, record.Revision, record.Revision+1, 0),
			SessionKey: c.randomSessionKey(),
			Removal:    pick(c, storage.Deleted, storage.Expired),
		}
	}
	hash := c.registryHash()
	ask(c, fmt.Sprintf("Enqueue %v %+v", q, states), func(e storage.Engine) (bool, error) {
		return e.Enqueue(c.ctx, c.partition, q, hash, states)
	})
}

// changeDeadLetter replaces or removes a dead letter. Some removals name the wrong time.
func (c *comparison) changeDeadLetter(q storage.Queue) {
	letters := c.deadLetters(q)
	if len(letters) == 0 {
		return
	}
	letter := pick(c, letters...)
	letter.Until += pick[int64](c, 0, 0, 1)
	if !c.oneIn(3) {
		tell(c, fmt.Sprintf("RemoveDeadLetters %v %+v", q, letter), func(e storage.Engine) error {
			return e.RemoveDeadLetters(c.ctx, c.partition, q, []storage.Delivery{letter})
		})
		return
	}
	letter.Count = 9
	tell(c, fmt.Sprintf("SetDeadLetter %v %+v", q, letter), func(e storage.Engine) error {
		return e.SetDeadLetter(c.ctx, c.partition, q, letter)
	})
}
