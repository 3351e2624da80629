package boltstore

import (
	"bytes"
	"context"
	"strings"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// liveRecord returns a topic's record and the size of its stored form. A value that is absent or
// has expired gives the zero Record. Its bytes are valid only until the transaction ends.
func (p *partition) liveRecord(topic string) (record storage.Record, size int) {
	record, size = p.storedRecord(topic)
	if record.LiveAt(p.now) {
		return record, size
	}
	if record.Revision != 0 {
		p.sawExpired = true
	}
	return storage.Record{}, 0
}

// storedRecord is liveRecord, except that it also returns a value that has expired.
func (p *partition) storedRecord(topic string) (record storage.Record, size int) {
	data := p.get(valuesBucket, topic)
	return storage.ReadRecord(data), len(data)
}

func (e *engine) Get(_ context.Context, index int, topics []topicpath.Topic) ([]storage.Record, error) {
	records := make([]storage.Record, len(topics))
	err := e.view(index, func(p *partition) {
		for i, topic := range topics {
			record, _ := p.liveRecord(topic.String())
			records[i] = record.Clone()
		}
	})
	return records, err
}

func (e *engine) GetWithin(_ context.Context, index int, reads []storage.Read) ([]storage.Record, error) {
	records := make([]storage.Record, len(reads))
	err := e.view(index, func(p *partition) {
		for i, read := range reads {
			record, _ := p.liveRecord(read.Topic.String())
			records[i] = read.Limit(record).Clone()
		}
	})
	return records, err
}

func (e *engine) Scan(_ context.Context, index int, scan storage.Scan) (result storage.ScanResult, err error) {
	err = e.view(index, func(p *partition) { result = p.scan(scan) })
	return result, err
}

func (p *partition) scan(scan storage.Scan) storage.ScanResult {
	result := storage.ScanResult{Head: p.head()}
	position := scan.After // Every key up to this one has been dealt with.
	size := 0

	cursor := p.cursorFor(scan)
	key, _ := cursor.Seek([]byte(max(scan.Prefix, successor(scan.After))))
	for examined := 0; key != nil && bytes.HasPrefix(key, []byte(scan.Prefix)) && !p.failed(); examined++ {
		isFull := len(result.Items) == scan.Limit || scan.Records && size >= scan.MaxBytes
		if isFull || examined == storage.MaxExamined {
			result.Resume = position
			break
		}
		position = string(key)
		key, _ = cursor.Next()
		item, found := p.scanItem(position, scan)
		if !found {
			continue
		}
		result.Items = append(result.Items, item)
		size += item.Size
		if end, inGroup := groupEnd(item.Key, scan); inGroup {
			position = end
			key, _ = cursor.Seek([]byte(end))
		}
	}
	return result
}

// successor returns the first string that sorts after key.
func successor(key string) string { return key + "\x00" }

// groupEnd returns a position after every key in the same group as key. It returns false if the scan
// has no groups, or if key has no separator after the scan's prefix.
func groupEnd(key string, scan storage.Scan) (end string, inGroup bool) {
	if scan.Group == "" {
		return "", false
	}
	separator := strings.Index(key[len(scan.Prefix):], scan.Group)
	if separator < 0 {
		return "", false
	}
	return key[:len(scan.Prefix)+separator+len(scan.Group)] + storage.AfterAll, true
}

// scanItem returns the item for a key of an index, or false if the scan leaves that key out.
func (p *partition) scanItem(key string, scan storage.Scan) (item storage.Item, found bool) {
	topicText := key
	if scan.Index == storage.ByShape {
		topicText = storage.TopicOf(key)
	}
	if scan.Match.IsValid() {
		topic, err := storage.ParseTopic(topicText)
		if err != nil || !scan.Match.Match(topic) {
			return storage.Item{}, false
		}
	}
	read := p.liveRecord
	if scan.WithExpired {
		read = p.storedRecord
	}
	record, size := read(topicText)
	if !record.Exists() || !record.MayHaveFingerprint(scan.Fingerprints) {
		return storage.Item{}, false
	}
	item = storage.Item{Key: key, Size: size}
	if scan.Records {
		item.Record = record.Clone()
	}
	return item, true
}
