package boltstore

import (
	"context"

	"github.com/statestored/statestored/internal/storage"
)

// Sweep looks with a snapshot first, so that a sweep with nothing to remove takes no write lock.
func (e *engine) Sweep(_ context.Context, index, limit int) (storage.SweepResult, error) {
	var result storage.SweepResult
	var strays, historyStrays []timedTopic
	var topicsToFree int
	err := e.view(index, func(p *partition) {
		result = storage.SweepResult{Head: p.head(), RegistryHash: p.registryHash()}
		for _, due := range p.dueBy(expiryBucket, p.now, limit) {
			topic, err := storage.ParseTopic(due.topic)
			if err != nil || p.isStray(due) {
				strays = append(strays, due)
				continue
			}
			result.Expired = append(result.Expired, topic)
		}
		result.AgedHistories, historyStrays = p.dueHistories(limit)
		topicsToFree = len(p.dueBy(dedupExpiryBucket, p.now, limit))
	})
	if err != nil {
		return storage.SweepResult{}, err
	}
	result.More = len(result.Expired)+len(strays) == limit || topicsToFree == limit || len(result.AgedHistories) == limit
	if topicsToFree == 0 && len(strays)+len(historyStrays) == 0 {
		return result, nil
	}
	err = e.update(index, func(p *partition) (changed bool) {
		for _, due := range p.dueBy(dedupExpiryBucket, p.now, limit) {
			p.delete(dedupExpiryBucket, timeKey(due.millis, due.topic))
			// Keys that have replaced damaged ones have a later time of their own in the set.
			if lastDeadline(p.dedupEntries(due.topic)) <= p.now {
				p.delete(dedupBucket, []byte(due.topic))
			}
		}
		for _, stray := range strays {
			p.dropStray(stray)
		}
		for _, stray := range historyStrays {
			p.delete(historyExpiryBucket, timeKey(stray.millis, stray.topic))
		}
		return true
	})
	return result, err
}

// isStray reports whether a key of the expiry set disagrees with its topic's record, which is sound or
// absent. No commit would remove that key, so it would stay at the front of the set for ever.
func (p *partition) isStray(key timedTopic) bool {
	record := storage.ReadRecord(p.get(valuesBucket, key.topic))
	return record.Damaged == nil && (!record.Exists() || record.ExpiresAt != key.millis)
}

// dropStray replaces a stray key of the expiry set with the key that its topic should have, if any.
func (p *partition) dropStray(key timedTopic) {
	p.delete(expiryBucket, timeKey(key.millis, key.topic))
	record := storage.ReadRecord(p.get(valuesBucket, key.topic))
	if _, err := storage.ParseTopic(key.topic); err == nil && record.ExpiresAt != 0 {
		p.put(expiryBucket, timeKey(record.ExpiresAt, key.topic), nil)
	}
}
