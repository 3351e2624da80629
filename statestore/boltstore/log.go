package boltstore

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// appendLogChange appends a change to the stored form of a log entry. An entry starts with the ID
// of the entry before it. Two chunks follow for each change: the topic, and the change's stored form.
func appendLogChange(entry []byte, topic topicpath.Topic, change []byte) []byte {
	entry = appendChunk(entry, []byte(topic.String()))
	return appendChunk(entry, change)
}

// readLogEntry reads the stored form of a log entry, which may be damaged. The result shares no memory with data.
func readLogEntry(id int64, data []byte) storage.LogEntry {
	prev, rest, ok := cutInt(data)
	if !ok {
		return storage.LostLogEntry(id)
	}
	var changes []storage.StoredChange
	for len(rest) > 0 {
		topic, afterTopic, hasTopic := cutChunk(rest)
		stored, afterChange, hasChange := cutChunk(afterTopic)
		if !hasTopic || !hasChange {
			return storage.LostLogEntry(id)
		}
		changes = append(changes, storage.StoredChange{Topic: string(topic), Data: bytes.Clone(stored)})
		rest = afterChange
	}
	return storage.ReadLogEntry(id, prev, changes)
}

func (p *partition) head() int64 { return p.number(p.root.Get(headKey)) }

// appendLog adds an entry to the log and makes it the head. It then drops the oldest entries until
// the log is within the tenant's limits, or has only the new entry.
func (p *partition) appendLog(id int64, entry []byte, limits storage.LogLimits) {
	log := p.bucket(logBucket)
	log.FillPercent = 1 // The log grows only at its end, so its pages need no room for insertions.
	p.keepError(log.Put(encodeInt(id), entry))

	count, size := p.logSize()
	p.trimLog(count+1, size+int64(len(entry)), func(_, count, size int64) bool {
		return count > limits.Entries || size > limits.Bytes
	})
	p.keepError(p.root.Put(headKey, encodeInt(id)))
}

func (e *engine) Head(_ context.Context, index int) (head int64, err error) {
	err = e.view(index, func(p *partition) { head = p.head() })
	return head, err
}

func (e *engine) Changes(_ context.Context, index int, after int64, maxBytes int) ([]storage.LogEntry, error) {
	var entries []storage.LogEntry
	err := e.view(index, func(p *partition) {
		size := 0
		cursor := p.bucket(logBucket).Cursor()
		id, data := cursor.Seek(encodeInt(after + 1))
		for id != nil && len(entries) < storage.MaxChanges && size < maxBytes {
			entries = append(entries, readLogEntry(p.number(id), data))
			size += len(data)
			id, data = cursor.Next()
		}
	})
	return entries, err
}

func (e *engine) AwaitChanges(
	ctx context.Context, index int, after int64, wait time.Duration,
) ([]storage.LogEntry, error) {
	const maxBytes = 4 << 20
	// Take the channel before reading, or a commit between the read and the wait would be missed.
	committed := e.committed[index].next()
	entries, err := e.Changes(ctx, index, after, maxBytes)
	if err != nil || len(entries) > 0 {
		return entries, err
	}
	select {
	case <-committed:
		return e.Changes(ctx, index, after, maxBytes)
	case <-time.After(wait):
		return nil, nil
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
}

// A signal wakes all the goroutines that wait for it. Its zero value is ready to use.
type signal struct {
	mu sync.Mutex
	ch chan struct{} // nil while nobody waits
}

// next returns a channel that the next call of raise closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
