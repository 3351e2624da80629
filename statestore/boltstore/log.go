package boltstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// An entry in the log is the previous entry's ID, then for each change its
// topic and its storage form, each after its length as a varint.

func appendChunk(dst, chunk []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(chunk))), chunk...)
}

func cutChunk(data []byte) (chunk, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return data[n:end:end], data[end:], true
}

func parseEntry(id int64, data []byte) (storage.LogEntry, error) {
	entry := storage.LogEntry{ID: id, Prev: intOf(data)}
	for rest := data[intSize:]; len(rest) > 0; {
		topic, afterTopic, _ := cutChunk(rest)
		stored, afterChange, ok := cutChunk(afterTopic)
		if !ok {
			return entry, storage.Damaged("log entry", data)
		}
		change, err := storage.ParseChange(string(topic), bytes.Clone(stored))
		if err != nil {
			return entry, err
		}
		entry.Changes, rest = append(entry.Changes, change), afterChange
	}
	return entry, nil
}

// appendLog adds an entry, makes it the head, and trims the log.
func (p *partition) appendLog(id int64, entry []byte, limits storage.LogLimits) {
	log := p.bucket(changeLog)
	log.FillPercent = 1 // it only grows at the end
	p.note(log.Put(intKey(id), entry))
	entries, size := intOf(p.root.Get(logEntriesKey))+1, intOf(p.root.Get(logBytesKey))+int64(len(entry))
	for c := log.Cursor(); entries > 1 && (entries > limits.Entries || size > limits.Bytes) && p.err == nil; entries-- {
		_, oldest := c.First()
		size -= int64(len(oldest))
		p.note(c.Delete())
	}
	p.note(p.root.Put(logEntriesKey, intKey(entries)))
	p.note(p.root.Put(logBytesKey, intKey(size)))
	p.note(p.root.Put(headKey, intKey(id)))
}

func (e *engine) Head(_ context.Context, i int) (head int64, err error) {
	err = e.view(i, func(p *partition) error {
		head = p.head()
		return nil
	})
	return head, err
}

func (e *engine) Changes(_ context.Context, i int, after int64, maxBytes int) (entries []storage.LogEntry, err error) {
	err = e.view(i, func(p *partition) error {
		c, size := p.bucket(changeLog).Cursor(), 0
		for id, data := c.Seek(intKey(after + 1)); id != nil && len(entries) < storage.MaxChanges && size < maxBytes; id, data = c.Next() {
			entry, err := parseEntry(intOf(id), data)
			if err != nil {
				return err
			}
			entries, size = append(entries, entry), size+len(data)
		}
		return nil
	})
	return entries, err
}

func (e *engine) AwaitChanges(ctx context.Context, i int, after int64, wait time.Duration) ([]storage.LogEntry, error) {
	const maxBytes = 4 << 20
	committed := e.committed[i].next()
	if entries, err := e.Changes(ctx, i, after, maxBytes); err != nil || entries != nil {
		return entries, err
	}
	select {
	case <-committed:
		return e.Changes(ctx, i, after, maxBytes)
	case <-time.After(wait):
		return nil, nil
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
}

// A signal wakes everyone who waits for it. Its zero value is ready to use.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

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
