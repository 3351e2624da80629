package schemareg

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// Each partition has its own copy of the log, so that a commit can check atomically that
// the rules have not changed. The leader's copy decides the order of changes. The other
// partitions are followers, and any server that finds a follower behind extends its copy.
//
// A failover can make a partition lose its newest records. With a letter for each record,
// these are the ways in which two copies can differ:
//
//	leader  follower  repair
//	a b c   a b       append c to the follower
//	a b     a b c     append c to the leader, which has lost it
//	a b d   a b c     append c to the leader if c is a schema, then overwrite the follower

const (
	leaderPartition = 0
	firstFollower   = leaderPartition + 1
)

// maxAlignAttempts is generous, since an attempt fails only when another server's succeeds.
const maxAlignAttempts = 100

// alignFollowers makes every follower's copy equal to the leader's.
func (r *Registry) alignFollowers(ctx context.Context) error {
	for partition := firstFollower; partition < r.log.Partitions(); partition++ {
		if err := r.alignFollower(ctx, partition); err != nil {
			return err
		}
	}
	return nil
}

// alignFollower makes one follower's copy equal to the leader's.
func (r *Registry) alignFollower(ctx context.Context, partition int) error {
	for range maxAlignAttempts {
		followerHash, err := r.log.RegistryHash(ctx, partition)
		if err != nil {
			return err
		}
		if followerHash == r.current().registryHash() {
			return nil
		}
		// The difference may only be that this process is behind.
		if err := r.Refresh(ctx); err != nil {
			return err
		}
		leader := r.current()
		if followerHash == leader.registryHash() {
			return nil
		}
		if err := r.repairDifference(ctx, leader, partition, followerHash); err != nil {
			return err
		}
	}
	return errcode.Unavailable.Errorf(
		"partition %d's copy of the registry cannot be brought in line; run 'statestored verify'", partition)
}

// repairDifference takes one step from the table above. The step has no effect if another
// server changes the same copy first, so the caller must compare the copies again.
func (r *Registry) repairDifference(
	ctx context.Context, leader *state, partition int, followerHash storage.RegistryHash,
) error {
	if missing := leader.recordsAfter(followerHash); missing != nil {
		_, err := r.log.AppendRegistry(ctx, partition, followerHash, missing)
		return asRepairError(err)
	}
	followerLog, err := r.log.ReadRegistry(ctx, partition, 0)
	if err != nil {
		return err
	}
	if leader.isPrefixOf(followerLog) {
		missing := followerLog[len(leader.events):]
		_, err := r.log.AppendRegistry(ctx, leaderPartition, leader.registryHash(), missing)
		return asRepairError(err)
	}
	return asRepairError(r.repairDivergence(ctx, leader, partition, followerLog))
}

// repairDivergence handles a follower that has changes which the leader lost, when the
// leader has since taken other changes. The leader's changes win. But the follower may
// hold values in schemas that only it knows, so a first call adds those schemas to the
// leader. A second call then overwrites the follower's copy.
func (r *Registry) repairDivergence(ctx context.Context, leader *state, partition int, followerLog [][]byte) error {
	if leader.recordsAfter(storage.EmptyRegistry.Next(followerLog...)) != nil {
		return nil // Another server has just repaired the follower.
	}
	follower, err := newState().withRecords(followerLog)
	if err != nil {
		return err
	}
	tx := newTransaction(leader)
	err = tx.run(systemActor, func(tx *transaction) error { return tx.addMissingSchemas(follower) })
	if err != nil {
		return err
	}
	if added := tx.recordsAfter(leader.registryHash()); added != nil {
		_, err := r.log.AppendRegistry(ctx, leaderPartition, leader.registryHash(), added)
		return err
	}
	replaced, err := r.log.ReplaceRegistry(ctx, partition, follower.registryHash(), recordsOf(leader.events))
	if replaced {
		r.log.reportLoss(
			"a failover left two registries; the schemas of both are kept, but other changes of one are lost")
	}
	return err
}

