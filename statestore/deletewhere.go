package statestore

import (
	"cmp"
	"context"
	"errors"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
)

// deletePassing deletes those of a page's values that pass a filter, and returns how many it deleted.
// Each delete requires the revision that was tested, so a value that has replaced it stays.
func (s *Store) deletePassing(ctx context.Context, items []storage.Item, f *filter, dryRun bool) (int, error) {
	registry := s.tenant.Rules.Current()
	var deletes []Op
	for _, item := range items {
		topic := scan.Topic(item)
		// The number of deleted values tells what they held, so the caller must be allowed to read them.
		if s.policy.CheckRead(topic) != nil || s.policy.CheckDelete(registry.ForTopic(topic)) != nil {
			continue
		}
		found, err := s.examine(ctx, item, f)
		if err != nil {
			return 0, err
		}
		if found == valuePasses {
			env := avroenv.Envelope{Topic: topic}
			deletes = append(deletes, Op{Action: Delete, Envelope: env, If: IfRevision(item.Record.Revision)})
		}
	}
	if dryRun || len(deletes) == 0 {
		return len(deletes), nil
	}

	deleted := 0
	var failure error
	for _, outcome := range s.applyEach(ctx, deletes, s.commitEach) {
		switch {
		case outcome.Err == nil:
			deleted++
		case !errors.Is(outcome.Err, ErrRevisionMismatch):
			failure = cmp.Or(failure, outcome.Err)
		}
	}
	return deleted, failure
}
