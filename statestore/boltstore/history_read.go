package boltstore

import (
	"context"

	"github.com/statestored/statestored/internal/storage"
)

func (e *engine) History(_ context.Context, index int, read storage.HistoryRead) (page storage.HistoryPage, err error) {
	err = e.view(index, func(p *partition) {
		page = storage.HistoryPage{Now: p.now}
		if read.From == 0 {
			page.Present = storage.ReadRecord(p.get(valuesBucket, read.Topic.String())).Clone()
			p.sawExpired = page.Present.Exists() && !page.Present.LiveAt(p.now)
		}
		if p.hasHistories() && read.Keep.KeepsAny() {
			p.history(read.Topic.String()).read(read, &page)
		}
	})
	return page, err
}

// read completes a page that has the topic's value, if it has one and the page may start with it.
func (h *history) read(read storage.HistoryRead, page *storage.HistoryPage) {
	cutoff := read.Keep.Cutoff(h.now)
	if read.From == 0 && !page.Present.Exists() && !h.isTombstoneTooOld(cutoff) {
		page.Present = storage.ReadRecord(h.tombstone).Clone()
		page.IsTombstone = h.tombstone != nil
	}
	oldest := h.oldestWithin(read.Keep)
	below := int64(summaryPlace)
	if read.From != 0 {
		below = read.From + 1
	} else if read.At != 0 {
		if place := h.firstReplacedAfter(read.At); place != summaryPlace {
			below = place + 1
			page.Present = storage.Record{}
			page.IsTombstone = false
		}
	}

	count, size := 0, page.Present.Size()
	if page.Present.Exists() {
		count++
	}
	for place, stored := range h.newestFirst(below) {
		if place < oldest {
			return
		}
		change := storage.ReadPastChange(stored)
		if isFull := count >= read.Limit || size >= read.MaxBytes; isFull && change.ReplacedBy != 0 {
			page.Next = place
			return
		}
		change.Record = change.Record.Clone()
		page.Past = append(page.Past, change)
		count++
		size += len(stored)
	}
}

// isTombstoneTooOld is false for a damaged tombstone, which must be reported.
func (h *history) isTombstoneTooOld(cutoff int64) bool {
	tombstone := storage.ReadRecord(h.tombstone)
	return tombstone.Revision != 0 && tombstone.StoredAt <= cutoff
}

// oldestWithin returns the lowest place that the limits allow a past change to have.
func (h *history) oldestWithin(keep storage.HistoryLimits) int64 {
	oldest := int64(0)
	if keep.Age > 0 {
		oldest = h.firstReplacedAfter(keep.Cutoff(h.now))
	}
	if h.count <= int64(keep.MaxPast()) {
		return oldest
	}
	newer := 0
	for place := range h.newestFirst(summaryPlace) {
		if newer == keep.MaxPast() {
			return max(oldest, place+1)
		}
		newer++
	}
	return oldest
}

// firstReplacedAfter returns the place of the oldest change that was replaced after a time, or summaryPlace.
func (h *history) firstReplacedAfter(millis int64) int64 {
	// The keys have revisions and not times, so this is a binary search among all revisions.
	low, high := int64(1), int64(1<<53)
	for low < high {
		middle := low + (high-low)/2
		if h.replacedAtFrom(middle) > millis {
			high = middle
		} else {
			low = middle + 1
		}
	}
	for place := range h.oldestFirst(low) {
		return place
	}
	return summaryPlace
}

// replacedAtFrom returns the ReplacedAt of the first change from a place on whose header is sound, or storage.Never.
func (h *history) replacedAtFrom(place int64) int64 {
	for _, stored := range h.oldestFirst(place) {
		if header, _, ok := storage.CutPastHeader(stored); ok {
			return header.ReplacedAt
		}
	}
	return storage.Never
}

func (e *engine) HistoryTopics(_ context.Context, index int, after string, limit int) (topics []string, err error) {
	err = e.view(index, func(p *partition) {
		if !p.hasHistories() {
			return
		}
		cursor := p.bucket(historyBucket).Cursor()
		// A topic's keys go on with a zero byte, so they are all below the topic and a byte 1.
		for len(topics) < limit {
			key, _ := cursor.Seek([]byte(after + "\x01"))
			if key == nil {
				return
			}
			topic, _, _ := splitHistoryKey(key)
			after = string(topic)
			topics = append(topics, after)
		}
	})
	return topics, err
}

// UnlistedHistories finds nothing, because HistoryTopics reads the histories themselves and not an index.
func (e *engine) UnlistedHistories(context.Context, int, []string) ([]string, error) { return nil, nil }
