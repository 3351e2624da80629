package statestore

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

const (
	// maxShapes is how many shapes a pattern may span before reading the index
	// by topic is taken to be cheaper than merging them.
	maxShapes = 256
	// maxRounds bounds the scans of one page whose matches are rare.
	maxRounds = 32
	// maxScans bounds the scans that one page runs at once.
	maxScans = 8
)

// A query plans the reading of a pattern.
//
//	Site.1.>                   topics that start with "Site.1."
//	Site.*.Sensor.*.Reading    the shape Site.Sensor.Reading, in each partition
//	*.*.Alarm                  each shape that fits, merged
//	Site.1.*.*.Alarm           topics that start with "Site.1.", filtered
//
// A pattern within one root entity always has one source, so that one scan, and
// thus one instant, makes its page.
type query struct {
	engine     storage.Engine
	pattern    topicpath.Pattern
	prefix     string   // the text before the first wildcard
	names      []string // the segments at kinds and attributes, with a final ">" if there is one
	oneRoot    bool
	partitions []int
}

// A source is a range of one index in one partition. Its keys are topics after a head.
type source struct {
	partition int
	index     storage.Index
	head      string
}

func (s *Store) newQuery(pattern topicpath.Pattern) *query {
	if !pattern.IsValid() {
		pattern = topicpath.MustParsePattern(">")
	}
	q := &query{engine: s.engine, pattern: pattern, prefix: pattern.String()}
	if i := strings.IndexAny(q.prefix, "*>"); i >= 0 {
		q.prefix = q.prefix[:i]
	}
	segments := strings.Split(pattern.String(), ".")
	for i, segment := range segments {
		if i%2 == 0 || segment == ">" {
			q.names = append(q.names, segment)
		}
	}
	if root, err := topicpath.ParseEntity(strings.Join(segments[:min(2, len(segments))], ".")); err == nil {
		q.oneRoot, q.partitions = true, []int{storage.PartitionOf(root, len(s.partitions))}
		return q
	}
	for i := range s.partitions {
		q.partitions = append(q.partitions, i)
	}
	return q
}

func (q *query) sources(ctx context.Context) ([]source, error) {
	shape := strings.Join(q.names, ".")
	wildcard := strings.IndexAny(shape, "*>")
	found := make([][]source, len(q.partitions))
	err := inParallel(ctx, len(q.partitions), func(ctx context.Context, i int) (err error) {
		switch p := q.partitions[i]; {
		case wildcard < 0:
			found[i] = []source{{p, storage.ByShape, shape + storage.ShapeEnd}}
		case q.oneRoot || q.prefix+">" == q.pattern.String():
			found[i] = []source{{p, storage.ByTopic, ""}}
		default:
			found[i], err = q.shapeSources(ctx, p, shape[:wildcard])
		}
		return err
	})
	return slices.Concat(found...), err
}

// shapeSources returns a source for each of a partition's shapes that fits.
func (q *query) shapeSources(ctx context.Context, partition int, prefix string) (sources []source, err error) {
	shapes, err := q.engine.Scan(ctx, partition, storage.Scan{Index: storage.ByShape, Prefix: prefix, Group: storage.ShapeEnd, Limit: maxShapes})
	if shapes.Resume != "" {
		return []source{{partition, storage.ByTopic, ""}}, err
	}
	for _, item := range shapes.Items {
		if shape, _, _ := strings.Cut(item.Key, storage.ShapeEnd); q.fits(strings.Split(shape, ".")) {
			sources = append(sources, source{partition, storage.ByShape, shape + storage.ShapeEnd})
		}
	}
	return sources, err
}

// fits reports whether topics with these kinds and attribute can match.
func (q *query) fits(shape []string) bool {
	for i, name := range q.names {
		if i == len(shape) || name != shape[i] && name != "*" {
			return name == ">" && i < len(shape)
		}
	}
	return len(shape) == len(q.names)
}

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
	scan.Index, scan.Prefix, scan.After = src.index, src.head+q.prefix, src.head+after
	result, err := q.engine.Scan(ctx, src.partition, scan)
	result.Resume = strings.TrimPrefix(result.Resume, src.head)
	for i := range result.Items {
		key := result.Items[i].Key[len(src.head):]
		if end := strings.Index(key[len(q.prefix):], scan.Group); scan.Group != "" && end >= 0 {
			key = key[:len(q.prefix)+end+len(scan.Group)] + storage.AfterAll
		}
		result.Items[i].Key = key
	}
	return result, err
}

// each visits the pages of one source.
func (q *query) each(ctx context.Context, src source, scan storage.Scan, visit func(storage.ScanResult) error) error {
	for after := ""; ; {
		page, err := q.scan(ctx, src, scan, after)
		if err == nil {
			err = visit(page)
		}
		if after = page.Resume; err != nil || after == "" {
			return err
		}
	}
}

// gather merges the sources after a topic until it has the wanted number of
// hits, or more. It returns where to go on, or "" if nothing follows the hits.
func (q *query) gather(ctx context.Context, sources []source, scan storage.Scan, after string, wanted int) (hits []storage.Item, resume string, err error) {
	for round, size := 1, 0; ; round++ {
		// Sources seldom interleave evenly, so each round asks for more.
		scan.Limit = min(wanted-len(hits), (wanted/max(len(sources), 1)+8)<<min(round, 10))
		results := make([]storage.ScanResult, len(sources))
		if err := inParallel(ctx, len(sources), func(ctx context.Context, i int) (err error) {
			results[i], err = q.scan(ctx, sources[i], scan, after)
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
