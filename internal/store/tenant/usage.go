package tenant

import (
	"context"
	"errors"
	"iter"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/topicpath"
)

// usage answers the registry's questions about which schemas the stored values use.
// It implements storage.Usage.
type usage struct{ tenant *Tenant }

func (u usage) Count(ctx context.Context) (map[string]int64, error) {
	byPartition := make([]map[string]int64, len(u.tenant.Partitions))
	err := u.tenant.EachPartition(func(p *Partition) error {
		// Sweep first, or values that have just expired would be counted.
		if _, err := p.sweep(ctx); err != nil {
			return err
		}
		counts, err := u.tenant.Engine.Usage(ctx, p.Index)
		byPartition[p.Index] = counts
		return err
	})
	total := map[string]int64{}
	for _, counts := range byPartition {
		for fingerprint, n := range counts {
			total[fingerprint] += n
		}
	}
	return total, err
}

func (u usage) Find(
	ctx context.Context, match topicpath.Pattern, fingerprints []string,
) iter.Seq2[storage.StoredValue, error] {
	return func(yield func(storage.StoredValue, error) bool) {
		errLoopEnded := errors.New("the caller's loop has ended")
		pages := storage.Scan{Fingerprints: fingerprints, Records: true, Limit: scan.BulkEntries, MaxBytes: scan.BulkBytes}
		err := u.tenant.Query(match).Walk(ctx, pages, func(_ scan.Range, page storage.ScanResult) error {
			for i, topic := range scan.Topics(page.Items) {
				if page.Items[i].Record.Damaged != nil { // Its schema is not known.
					continue
				}
				if !yield(storage.StoredValue{Topic: topic, Fingerprint: page.Items[i].Record.Fingerprint}, nil) {
					return errLoopEnded
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errLoopEnded) {
			yield(storage.StoredValue{}, err)
		}
	}
}
