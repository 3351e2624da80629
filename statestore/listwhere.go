package statestore

import (
	"context"
	"time"

	"github.com/statestored/statestored/internal/store/scan"
)

// maxExaminedForPage is the most values that one page of a filtered listing examines.
const maxExaminedForPage = 10_000

// findPage returns the items for one page of a listing, with their records.
func (s *Store) findPage(
	ctx context.Context, query *scan.Query, req scan.PageRequest, opts ListOptions,
) (scan.Page, error) {
	if opts.Where == "" {
		return s.scanPage(ctx, query, req)
	}
	f, err := s.compileFilter(ctx, filterSpec{
		where: opts.Where, as: opts.As, match: query.Pattern(), fingerprints: req.Fingerprints, now: time.Now(),
	})
	if err != nil {
		return scan.Page{}, err
	}
	return s.filteredPage(ctx, query, req, f)
}

// scanPage returns one page of a query, with the records of its items.
func (s *Store) scanPage(ctx context.Context, query *scan.Query, req scan.PageRequest) (scan.Page, error) {
	page, err := query.Page(ctx, req)
	if err == nil && !page.HasRecords {
		err = s.tenant.FetchRecords(ctx, page.Items)
	}
	return page, err
}

// filteredPage is scanPage without the values that a filter leaves out. It keeps those that cannot be read,
// so that the listing can name them. req.MaxBytes bounds all the values that it examines.
func (s *Store) filteredPage(
	ctx context.Context, query *scan.Query, req scan.PageRequest, f *filter,
) (scan.Page, error) {
	wanted := req.Limit
	// A page within one root entity promises to show one instant, so it gets one scan.
	if query.IsOneRoot() {
		req.Limit = MaxPageEntries
	}
	limit := newWorkLimit(maxExaminedForPage)
	var page scan.Page
	for {
		candidates, err := s.scanPage(ctx, query, req)
		if err != nil {
			return scan.Page{}, err
		}
		page.Resume = candidates.Resume
		for i, item := range candidates.Items {
			if isStillListed(item.Record, req.Fingerprints) {
				found, err := s.examine(ctx, item, f)
				if err != nil {
					return scan.Page{}, err
				}
				if found != valueLeftOut {
					page.Items = append(page.Items, item)
				}
			}
			req.MaxBytes -= item.Size
			limit.examined++
			hasMore := i < len(candidates.Items)-1
			if hasMore && (len(page.Items) == wanted || limit.isReached()) {
				page.Resume = item.Key
				return page, nil
			}
		}
		isFull := len(page.Items) == wanted || req.MaxBytes <= 0
		if page.Resume == "" || isFull || limit.isReached() || query.IsOneRoot() {
			return page, nil
		}
		req.After = page.Resume
		req.Limit = min(4*req.Limit, MaxPageEntries) // Matches are rarer than hoped, so read more at a time.
	}
}
