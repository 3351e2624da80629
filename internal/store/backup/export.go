package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
)

// An Exporter writes one export: call Add for each tenant, and then Close.
type Exporter struct {
	// Damaged and Progress may be nil. statestore.ExportOptions describes them.
	Damaged  func(error)
	Progress func(values int64)
	// Values counts the values that have been written.
	Values int64

	out *exportfile.Writer
}

// NewExporter starts an export.
func NewExporter(w io.Writer) *Exporter {
	out := exportfile.NewWriter(w)
	_ = out.Write(exportfile.Line{StoreFormat: storage.FormatVersion}) // It only goes into the buffer, so it cannot fail.
	return &Exporter{out: out}
}

// Close writes the last line, without which an export does not count as complete.
func (e *Exporter) Close() error { return e.out.Close() }

// Add writes one tenant: its values and histories, and then its subscriptions' queues. Each event of
// its registry comes before the first line that needs that event.
func (e *Exporter) Add(ctx context.Context, t *tenant.Tenant) error {
	if err := e.out.Write(exportfile.Line{Tenant: t.Name}); err != nil {
		return err
	}
	x := &tenantExport{Exporter: e, tenant: t, eventsHash: storage.EmptyRegistry}
	for _, p := range t.Partitions {
		if err := x.skipIfDamage(x.writeValues(ctx, p), "the values", p); err != nil {
			return err
		}
		if err := x.skipIfDamage(x.writeHistories(ctx, p), "the histories", p); err != nil {
			return err
		}
	}
	if err := x.writeNewEvents(ctx, t.Partitions[0]); err != nil {
		return err
	}
	for _, sub := range t.Rules.Current().Subscriptions() {
		for _, p := range t.Partitions {
			if err := x.writeQueue(ctx, p, sub); err != nil {
				return err
			}
		}
	}
	return nil
}

// A tenantExport is the part of an export that belongs to one tenant.
type tenantExport struct {
	*Exporter
	tenant *tenant.Tenant
	// eventCount and eventsHash describe the events that have been written.
	eventCount int
	eventsHash storage.RegistryHash
	// unaligned is the last partition whose copy of the registry was found damaged.
	unaligned *tenant.Partition
}

// writeNewEvents writes the registry's events that the export does not have yet. Called
// after a page of a partition was read, it thus writes every schema that the page uses.
func (x *tenantExport) writeNewEvents(ctx context.Context, p *tenant.Partition) error {
	if err := x.alignRegistry(ctx, p); err != nil {
		return err
	}
	current := x.tenant.Rules.Current()
	events := current.Records(x.eventCount)
	x.eventCount += len(events)
	x.eventsHash = x.eventsHash.Next(events...)
	if x.eventsHash != current.Hash() {
		return errcode.Unavailable.Errorf("storage lost changes of the registry during the export; run it again")
	}
	for _, event := range events {
		if err := x.out.Write(exportfile.Line{Event: event}); err != nil {
			return err
		}
	}
	return nil
}

// alignRegistry makes sure that this process knows the partition's schemas. A partition whose copy of the
// registry is damaged cannot be aligned. Its values are then exported if the tenant knows their schemas.
func (x *tenantExport) alignRegistry(ctx context.Context, p *tenant.Partition) error {
	if x.unaligned == p {
		return nil
	}
	alignErr := p.AlignRegistry(ctx)
	if alignErr == nil {
		return nil
	}
	if stored, err := tenant.ReadRegistryCopy(ctx, x.tenant.Engine, p.Index); err != nil || stored.IsSound() {
		return alignErr
	}
	x.unaligned = p
	return x.skipDamage(fmt.Sprintf("partition %d's copy of the registry is damaged", p.Index))
}

func (x *tenantExport) writeValues(ctx context.Context, p *tenant.Partition) error {
	err := walkStored(ctx, x.tenant, p, func(page []storage.InspectedTopic) error {
		if err := x.writeNewEvents(ctx, p); err != nil {
			return err
		}
		for _, stored := range page {
			if err := x.writeValue(ctx, p, stored); err != nil {
				return err
			}
		}
		if x.Progress != nil {
			x.Progress(x.Values)
		}
		return x.skipUnlisted(ctx, p, page)
	})
	if err != nil {
		return err
	}

	// The walk goes by the index, so it has missed any value that the index lacks.
	sizes, err := x.tenant.Engine.Sizes(ctx, p.Index)
	if err != nil {
		return err
	}
	if missing := sizes.Values - sizes.Topics; missing > 0 {
		return x.skipDamage(fmt.Sprintf("the index of partition %d lacks %d values", p.Index, missing))
	}
	return nil
}

