package statestore

import (
	"context"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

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
	q, err := s.queryToRead(pattern)
	if err != nil {
		return TreePage{}, err
	}
	if q.prefix+">" != pattern.String() {
		return TreePage{}, errcode.InvalidTopic.Errorf("the tree takes a place without wildcards, not %s", errcode.Quote(opts.Under))
	}
	selection := "tree " + q.prefix
	after, err := decodeCursor(selection, opts.Cursor)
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
	page.Next = encodeCursor(selection, resume)
	return page, nil
}
