package redisstore

import (
	"context"
	"slices"

	"github.com/statestored/statestored/internal/storage"
)

func (e *engine) Inspect(
	ctx context.Context, partition int, after string, limit, maxBytes int,
) ([]storage.InspectedTopic, error) {
	k := &e.partitions[partition]
	keys := []string{k.topics, k.values, k.shapes, k.expiry, k.sequences}
	reply, err := e.runRepeatable(ctx, inspectScript, keys, after, limit, maxBytes)
	if err != nil {
		return nil, err
	}
	if len(reply) == 0 {
		return nil, e.checkExists(ctx, partition)
	}
	topics := make([]storage.InspectedTopic, len(reply))
	for i := range reply {
		topics[i], err = parseInspectedTopic(asList(reply[i]))
		if err != nil {
			return nil, err
		}
	}
	return topics, nil
}

func parseInspectedTopic(fields []any) (storage.InspectedTopic, error) {
	if len(fields) != 5 {
		return storage.InspectedTopic{}, unexpectedReply("inspect.lua", fields)
	}
	expiry, err := parseDecimal(fields[3])
	if err != nil {
		return storage.InspectedTopic{}, err
	}
	sequences, err := storage.ParseSequences(asString(fields[4]))
	return storage.InspectedTopic{
		Topic:     asString(fields[0]),
		Record:    asBytes(fields[1]),
		HasShape:  asInt(fields[2]) == 1,
		Expiry:    expiry,
		Sequences: sequences,

		HasDamagedSequences: err != nil,
	}, nil
}

func (e *engine) Usage(ctx context.Context, partition int) (map[string]int64, error) {
	sizes, err := e.Sizes(ctx, partition)
	return sizes.Usage, err
}

func (e *engine) Sizes(ctx context.Context, partition int) (storage.PartitionSizes, error) {
	k := &e.partitions[partition]
	reply, err := e.runRepeatable(ctx, sizesScript, []string{k.state, k.values, k.topics, k.shapes, k.expiry, k.usage})
	if err != nil {
		return storage.PartitionSizes{}, err
	}
	return parseSizes(reply)
}

func parseSizes(reply []any) (storage.PartitionSizes, error) {
	if len(reply) != 6 {
		return storage.PartitionSizes{}, unexpectedReply("sizes.lua", reply)
	}
	head, err := parseDecimal(reply[0])
	if err != nil {
		return storage.PartitionSizes{}, err
	}
	usage, err := parseUsage(asList(reply[5]))
	if err != nil {
		return storage.PartitionSizes{}, err
	}
	return storage.PartitionSizes{
		Head:     head,
		Values:   asInt(reply[1]),
		Topics:   asInt(reply[2]),
		Shapes:   asInt(reply[3]),
		Expiries: asInt(reply[4]),
		Usage:    usage,
	}, nil
}

// parseUsage reads {fingerprint, count, fingerprint, count, ...}.
func parseUsage(reply []any) (map[string]int64, error) {
	if len(reply)%2 != 0 {
		return nil, unexpectedReply("HGETALL", reply)
	}
	usage := map[string]int64{}
	for pair := range slices.Chunk(reply, 2) {
		count, err := parseDecimal(pair[1])
		if err != nil {
			return nil, err
		}
		usage[asString(pair[0])] = count
	}
	return usage, nil
}