// writeValue writes only what an import would accept, so that one value cannot spoil a backup.
func (x *tenantExport) writeValue(ctx context.Context, p *tenant.Partition, stored storage.InspectedTopic) error {
	value, err := readSoundValue(ctx, x.tenant, p, stored)
	if isOutage(err) {
		return err
	}
	// An import needs the schema, but files the value under whichever version the registry gives it.
	onlyVersionDiffers := isRegistryFault(err) && value.writer != nil
	if err != nil && !onlyVersionDiffers {
		return x.skipDamage(fmt.Sprintf("the record of %s is damaged or missing: %v", errcode.Quote(stored.Topic), err))
	}
	record := value.record
	line := exportfile.Line{Envelope: record.Body, Revision: record.Revision, ExpiresAt: record.ExpiresAt}
	line.WrittenBy = url.QueryEscape(record.WrittenBy)
	if record.StoredAt != storage.TimeOfRevision(record.Revision) {
		line.StoredAt = record.StoredAt
	}
	if _, ok := backupOf(line); !ok {
		return x.skipDamage(fmt.Sprintf("the revision or the times of %s are damaged", stored.Topic))
	}
	for _, s := range stored.Sequences {
		line.Sequences = append(line.Sequences, exportfile.Sequence{Producer: s.Producer, Sequence: s.Value})
	}
	if _, ok := backupOf(line); !ok || stored.HasDamagedSequences {
		line.Sequences = nil
		if err := x.skipDamage(fmt.Sprintf("the sequences of %s are damaged", stored.Topic)); err != nil {
			return err
		}
	}
	x.Values++
	return x.out.Write(line)
}

func (x *tenantExport) writeQueue(ctx context.Context, p *tenant.Partition, sub rules.Subscription) error {
	err := queue.WalkBacklog(ctx, x.tenant, p, sub, func(entry storage.BacklogEntry) error {
		return x.out.Write(exportfile.Line{
			Subscription: sub.Name,
			Topic:        url.QueryEscape(entry.Topic.String()),
			Expired:      entry.Removal == storage.Expired,
		})
	})
	if err := x.skipIfDamage(err, "the backlog of "+sub.Name, p); err != nil {
		return err
	}
	err = queue.WalkDeadLetters(ctx, x.tenant, p, sub, func(letters []storage.Delivery) error {
		if err := x.writeNewEvents(ctx, p); err != nil { // A dead letter holds a value, whose schema may be new.
			return err
		}
		for _, letter := range letters {
			if problem := checkDeadLetter(ctx, x.tenant, letter); isOutage(problem) {
				return problem
			} else if problem != nil {
				letter = withoutValue(letter)
				if err := x.skipDamage(fmt.Sprintf("a dead letter of %s has lost its value: %v", sub.Name, problem)); err != nil {
					return err
				}
			}
			line := exportfile.Line{
				Subscription: sub.Name,
				Topic:        url.QueryEscape(letter.Topic.String()),
				DeadLetter:   letter.Append(nil),
			}
			if err := x.out.Write(line); err != nil {
				return err
			}
		}
		return nil
	})
	return x.skipIfDamage(err, "the dead letters of "+sub.Name, p)
}

// skipIfDamage is skipDamage for an error that has ended the export of one part of a partition. It
// returns any other error as it is.
func (x *tenantExport) skipIfDamage(err error, part string, p *tenant.Partition) error {
	if x.Damaged == nil || !errors.Is(err, errcode.Damaged) {
		return err
	}
	return x.skipDamage(fmt.Sprintf("%s in partition %d may be incomplete: %v", part, p.Index, err))
}

// skipDamage reports damage to e.Damaged, so that the export can go on. Without that
// function, the damage is an error.
func (e *Exporter) skipDamage(damage string) error {
	if e.Damaged == nil {
		return errcode.Damaged.Errorf("%s; 'statestored verify' tells more, and --skip-damaged exports the rest", damage)
	}
	e.Damaged(errcode.Damaged.Errorf("%s", damage))
	return nil
}
