package storagetest

import (
	"fmt"
	"math"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

func testConditions(s *suite) {
	s.do(when(storage.IfPresent, put("A.1.X", "no")), storage.RevisionMismatch)
	revision := s.do(when(storage.IfAbsent, put("A.1.X", "1")), storage.Passed).Revision
	s.equal(s.do(when(storage.IfAbsent, put("A.1.X", "no")), storage.RevisionMismatch).Revision, revision)
	s.do(when(storage.Condition(revision+1), remove("A.1.X")), storage.RevisionMismatch)
	s.do(when(storage.Condition(revision), put("A.1.X", "2")), storage.Passed)
	s.equal(string(s.get("A.1.X").Body), "2")
	s.do(when(storage.IfPresent, remove("A.1.X")), storage.Passed)
}

func testSchemaNames(s *suite) {
	named := func(name string, op storage.Op) storage.Op {
		op.SchemaName = name
		return op
	}
	// Another major version of the type may replace a value, but another type may not.
	s.do(named("a_b_v2", put("A.1.X", "")), storage.Passed)
	s.do(named("a_b_v1", put("A.1.X", "kept")), storage.Passed)
	s.equal(s.do(named("a_c_v1", put("A.1.X", "")), storage.SchemaNameMismatch).SchemaName, "a_b_v1")
	s.do(named("a_c_v1", put("A.2.X", "")), storage.Passed)

	// A Check needs no fingerprint to be judged by its schema name.
	s.do(named("a_b_v2", check("A.1.X")), storage.Passed)
	s.equal(s.do(named("a_c_v1", check("A.1.X")), storage.SchemaNameMismatch).SchemaName, "a_b_v1")

	sameOnly := named("a_b_v10", put("A.1.X", ""))
	sameOnly.SameSchemaName = true
	s.equal(s.do(sameOnly, storage.SchemaNameMismatch).SchemaName, "a_b_v1")
	s.equal(string(s.get("A.1.X").Body), "kept")
	s.do(remove("A.1.X"), storage.Passed)
	s.do(sameOnly, storage.Passed) // There is no value to differ from.
	s.do(sameOnly, storage.Passed)
}

func testTransactions(s *suite) {
	before := s.head()
	results := s.commit(
		storage.Txn{put("A.1.X", "1"), put("A.1.Y", "1")},
		storage.Txn{put("A.1.Z", "no"), when(storage.IfAbsent, check("A.1.X")), remove("A.1.Y")},
		storage.Txn{when(storage.IfPresent, put("A.1.X", "2"))},
	)
	s.equal(results[1][0].Verdict, storage.Passed) // but not applied
	s.equal(results[1][1].Verdict, storage.RevisionMismatch)
	s.equal(results[2][0].Verdict, storage.Passed)
	s.equal(s.keys(storage.Scan{}), "A.1.X, A.1.Y")
	s.equal(string(s.get("A.1.X").Body), "2")

	log := s.log(before)
	s.equal(len(log), 1)
	s.equal(len(log[0].Changes), 3)
	s.equal(log[0].Prev, before)
	s.equal(log[0].ID, results[2][0].Revision)
}

// putOnce returns a put of A.1.X with a dedup key. Its fingerprint ends in digest0.
func putOnce(key, digest0, digest1 byte, window time.Duration) storage.Op {
	op := put("A.1.X", "")
	op.Dedup = &storage.Dedup{
		Key:         [16]byte{key},
		Digests:     [2][8]byte{{digest0}, {digest1}},
		Fingerprint: [8]byte{7: digest0},
		Window:      window,
	}
	return op
}

func testDedupKeys(s *suite) {
	results := s.commit(storage.Txn{putOnce(0, 1, 2, time.Hour)}, storage.Txn{putOnce(0, 1, 2, time.Hour)})
	first := results[0][0].Revision
	s.equal(results[1][0],
		storage.Result{Verdict: storage.Duplicate, Existed: true, Revision: first, FirstFingerprint: [8]byte{7: 1}})

	// The key outlives the value, and is checked before the revision. One equal digest makes a duplicate.
	s.do(remove("A.1.X"), storage.Passed)
	s.equal(s.do(when(storage.IfPresent, putOnce(0, 1, 9, time.Hour)), storage.Duplicate).Revision, first)
	s.do(putOnce(0, 9, 2, time.Hour), storage.Duplicate)
	s.equal(s.do(putOnce(0, 2, 1, time.Hour), storage.DedupKeyReused).Revision, first)
	s.equal(s.get("A.1.X"), storage.Record{})

	// The key of a refused put is not remembered, so key 1 passes in the loop.
	s.do(when(storage.IfPresent, putOnce(1, 0, 0, time.Hour)), storage.RevisionMismatch)
	for key := byte(1); key < storage.MaxDedupKeys; key++ {
		s.do(putOnce(key, 0, 0, time.Hour), storage.Passed)
	}
	s.do(putOnce(0, 1, 2, time.Hour), storage.Duplicate)

	// One key more pushes out only the oldest.
	s.do(putOnce(200, 0, 0, time.Hour), storage.Passed)
	s.do(putOnce(1, 0, 0, time.Hour), storage.Duplicate)
	s.do(putOnce(0, 1, 2, time.Hour), storage.Passed)
}

// A topic remembers exactly its newest keys, each with its own revision, however many have come before.
// Most of these keys start alike, and they come several to a commit.
func testManyDedupKeys(s *suite) {
	const count, perCommit = 2*storage.MaxDedupKeys + 10, 6
	withKey := func(n int) storage.Op {
		op := putOnce(byte(n%3), 0, 0, time.Hour)
		op.Dedup.Key[15] = byte(n)
		return op
	}
	var revisions []int64
	for len(revisions) < count {
		var txns []storage.Txn
		for i := range perCommit {
			txns = append(txns, storage.Txn{withKey(len(revisions) + i)})
		}
		for _, results := range s.commit(txns...) {
			s.equal(results[0].Verdict, storage.Passed)
			revisions = append(revisions, results[0].Revision)
		}
	}
	for n := count - storage.MaxDedupKeys; n < count; n++ {
		s.equal(s.do(withKey(n), storage.Duplicate).Revision, revisions[n])
	}
	s.do(withKey(count-storage.MaxDedupKeys-1), storage.Passed)
}

func testDedupWindow(s *suite) {
	s.do(putOnce(0, 0, 0, time.Second), storage.Passed)
	s.advance(time.Second - time.Millisecond)
	s.do(putOnce(0, 0, 0, time.Second), storage.Duplicate)
	s.advance(time.Millisecond)
	s.equal(s.sweep().More, true)
	s.equal(s.sweep().More, false)

	// A sweep leaves a topic's keys until the last window has passed, but a key counts only within its own.
	s.do(putOnce(1, 0, 0, time.Hour), storage.Passed)
	s.do(putOnce(2, 0, 0, time.Second), storage.Passed)
	s.advance(time.Second)
	s.equal(s.sweep().More, false)
	s.do(putOnce(1, 0, 0, time.Hour), storage.Duplicate)
	s.do(putOnce(2, 1, 1, time.Hour), storage.Passed)
	s.do(putOnce(2, 1, 1, time.Hour), storage.Duplicate)
}

// putInSequence returns a put of A.1.X with a sequence.
func putInSequence(producer string, value int64) storage.Op {
	op := put("A.1.X", "")
	op.Sequence = &storage.Sequence{Producer: producer, Value: value}
	return op
}

func testSequences(s *suite) {
	const first = "p%20" // In a Lua pattern, % would be special.
	var highWater int64
	// The values straddle the places where a comparison of text or of doubles goes wrong.
	for _, value := range []int64{
		1, 9, 10, 999_999_999, 1_000_000_000, 1 << 53, 1<<53 + 1, math.MaxInt64 - 1, math.MaxInt64,
	} {
		s.equal(s.do(putInSequence(first, value), storage.Passed).HighWater, highWater)
		s.equal(s.do(putInSequence(first, value), storage.StaleSequence).HighWater, value)
		s.do(putInSequence(first, max(highWater, 1)), storage.StaleSequence)
		highWater = value
	}

	// A put without a sequence forgets none, and one producer too many pushes out only the first.
	s.do(put("A.1.X", ""), storage.Passed)
	for i := range storage.MaxSequences - 1 {
		s.do(putInSequence(fmt.Sprint("p", i), 5), storage.Passed)
	}
	s.do(putInSequence(first, 1), storage.StaleSequence)
	s.do(putInSequence("one-more", 5), storage.Passed)
	s.do(putInSequence("p0", 1), storage.StaleSequence)
	s.do(putInSequence(first, 1), storage.Passed)

	// A delete forgets them all, even for the rest of its own commit.
	results := s.commit(storage.Txn{remove("A.1.X")}, storage.Txn{putInSequence("p9", 1)})
	s.equal(results[1][0].Verdict, storage.Passed)
	s.do(putInSequence("p8", 1), storage.Passed)
}

func testExpiry(s *suite) {
	s.commit(
		storage.Txn{
			withTTL(time.Second, putInSequence("p", 5)),
			withTTL(time.Second, put("A.1.Y", "")),
			withTTL(time.Hour, put("B.1.X", "")),
			withTTL(time.Second, put("C.1.X", "")),
		},
		storage.Txn{put("C.1.X", "replaced by a value without a TTL")},
	)
	s.equal(s.get("B.1.X").ExpiresAt, s.in(time.Hour))
	s.advance(time.Second - time.Millisecond)
	s.equal(s.keys(storage.Scan{}), "A.1.X, A.1.Y, B.1.X, C.1.X")
	s.advance(time.Millisecond)
	before := s.head()
	s.equal(s.get("A.1.X"), storage.Record{})
	s.equal(s.keys(storage.Scan{}), "B.1.X, C.1.X")
	s.equal(s.keys(storage.Scan{Group: "."}), "B.1.X, C.1.X")
	s.equal(s.keys(storage.Scan{WithExpired: true}), "A.1.X, A.1.Y, B.1.X, C.1.X")

	// Any operation removes an expired value, with its sequences, and does so once.
	s.equal(s.do(when(storage.IfAbsent, putInSequence("p", 1)), storage.Passed).Existed, false)
	s.equal(s.sweep().Expired, []topicpath.Topic{topicpath.MustParse("A.1.Y")})
	s.do(check("A.1.Y"), storage.Passed)
	s.do(check("A.1.Y"), storage.Passed)

	var removals []storage.Removal
	for _, entry := range s.log(before) {
		for _, change := range entry.Changes {
			removals = append(removals, change.Removal)
		}
	}
	s.equal(removals, []storage.Removal{storage.Expired, 0, storage.Expired})
	s.equal(len(s.sweep().Expired), 0)
	s.equal(s.usage(), map[string]int64{fingerprint: 3})
}

// An engine may have a shortcut for puts that only replace a value of the same schema.
// The commits here are such puts, and near misses that must not take it.
func testPlainPuts(s *suite) {
	plain := func(topic, fingerprint string) storage.Txn {
		op := put(topic, fingerprint+" again")
		op.Fingerprint = fingerprint
		op.RegistryHash = storage.EmptyRegistry
		return storage.Txn{op}
	}
	s.commit(plain("A.1.X", "f1"), plain("A.2.X", "f11"), storage.Txn{withTTL(time.Hour, put("A.3.X", ""))})
	for _, txns := range [][]storage.Txn{
		{plain("A.1.X", "f1"), plain("A.2.X", "f11"), plain("A.1.X", "f1")},
		{plain("A.1.X", "f1"), plain("A.2.X", "f1")}, // changes a fingerprint
		{plain("A.1.X", "f1"), plain("A.3.X", "f1")}, // replaces a value that has a TTL
	} {
		before := s.head()
		results := s.commit(txns...)
		entry := s.log(before)[0]
		s.equal(len(entry.Changes), len(txns))
		for i, change := range entry.Changes {
			s.equal(results[i], []storage.Result{{Existed: true, Revision: change.Record.Revision}})
			s.equal(change.Record.Body, txns[i][0].Body)
		}
		s.equal(entry.Prev, before)
		s.equal(entry.ID, s.head())
		s.equal(s.get(entry.Changes[len(txns)-1].Topic.String()).Revision, s.head())
	}
	s.equal(s.sizes(),
		storage.PartitionSizes{Head: s.head(), Values: 3, Topics: 3, Shapes: 3, Usage: map[string]int64{"f1": 3}})
	s.appendRegistry(storage.EmptyRegistry, []byte("r"))
	s.do(plain("A.1.X", "f1")[0], storage.RegistryChanged)
}

// In the second commit, each operation makes two changes: an expiry and a put. No commit
// gives a Lua script more values to unpack.
func testLargestCommit(s *suite) {
	txns := make([]storage.Txn, storage.MaxCommitOps)
	for i := range txns {
		op := queued(withTTL(time.Second, putOnce(0, 0, 0, time.Second)))
		op.Topic = topicpath.MustParse(fmt.Sprintf("A.%d.X", i))
		op.Sequence = &storage.Sequence{Producer: "p", Value: 1}
		txns[i] = storage.Txn{op}
	}
	s.commit(txns...)
	s.advance(time.Second)
	before := s.head()
	s.commit(txns...)
	s.equal(len(s.log(before)[0].Changes), 2*storage.MaxCommitOps)
	s.equal(len(s.lease(storage.MaxCommitOps)), storage.MaxCommitOps)
}
