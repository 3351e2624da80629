package boltstore

import (
	"bytes"
	"context"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

func (e *engine) Inspect(
	_ context.Context, index int, after string, limit, maxBytes int,
) ([]storage.InspectedTopic, error) {
	var topics []storage.InspectedTopic
	err := e.view(index, func(p *partition) {
		size := 0
		cursor := p.bucket(valuesBucket).Cursor()
		key, data := cursor.Seek([]byte(successor(after)))
		for key != nil && len(topics) < limit && size < maxBytes {
			topics = append(topics, p.inspect(string(key), data))
			size += len(data)
			key, data = cursor.Next()
		}
	})
	return topics, err
}

// inspect ignores a topic or a record that does not parse. Both are returned as they are stored,
// so the caller finds the damage and can go on to the next topic.
func (p *partition) inspect(topicText string, data []byte) storage.InspectedTopic {
	topic, _ := topicpath.Parse(topicText)
	record, _ := storage.ParseRecord(data)
	sequences, sequencesErr := parseSequences(p.get(sequencesBucket, topicText))
	inspected := storage.InspectedTopic{
		Topic:     topicText,
		Record:    bytes.Clone(data),
		HasShape:  p.has(shapesBucket, []byte(storage.ShapeKey(topic))),
		Sequences: sequences,

		HasDamagedSequences: sequencesErr != nil,
	}
	if p.has(expiryBucket, timeKey(record.ExpiresAt, topicText)) {
		inspected.Expiry = record.ExpiresAt
	}
	return inspected
}

func (e *engine) Sizes(_ context.Context, index int) (sizes storage.PartitionSizes, err error) {
	err = e.view(index, func(p *partition) {
		values := p.count(valuesBucket)
		sizes = storage.PartitionSizes{
			Head:     p.head(),
			Values:   values,
			Topics:   values, // The bucket of the values is their index too.
			Shapes:   p.count(shapesBucket),
			Expiries: p.count(expiryBucket),
			Usage:    p.usage(),
		}
	})
	return sizes, err
}

func (e *engine) Usage(_ context.Context, index int) (usage map[string]int64, err error) {
	err = e.view(index, func(p *partition) { usage = p.usage() })
	return usage, err
}

func (p *partition) usage() map[string]int64 {
	usage := map[string]int64{}
	cursor := p.bucket(usageBucket).Cursor()
	for fingerprint, count := cursor.First(); fingerprint != nil; fingerprint, count = cursor.Next() {
		usage[string(fingerprint)] = p.number(count)
	}
	return usage
}
