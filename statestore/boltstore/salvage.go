package boltstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/statestore/boltstore/internal/boltfile"
	"github.com/statestored/statestored/topicpath"
)

// Salvage copies what can still be read of a damaged file into a new file at newPath, which must not exist.
// It is for a file that [Open] refuses with statestore.ErrDamaged, and leaves that file as it is.
// If damaged is not nil, Salvage calls it for each thing that it finds wrong.
//
// The new file has no change log, and its indexes may disagree with its values. So open it, and call
// [statestore.Store.Repair] before any other use.
func Salvage(ctx context.Context, path, newPath string, damaged func(error)) error {
	report := func(cause error) {
		if damaged != nil {
			damaged(damagedFile(path, cause))
		}
	}
	original, err := os.Stat(path)
	if err == nil {
		err = readPages(path, func(pages *boltfile.File) error {
			s := salvage{survey: survey{pages: pages, report: report}}
			if err := s.run(ctx); err != nil {
				return err
			}
			_, err := writeCopy(newPath, original, func(db *bbolt.DB) error { return s.copyTo(ctx, db) })
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("salvaging the store %s: %w", path, err)
	}
	return nil
}

func isDamage(err error) bool { return errors.Is(err, errcode.Damaged) }

// A salvage writes the new file.
type salvage struct {
	survey

	tx      *bbolt.Tx
	err     error // the first error of a write
	pending int   // the weight of what tx holds
	newest  int64 // the highest revision so far
}

func (s *salvage) copyTo(ctx context.Context, db *bbolt.DB) (err error) {
	s.tx, err = db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = s.tx.Rollback() }() // It fails only after Commit.
	if err := s.createStore(); err != nil {
		return err
	}
	err = s.pages.Walk(boltfile.Visitor{
		Entry: func(path []string, entry boltfile.Entry) error {
			s.copyEntry(path, entry)
			return errors.Join(s.commitIfFull(), ctx.Err())
		},
		Damage: func(boltfile.Damage) error { return nil }, // The survey has reported it.
	})
	if err != nil {
		return err
	}
	if err := s.copyLooseRecords(ctx); err != nil {
		return err
	}
	s.startLogs()
	if s.err != nil {
		return s.err
	}
	return s.tx.Commit()
}

// createStore writes the format record, every bucket, and the registries.
func (s *salvage) createStore() error {
	format, err := storage.NewFormat(s.partitions)
	if err != nil {
		return err
	}
	if err := initIfEmpty(s.tx, format); err != nil {
		return err
	}
	for name := range s.tenants {
		tenant, err := s.tx.CreateBucket([]byte(tenantPrefix + name))
		if err != nil {
			return err
		}
		events := s.registry(name)
		for index := range s.partitions {
			if _, err := createBuckets(tenant, partitionName(index), partitionBuckets); err != nil {
				return err
			}
			if len(events) > 0 {
				s.partition(name, index).appendRegistry(events)
			}
		}
	}
	return s.err
}

func (s *salvage) partition(tenant string, index int) *partition {
	root := s.tx.Bucket([]byte(tenantPrefix + tenant)).Bucket(partitionName(index))
	return &partition{bucketGroup: bucketGroup{root: root, firstErr: &s.err}}
}

// put ignores a key that is too long for bbolt, because only damage can have made it so.
func (s *salvage) put(group bucketGroup, bucket string, entry boltfile.Entry) {
	// Until a commit, bbolt keeps a bucket's new keys in one sorted list. That makes many small keys slow.
	const weightPerKey = 1 << 10
	if len(entry.Key) <= bbolt.MaxKeySize {
		group.put(bucket, entry.Key, entry.Value)
		s.pending += weightPerKey + len(entry.Value)
	}
}

func (s *salvage) commitIfFull() error {
	if s.err != nil || s.pending < copyBytesPerCommit {
		return s.err
	}
	db := s.tx.DB()
	if err := s.tx.Commit(); err != nil {
		return err
	}
	tx, err := db.Begin(true)
	if err == nil {
		s.tx, s.pending = tx, 0
	}
	return err
}

// copyEntry copies a key that has a place in the new file.
func (s *salvage) copyEntry(path []string, entry boltfile.Entry) {
	tenant, ok := tenantIn(path)
	if !ok || entry.IsBucket || len(path) < partDepth {
		return
	}
	index, err := strconv.Atoi(path[1])
	if err != nil || index < 0 || index >= s.partitions {
		index = 0 // Records find their own partition, and a repair removes whatever else is out of place.
	}
	bucket := path[2]
	queueID, isQueue := strings.CutPrefix(bucket, queuePrefix)
	switch {
	case bucket == logBucket || bucket == registryBucket:
	case isQueue && len(path) == queueBucketDepth && slices.Contains(queueBuckets, path[3]):
		if q := s.partition(tenant, index).findOrCreateQueue(queueID); q != nil {
			s.put(q.bucketGroup, path[3], entry)
		}
	case slices.Contains(historyBuckets, bucket):
		if p := s.partition(tenant, index); p.createHistoryBuckets() {
			s.put(p.bucketGroup, bucket, entry)
		}
	case bucket != valuesBucket && slices.Contains(partitionBuckets, bucket):
		s.put(s.partition(tenant, index).bucketGroup, bucket, entry)
	case bucket == valuesBucket || isRecord(entry): // The bucket's name may be what is damaged.
		if home, ok := s.partitionOf(entry.Key); ok {
			index = home
		}
		s.copyRecord(s.partition(tenant, index), entry)
	}
}

func (s *salvage) partitionOf(key []byte) (index int, ok bool) {
	topic, err := topicpath.Parse(string(key))
	if err != nil {
		return 0, false
	}
	return storage.PartitionOf(topic.Root(), s.partitions), true
}

func isRecord(entry boltfile.Entry) bool {
	return !entry.IsBucket && storage.ReadRecord(entry.Value).Revision != 0
}

// copyRecord stores a record, unless the topic has a sound one that is newer.
func (s *salvage) copyRecord(p *partition, entry boltfile.Entry) {
	record := storage.ReadRecord(entry.Value)
	if storage.ReadRecord(p.get(valuesBucket, string(entry.Key))).Revision > record.Revision {
		return
	}
	s.put(p.bucketGroup, valuesBucket, entry)
	if !record.Format1 { // Without a checksum, the revision may be anything.
		s.newest = max(s.newest, record.Revision)
	}
}

// copyLooseRecords copies the records whose own leaves are sound, but are below a page that is lost.
func (s *salvage) copyLooseRecords(ctx context.Context) error {
	// A leaf that was replaced may be any tenant's. Only the list of free pages tells such leaves apart.
	canTellOwners := len(s.tenants) == 1 || s.pages.KnowsFreePages()
	if len(s.lost) == 0 || !canTellOwners {
		return nil
	}
	copied, newestInTree := false, s.newest
	err := s.pages.LooseLeaves(func(entries []boltfile.Entry, isFree bool) error {
		for _, entry := range entries {
			index, isTopic := s.partitionOf(entry.Key)
			isOfLostCommit := s.pages.LostLastCommit() && storage.ReadRecord(entry.Value).Revision > newestInTree
			if isFree && !isOfLostCommit || !isTopic || !isRecord(entry) {
				continue
			}
			if tenant, ok := s.ownerOf(entry.Key, index); ok {
				s.copyRecord(s.partition(tenant, index), entry)
				copied = true
			}
		}
		return errors.Join(s.commitIfFull(), ctx.Err())
	})
	if copied && !s.pages.KnowsFreePages() {
		s.report(errors.New("some of the saved values may be older ones, or ones that were deleted"))
	}
	return err
}

// startLogs gives each partition a log whose one entry follows a gap, so that watchers reset.
func (s *salvage) startLogs() {
	missing := max(time.Now().UnixMicro(), s.newest) + 1
	for tenant := range s.tenants {
		for index := range s.partitions {
			s.partition(tenant, index).appendLog(missing+1, encodeInt(missing), storage.LogLimits{})
		}
	}
}
