package storagetest

import (
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func testClockStepsBack(s *suite) {
	s.publish(put("A.1.X", "leased"), put("A.2.X", "delayed"), put("A.3.X", "held"))
	s.wantLeased("A.1.X=leased, A.2.X=delayed, A.3.X=held")
	s.settle(storage.Abandon, "A.2.X", jobs.Lease/2)
	s.do(queued(put("A.4.X", "waiting")), storage.Passed)

	s.advance(-time.Hour)
	s.equal(s.queueSize().Oldest, 3*time.Millisecond)
	waiting := s.lease(storage.MaxCommitOps)
	s.equal(describe(waiting), "A.4.X=waiting")
	s.equal([]int64{waiting[0].LastDeliveredAt, waiting[0].Until}, []int64{s.in(0), s.in(jobs.Lease)})
	s.settle(storage.Complete, "A.4.X", 0)
	s.equal(s.settle(storage.Extend, "A.3.X", time.Hour).Until, s.in(time.Hour))

	// This time nothing is due, and the lease that finds nothing must notice the step.
	s.advance(-time.Hour)
	s.equal(s.nextDue(), jobs.Lease/2)
	s.open(storage.DefaultTenant, storage.LogLimits{})
	s.advance(jobs.Lease / 2)
	s.wantLeased("A.2.X=delayed")
	s.advance(jobs.Lease / 2)
	s.wantLeased("A.1.X=leased")

	// A TTL still follows the engine's clock.
	s.publish(withTTL(time.Minute, put("A.5.X", "live")))
	s.wantLeased("A.5.X=live")
}

func testGiveUpDamaged(s *suite) {
	s.publish(put("A.1.X", "a"))
	want := s.lease(1)[0]
	s.settle(storage.GiveUpDamaged, "A.1.X", 0)
	want.Change = storage.Change{Topic: want.Topic, Removal: storage.Unreadable}
	want.Until = s.in(0)
	want.Reason = storage.ReasonDamaged
	s.equal(s.deadLetters("", 10, manyBytes), []storage.Delivery{want})
	s.equal(s.queueSize(), storage.QueueSize{DeadLetters: 1})
}

func testLastRemovedQueue(s *suite) {
	testkit.Check(s, s.engine.SetLastRemovedQueue(s.Context(), partition, jobs.ID))
	s.open(storage.DefaultTenant, storage.LogLimits{})
	s.equal(testkit.Must(s.engine.LastRemovedQueue(s.Context(), partition)), jobs.ID)
	s.equal(testkit.Must(s.engine.LastRemovedQueue(s.Context(), otherPartition)), "")
}
