package tenant

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/observe"
	"github.com/statestored/statestored/internal/store/parallel"
)

// sweepDueLifetime is how long the time of a partition's next sweep is trusted while its head stays the
// same. Reading the time again finds what no commit announces, such as a repaired index.
const sweepDueLifetime = 30 * time.Second

// An upkeep is what Maintain remembers of a partition. The zero value says that the partition needs work.
type upkeep struct {
	head     int64 // the partition has been maintained up to this head
	sweepDue int64 // when a sweep will find something, by the storage's clock
	readAt   time.Time
}

// Maintain removes each partition's expired values, reports any writes that storage has
// lost, and repairs the partition's copy of the registry. A store calls it several times a
// second, from one goroutine.
//
// It polls all the partitions at once, and works only on those that have changed or are due.
func (t *Tenant) Maintain(ctx context.Context) error {
	if last := t.LastPoll(); last.isEnoughForNow() && !t.isSweepDue(last) {
		return nil
	}
	states := t.poll(ctx).States
	var needWork []*Partition
	for _, p := range t.Partitions {
		if p.needsWork(states[p.Index]) {
			needWork = append(needWork, p)
		}
	}
	err := parallel.Each(needWork, func(p *Partition) error {
		t.upkeep[p.Index] = upkeep{}
		if err := p.maintain(ctx); err != nil {
			return err
		}
		t.upkeep[p.Index].head = states[p.Index].Head
		return nil
	})
	t.scheduleSweeps(ctx)
	return err
}

// isSweepDue reports whether a partition has become due for a sweep, by the time that has passed since a poll.
func (t *Tenant) isSweepDue(poll *Poll) bool {
	elapsed := time.Since(poll.sentAt).Milliseconds()
	for index, state := range poll.States {
		if state.Now+elapsed >= t.upkeep[index].sweepDue {
			return true
		}
	}
	return false
}

func (p *Partition) needsWork(state storage.PartitionState) bool {
	last := p.tenant.upkeep[p.Index]
	hasChanged := state.Head != last.head || state.Head != p.newestSeen.Load()
	hasOtherRegistry := state.RegistryHash != p.tenant.Rules.Current().Hash()
	return state.Err != nil || hasChanged || hasOtherRegistry || state.Now >= last.sweepDue
}

// scheduleSweeps reads when each partition is next due for a sweep, unless that is known.
func (t *Tenant) scheduleSweeps(ctx context.Context) {
	now := time.Now()
	var partitions []int
	for index, last := range t.upkeep {
		if last.head != 0 && now.Sub(last.readAt) > sweepDueLifetime {
			partitions = append(partitions, index)
		}
	}
	for i, due := range t.Engine.SweepsDue(ctx, partitions) {
		last := &t.upkeep[partitions[i]]
		last.sweepDue = due.At
		last.readAt = now
		if due.Err != nil {
			*last = upkeep{} // The sweep will report the failure, if it lasts.
		}
	}
}

func (p *Partition) maintain(ctx context.Context) error {
	seen := p.newestSeen.Load() // before the sweep, so that the sweep's head must include it
	swept, err := p.sweep(ctx)
	if errors.Is(err, storage.ErrGone) {
		if hadData := p.newestSeen.Swap(0) != 0; hadData {
			p.tenant.reportLoss(observe.Values, "storage has lost a whole partition", "partition", p.Index)
		}
	}
	if err != nil {
		return err
	}

	kept, err := p.hasRevision(ctx, seen, swept.Head)
	if err != nil {
		return err
	}
	if !kept {
		p.tenant.reportLoss(observe.Values, "storage has lost writes that it had taken; going on with what it holds",
			"partition", p.Index, "revision", seen)
		p.newestSeen.CompareAndSwap(seen, swept.Head)
	}
	p.noteRevision(swept.Head)

	if swept.RegistryHash != p.tenant.Rules.Current().Hash() {
		return p.AlignRegistry(ctx)
	}
	return nil
}

// sweep removes the expired values and trims the aged histories. It returns how the partition stood at the end.
//
// A commit removes any expired value that it touches, so a check of the topic is enough.
// Every server sweeps, and the commit makes sure that each value expires only once.
func (p *Partition) sweep(ctx context.Context) (storage.SweepResult, error) {
	for {
		swept, err := p.tenant.Engine.Sweep(ctx, p.Index, storage.MaxCommitOps)
		if err != nil {
			return swept, err
		}
		if err := p.RemoveExpired(ctx, swept.Expired); err != nil {
			return swept, err
		}
		if err := p.TrimHistories(ctx, swept.AgedHistories); err != nil {
			return swept, err
		}
		if !swept.More {
			return swept, nil
		}
	}
}

// hasRevision reports whether a revision is part of the partition's history, whose latest
// revision is head. A failover to a replica that was behind can remove a revision from it.
func (p *Partition) hasRevision(ctx context.Context, revision, head int64) (bool, error) {
	if revision == 0 || revision == head {
		return true, nil
	}
	if revision > head {
		return false, nil
	}
	entries, err := p.tenant.Engine.Changes(ctx, p.Index, revision-1, 1)
	if err != nil || len(entries) == 0 {
		return false, err
	}
	entry := entries[0]
	// If the log has been trimmed past the revision, nothing shows a loss.
	isTrimmed := entry.Prev >= revision
	isLogged := entry.ID == revision ||
		slices.ContainsFunc(entry.Changes, func(c storage.Change) bool { return c.Record.Revision == revision })
	return isTrimmed || isLogged, nil
}

// reportLoss logs and counts a loss. details are key-value pairs, as slog takes them.
func (t *Tenant) reportLoss(what observe.Loss, message string, details ...any) {
	t.Log.Error(message, details...)
	t.Observer.Get().Lost(what)
}
