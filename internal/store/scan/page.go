package scan

import (
	"context"
	"strings"

	"github.com/statestored/statestored/internal/storage"
)

// A PageRequest asks for one page of a listing.
type PageRequest struct {
	// After is the Resume of the page before, or "" for the first page.
	After string
	// Fingerprints, if not empty, selects the values that were written in one of them.
	Fingerprints []string
	// Limit and MaxBytes bound the page. Its first item may exceed MaxBytes.
	Limit, MaxBytes int
}

// A Page is some of a query's topics, in byte order.
type Page struct {
	Items []storage.Item
	// HasRecords is false if the items have only their keys and sizes, so that the
	// records must still be fetched.
	HasRecords bool
	// Resume is the After of the next page, or "" if this is the last.
	Resume string
}

// Page returns one page of a listing. If the pattern stays within one root entity, the
// page has its records and shows one instant.
func (q *Query) Page(ctx context.Context, req PageRequest) (Page, error) {
	if q.whole.oneRoot && len(q.parts) > 1 {
		q = q.asOnePart()
	}
	ranges := q.ranges()
	// With several ranges, most of what each returns falls outside the page. It is then
	// cheaper to fetch the records afterwards, for the page's items only.
	page := Page{HasRecords: len(ranges) == 1}
	scan := storage.Scan{Fingerprints: req.Fingerprints, Records: page.HasRecords, MaxBytes: req.MaxBytes}
	// One item beyond the limit shows whether another page follows.
	var err error
	page.Items, page.Resume, err = q.gather(ctx, ranges, scan, req.After, req.Limit+1)
	if err != nil {
		return Page{}, err
	}

	bytes := 0
	for i, item := range page.Items {
		bytes += item.Size
		if i == req.Limit || i > 0 && bytes > req.MaxBytes {
			page.Resume = page.Items[i-1].Key
			page.Items = page.Items[:i]
			break
		}
	}
	return page, nil
}

// A Child is one segment that follows a query's prefix. statestore.Child describes its fields.
type Child struct {
	Segment     string
	Path        string
	HasValue    bool
	HasChildren bool
}

// Children returns up to limit of the segments that follow the query's prefix, without
// reading the topics below them. resume is the after of the next call, or "" at the end.
func (q *Query) Children(ctx context.Context, after string, limit int) (children []Child, resume string, err error) {
	// A child has at most two items: its own topic, and one group for all topics below it.
	items, resume, err := q.gather(ctx, q.ranges(), storage.Scan{Group: "."}, after, 2*limit+1)
	if err != nil {
		return nil, "", err
	}

	for i, item := range items {
		segment, _, isGroup := strings.Cut(item.Key[len(q.whole.prefix):], ".")
		isNewChild := len(children) == 0 || children[len(children)-1].Segment != segment
		if isNewChild && len(children) == limit {
			return children, items[i-1].Key, nil
		}
		if isNewChild {
			children = append(children, Child{Segment: segment, Path: q.whole.prefix + segment})
		}
		child := &children[len(children)-1]
		if isGroup {
			child.HasChildren = true
		} else {
			child.HasValue = true
		}
	}
	return children, resume, nil
}
