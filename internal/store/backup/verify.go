package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/queue"
	"github.com/statestored/statestored/internal/store/tenant"
)

// maxDescribedFaults is how many faults a report describes. It counts them all.
const maxDescribedFaults = 100

// A Verifier checks tenants, and collects what it finds in one report.
type Verifier struct {
	// Progress, if not nil, is called after each page with the count of values so far.
	Progress func(values int64)
	Report   VerifyReport
}

// A VerifyReport has the fields of statestore.VerifyReport, and converts to one.
type VerifyReport struct {
	Values     int64
	FaultCount int64
	Faults     []string
	Busy       int
}

// Verify checks one tenant. Faults go into the report: an error means only that the check
// could not be finished.
func (v *Verifier) Verify(ctx context.Context, t *tenant.Tenant) error {
	for _, p := range t.Partitions {
		check := partitionCheck{Verifier: v, tenant: t, partition: p, usage: map[string]int64{}}
		if err := check.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A partitionCheck verifies one partition.
type partitionCheck struct {
	*Verifier
	tenant    *tenant.Tenant
	partition *tenant.Partition

	// What the values add up to, to compare with the engine's own counts.
	usage          map[string]int64 // values by fingerprint
	expiring       int64
	newestRevision int64
	hasUncounted   bool // Some record is too damaged to be added.
}

func (c *partitionCheck) fault(format string, args ...any) {
	c.Report.FaultCount++
	if len(c.Report.Faults) < maxDescribedFaults {
		place := fmt.Sprintf("tenant %s, partition %d: ", c.tenant.Name, c.partition.Index)
		c.Report.Faults = append(c.Report.Faults, place+fmt.Sprintf(format, args...))
	}
}

func (c *partitionCheck) run(ctx context.Context) error {
	headBefore, err := c.tenant.Engine.Head(ctx, c.partition.Index)
	if err != nil {
		return c.faultIfDamage(err)
	}
	if err := c.faultIfDamage(c.checkRegistry(ctx)); err != nil {
		return err
	}
	if err := c.faultIfDamage(c.checkValues(ctx)); err != nil {
		return err
	}
	if err := c.faultIfDamage(c.checkHistories(ctx)); err != nil {
		return err
	}
	for _, sub := range c.tenant.Rules.Current().Subscriptions() {
		if err := c.faultIfDamage(c.checkBacklog(ctx, sub)); err != nil {
			return err
		}
		if err := c.faultIfDamage(c.checkDeadLetters(ctx, sub)); err != nil {
			return err
		}
	}
	sizes, err := c.tenant.Engine.Sizes(ctx, c.partition.Index)
	if err != nil {
		return c.faultIfDamage(err)
	}
	c.checkSizes(sizes, headBefore)
	return nil
}

// faultIfDamage reports damage that has ended one check, so that the others can go on. It returns any other error.
func (c *partitionCheck) faultIfDamage(err error) error {
	if !errors.Is(err, errcode.Damaged) {
		return err
	}
	c.fault("%v", err)
	return nil
}

// checkRegistry compares the partition's copy of the registry with its hash.
// If the copy is sound, it is brought up to date, so that the values' schemas are known.
func (c *partitionCheck) checkRegistry(ctx context.Context) error {
	registry, err := tenant.ReadRegistryCopy(ctx, c.tenant.Engine, c.partition.Index)
	if err != nil {
		return err
	}
	if !registry.IsSound() {
		c.fault("its copy of the registry does not match its checksum")
		return nil
	}
	return c.partition.AlignRegistry(ctx)
}

func (c *partitionCheck) checkValues(ctx context.Context) error {
	return walkStored(ctx, c.tenant, c.partition, func(page []storage.InspectedTopic) error {
		for _, stored := range page {
			err := c.checkValue(ctx, stored)
			if isOutage(err) {
				return err
			}
			if err != nil {
				c.fault("%s: %v", errcode.Quote(stored.Topic), err)
			}
		}
		c.Report.Values += int64(len(page))
		if c.Progress != nil {
			c.Progress(c.Report.Values)
		}
		return c.checkHistoriesAreListed(ctx, page)
	})
}

// checkValue counts a value, and returns the first thing that is wrong with it.
func (c *partitionCheck) checkValue(ctx context.Context, stored storage.InspectedTopic) error {
	value, err := readValue(ctx, c.tenant, c.partition, stored)
	record := value.record
	if record.Revision != 0 {
		c.usage[record.Fingerprint]++
		c.newestRevision = max(c.newestRevision, record.Revision)
	}
	if record.ExpiresAt != 0 {
		c.expiring++
	}
	c.hasUncounted = c.hasUncounted || record.Revision == 0

	switch {
	case err != nil:
		return err
	case !stored.HasShape:
		return errors.New("the index by shape lacks it")
	case stored.Expiry != record.ExpiresAt:
		return fmt.Errorf("it expires at %d, but the expiry set says %d", record.ExpiresAt, stored.Expiry)
	case stored.HasDamagedSequences:
		return errors.New("its sequences are damaged")
	}
	return value.checkPayload()
}

func (c *partitionCheck) checkBacklog(ctx context.Context, sub rules.Subscription) error {
	size, err := c.tenant.Engine.QueueSize(ctx, c.partition.Index, sub.Queue())
	if err != nil {
		return err
	}
	if size.Topics != size.Waiting {
		c.fault("the subscription %s has %d topics, but %d have an age", sub.Name, size.Topics, size.Waiting)
	}
	return queue.WalkBacklog(ctx, c.tenant, c.partition, sub, func(entry storage.BacklogEntry) error {
		if !entry.Consistent || !sub.Pattern.Match(entry.Topic) {
			c.fault("the subscription %s would never deliver %s, or not as it is stored", sub.Name, entry.Topic)
		}
		return nil
	})
}

func (c *partitionCheck) checkDeadLetters(ctx context.Context, sub rules.Subscription) error {
	return queue.WalkDeadLetters(ctx, c.tenant, c.partition, sub, func(letters []storage.Delivery) error {
		for _, letter := range letters {
			err := checkDeadLetter(ctx, c.tenant, letter)
			if isOutage(err) {
				return err
			}
			if err != nil {
				c.fault("a dead letter of the subscription %s: %v", sub.Name, err)
			}
		}
		return nil
	})
}

// checkSizes compares the engine's counts with each other, and with what the values added up to.
func (c *partitionCheck) checkSizes(sizes storage.PartitionSizes, headBefore int64) {
	var counted int64
	for _, n := range sizes.Usage {
		counted += n
	}
	if sizes.Topics != sizes.Values || sizes.Shapes != sizes.Values || counted != sizes.Values {
		c.fault("it has %d values, but its indexes have %d and %d, and its usage counters %d",
			sizes.Values, sizes.Topics, sizes.Shapes, counted)
	}
	if c.newestRevision > sizes.Head {
		c.fault("a value has the revision %d, above the partition's latest, %d", c.newestRevision, sizes.Head)
	}

	// The rest holds only if nothing was written while the values were read.
	if sizes.Head != headBefore {
		c.Report.Busy++
		return
	}
	if c.hasUncounted { // The counts would differ, and only repeat that record's fault.
		return
	}
	if !maps.Equal(sizes.Usage, c.usage) {
		c.fault("its usage counters are %v, but its values add up to %v", sizes.Usage, c.usage)
	}
	if sizes.Expiries != c.expiring {
		c.fault("its expiry set has %d topics, but %d values expire", sizes.Expiries, c.expiring)
	}
}
