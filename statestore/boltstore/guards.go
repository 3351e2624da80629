package boltstore

import (
	"bytes"
	"slices"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A onceEntry is one of a topic's once keys, which are kept oldest first: key,
// two digests, revision, deadline, note.
type onceEntry []byte

const onceSize = 56

func (e onceEntry) key() []byte         { return e[:16] }
func (e onceEntry) digest(i int) []byte { return e[16+8*i : 24+8*i] }
func (e onceEntry) revision() int64     { return intOf(e[32:]) }
func (e onceEntry) deadline() int64     { return intOf(e[40:]) }

func (e onceEntry) note() [8]byte { return [8]byte(e[48:]) }

func (c *commit) onceEntries(op *storage.Op) []onceEntry {
	return slices.Collect(slices.Chunk(onceEntry(c.get(once, op.Topic.String())), onceSize))
}

// checkOnce notes a repeat in r.
func (c *commit) checkOnce(op *storage.Op, r *storage.Result) {
	for _, e := range c.onceEntries(op) {
		if e.deadline() <= c.now || !bytes.Equal(e.key(), op.Once.Key[:]) {
			continue
		}
		r.Verdict, r.Revision = storage.KeyReused, e.revision()
		if bytes.Equal(e.digest(0), op.Once.Digests[0][:]) || bytes.Equal(e.digest(1), op.Once.Digests[1][:]) {
			r.Verdict, r.Note = storage.Duplicate, e.note()
		}
	}
}

func lastDeadline(entries []onceEntry) (last int64) {
	for _, e := range entries {
		last = max(last, e.deadline())
	}
	return last
}

func (c *commit) addOnce(op *storage.Op) {
	topic, entries := op.Topic.String(), c.onceEntries(op)
	c.delete(onceExpiry, timeKey(lastDeadline(entries), topic))
	for len(entries) >= storage.MaxOnceKeys || len(entries) > 0 && entries[0].deadline() <= c.now {
		entries = entries[1:]
	}
	o := op.Once
	entries = append(entries, slices.Concat(o.Key[:], o.Digests[0][:], o.Digests[1][:], intKey(c.revision), intKey(c.now+o.Window.Milliseconds()), o.Note[:]))
	c.put(onceExpiry, timeKey(lastDeadline(entries), topic), nil)
	c.put(once, []byte(topic), slices.Concat(entries...))
}

// counters returns a topic's, least recently raised first. Each is kept as a chunk
// of its value and its key.
func (p *partition) counters(topic string) (all []storage.Counter) {
	for counter, rest, ok := cutChunk(p.get(counters, topic)); ok; counter, rest, ok = cutChunk(rest) {
		all = append(all, storage.Counter{Key: string(counter[intSize:]), Value: intOf(counter)})
	}
	return all
}

func (c *commit) setCounters(topic topicpath.Topic, all []storage.Counter) {
	var data []byte
	for _, counter := range all[max(0, len(all)-storage.MaxCounters):] {
		data = appendChunk(data, append(intKey(counter.Value), counter.Key...))
	}
	if data == nil {
		c.delete(counters, []byte(topic.String()))
	} else {
		c.put(counters, []byte(topic.String()), data)
	}
}

// otherCounters splits a topic's counters into the operation's own and the others.
func (c *commit) otherCounters(op *storage.Op) (others []storage.Counter, highWater int64) {
	for _, counter := range c.counters(op.Topic.String()) {
		if counter.Key == op.Counter.Key {
			highWater = counter.Value
		} else {
			others = append(others, counter)
		}
	}
	return others, highWater
}

func (c *commit) raiseCounter(op *storage.Op) {
	others, _ := c.otherCounters(op)
	c.setCounters(op.Topic, append(others, *op.Counter))
}
