package storagetest

import (
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

func testExhaustion(s *suite) {
	s.publish(put("A.1.X", "abandoned"), put("A.2.X", "timed out"))
	for range jobs.MaxDeliveries - 1 {
		s.equal(len(s.lease(2)), 2)
		s.advance(jobs.Lease)
	}
	last := s.lease(2)
	s.equal(last[0].Count, jobs.MaxDeliveries)
	s.publish(put("A.2.X", "newer"))

	// The last delivery ends in one way for each topic.
	s.settle(storage.Abandon, "A.1.X", time.Hour)
	last[0].Until = s.in(0)
	s.advance(jobs.Lease)
	s.wantLeased("A.2.X=newer")
	last[1].Until = s.in(0)

	last[0].Reason = storage.Exhausted
	last[1].Reason = storage.Exhausted
	s.equal(s.deadLetters("", 10, manyBytes), last)
	s.equal(s.backlog(), []storage.BacklogEntry{backlogEntry("A.2.X", 0)})
}

func testDeadLetters(s *suite) {
	s.publish(put("A.3.X", "3"), put("A.1.X", "1"), put("A.2.X", "2"), remove("A.2.X"))
	for _, delivery := range s.lease(3) {
		s.settle(storage.DeadLetter, delivery.Topic.String(), 0)
	}
	letters := s.deadLetters("", 10, manyBytes)
	s.equal(describe(letters), "A.1.X=1, A.2.X deleted, A.3.X=3")
	s.equal(letters[0].Reason, "broken")
	s.equal(describe(s.deadLetters("A.2.X", 1, manyBytes)), "A.2.X deleted")
	s.equal(describe(s.deadLetters("A.2.X\x00", 10, manyBytes)), "A.3.X=3")
	firstSize := len(letters[0].Append(nil))
	s.equal(s.deadLetters("", 10, firstSize), letters[:1])
	s.equal(s.deadLetters("", 10, firstSize+1), letters[:2])

	// A topic's later changes are still delivered, and its latest dead letter replaces the earlier one.
	s.publish(put("A.1.X", "later"))
	s.wantLeased("A.1.X=later")
	s.equal(s.deadLetters("", 10, manyBytes), letters)
	s.settle(storage.DeadLetter, "A.1.X", 0)
	s.equal(describe(s.deadLetters("", 10, manyBytes)), "A.1.X=later, A.2.X deleted, A.3.X=3")
}

func testSetDeadLetter(s *suite) {
	set := func(letter storage.Delivery) {
		testkit.Check(s, s.engine.SetDeadLetter(s.Context(), partition, jobs, letter))
	}
	remove := func(letters ...storage.Delivery) {
		testkit.Check(s, s.engine.RemoveDeadLetters(s.Context(), partition, jobs, letters))
	}
	topic := topicpath.MustParse("A.1.X")
	record := storage.Record{Revision: 7, SchemaName: schemaName, Fingerprint: fingerprint, Body: []byte("a b")}
	letter := storage.Delivery{
		Change:           storage.Change{Topic: topic, Record: record},
		Count:            2,
		FirstDeliveredAt: 10,
		LastDeliveredAt:  20,
		Until:            30,
		Reason:           "no+good",
	}
	removal := storage.Delivery{Change: storage.Change{Topic: topic}, Until: letter.Until}
	outdatedRemoval := removal
	outdatedRemoval.Until--

	other := letter
	other.Topic = topicpath.MustParse("A.1.Y")

	remove(removal) // There is no queue yet.
	set(letter)
	set(other)
	remove(outdatedRemoval, other)
	s.equal(s.deadLetters("", 10, manyBytes), []storage.Delivery{letter})
	s.equal(s.queueSize(), storage.QueueSize{DeadLetters: 1})
	set(other)
	remove(removal, other)
	s.equal(len(s.deadLetters("", 10, manyBytes)), 0)
	s.equal(s.queueSize(), storage.QueueSize{})
}
