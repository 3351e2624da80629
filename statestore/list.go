package statestore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/topicpath"
)

const defaultPageEntries = 100

// ListOptions ask for one page of a listing. The zero value asks for the first page of all topics.
type ListOptions struct {
	// Match selects topics. The zero pattern selects all of them.
	Match topicpath.Pattern
	// Type, if set, selects the values of a type, such as Reading, or of one of its
	// majors, such as Reading_v1.
	Type string
	// Fingerprint, if valid, selects the values that one schema wrote.
	Fingerprint fingerprint.Fingerprint
	// Where, if set, selects the values for which a CEL expression is true, such as "value.percent < 20".
	// It sees value, topic, ids, producer, produced_at, stored_at and now. value is read as As says, or
	// else as the newest minor of its major. An expression that fits no schema in question is ErrInvalidExpression.
	Where string
	// Limit is the most entries in the page, up to MaxPageEntries. 0 stands for 100.
	Limit int
	// Cursor is the Next of the page before, or "" for the first page.
	// Match, Type, Fingerprint and Where must be the same for all pages.
	Cursor string
	// OmitPayloads leaves the Payload of every envelope empty.
	OmitPayloads bool
	// As, if set, rewrites each value for a reader's schema. [Store.As] lists its forms. A value on
	// which a conversion fails is named in Page.Unreadable. If the reader's schema cannot read the
	// writer's at all, as without a conversion, the listing fails.
	As string
}

// A Page is part of a listing.
type Page struct {
	// Entries are in byte order of their topics.
	Entries []Entry
	// Next is the next page's Cursor, or "" on the last page. Go on until it is "": a page
	// before the last can be short, even empty, if its values are large or its matches rare.
	Next string
	// Damaged names the topics that the page leaves out because their values are damaged. They count
	// towards the Limit. A damaged value's type is not known, so it may not be of the Type asked for.
	Damaged []topicpath.Topic
	// Unreadable names the values that the page leaves out because a conversion failed on them.
	// They count towards the Limit.
	Unreadable []Unreadable
}

// List returns one page of the values that match. Over all pages, a topic that holds a
// value throughout is neither missed nor repeated. If the pattern stays within one root
// entity, as Site.berlin.> does, each page shows one instant.
func (s *Store) List(ctx context.Context, opts ListOptions) (Page, error) {
	limit, err := pageLimit(opts.Limit)
	if err != nil {
		return Page{}, err
	}
	query, err := s.readableQuery(opts.Match)
	if err != nil {
		return Page{}, err
	}
	resolver, err := s.As(ctx, opts.As)
	if err != nil {
		return Page{}, err
	}
	selection := query.Pattern().String() + " " + opts.Type + " " + opts.Fingerprint.String()
	if opts.Where != "" {
		selection += " " + opts.Where
	}
	after, err := cursor.Decode(selection, opts.Cursor)
	if err != nil {
		return Page{}, err
	}
	fingerprints, err := s.listedFingerprints(ctx, opts)
	if err != nil {
		return Page{}, err
	}
	req := scan.PageRequest{After: after, Fingerprints: fingerprints, Limit: limit, MaxBytes: MaxPageBytes}
	found, err := s.findPage(ctx, query, req, opts)
	if err != nil {
		return Page{}, err
	}

	page := Page{Entries: make([]Entry, 0, len(found.Items)), Next: cursor.Encode(selection, found.Resume)}
	size := 0
	for i, item := range found.Items {
		if size > MaxPageBytes { // The scan bounds the stored values, but rewriting can make them grow.
			page.Next = cursor.Encode(selection, found.Items[i-1].Key)
			break
		}
		if !isStillListed(item.Record, fingerprints) {
			continue
		}
		put, err := s.tenant.DecodeItem(ctx, item)
		if err != nil {
			return Page{}, err
		}
		entry := Entry(put.Value)
		topic := entry.Envelope.Topic
		if put.Damage != nil {
			page.Damaged = append(page.Damaged, topic)
			continue
		}
		err = resolver.resolveListed(ctx, &entry, opts.Where != "")
		if errors.Is(err, errConversionFailed) {
			page.Unreadable = append(page.Unreadable, Unreadable{Topic: topic, Revision: entry.Revision, Cause: err})
			continue
		}
		if err != nil {
			return Page{}, err
		}
		if opts.OmitPayloads {
			entry.Envelope.Payload = nil
		}
		size += len(entry.Envelope.Payload)
		page.Entries = append(page.Entries, entry)
	}
	return page, nil
}

// isStillListed reports whether a record belongs in a listing. One that was fetched after
// the scan may have been deleted since, or replaced by a value of another schema.
func isStillListed(record storage.Record, fingerprints []string) bool {
	return record.Exists() && record.MayHaveFingerprint(fingerprints)
}

// pageLimit checks the Limit of a request for a page, and applies its default.
func pageLimit(limit int) (int, error) {
	if limit < 0 || limit > MaxPageEntries {
		return 0, errcode.InvalidRequest.Errorf("limit must be from 1 to %d, not %d", MaxPageEntries, limit)
	}
	return cmp.Or(limit, defaultPageEntries), nil
}

// readableQuery returns the query for those topics of a pattern that the caller may read.
func (s *Store) readableQuery(pattern topicpath.Pattern) (*scan.Query, error) {
	query := s.tenant.Query(pattern)
	allowed, err := s.policy.Readable(query.Pattern())
	if err != nil {
		return nil, err
	}
	return query.Limit(allowed), nil
}

// listedFingerprints returns the fingerprints that a listing selects, as an engine stores
// them. It returns nil if the listing takes values of any schema.
func (s *Store) listedFingerprints(ctx context.Context, opts ListOptions) ([]string, error) {
	var ofType []fingerprint.Fingerprint
	if opts.Type != "" {
		var err error
		ofType, err = s.tenant.Rules.Fingerprints(ctx, opts.Type)
		if err != nil {
			return nil, err
		}
	}
	if !opts.Fingerprint.IsValid() {
		var texts []string
		for _, fp := range ofType {
			texts = append(texts, fp.String())
		}
		return texts, nil
	}

	schema, err := s.Schema(ctx, opts.Fingerprint)
	if err != nil {
		return nil, err
	}
	if opts.Type != "" && !slices.Contains(ofType, opts.Fingerprint) {
		return nil, errcode.InvalidRequest.Errorf("the fingerprint %s is that of %s, not of %s; give only one of them",
			opts.Fingerprint, schema, opts.Type)
	}
	return []string{opts.Fingerprint.String()}, nil
}
