package statestore

import (
	"context"
	"fmt"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/topicpath"
)

// maxCounted is the most values that one page of a count examines.
const maxCounted = 1_000_000

// CountOptions say what to count. The zero value counts all values.
type CountOptions struct {
	// Match, Type and Where select values as they do in ListOptions.
	Match topicpath.Pattern
	Type  string
	Where string
	// As is the schema in which Where sees each value, as in ListOptions. It needs a Where.
	As string
	// Paged makes the count stop after about a second, and return what it has counted so far with a Next.
	// Without Paged, the count goes on to the end.
	Paged bool
	// Cursor is the Next of the page before, or "" to start. What is selected must be the same for all pages.
	Cursor string
}

// A Count is how many values there are.
type Count struct {
	// Count is the number of values. With Paged, it is that of one page: add up all pages.
	Count int `json:"count"`
	// Unreadable is the number of values that may or may not match, because they are damaged or a conversion
	// fails on them. They are not in Count. A count without Type and Where reads no value, and finds none of these.
	Unreadable int `json:"unreadable,omitempty"`
	// Next is the next page's Cursor, or "" at the end. It is always "" without Paged.
	Next string `json:"next,omitempty"`
}

// A Counter counts values. Both *Store and *client.Client are Counters. See [Store.Count].
type Counter interface {
	Count(ctx context.Context, opts CountOptions) (Count, error)
}

var _ Counter = (*Store)(nil)

// Count returns how many values a listing would have. It does not show one instant, but a
// topic that holds a matching value throughout is counted exactly once.
func (s *Store) Count(ctx context.Context, opts CountOptions) (Count, error) {
	if !opts.Paged {
		return s.count(ctx, opts, &workLimit{})
	}
	return s.count(ctx, opts, newWorkLimit(maxCounted))
}

func (s *Store) count(ctx context.Context, opts CountOptions, limit *workLimit) (Count, error) {
	query, err := s.readableQuery(opts.Match)
	if err != nil {
		return Count{}, err
	}
	// A position means something else under other scopes, so the selection includes what they allow.
	selection := fmt.Sprintf("count %v %q %q %q", query.Patterns(), opts.Type, opts.Where, opts.As)
	from, err := cursor.Decode(selection, opts.Cursor)
	if err != nil {
		return Count{}, err
	}
	fingerprints, err := s.listedFingerprints(ctx, ListOptions{Type: opts.Type})
	if err != nil {
		return Count{}, err
	}
	c := counting{store: s, limit: limit, readsValues: opts.Where != "" || opts.Type != ""}
	c.filter, err = s.compileFilter(ctx, filterSpec{
		where: opts.Where, as: opts.As, match: query.Pattern(), fingerprints: fingerprints, now: time.Now(),
	})
	if err != nil {
		return Count{}, err
	}

	pages := storage.Scan{
		Fingerprints: fingerprints,
		Records:      c.readsValues,
		Limit:        MaxPageEntries,
		MaxBytes:     scan.BulkBytes,
	}
	resume, err := query.WalkFrom(ctx, from, pages, func(items []storage.Item) (int, bool, error) {
		done, err := c.add(ctx, items)
		return done, limit.isReached(), err
	})
	if err != nil {
		return Count{}, err
	}
	c.total.Next = cursor.Encode(selection, resume)
	return c.total, nil
}

// A counting is a count in progress.
type counting struct {
	store       *Store
	filter      *filter
	readsValues bool
	limit       *workLimit
	total       Count
}

// add counts items until the limit is reached, and returns how many it has examined.
func (c *counting) add(ctx context.Context, items []storage.Item) (examined int, err error) {
	if !c.readsValues {
		c.total.Count += len(items)
		c.limit.examined += len(items)
		return len(items), nil
	}
	for i, item := range items {
		found, err := c.store.examine(ctx, item, c.filter)
		switch {
		case err != nil:
			return i, err
		case found == valueUnreadable:
			c.total.Unreadable++
		case found == valuePasses:
			c.total.Count++
		}
		c.limit.examined++
		if c.limit.isReached() {
			return i + 1, nil
		}
	}
	return len(items), nil
}
