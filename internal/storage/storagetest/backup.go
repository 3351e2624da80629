package storagetest

import (
	"fmt"
	"math"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func restore(topic string, backup storage.Backup) storage.Op {
	op := put(topic, "old")
	op.Action = storage.Restore
	op.Backup = &backup
	return op
}

func (s *suite) inspect(after string, maxBytes int) []storage.InspectedTopic {
	return testkit.Must(s.engine.Inspect(s.Context(), partition, after, 10, maxBytes))
}

func testRestore(s *suite) {
	stored := s.do(put("A.1.X", "new"), storage.Passed).Revision
	s.do(restore("A.1.X", storage.Backup{Revision: stored}), storage.RevisionMismatch)
	s.do(restore("A.2.X", storage.Backup{Revision: 1, ExpiresAt: s.in(0)}), storage.RevisionMismatch)
	s.equal(s.head(), stored)

	aheadOfClock := stored + time.Hour.Microseconds()
	later := s.in(time.Hour)
	sequences := []storage.Sequence{{Producer: "p", Value: math.MaxInt64}, {Producer: "q", Value: 2}}
	s.commit(
		storage.Txn{restore("A.2.B.b.X", storage.Backup{Revision: 7, ExpiresAt: later, Sequences: sequences})},
		storage.Txn{restore("A.1.X", storage.Backup{Revision: aheadOfClock})},
	)
	record := storage.Record{
		Revision: 7, ExpiresAt: later, SchemaName: schemaName, Fingerprint: fingerprint, Body: []byte("old"),
	}
	s.equal(s.get("A.2.B.b.X"), record)
	s.equal(s.log(stored)[0].Prev > stored, true) // A reader of the log sees a gap.
	s.equal(s.do(put("A.1.X", "newer"), storage.Passed).Revision > aheadOfClock, true)

	s.equal(s.inspect("A.1.X", manyBytes), []storage.InspectedTopic{
		{Topic: "A.2.B.b.X", Record: record.Append(nil), HasShape: true, Expiry: later, Sequences: sequences},
	})
	s.equal(len(s.inspect("", 1)), 1)
	s.equal(s.sizes(), storage.PartitionSizes{
		Head: s.head(), Values: 2, Topics: 2, Shapes: 2, Expiries: 1, Usage: map[string]int64{fingerprint: 2},
	})
}

func testRestoreKeepsTheLastSequences(s *suite) {
	sequences := make([]storage.Sequence, storage.MaxSequences+2)
	for i := range sequences {
		sequences[i] = storage.Sequence{Producer: fmt.Sprint("p", i), Value: 5}
	}
	s.do(restore("A.1.X", storage.Backup{Revision: 7, Sequences: sequences}), storage.Passed)
	s.equal(s.inspect("", manyBytes)[0].Sequences, sequences[2:])
}

func testImports(s *suite) {
	notes := func() string { return fmt.Sprint(testkit.Must(s.engine.ImportedQueues(s.Context()))) }
	set := func(importID string, queueIDs ...string) string {
		testkit.Check(s, s.engine.SetImportOfQueues(s.Context(), importID, queueIDs))
		return notes()
	}
	s.equal(notes(), "map[]")
	s.equal(set("", "a"), "map[]")
	s.equal(set("first", "a", "b"), "map[a:first b:first]")
	s.equal(set("second", "b", "c"), "map[a:first b:second c:second]")
	s.equal(set("", "a", "c"), "map[b:second]")
}
