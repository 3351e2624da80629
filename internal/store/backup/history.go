package backup

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/exportfile"
	"github.com/statestored/statestored/internal/store/scan"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/topicpath"
)

// This file has what an export, a verification and a repair do with histories.

// A historyPart is a page of one topic's history, without the topic's value. Its tombstone, if it has
// one, is the first change and has no header.
type historyPart struct {
	topic   topicpath.Topic
	changes []storage.PastChange
}

// walkHistories calls visit for each page of each history in a partition. It leaves out what is beyond
// the definitions' limits, because no reader sees that and a trim will remove it.
func walkHistories(ctx context.Context, t *tenant.Tenant, p *tenant.Partition, visit func(historyPart) error) error {
	return p.WalkHistoryTopics(ctx, func(names []string) error {
		for _, name := range names {
			topic, err := topicpath.Parse(name)
			if err != nil {
				continue // No definition keeps a history for that name.
			}
			if err := walkHistory(ctx, t, p, topic, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

func walkHistory(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, topic topicpath.Topic, visit func(historyPart) error,
) error {
	read := storage.HistoryRead{
		Topic: topic, Keep: t.Rules.Current().HistoryLimits(topic), Limit: scan.BulkEntries, MaxBytes: scan.BulkBytes,
	}
	for {
		page, err := t.Engine.History(ctx, p.Index, read)
		if err != nil {
			return err
		}
		if !page.IsTombstone {
			page.Present = storage.Record{}
		}
		if err := visit(historyPart{topic: topic, changes: page.Changes()}); err != nil || page.Next == 0 {
			return err
		}
		read.From = page.Next
	}
}

// topicsWithHistory returns the topics of a page whose definitions ask for history.
func topicsWithHistory(t *tenant.Tenant, page []storage.InspectedTopic) []string {
	current := t.Rules.Current()
	var names []string
	for _, stored := range page {
		if topic, err := topicpath.Parse(stored.Topic); err == nil && current.HistoryLimits(topic).KeepsAny() {
			names = append(names, stored.Topic)
		}
	}
	return names
}

// findUnlisted describes each history of a page's topics that walkHistories would miss.
func findUnlisted(
	ctx context.Context, t *tenant.Tenant, p *tenant.Partition, page []storage.InspectedTopic,
) (faults []string, err error) {
	unlisted, err := t.Engine.UnlistedHistories(ctx, p.Index, topicsWithHistory(t, page))
	for _, topic := range unlisted {
		faults = append(faults, "the index of histories lacks "+errcode.Quote(topic))
	}
	return faults, err
}

// checkKept returns the first thing that is wrong with a change in a topic's history.
func checkKept(ctx context.Context, t *tenant.Tenant, topic topicpath.Topic, change storage.PastChange) error {
	record := change.Record
	switch {
	case record.Damaged != nil:
		return errors.New("it does not parse, or fails its checksum")
	case max(record.Revision, change.ReplacedBy) >= maxRestoredRevision:
		return errors.New("its revision is out of range")
	case record.Removal() != 0:
		return nil
	case change.ReplacedBy == 0:
		return errors.New("it has a value in place of a tombstone")
	}
	stored := storage.InspectedTopic{Topic: topic.String(), Record: record.Append(nil)}
	value, err := readValue(ctx, t, t.PartitionOf(topic), stored)
	// The name that a past value is filed under guards nothing, so the registry may number its schema anew.
	if err != nil && (!isRegistryFault(err) || value.writer == nil) {
		return err
	}
	return value.checkPayload()
}

func (x *tenantExport) writeHistories(ctx context.Context, p *tenant.Partition) error {
	return walkHistories(ctx, x.tenant, p, func(part historyPart) error {
		for _, change := range part.changes {
			if err := x.writeKept(ctx, p, part.topic, change); err != nil {
				return err
			}
		}
		return nil
	})
}

// skipUnlisted treats it as damage if the export would miss the history of one of a page's topics.
func (x *tenantExport) skipUnlisted(ctx context.Context, p *tenant.Partition, page []storage.InspectedTopic) error {
	faults, err := findUnlisted(ctx, x.tenant, p, page)
	if err != nil {
		return err
	}
	for _, fault := range faults {
		if err := x.skipDamage(fault); err != nil {
			return err
		}
	}
	return nil
}

func (x *tenantExport) writeKept(
	ctx context.Context, p *tenant.Partition, topic topicpath.Topic, change storage.PastChange,
) error {
	problem := checkKept(ctx, x.tenant, topic, change)
	if isOutage(problem) {
		return problem
	}
	if problem != nil {
		return x.skipDamage(fmt.Sprintf("a change in the history of %s is damaged: %v", topic, problem))
	}
	if x.eventsHash != x.tenant.Rules.Current().Hash() { // The change's schema may be new.
		if err := x.writeNewEvents(ctx, p); err != nil {
			return err
		}
	}
	return x.out.Write(exportfile.Line{
		Topic:      url.QueryEscape(topic.String()),
		History:    change.Record.Append(nil),
		ReplacedBy: change.ReplacedBy,
		ReplacedAt: change.ReplacedAt,
	})
}

func (c *partitionCheck) checkHistories(ctx context.Context) error {
	return walkHistories(ctx, c.tenant, c.partition, func(part historyPart) error {
		for _, change := range part.changes {
			problem := checkKept(ctx, c.tenant, part.topic, change)
			if isOutage(problem) {
				return problem
			}
			if problem != nil {
				c.fault("a change in the history of %s: %v", errcode.Quote(part.topic.String()), problem)
			}
		}
		return nil
	})
}

func (c *partitionCheck) checkHistoriesAreListed(ctx context.Context, page []storage.InspectedTopic) error {
	faults, err := findUnlisted(ctx, c.tenant, c.partition, page)
	for _, fault := range faults {
		c.fault("%s", fault)
	}
	return err
}

// mendHistories removes the damaged changes. It then trims every history, which also sets its next trim anew.
func (r *partitionRepair) mendHistories(ctx context.Context) error {
	removeDamaged := func(part historyPart) error { return r.removeDamagedPast(ctx, part) }
	if err := walkHistories(ctx, r.tenant, r.partition, removeDamaged); err != nil {
		return err
	}
	return r.partition.TrimAllHistories(ctx)
}

func (r *partitionRepair) removeDamagedPast(ctx context.Context, part historyPart) error {
	update := storage.HistoryUpdate{Topic: part.topic.String()}
	var damaged []DamagedData
	for _, change := range part.changes {
		problem := checkKept(ctx, r.tenant, part.topic, change)
		if isOutage(problem) {
			return problem
		}
		if problem == nil || isRegistryFault(problem) {
			continue
		}
		stored := change.Append(nil)
		update.Remove = append(update.Remove, stored)
		damaged = append(damaged, DamagedData{
			Topic: update.Topic, Problem: "a change in its history: " + problem.Error(), Data: stored,
		})
	}
	if mayRemove, err := r.save(damaged); !mayRemove {
		return err
	}
	if err := r.partition.UpdateHistories(ctx, []storage.HistoryUpdate{update}); err != nil {
		return err
	}
	r.Report.Removed += int64(len(damaged))
	return nil
}

// relistHistories trims the histories of some topics that have values. That also enters each
// in the index of histories, in case damage has taken it out.
func (r *partitionRepair) relistHistories(ctx context.Context, page []storage.InspectedTopic) error {
	return r.partition.TrimHistories(ctx, topicsWithHistory(r.tenant, page))
}
