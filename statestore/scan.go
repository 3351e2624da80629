package statestore

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/statestored/statestored/internal/storage"
)

const (
	// maxRounds bounds the scans of one page whose matches are rare.
	maxRounds = 32
	// maxScans bounds the scans that one page runs at once.
	maxScans = 8
)

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(maxScans)
	for i := range n {
		g.Go(func() error { return do(ctx, i) })
	}
	return g.Wait()
}

// scan reads one source after a topic. The keys in its result are topics, and
// a group's key is its common start and AfterAll, so that any key can serve as after.
func (q *query) scan(ctx context.Context, src source, scan storage.Scan, after string) (storage.ScanResult, error) {
	part := &q.parts[src.part]
	scan.Index, scan.Prefix, scan.After = src.index, src.head+part.prefix, src.head+after
	if part.prefix+">" != part.pattern.String() {
		scan.Match = part.pattern
	}
	oneGroup := scan.Group != "" && part.prefix != q.prefix
	if oneGroup {
		scan.Limit = 1
	}
	result, err := q.tenant.engine.Scan(ctx, src.partition, scan)
	if oneGroup && len(result.Items) > 0 {
		result.Resume = ""
	}
	result.Resume = strings.TrimPrefix(result.Resume, src.head)
	for i := range result.Items {
		key := result.Items[i].Key[len(src.head):]
		if end := strings.Index(key[len(q.prefix):], scan.Group); scan.Group != "" && end >= 0 {
			key = key[:len(q.prefix)+end+len(scan.Group)] + storage.AfterAll
		}
		result.Items[i].Key = key
	}
	if scan.Group == "" && (src.part > 0 || q.visible != nil) {
		result.Items = slices.DeleteFunc(result.Items, func(item storage.Item) bool {
			topic, err := storage.ParseTopic(item.Key)
			return err == nil && (q.partOf(topic) != src.part || q.visible != nil && !q.visible.Has(topic))
		})
	}
	return result, err
}

// scanToShow is scan for a Resume that the caller may get in a cursor. If some
// topics are hidden, that is the key of an item rather than the last one examined.
func (q *query) scanToShow(ctx context.Context, src source, scan storage.Scan, after string) (storage.ScanResult, error) {
	for {
		result, err := q.scan(ctx, src, scan, after)
		if after = result.Resume; err != nil || after == "" || !q.hidden {
			return result, err
		}
		if n := len(result.Items); n > 0 {
			result.Resume = result.Items[n-1].Key
			return result, nil
		}
	}
}

// all visits every page of every source.
func (q *query) all(ctx context.Context, scan storage.Scan, visit func(source, storage.ScanResult) error) error {
	sources, err := q.sources(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, src := range sources {
		page, err := q.scan(ctx, src, scan, "")
		for err == nil && page.Resume != "" {
			// The next page is read while this one is visited.
			var next storage.ScanResult
			read := make(chan error, 1)
			go func(after string) {
				var err error
				next, err = q.scan(ctx, src, scan, after)
				read <- err
			}(page.Resume)
			if err := visit(src, page); err != nil {
				return err
			}
			err = <-read
			page = next
		}
		if err == nil {
			err = visit(src, page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather merges the sources after a topic until it has the wanted number of
// hits, or more. It returns where to go on, or "" if nothing follows the hits.
func (q *query) gather(ctx context.Context, sources []source, scan storage.Scan, after string, wanted int) (hits []storage.Item, resume string, err error) {
	for round, size := 1, 0; ; round++ {
		// Sources seldom interleave evenly, so each round asks for more.
		scan.Limit = min(wanted-len(hits), (wanted/max(len(sources), 1)+8)<<min(round, 10))
		results := make([]storage.ScanResult, len(sources))
		if err := inParallel(ctx, len(sources), func(ctx context.Context, i int) (err error) {
			results[i], err = q.scanToShow(ctx, sources[i], scan, after)
			return err
		}); err != nil {
			return nil, "", err
		}
		var merged []storage.Item
		merged, after = merge(results)
		for _, hit := range merged {
			size += hit.Size
		}
		hits = append(hits, merged...)
		oneInstant := q.oneRoot && scan.Records
		if after == "" || len(hits) >= wanted || scan.Records && size >= scan.MaxBytes || oneInstant || round == maxRounds {
			return hits, after, nil
		}
	}
}

// merge returns the hits up to the frontier: the first place at which a source
// stopped early, beyond which that one may hold more. Without one it is "".
func merge(results []storage.ScanResult) (hits []storage.Item, frontier string) {
	for _, r := range results {
		hits = append(hits, r.Items...)
		if r.Resume != "" && (frontier == "" || r.Resume < frontier) {
			frontier = r.Resume
		}
	}
	hits = slices.DeleteFunc(hits, func(hit storage.Item) bool { return frontier != "" && hit.Key > frontier })
	slices.SortFunc(hits, func(a, b storage.Item) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(hits, func(a, b storage.Item) bool { return a.Key == b.Key }), frontier
}
