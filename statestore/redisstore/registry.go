package redisstore

import (
	"cmp"
	"context"

	"github.com/statestored/statestored/internal/storage"
)

func (e *engine) RegistryMark(ctx context.Context, partition int) (storage.Mark, error) {
	state, err := e.client.HMGet(ctx, e.partitions[partition].state, "head", "registry").Result()
	if err == nil && state[0] == nil {
		err = errGone
	}
	if err != nil {
		return "", readError(err)
	}
	return cmp.Or(storage.Mark(text(state[1])), storage.EmptyLog), nil
}

func (e *engine) ReadRegistry(ctx context.Context, partition, from int) ([][]byte, error) {
	texts, err := e.client.LRange(ctx, e.partitions[partition].registry, int64(from), -1).Result()
	records := make([][]byte, len(texts))
	for i, text := range texts {
		records[i] = []byte(text)
	}
	return records, readError(err)
}

func (e *engine) AppendRegistry(ctx context.Context, partition int, after storage.Mark, records [][]byte) (bool, error) {
	k, args := e.partitions[partition], []any{string(after), string(after.Next(records...))}
	for _, record := range records {
		args = append(args, record)
	}
	cmd, err := appendScript.run(ctx, e.client, []string{k.state, k.registry}, args)
	return cmd.Val() == int64(1), err
}
