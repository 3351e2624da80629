package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/storage"
)

// read scans one range, starting after a topic. scan holds the caller's limits and filters.
//
// The keys in the result are topics, whichever index they came from. If scan.Group is
// set, an item may stand for a whole group of topics; see groupKey. Any key of the
// result, and its Resume, can be the after of the next call.
func (q *Query) read(ctx context.Context, r Range, scan storage.Scan, after string) (storage.ScanResult, error) {
	part := &q.parts[r.part]
	scan.Index = r.index
	scan.Prefix = r.keyPrefix + part.prefix
	scan.After = r.keyPrefix + after
	if !part.isPrefix() {
		scan.Match = part.pattern
		scan.ViaShapes = part.needsManyShapes()
	}
	// A part that starts deeper than the query lies within a single group, so its first
	// topic says all that there is to say.
	isOneGroup := scan.Group != "" && part.prefix != q.whole.prefix
	if isOneGroup {
		scan.Limit = 1
	}

	result, err := q.engine.Scan(ctx, r.Partition, scan)
	if err != nil {
		return storage.ScanResult{}, err
	}
	if isOneGroup && len(result.Items) > 0 {
		result.Resume = ""
	}
	result.Resume = strings.TrimPrefix(result.Resume, r.keyPrefix)
	for i := range result.Items {
		item := &result.Items[i]
		item.Key = item.Key[len(r.keyPrefix):]
		if scan.Group != "" {
			item.Key = groupKey(item.Key, q.whole.prefix, scan.Group)
		}
	}
	if scan.Group == "" {
		result.Items = q.keepOwn(r, result.Items)
	}
	return result, nil
}

// groupKey returns the key that stands for a topic's group. It sorts after every topic of
// that group. With the prefix "Site." and the separator ".", the key of Site.berlin.Name
// is "Site.berlin.\xff". A topic with no separator after the prefix is its own key.
func groupKey(topic, prefix, separator string) string {
	segment, _, found := strings.Cut(topic[len(prefix):], separator)
	if !found {
		return topic
	}
	return prefix + segment + separator + storage.AfterAll
}

// keepOwn drops the items whose keys are damaged, those that an earlier part returns too, and those that
// are not visible.
func (q *Query) keepOwn(r Range, items []storage.Item) []storage.Item {
	return slices.DeleteFunc(items, func(item storage.Item) bool {
		topic, err := storage.ParseTopic(item.Key)
		if err != nil {
			q.damagedKey(item.Key)
			return true
		}
		if r.part == 0 && q.visible == nil {
			return false
		}
		isHidden := q.visible != nil && !q.visible.Has(topic)
		return isHidden || q.partOf(topic) != r.part
	})
}

// readForCursor is read, for a Resume that may end up in a client's cursor.
//
// An engine resumes after the last key that it examined, which may be a topic that the
// caller must not learn of. So if the query hides topics, Resume is a key that was returned.
func (q *Query) readForCursor(
	ctx context.Context, r Range, scan storage.Scan, after string,
) (storage.ScanResult, error) {
	for {
		result, err := q.read(ctx, r, scan, after)
		if err != nil || result.Resume == "" || !q.hidesTopics {
			return result, err
		}
		if n := len(result.Items); n > 0 {
			result.Resume = result.Items[n-1].Key
			return result, nil
		}
		after = result.Resume
	}
}
