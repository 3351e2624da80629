package boltstore

import (
	"context"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A commit is one call of Commit. It applies transactions to a partition, and gathers their log entry.
type commit struct {
	*partition
	oldHead  int64  // the head before this commit
	revision int64  // the next change gets the revision after this one
	entry    []byte // the log entry so far, in its stored form
	restored bool   // whether a Restore has been applied
}

func (e *engine) Commit(_ context.Context, index int, txns []storage.Txn) ([][]storage.Result, error) {
	results := make([][]storage.Result, len(txns))
	loggedBytes := 0
	err := e.update(index, func(p *partition) (changed bool) {
		head := p.head()
		c := commit{
			partition: p,
			oldHead:   head,
			// Following the clock keeps revisions rising even in a file that was restored from a copy.
			revision: max(head, e.clock().UnixMicro()-1),
			entry:    encodeInt(head),
		}
		for i, txn := range txns {
			results[i] = c.run(txn)
		}
		changed = c.finish(e.limits)
		if changed {
			loggedBytes = len(c.entry)
		}
		return changed
	})
	if err != nil {
		return nil, err
	}
	e.committed[index].raise()
	if loggedBytes > 0 {
		e.noteLogEntry(loggedBytes)
	}
	return results, nil
}

// run checks every operation of a transaction, and applies them all if they all pass.
func (c *commit) run(txn storage.Txn) []storage.Result {
	results := make([]storage.Result, len(txn))
	stored := make([]storage.Record, len(txn))
	passed := true
	for i := range txn {
		stored[i] = c.loadAndExpire(&txn[i])
		results[i] = c.checkGuards(&txn[i], stored[i])
		passed = passed && results[i].Verdict == storage.Passed
	}
	if !passed {
		return results
	}
	for i := range txn {
		op := &txn[i]
		switch op.Action {
		case storage.Put:
			c.applyPut(op, stored[i])
			results[i].Revision = c.revision
		case storage.Delete:
			if stored[i].Revision != 0 {
				c.applyRemoval(op, stored[i], storage.Deleted)
			}
			results[i].Revision = c.latestRevision()
		case storage.Restore:
			c.applyRestore(op, stored[i])
		case storage.Check:
		}
	}
	return results
}

// finish appends the commit's entry to the log, unless the commit has changed nothing.
func (c *commit) finish(limits storage.LogLimits) (changed bool) {
	if !c.hasLoggedChanges() && !c.restored {
		return false
	}
	if c.restored {
		// A Restore logs no change. Point the entry's Prev at an ID that does not exist, so that
		// watchers see a gap and reset. The entry's own ID must be above that one.
		copy(c.entry, encodeInt(c.oldHead+1))
		c.revision += 2
	}
	c.appendLog(c.revision, c.entry, limits)
	return true
}

func (c *commit) hasLoggedChanges() bool { return len(c.entry) > intSize }

// latestRevision returns the revision of the partition's last change, in this commit or an earlier one.
func (c *commit) latestRevision() int64 {
	if c.hasLoggedChanges() {
		return c.revision
	}
	return c.oldHead
}

// loadAndExpire returns the record of an operation's topic. If the value has expired, it removes the
// value and returns the zero Record. An operation with an outdated registry leaves the value in
// place, because that operation may not name all the queues that must get the expiry.
func (c *commit) loadAndExpire(op *storage.Op) storage.Record {
	record := c.recordToReplace(op.Topic.String())
	hasExpired := record.ExpiresAt != 0 && record.ExpiresAt <= c.now
	if hasExpired && op.AcceptsRegistry(c.registryHash()) {
		c.applyRemoval(op, record, storage.Expired)
		return storage.Record{}
	}
	return record
}

func (c *commit) applyPut(op *storage.Op, old storage.Record) {
	c.revision++
	c.moveToPast(op, old, 0)
	var expiresAt int64
	if op.KeepExpiry && old.Revision != 0 {
		expiresAt = old.ExpiresAt
	} else if op.TTL > 0 {
		expiresAt = c.now + op.TTL.Milliseconds()
	}
	data := c.storeValue(op, old, storage.Record{Revision: c.revision, ExpiresAt: expiresAt, StoredAt: c.now})
	c.entry = appendLogChange(c.entry, op.Topic, data)
	if op.Dedup != nil {
		c.rememberDedupKey(op.Topic.String(), op.Dedup, c.revision)
	}
	if op.Sequence != nil {
		c.raiseSequence(op.Topic.String(), *op.Sequence)
	}
}

func (c *commit) applyRestore(op *storage.Op, old storage.Record) {
	c.revision = max(c.revision, op.Backup.Revision)
	if op.History.KeepsAny() {
		c.revision++ // The replaced change needs a place in the past that no other change has.
	}
	c.moveToPast(op, old, 0)
	c.restored = true
	b := op.Backup
	c.storeValue(op, old, storage.Record{Revision: b.Revision, ExpiresAt: b.ExpiresAt, StoredAt: b.StoredAt})
	c.setSequences(op.Topic.String(), op.Backup.Sequences)
}

// storeValue replaces the record old with the operation's value, and queues that change. record has
// the new revision and times. It returns the new record's stored form.
func (c *commit) storeValue(op *storage.Op, old, record storage.Record) []byte {
	record.SchemaName = op.SchemaName
	record.Fingerprint = op.Fingerprint
	record.WrittenBy = op.WrittenBy
	record.Body = op.Body
	data := record.Append(nil)
	c.put(valuesBucket, []byte(op.Topic.String()), data)
	c.updateIndexes(op.Topic, old, record)
	c.addToQueues(op, queuedChange{Revision: record.Revision, SessionKey: op.SessionKey}, old)
	return data
}

func (c *commit) applyRemoval(op *storage.Op, old storage.Record, removal storage.Removal) {
	c.revision++
	c.moveToPast(op, old, removal)
	c.delete(valuesBucket, []byte(op.Topic.String()))
	c.setSequences(op.Topic.String(), nil)
	c.updateIndexes(op.Topic, old, storage.Record{})
	c.addToQueues(op, queuedChange{Revision: c.revision, Removal: removal}, old)
	change := storage.Change{Record: storage.Record{Revision: c.revision}, Removal: removal}
	c.entry = appendLogChange(c.entry, op.Topic, change.Append(nil))
}

func (c *commit) addToQueues(op *storage.Op, change queuedChange, replaced storage.Record) {
	for _, id := range op.Queues {
		if q := c.findOrCreateQueue(id); q != nil {
			q.add(q.load(op.Topic.String()), change, replaced)
		}
	}
}

// updateIndexes updates the index by shape, the expiry set and the usage, for a topic whose
// record changes from one to another. Either may be the zero Record.
func (c *commit) updateIndexes(topic topicpath.Topic, from, to storage.Record) {
	if from.Revision == 0 {
		c.put(shapesBucket, []byte(storage.ShapeKey(topic)), nil)
	} else if to.Revision == 0 {
		c.delete(shapesBucket, []byte(storage.ShapeKey(topic)))
	}
	if from.ExpiresAt != 0 {
		c.delete(expiryBucket, timeKey(from.ExpiresAt, topic.String()))
	}
	if to.ExpiresAt != 0 {
		c.put(expiryBucket, timeKey(to.ExpiresAt, topic.String()), nil)
	}
	if from.Fingerprint != to.Fingerprint {
		c.addUsage(from.Fingerprint, -1)
		c.addUsage(to.Fingerprint, +1)
	}
}

// addUsage adds to a fingerprint's number of values. It ignores the zero Record's empty fingerprint.
func (c *commit) addUsage(fingerprint string, delta int64) {
	if fingerprint == "" {
		return
	}
	count := c.number(c.get(usageBucket, fingerprint)) + delta
	if count <= 0 { // A damaged record can name a fingerprint that no value has.
		c.delete(usageBucket, []byte(fingerprint))
	} else {
		c.put(usageBucket, []byte(fingerprint), encodeInt(count))
	}
}
