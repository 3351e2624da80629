package statestore

import (
	"cmp"
	"context"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

const defaultPageEntries = 100

// ListOptions ask for one page of a listing.
type ListOptions struct {
	// Match selects topics; all of them if it is zero.
	Match topicpath.Pattern
	// Limit is the most entries, up to MaxPageEntries; 100 if 0.
	Limit int
	// Cursor is the Next of the page before, for the same Match.
	Cursor string
	// OmitPayloads leaves every Payload empty.
	OmitPayloads bool
}

// A Page is part of a listing, in byte order of topic.
type Page struct {
	Entries []Entry
	// Next is the next page's Cursor, or "" on the last page. A page that is not
	// the last can be short, even empty, if it was large or its matches are rare.
	Next string
}

func pageLimit(limit int) (int, error) {
	if limit < 0 || limit > MaxPageEntries {
		return 0, errcode.InvalidRequest.Errorf("limit must be from 1 to %d, not %d", MaxPageEntries, limit)
	}
	return cmp.Or(limit, defaultPageEntries), nil
}

// List returns a page of the topics that match. Across pages, no topic that
// exists throughout is missed or repeated. If the pattern stays within one root
// entity, each page is one instant's view.
func (s *Store) List(ctx context.Context, opts ListOptions) (Page, error) {
	limit, err := pageLimit(opts.Limit)
	if err != nil {
		return Page{}, err
	}
	q := s.newQuery(opts.Match)
	after, err := decodeCursor(q.pattern.String(), opts.Cursor)
	if err != nil {
		return Page{}, err
	}
	sources, err := q.sources(ctx)
	if err != nil {
		return Page{}, err
	}
	// With several sources, most of what each returns loses the merge, so records
	// are fetched afterwards, for the winners only.
	scan := storage.Scan{Match: q.pattern, Records: len(sources) == 1, MaxBytes: MaxPageBytes}
	hits, resume, err := q.gather(ctx, sources, scan, after, limit+1)
	if err != nil {
		return Page{}, err
	}
	size := 0
	for i, hit := range hits {
		if size += hit.Size; i == limit || i > 0 && size > MaxPageBytes {
			hits, resume = hits[:i], hits[i-1].Key
			break
		}
	}
	page := Page{Next: encodeCursor(q.pattern.String(), resume)}
	page.Entries, err = s.entries(ctx, hits, !scan.Records)
	for i := 0; i < len(page.Entries) && opts.OmitPayloads; i++ {
		page.Entries[i].Envelope.Payload = nil
	}
	return page, err
}

func topicsOf(hits []storage.Item) (topics []topicpath.Topic, err error) {
	topics = make([]topicpath.Topic, len(hits))
	for i := 0; i < len(hits) && err == nil; i++ {
		topics[i], err = storage.ParseTopic(hits[i].Key)
	}
	return topics, err
}

// entries decodes the hits' records. If it has to fetch them, it leaves out
// those that have gone since.
func (s *Store) entries(ctx context.Context, hits []storage.Item, fetch bool) ([]Entry, error) {
	topics, err := topicsOf(hits)
	if err != nil {
		return nil, err
	}
	var fetches []*readCall
	if fetch {
		fetches = s.startReads(ctx, topics)
	}
	entries := make([]Entry, 0, len(hits))
	for i, hit := range hits {
		if fetch {
			if hit.Record, err = fetches[i].Wait(ctx); err != nil {
				return nil, queueError(err)
			}
		}
		if hit.Record.Revision == 0 {
			continue
		}
		entry, err := s.entry(ctx, topics[i], hit.Record)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// TreeOptions ask for one page of the segments below a place.
type TreeOptions struct {
	// Under is the start of a topic, such as Site or Site.berlin; "" for the top.
	Under  string
	Limit  int
	Cursor string
}

// A TreePage is part of the segments below a place, in the order of their topics.
type TreePage struct {
	Children []Child `json:"children"`
	Next     string  `json:"next,omitempty"` // as in Page
}

// A Child is one segment below a place. One name can be both an attribute and a kind.
type Child struct {
	Segment     string `json:"segment"`
	Path        string `json:"path"`         // the place and the segment
	HasValue    bool   `json:"has_value"`    // Path is a topic that holds a value
	HasChildren bool   `json:"has_children"` // longer topics start with Path
}

// Tree returns a page of the next segments below a place. Its cost is that of
// the segments, however many topics lie below them.
func (s *Store) Tree(ctx context.Context, opts TreeOptions) (TreePage, error) {
	limit, err := pageLimit(opts.Limit)
	if err != nil {
		return TreePage{}, err
	}
	pattern, err := topicpath.Under(opts.Under)
	if err != nil {
		return TreePage{}, err
	}
	q := s.newQuery(pattern)
	if q.prefix+">" != pattern.String() {
		return TreePage{}, errcode.InvalidTopic.Errorf("the tree takes a place without wildcards, not %s", errcode.Quote(opts.Under))
	}
	scope := "tree " + q.prefix
	after, err := decodeCursor(scope, opts.Cursor)
	if err != nil {
		return TreePage{}, err
	}
	sources, err := q.sources(ctx)
	if err != nil {
		return TreePage{}, err
	}
	// A child is at most two hits: its own topic, and one for all below it.
	hits, resume, err := q.gather(ctx, sources, storage.Scan{Group: "."}, after, 2*limit+1)
	if err != nil {
		return TreePage{}, err
	}
	page := TreePage{Children: []Child{}}
	for i, hit := range hits {
		segment, _, below := strings.Cut(hit.Key[len(q.prefix):], ".")
		if n := len(page.Children); n == 0 || page.Children[n-1].Segment != segment {
			if n == limit {
				resume = hits[i-1].Key
				break
			}
			page.Children = append(page.Children, Child{Segment: segment, Path: q.prefix + segment})
		}
		child := &page.Children[len(page.Children)-1]
		child.HasValue, child.HasChildren = child.HasValue || !below, child.HasChildren || below
	}
	page.Next = encodeCursor(scope, resume)
	return page, nil
}
