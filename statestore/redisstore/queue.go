package redisstore

import (
	"cmp"
	"context"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// This file implements storage.Queues. Each method calls its counterpart in work.lua.

// workKeys returns the keys that work.lua takes.
func (e *engine) workKeys(partition int, q storage.Queue) []string {
	k := &e.partitions[partition]
	return k.appendQueueKeys([]string{k.state, k.values}, q.ID)
}

func (e *engine) Enqueue(
	ctx context.Context, partition int, q storage.Queue, hash storage.RegistryHash, topics []storage.TopicState,
) (bool, error) {
	args := []any{"enqueue", string(hash)}
	for _, state := range topics {
		args = append(args, state.Topic.String(), state.Revision, state.SessionKey, string(state.Removal))
	}
	reply, err := e.runOnce(ctx, workScript, e.workKeys(partition, q), args...)
	if err != nil {
		return false, err
	}
	return parseApplied(reply)
}

func (e *engine) Lease(
	ctx context.Context, partition int, q storage.Queue, token string, limit, maxBytes int,
) ([]storage.Delivery, time.Duration, error) {
	keys := append(e.workKeys(partition, q), e.partitions[partition].expiry)
	reply, err := e.runOnce(ctx, workScript, keys,
		"lease", q.Lease.Milliseconds(), q.MaxDeliveries, token, limit, maxBytes, storage.MaxCommitOps)
	if err != nil {
		return nil, 0, err
	}
	return parseLease(reply)
}

func parseLease(reply []any) (deliveries []storage.Delivery, nextDue time.Duration, err error) {
	if len(reply) == 0 {
		return nil, 0, unexpectedReply("a lease", reply)
	}
	nextDue = -1
	if millis := asInt(reply[0]); millis >= 0 {
		nextDue = time.Duration(millis) * time.Millisecond
	}
	deliveries, err = parseDeliveries(reply[1:])
	return deliveries, nextDue, err
}

// deliveryPlaces is how many elements of a list a delivery takes. See work.lua.
const deliveryPlaces = 3

// parseDeliveries reads a list of deliveries. A delivery count may stand in place of any of them.
func parseDeliveries(reply []any) ([]storage.Delivery, error) {
	deliveries := make([]storage.Delivery, 0, min(len(reply), storage.MaxCommitOps))
	for len(reply) > 0 {
		if count, isCount := reply[0].(int64); isCount {
			deliveries = append(deliveries, storage.Delivery{Count: int(count)})
			reply = reply[1:]
			continue
		}
		if len(reply) < deliveryPlaces {
			return nil, unexpectedReply("work.lua", reply)
		}
		topic, topicErr := storage.ParseTopic(asString(reply[0]))
		delivery, err := storage.ParseDelivery(topic.String(), asBytes(reply[1]))
		if err := cmp.Or(topicErr, err); err != nil {
			return nil, err
		}
		if change := asBytes(reply[2]); change != nil {
			delivery.Change = storage.ReadQueuedChange(topic, change).ForWorker()
		}
		deliveries = append(deliveries, delivery)
		reply = reply[deliveryPlaces:]
	}
	return deliveries, nil
}

func (e *engine) Settle(
	ctx context.Context, partition int, q storage.Queue, settlements []storage.Settlement,
) ([]storage.Delivery, error) {
	const argsPerSettlement = 5
	args := make([]any, 0, 2+argsPerSettlement*len(settlements))
	args = append(args, "settle", q.MaxDeliveries)
	for _, s := range settlements {
		args = append(args, s.Topic.String(), s.Token, string(s.Action), s.After.Milliseconds(), s.Reason)
	}
	reply, err := e.runOnce(ctx, workScript, e.workKeys(partition, q), args...)
	if err != nil {
		return nil, err
	}
	return parseDeliveries(reply)
}

func (e *engine) DeadLetters(
	ctx context.Context, partition int, q storage.Queue, from string, limit, maxBytes int,
) ([]storage.Delivery, error) {
	reply, err := e.runRepeatable(ctx, workScript, e.workKeys(partition, q), "deadLetters", from, limit, maxBytes)
	if err != nil {
		return nil, err
	}
	var letters []storage.Delivery
	for i := 0; i+1 < len(reply); i += 2 {
		topic, err := storage.ParseTopic(asString(reply[i]))
		if err != nil {
			return nil, err
		}
		letters = append(letters, storage.ReadDeadLetter(topic, asBytes(reply[i+1])))
	}
	return letters, nil
}

func (e *engine) SetDeadLetter(ctx context.Context, partition int, q storage.Queue, letter storage.Delivery) error {
	keys := e.workKeys(partition, q)
	_, err := e.runOnce(ctx, workScript, keys, "putDeadLetter", letter.Topic.String(), letter.Append(nil))
	return err
}

func (e *engine) RemoveDeadLetters(
	ctx context.Context, partition int, q storage.Queue, letters []storage.Delivery,
) error {
	args := []any{"removeDeadLetters"}
	for _, letter := range letters {
		args = append(args, letter.Topic.String(), letter.Until)
	}
	_, err := e.runOnce(ctx, workScript, e.workKeys(partition, q), args...)
	return err
}

// hscanEnds is the cursor with which an HSCAN starts and ends. For Backlog, that cursor is "".
const hscanEnds = "0"

func (e *engine) Backlog(
	ctx context.Context, partition int, q storage.Queue, cursor string,
) ([]storage.BacklogEntry, string, error) {
	reply, err := e.runRepeatable(ctx, workScript, e.workKeys(partition, q), "backlog", cmp.Or(cursor, hscanEnds))
	if err != nil {
		return nil, "", err
	}
	return parseBacklog(reply)
}

func parseBacklog(reply []any) (page []storage.BacklogEntry, next string, err error) {
	if len(reply) == 0 {
		return nil, "", unexpectedReply("a read of a backlog", reply)
	}
	page = make([]storage.BacklogEntry, len(reply)-1)
	for i, element := range reply[1:] {
		page[i], err = parseBacklogEntry(asList(element))
		if err != nil {
			return nil, "", err
		}
	}
	next = asString(reply[0])
	if next == hscanEnds {
		next = ""
	}
	return page, next, nil
}

// parseBacklogEntry reads {topic, the letter of its newest change, 1 if it is consistent}.
func parseBacklogEntry(fields []any) (storage.BacklogEntry, error) {
	if len(fields) != 3 || len(asString(fields[1])) != 1 {
		return storage.BacklogEntry{}, unexpectedReply("a read of a backlog", fields)
	}
	topic, err := storage.ParseTopic(asString(fields[0]))
	entry := storage.BacklogEntry{Topic: topic, Consistent: asInt(fields[2]) == 1}
	if letter := asString(fields[1])[0]; letter != byte(storage.Put) {
		entry.Removal = storage.Removal(letter)
	}
	return entry, err
}

func (e *engine) QueueSize(ctx context.Context, partition int, q storage.Queue) (storage.QueueSize, error) {
	reply, err := e.runRepeatable(ctx, workScript, e.workKeys(partition, q), "size")
	if err != nil {
		return storage.QueueSize{}, err
	}
	return parseQueueSize(reply)
}

func parseQueueSize(reply []any) (storage.QueueSize, error) {
	if len(reply) != 5 {
		return storage.QueueSize{}, unexpectedReply("a count of a queue", reply)
	}
	return storage.QueueSize{
		Topics:      asInt(reply[0]),
		Leased:      asInt(reply[1]),
		DeadLetters: asInt(reply[2]),
		Oldest:      time.Duration(asInt(reply[3])) * time.Millisecond,
		Waiting:     asInt(reply[4]),
	}, nil
}

func (e *engine) RemoveQueue(ctx context.Context, partition int, q storage.Queue) error {
	keys := e.partitions[partition].appendFormat1QueueKeys(e.workKeys(partition, q), q.ID)
	_, err := e.runRepeatable(ctx, workScript, keys, "remove")
	return err
}

func (e *engine) LastRemovedQueue(ctx context.Context, partition int) (string, error) {
	reply, err := e.ask(ctx, "hmget", e.partitions[partition].state, "last-removed-queue")
	if fields := asList(reply); len(fields) == 1 {
		return asString(fields[0]), err
	}
	return "", err
}

func (e *engine) SetLastRemovedQueue(ctx context.Context, partition int, id string) error {
	_, err := e.runRepeatable(ctx, workScript, e.workKeys(partition, storage.Queue{ID: id}), "setLastRemoved", id)
	return err
}
