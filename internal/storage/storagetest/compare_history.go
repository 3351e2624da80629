package storagetest

import (
	"fmt"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// This file has the steps of a comparison that read and update histories.

var comparedLimits = []storage.HistoryLimits{
	{}, {Changes: 1}, {Changes: 3}, {Changes: 20}, {Age: 8 * tick}, {Changes: 4, Age: 16 * tick},
}

// useHistoryRandom makes all choices come from a source of their own, until restore is called. So the
// choices about histories do not change which other calls a seed makes.
func (c *comparison) useHistoryRandom() (restore func()) {
	previous := c.random
	c.random = c.historyRandom
	return func() { c.random = previous }
}

// historyStep now and then reads or updates a history.
func (c *comparison) historyStep() {
	defer c.useHistoryRandom()()
	if c.oneIn(6) {
		pick(c, c.readHistory, c.updateHistories)()
	}
}

// historyLimits returns the topic's usual limits, or now and then others, as after a change of the registry.
func (c *comparison) historyLimits(topic topicpath.Topic) storage.HistoryLimits {
	defer c.useHistoryRandom()()
	if c.oneIn(10) {
		return pick(c, comparedLimits...)
	}
	return comparedLimits[storage.TailCRC([]byte(topic.String()))%uint32(len(comparedLimits))]
}

func (c *comparison) historyTopic() topicpath.Topic {
	return topicpath.MustParse(pick(c, append([]string{"P.1.X", "P.2.X", "P.3.X"}, comparedTopics...)...))
}

func (c *comparison) historyPage(read storage.HistoryRead) storage.HistoryPage {
	return ask(c, fmt.Sprintf("History %+v", read), func(e storage.Engine) (storage.HistoryPage, error) {
		return e.History(c.ctx, c.partition, read)
	})
}

// readHistory compares every page of a topic's history.
func (c *comparison) readHistory() {
	topic := c.historyTopic()
	read := storage.HistoryRead{
		Topic:    topic,
		Keep:     pick(c, storage.WholeHistory, storage.WholeHistory, c.historyLimits(topic), pick(c, comparedLimits...)),
		At:       pick(c, 0, 0, c.now.UnixMilli()-int64(c.random.IntN(20))*tick.Milliseconds()),
		Limit:    pick(c, 1, 2, 100),
		MaxBytes: manyBytes,
	}
	for c.err == nil {
		page := c.historyPage(read)
		for _, change := range page.Past {
			c.see("tombstone in the past", change.Record.Removal() != 0)
		}
		if page.Next == 0 {
			break
		}
		c.see("resumed history", true)
		read.From = page.Next
	}

	after := pick(c, "", "", "A.1.X")
	limit := pick(c, 2, 100)
	ask(c, fmt.Sprint("HistoryTopics ", after, limit), func(e storage.Engine) ([]string, error) {
		return e.HistoryTopics(c.ctx, c.partition, after, limit)
	})
}

// updateHistories trims the histories that are due. It also takes a change out of a history, or puts one back.
func (c *comparison) updateHistories() {
	aged := ask(c, "Sweep for histories", func(e storage.Engine) ([]string, error) {
		swept, err := e.Sweep(c.ctx, c.partition, storage.MaxCommitOps)
		return swept.AgedHistories, err
	})
	var updates []storage.HistoryUpdate
	for _, name := range aged {
		c.see("aged history", true)
		updates = append(updates, storage.HistoryUpdate{Topic: name, Keep: c.historyLimits(topicpath.MustParse(name))})
	}

	topic := c.historyTopic()
	update := storage.HistoryUpdate{Topic: topic.String(), Keep: c.historyLimits(topic)}
	page := c.historyPage(storage.HistoryRead{Topic: topic, Keep: storage.WholeHistory, Limit: 100, MaxBytes: manyBytes})
	if len(page.Past) > 0 {
		update.Remove = [][]byte{pick(c, page.Past...).Append(nil)}
		update.Add = []storage.PastChange{pick(c, page.Past...), pick(c, page.Past...)}
	}
	if page.Present.Removal() != 0 && c.oneIn(2) {
		update.Remove = append(update.Remove, page.Present.Append(nil))
		update.Tombstone = pick(c, page.Present, storage.Record{})
	}
	updates = append(updates, update)

	hash := c.registryHash()
	ask(c, fmt.Sprintf("UpdateHistories %+v", updates), func(e storage.Engine) (bool, error) {
		return e.UpdateHistories(c.ctx, c.partition, hash, updates)
	})
}
