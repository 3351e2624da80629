package boltstore

import (
	"bytes"
	"context"
	"slices"

	"github.com/statestored/statestored/internal/storage"
)

// maxDropsPerWrite bounds the past changes that are dropped under one hold of the write lock.
const maxDropsPerWrite = 10_000

func (e *engine) UpdateHistories(
	_ context.Context, index int, hash storage.RegistryHash, updates []storage.HistoryUpdate,
) (ok bool, err error) {
	for ok = true; ok && err == nil && len(updates) > 0; {
		err = e.update(index, func(p *partition) (changed bool) {
			ok = p.registryHash() == hash
			if !ok || !p.createHistoryBuckets() {
				return false
			}
			for dropsLeft := int64(maxDropsPerWrite); dropsLeft > 0 && len(updates) > 0; {
				dropsLeft -= p.history(updates[0].Topic).update(&updates[0], dropsLeft)
				if dropsLeft > 0 {
					updates = updates[1:]
				} else { // The next write goes on with the trim.
					rest := storage.HistoryUpdate{Topic: updates[0].Topic, Keep: updates[0].Keep}
					updates = append([]storage.HistoryUpdate{rest}, updates[1:]...)
				}
			}
			return true
		})
	}
	return ok, err
}

// update makes an update, but trims no more than maxDrops changes. It returns how many it has trimmed.
func (h *history) update(u *storage.HistoryUpdate, maxDrops int64) (dropped int64) {
	h.remove(u.Remove)
	h.merge(u.Tombstone, u.Add)

	oldest := h.oldestWithin(u.Keep)
	if !u.Keep.KeepsAny() {
		oldest = summaryPlace
	}
	var places []int64
	hasPast := false
	for place := range h.oldestFirst(1) {
		hasPast = place >= oldest || int64(len(places)) == maxDrops
		if hasPast {
			break
		}
		places = append(places, place)
	}
	if !u.Keep.KeepsAny() || h.isTombstoneTooOld(u.Keep.Cutoff(h.now)) {
		h.tombstone = nil
	}
	isEmpty := !hasPast && h.tombstone == nil
	due := int64(0)
	if u.Keep.Age > 0 && !isEmpty {
		due = max(h.agesFrom(oldest)+u.Keep.Age.Milliseconds(), h.now+u.Keep.TrimInterval())
	}

	h.dropPast(places)
	h.schedule(due)
	if isEmpty {
		h.delete(historyBucket, historyKey(h.topic, summaryPlace))
	} else {
		h.saveSummary()
	}
	return int64(len(places))
}

// agesFrom returns the earliest time from which the tombstone, or a past change from a place on, counts its age.
func (h *history) agesFrom(place int64) int64 {
	earliest := min(h.now, h.replacedAtFrom(place))
	if tombstone := storage.ReadRecord(h.tombstone); tombstone.Revision != 0 {
		earliest = min(earliest, tombstone.StoredAt)
	}
	return earliest
}

// remove drops the past changes and the tombstone that have one of some stored forms.
func (h *history) remove(storedForms [][]byte) {
	if len(storedForms) == 0 {
		return
	}
	isListed := func(stored []byte) bool {
		return slices.ContainsFunc(storedForms, func(listed []byte) bool { return bytes.Equal(listed, stored) })
	}
	var places []int64
	for place, stored := range h.oldestFirst(1) {
		if isListed(stored) {
			places = append(places, place)
		}
	}
	h.dropPast(places)
	if isListed(h.tombstone) {
		h.tombstone = nil
	}
}

// merge adds a tombstone, which may be zero, and past changes. storage.HistoryUpdate says which it skips.
func (h *history) merge(tombstone storage.Record, changes []storage.PastChange) {
	if !tombstone.Exists() && len(changes) == 0 {
		return
	}
	present := h.get(valuesBucket, h.topic)
	mayBeRestored := present != nil && !tombstone.Exists()
	if present == nil {
		if tombstone.Revision > storage.ReadRecord(h.tombstone).Revision {
			h.tombstone = tombstone.Append(nil)
		}
		present = h.tombstone
	}
	presentRevision, _ := storage.GuessHeader(present)
	if mayBeRestored {
		h.dropIfInBackup(presentRevision, changes)
	}
	for _, change := range changes {
		isInOrder := present == nil || mayBeRestored || change.ReplacedBy <= presentRevision
		if isInOrder && h.entries.Get(historyKey(h.topic, change.ReplacedBy)) == nil {
			h.addPast(change.ReplacedBy, change.Append(nil))
		}
	}
}

// dropIfInBackup drops the change that a restored value has replaced, if the backup's own past has that change too.
func (h *history) dropIfInBackup(restoredRevision int64, changes []storage.PastChange) {
	var newest storage.PastChange
	for _, stored := range h.newestFirst(summaryPlace) {
		newest = storage.ReadPastChange(stored)
		break
	}
	isSame := func(change storage.PastChange) bool {
		return change.ReplacedBy <= restoredRevision && change.Record.Revision == newest.Record.Revision
	}
	if newest.ReplacedBy > restoredRevision && slices.ContainsFunc(changes, isSame) {
		h.dropPast([]int64{newest.ReplacedBy})
	}
}

// dueHistories returns up to limit of the topics that need a trim by age. strays are the due keys
// that disagree with their topics' summaries. No update would remove those.
func (p *partition) dueHistories(limit int) (topics []string, strays []timedTopic) {
	if !p.hasHistories() {
		return nil, nil
	}
	for _, due := range p.dueBy(historyExpiryBucket, p.now, limit) {
		topics = append(topics, due.topic)
		if p.history(due.topic).due != due.millis {
			strays = append(strays, due)
		}
	}
	return topics, strays
}

// firstHistoryDue returns when a topic first needs a trim by age, or storage.Never.
func (p *partition) firstHistoryDue() int64 {
	if !p.hasHistories() {
		return storage.Never
	}
	return p.firstDue(historyExpiryBucket)
}

// recountHistory is the step of Reindex for a key of the historyBucket. It makes each topic's summary
// agree with its past, and removes a damaged key.
func (p *partition) recountHistory(key []byte) (mended int64) {
	topic, place, ok := splitHistoryKey(key)
	if !ok {
		return p.keepIf(false, historyBucket, key)
	}
	h := p.history(string(topic))
	if place != summaryPlace && h.hasSummary {
		return 0
	}
	count := int64(0)
	for range h.oldestFirst(1) {
		count++
	}
	if count == h.count {
		return 0
	}
	h.count = count
	h.saveSummary()
	return 1
}

// trimmedUpToKey is in the own bucket of partition 0.
var trimmedUpToKey = []byte("history-trimmed")

func (e *engine) TrimmedUpTo(context.Context) (eventSequence int64, err error) {
	err = e.view(0, func(p *partition) { eventSequence, _, _ = cutInt(p.root.Get(trimmedUpToKey)) })
	return eventSequence, err
}

func (e *engine) SetTrimmedUpTo(_ context.Context, eventSequence int64) error {
	return e.update(0, func(p *partition) (changed bool) {
		p.keepError(p.root.Put(trimmedUpToKey, encodeInt(eventSequence)))
		return true
	})
}
