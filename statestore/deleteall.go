package statestore

import (
	"context"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// DeleteOptions say what DeleteAll removes.
type DeleteOptions struct {
	// Match selects the topics. It is required: to delete everything, give the pattern ">".
	Match topicpath.Pattern
	// Where, if set, deletes only the values for which an expression is true, as in ListOptions.
	// A value that is replaced after it was tested stays, and so does one that cannot be read.
	Where string
	// As is the schema in which Where sees each value, as in ListOptions. It needs a Where.
	As string
	// DryRun counts the values, and deletes none.
	DryRun bool
}

// DeleteAll deletes the values that match a pattern, and returns how many it deleted.
//
// It is not atomic. A topic that is put meanwhile may stay, and after an error some values
// may be gone. It is safe to repeat. Through a server, it skips the topics that the
// caller's token may not delete, and with Where also those that it may not read.
func (s *Store) DeleteAll(ctx context.Context, opts DeleteOptions) (deleted int, err error) {
	if !opts.Match.IsValid() {
		return 0, errcode.InvalidRequest.Errorf("deleting needs a pattern; to delete everything, give >")
	}
	allowed, err := s.policy.Deletable(opts.Match)
	if err != nil {
		return 0, err
	}
	if err := s.tenant.Registry.Refresh(ctx); err != nil { // for the topics' producers
		return 0, err
	}
	if opts.Where != "" {
		if _, err := s.policy.Readable(opts.Match); err != nil {
			return 0, err
		}
	}
	f, err := s.compileFilter(ctx, filterSpec{where: opts.Where, as: opts.As, match: opts.Match, now: time.Now()})
	if err != nil {
		return 0, err
	}

	query := s.tenant.Query(opts.Match).Limit(allowed)
	pages := storage.Scan{Limit: storage.MaxCommitOps, Records: f != nil, MaxBytes: scan.BulkBytes}
	err = query.Walk(ctx, pages, func(r scan.Range, page storage.ScanResult) (err error) {
		var n int
		if f != nil {
			n, err = s.deletePassing(ctx, page.Items, f, opts.DryRun)
		} else {
			n, err = s.deletePage(ctx, s.tenant.Partitions[r.Partition], page.Items, opts.DryRun)
		}
		deleted += n
		return err
	})
	if err != nil && deleted > 0 && !opts.DryRun {
		// The cause is not wrapped, because its code could say that nothing was written.
		err = errcode.OutcomeUnknown.Errorf("only %d values are known to be deleted; repeat the request: %v", deleted, err)
	}
	return deleted, err
}

func (s *Store) deletePage(ctx context.Context, p *tenant.Partition, items []storage.Item, dryRun bool) (int, error) {
	registry := s.tenant.Rules.Current()
	topics := slices.DeleteFunc(scan.Topics(items), func(topic topicpath.Topic) bool {
		return s.policy.CheckDelete(registry.ForTopic(topic)) != nil
	})
	if dryRun {
		return len(topics), nil
	}

	results, err := p.DeleteAll(ctx, s.policy.Actor(), topics)
	deleted := 0
	for _, result := range results {
		if result.Existed {
			deleted++
		}
	}
	return deleted, err
}
