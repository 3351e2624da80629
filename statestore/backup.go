package statestore

import (
	"context"
	"io"

	"github.com/statestored/statestored/internal/store/backup"
	"github.com/statestored/statestored/internal/store/tenant"
)

// ExportOptions say what to export. The zero value exports the store's own tenant.
type ExportOptions struct {
	// AllTenants exports every tenant of the storage.
	AllTenants bool
	// Damaged, if set, is called for each thing that is too damaged to export, and the
	// export goes on without it. If Damaged is nil, damage ends the export with an error.
	Damaged func(error)
	// Progress, if set, is called now and then with the number of values written so far.
	Progress func(values int64)
}

// Export writes a backup that [Store.Import] reads, and returns the number of values in it.
// The backup has the registry with its events; each value with its envelope, revision,
// sequences and expiry; each topic's history; and each subscription's backlog and dead letters.
//
// Export runs in constant memory, and writes may go on meanwhile. Each value is then as it
// was at some moment of the export, so the backup may hold only part of a transaction.
func (s *Store) Export(ctx context.Context, w io.Writer, opts ExportOptions) (values int64, err error) {
	exporter := backup.NewExporter(w)
	exporter.Damaged = opts.Damaged
	exporter.Progress = opts.Progress
	if err := s.eachTenant(ctx, opts.AllTenants, exporter.Add); err != nil {
		return exporter.Values, err
	}
	return exporter.Values, exporter.Close()
}

// VerifyOptions say what to verify. The zero value verifies the store's own tenant.
type VerifyOptions struct {
	// AllTenants verifies every tenant of the storage.
	AllTenants bool
	// Progress, if set, is called now and then with the number of values checked so far.
	Progress func(values int64)
}

// A VerifyReport is what Verify found.
type VerifyReport struct {
	// Values counts the values that were checked.
	Values int64
	// FaultCount is 0 for a sound store. Faults describes the first hundred.
	FaultCount int64
	Faults     []string
	// Busy counts the partitions that changed while they were read. Two checks are weaker
	// for such a partition: its usage counters are compared only by their sum, and its
	// expiry set is not searched for topics that should not be in it.
	Busy int
}

// Verify checks that every value decodes, in histories too, and that the values agree with the indexes,
// expiry sets, usage counters and backlogs. It repairs no value, and writes may go on
// meanwhile. Faults are in the report: an error means only that Verify could not finish.
func (s *Store) Verify(ctx context.Context, opts VerifyOptions) (VerifyReport, error) {
	verifier := backup.Verifier{Progress: opts.Progress}
	err := s.eachTenant(ctx, opts.AllTenants, verifier.Verify)
	return VerifyReport(verifier.Report), err
}

// eachTenant visits the store's own tenant, or all the tenants of the storage.
func (s *Store) eachTenant(ctx context.Context, all bool, visit func(context.Context, *tenant.Tenant) error) error {
	if !all {
		return visit(ctx, s.tenant)
	}
	names, err := s.Tenants(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		store, err := s.Tenant(ctx, name)
		if err != nil {
			return err
		}
		if err := visit(ctx, store.tenant); err != nil {
			return err
		}
	}
	return nil
}
