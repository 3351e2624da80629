package statestore

import (
	"context"

	"github.com/statestored/statestored/internal/store/backup"
)

// RepairOptions say what to repair. The zero value mends the store's own tenant, and removes nothing.
type RepairOptions struct {
	// AllTenants repairs every tenant of the storage.
	AllTenants bool
	// Save is called with damaged data before that is removed, and should put it on a disk before it returns.
	// If it fails, the data stays and the repair ends. If Save is nil, damaged data stays where it is.
	Save func([]DamagedData) error
	// Progress, if set, is called now and then with the number of values checked so far.
	Progress func(values int64)
}

// DamagedData is a record, a change in a history, a dead letter or a copy of the registry that cannot be used.
type DamagedData struct {
	Tenant string
	// Topic is the name under which the data was stored. It is empty for a copy of the registry.
	Topic string
	// Subscription is set for a dead letter.
	Subscription string
	// Problem says what is wrong.
	Problem string
	// Data is the stored form. It is empty if only the topic's name was left.
	Data []byte
}

// A RepairReport counts what Repair has changed. It is zero for a sound store.
type RepairReport struct {
	// Mended counts the entries of indexes, expiry sets, counters and queues that were put right.
	Mended int64
	// Removed counts the damaged values that were removed, from topics, histories and dead letters.
	Removed int64
}

// Repair rebuilds what can be derived from the values: the indexes, the expiry sets, the usage counters
// and the order of the queues. It removes damaged records after it has passed them to opts.Save.
// Watchers and subscriptions see such a removal as an expiry.
//
// Writes may go on meanwhile, and a value that replaces a damaged one is never removed. Repair is safe to
// interrupt and to repeat, but run only one at a time. Call [Store.Verify] to learn whether faults remain.
func (s *Store) Repair(ctx context.Context, opts RepairOptions) (RepairReport, error) {
	repairer := backup.Repairer{Progress: opts.Progress}
	if opts.Save != nil {
		repairer.Save = func(found []backup.DamagedData) error {
			damaged := make([]DamagedData, len(found))
			for i := range found {
				damaged[i] = DamagedData(found[i])
			}
			return opts.Save(damaged)
		}
	}
	err := s.eachTenant(ctx, opts.AllTenants, repairer.Repair)
	return RepairReport(repairer.Report), err
}
