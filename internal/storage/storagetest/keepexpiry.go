package storagetest

import (
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

func keepingExpiry(op storage.Op) storage.Op {
	op.KeepExpiry = true
	return op
}

func testKeepExpiry(s *suite) {
	// The TTL counts only where there is no value. The second put keeps what the first has set in the same commit.
	s.commit(
		storage.Txn{keepingExpiry(withTTL(time.Minute, put("A.1.X", "1"))), put("A.1.Y", "1")},
		storage.Txn{keepingExpiry(withTTL(time.Hour, put("A.1.X", "2")))},
	)
	expiresAt := s.in(time.Minute)
	s.equal(s.get("A.1.X").ExpiresAt, expiresAt)

	s.advance(time.Second)
	before := s.head()
	otherMajor := keepingExpiry(put("A.1.X", "3"))
	otherMajor.SchemaName = "Pump_v2"
	otherMajor.Fingerprint = "f2"
	otherMajor.RegistryHash = storage.EmptyRegistry
	revision := s.do(otherMajor, storage.Passed).Revision
	want := storage.Record{
		Revision: revision, ExpiresAt: expiresAt, StoredAt: s.in(0),
		SchemaName: "Pump_v2", Fingerprint: "f2", Body: []byte("3"),
	}
	s.equal(s.get("A.1.X"), want)
	s.equal(s.log(before)[0].Changes[0].Record, want)

	// A value that never expires stays so.
	s.do(keepingExpiry(withTTL(time.Second, put("A.1.Y", "2"))), storage.Passed)
	s.equal(s.get("A.1.Y").ExpiresAt, int64(0))

	// A sweep still finds the value. Once it has expired, there is no time of expiry to keep.
	s.advance(time.Minute - time.Second)
	s.equal(s.sweep().Expired, []topicpath.Topic{topicpath.MustParse("A.1.X")})
	s.equal(s.do(keepingExpiry(put("A.1.X", "4")), storage.Passed).Existed, false)
	s.equal(s.get("A.1.X").ExpiresAt, int64(0))
	s.equal(len(s.sweep().Expired), 0)
}

// A rewrite of a value names its revision, and has no sequence or dedup key of its own.
func testKeepExpiryKeepsGuardData(s *suite) {
	first := withTTL(time.Hour, putOnce(1, 0, 0, time.Hour))
	first.Sequence = &storage.Sequence{Producer: "p", Value: 5}
	revision := s.do(first, storage.Passed).Revision

	rewrite := when(storage.Condition(revision), keepingExpiry(put("A.1.X", "rewritten")))
	s.do(rewrite, storage.Passed)
	s.do(rewrite, storage.RevisionMismatch)
	s.equal(s.do(first, storage.Duplicate).Revision, revision)
	s.equal(s.do(putInSequence("p", 5), storage.StaleSequence).HighWater, int64(5))
	s.equal(s.get("A.1.X").ExpiresAt, s.in(time.Hour))
}