// addMissingSchemas publishes the schemas whose fingerprints only the other state has. Each
// keeps its version if that is free, and otherwise becomes the next minor of its major.
//
// It does not check compatibility, because the stored values must stay readable whatever
// the result. Schema.Resolve refuses to read a value as a minor that does not fit.
func (tx *transaction) addMissingSchemas(other *state) error {
	for v := range other.publications {
		if tx.byFingerprint[v.Fingerprint()] != nil {
			continue
		}
		t := tx.types[v.typ]
		version, err := t.nextVersion(exactVersion(v.version))
		if err != nil {
			version = t.nextMinor(v.version.Major)
		}
		published := Event{
			Kind:          SchemaPublished,
			Type:          v.typ,
			Version:       version,
			Fingerprint:   v.Fingerprint(),
			Compatibility: v.compatibility,
		}
		err = tx.emitRecord(record{Event: published, Schema: v.text, StringBecameBytes: v.stringBecameBytes})
		if err != nil {
			return err
		}
	}
	// Clients may hold the other state's ids. An id that both have given out keeps this state's meaning.
	return tx.mergeIDs(other, func(error) error { return nil })
}

// repairLeader gives the leader the records that it has lost and a follower still has.
// It returns the leader's whole log.
func (l *eventLog) repairLeader(ctx context.Context) ([][]byte, error) {
	records, err := l.ReadRegistry(ctx, leaderPartition, 0)
	if err != nil {
		return nil, asRepairError(err)
	}
	for partition := firstFollower; partition < l.Partitions(); partition++ {
		records, err = l.extendLeaderFrom(ctx, partition, records)
		if err != nil {
			return nil, asRepairError(err)
		}
	}
	return records, nil
}

// extendLeaderFrom appends to the leader's log the records with which a follower's copy
// continues it, if there are any. It returns the leader's whole log.
func (l *eventLog) extendLeaderFrom(ctx context.Context, partition int, leaderLog [][]byte) ([][]byte, error) {
	followerHash, err := l.RegistryHash(ctx, partition)
	if err != nil {
		return nil, err
	}
	extra, err := l.ReadRegistry(ctx, partition, len(leaderLog))
	if err != nil {
		return nil, err
	}
	leaderHash := storage.EmptyRegistry.Next(leaderLog...)
	if len(extra) == 0 || !leaderHash.LeadsTo(followerHash, extra) {
		return leaderLog, nil
	}
	if _, err := l.AppendRegistry(ctx, leaderPartition, leaderHash, extra); err != nil {
		return nil, err
	}
	return l.ReadRegistry(ctx, leaderPartition, 0)
}

// followerTimeout is how long startFromFollowers waits for the followers, some of which may hang.
const followerTimeout = 2 * time.Second

// startFromFollowers builds the first state from the longest copy that a follower has, for when the
// leader is down. It returns false if no copy can be read.
//
// The copy may lack the leader's last change. That is as safe as for a process that was running
// already: a partition that has another copy refuses the write.
func (l *eventLog) startFromFollowers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, followerTimeout)
	defer cancel()
	var (
		mu        sync.Mutex
		longest   [][]byte
		found     bool
		seen      sync.Map // The copies are mostly equal, so one of each hash is read.
		followers sync.WaitGroup
	)
	for partition := firstFollower; partition < l.Partitions(); partition++ {
		followers.Go(func() {
			hash, err := l.RegistryHash(ctx, partition)
			if err != nil {
				return
			}
			if _, isKnown := seen.LoadOrStore(hash, true); isKnown {
				return
			}
			records, err := l.ReadRegistry(ctx, partition, 0)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && len(records) >= len(longest) {
				longest = records
				found = true
			}
		})
	}
	followers.Wait()
	first, err := l.emptyState().withRecords(longest)
	if !found || err != nil {
		return false
	}
	first.showImportedIDs()
	l.state.Store(first)
	return true
}

// asRepairError turns OutcomeUnknown into Unavailable. A repair runs before the caller's own
// write, so the caller can be sure that its write was not applied, whatever the repair did.
func asRepairError(err error) error {
	if errors.Is(err, errcode.OutcomeUnknown) {
		return errcode.Unavailable.Errorf("copying the registry between partitions: %v", err)
	}
	return err
}
