package storagetest

import (
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// wantDue takes the answers for otherPartition, which has no work, and for partition.
func (s *suite) wantDue(got []storage.Due, at int64) {
	s.Helper()
	s.equal(got, []storage.Due{{At: storage.Never, Now: s.in(0)}, {At: at, Now: s.in(0)}})
}

var bothPartitions = []int{otherPartition, partition}

func testStates(s *suite) {
	other := s.engine.States(s.Context())[otherPartition]
	s.do(put("A.1.Pump", "a"), storage.Passed)
	want := storage.PartitionState{Head: s.head(), RegistryHash: storage.EmptyRegistry, Now: s.in(0)}
	s.equal(s.engine.States(s.Context()), []storage.PartitionState{other, want})
}

func testSweepsDue(s *suite) {
	s.wantDue(s.engine.SweepsDue(s.Context(), bothPartitions), storage.Never)

	s.do(withTTL(time.Hour, put("A.1.Pump", "a")), storage.Passed)
	s.wantDue(s.engine.SweepsDue(s.Context(), bothPartitions), s.in(time.Hour))

	withKey := put("A.2.Pump", "a")
	withKey.Dedup = &storage.Dedup{Window: time.Minute}
	s.do(withKey, storage.Passed)
	s.wantDue(s.engine.SweepsDue(s.Context(), bothPartitions), s.in(time.Minute))

	s.do(withTTL(time.Second, put("A.3.Pump", "a")), storage.Passed)
	s.wantDue(s.engine.SweepsDue(s.Context(), bothPartitions), s.in(time.Second))
}

func testLeasesDue(s *suite) {
	s.wantDue(s.engine.LeasesDue(s.Context(), bothPartitions, jobs), storage.Never)
	s.do(queued(put("A.1.Pump", "a")), storage.Passed)
	s.wantDue(s.engine.LeasesDue(s.Context(), bothPartitions, jobs), s.in(0))
	s.lease(1)
	s.wantDue(s.engine.LeasesDue(s.Context(), bothPartitions, jobs), s.in(jobs.Lease))
}
