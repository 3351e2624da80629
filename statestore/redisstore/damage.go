package redisstore

import (
	"context"
	"crypto/sha1" //nolint:gosec // It is the only hash that a script can compute, and nothing secret depends on it.
	"encoding/hex"
	"slices"

	"github.com/statestored/statestored/topicpath"
)

// A script cannot afford to test a record's checksum, and mostly does not need to: a put replaces the
// record whatever it holds. But a flipped bit in a record's header could make the commit script refuse
// a write for ever, or expire a value early. So if the script doubts a record, it writes nothing and names
// the topic. Go tests the checksums, and sends the commit once more with what it has found.

// damagedRecords maps a topic to the SHA-1 of its damaged record, in hex. The hash lets the script
// notice that another server has replaced the record meanwhile.
type damagedRecords map[topicpath.Topic]string

// doubtedTopics returns the topics of a reply in which commit.lua doubts records, or nil for any other reply.
func doubtedTopics(reply []any) []topicpath.Topic {
	if len(reply) != 1 {
		return nil
	}
	var topics []topicpath.Topic
	for _, text := range asList(reply[0]) {
		if topic, err := topicpath.Parse(asString(text)); err == nil {
			topics = append(topics, topic)
		}
	}
	return topics
}

// findDamaged tests the checksums of some topics' records. The result is never nil without an error.
func (e *engine) findDamaged(ctx context.Context, partition int, topics []topicpath.Topic) (damagedRecords, error) {
	const recordsPerRead = 32 // This bounds the memory that large records take.
	damaged := damagedRecords{}
	for chunk := range slices.Chunk(topics, recordsPerRead) {
		records, err := e.Get(ctx, partition, chunk)
		if err != nil {
			return nil, err
		}
		for i, record := range records {
			if record.Damaged != nil {
				hash := sha1.Sum(record.Damaged) //nolint:gosec // See the import.
				damaged[chunk[i]] = hex.EncodeToString(hash[:])
			}
		}
	}
	return damaged, nil
}
