// Package storagetest checks engines against the contract in package storage. [Run]
// is the suite that every engine must pass, and [Compare] checks two engines against
// each other on random operations.
//
// The tests set the engine's clock themselves, so none of them waits for a lease or
// a TTL to run out.
package storagetest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/storage"
)

// A Backend is the storage of one test, such as a file or a Redis server. It starts empty.
type Backend struct {
	// Open opens a tenant's engine. An engine sees what earlier engines stored, once
	// those are closed. Zero limits mean the default limits.
	Open func(tenant string, partitions int, limits storage.LogLimits) (storage.Engine, error)
	// SetClock stops the clock of the backend's engines at the given time.
	SetClock func(time.Time)
}

// A Clock stands still between calls of Set. It is for a [Backend] whose engine reads the
// time from a function. It is safe for concurrent use.
type Clock struct{ micros atomic.Int64 }

// Now returns the time that was last set.
func (c *Clock) Now() time.Time { return time.UnixMicro(c.micros.Load()) }

// Set sets the time.
func (c *Clock) Set(now time.Time) { c.micros.Store(now.UnixMicro()) }

var tests = []struct {
	name string
	run  func(*suite)
}{
	{"Records", testRecords},
	{"StoredAtAndWrittenBy", testStoredAtAndWrittenBy},
	{"GetWithin", testGetWithin},
	{"Reopen", testReopen},
	{"Tenants", testTenants},
	{"Closed", testClosed},
	{"Scan", testScan},
	{"ScanByFingerprint", testScanByFingerprint},
	{"Registry", testRegistry},
	{"ReplaceRegistry", testReplaceRegistry},

	{"Conditions", testConditions},
	{"SchemaNames", testSchemaNames},
	{"Transactions", testTransactions},
	{"DedupKeys", testDedupKeys},
	{"ManyDedupKeys", testManyDedupKeys},
	{"DedupWindow", testDedupWindow},
	{"Sequences", testSequences},
	{"Expiry", testExpiry},
	{"KeepExpiry", testKeepExpiry},
	{"KeepExpiryKeepsGuardData", testKeepExpiryKeepsGuardData},
	{"PlainPuts", testPlainPuts},
	{"LargestCommit", testLargestCommit},
	{"Restore", testRestore},
	{"RestoreKeepsTheLastSequences", testRestoreKeepsTheLastSequences},
	{"Imports", testImports},

	{"History/Changes", testHistoryChanges},
	{"History/NotAskedFor", testHistoryNotAskedFor},
	{"History/ByCount", testHistoryByCount},
	{"History/ByAge", testHistoryByAge},
	{"History/At", testHistoryAt},
	{"History/Gap", testHistoryGap},
	{"History/NewLimits", testHistoryNewLimits},
	{"History/Merge", testHistoryMerge},
	{"History/MergeOfLaterBackup", testHistoryMergeOfLaterBackup},

	{"LogTrimming", testLogTrimming},
	{"LogWait", testLogWait},
	{"States", testStates},
	{"SweepsDue", testSweepsDue},
	{"LeasesDue", testLeasesDue},
	{"RandomHistory", testRandomHistory},

	{"Queue/Empty", testEmptyQueue},
	{"Queue/CommitsFillQueues", testCommitsFillQueues},
	{"Queue/ChangesCollapse", testChangesCollapse},
	{"Queue/Order", testQueueOrder},
	{"Queue/LeaseLimits", testLeaseLimits},
	{"Queue/LeaseRunsOut", testLeaseRunsOut},
	{"Queue/SettleAnswers", testSettleAnswers},
	{"Queue/Abandon", testAbandon},
	{"Queue/ExpiredValue", testExpiredValueInQueue},
	{"Queue/Sessions", testSessions},
	{"Queue/Enqueue", testEnqueue},
	{"Queue/Exhaustion", testExhaustion},
	{"Queue/DeadLetters", testDeadLetters},
	{"Queue/SetDeadLetter", testSetDeadLetter},
	{"Queue/Size", testQueueSize},
	{"Queue/LongBacklog", testLongBacklog},
	{"Queue/ClockStepsBack", testClockStepsBack},
	{"Queue/GiveUpDamaged", testGiveUpDamaged},
	{"Queue/LastRemoved", testLastRemovedQueue},
	{"Queue/ReopenAndRemove", testReopenAndRemoveQueue},
}

// Run runs the suite. It calls newBackend once for each test.
func Run(t *testing.T, newBackend func(t *testing.T) Backend) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := &suite{T: t, backend: newBackend(t), now: startTime}
			s.backend.SetClock(s.now)
			s.open(storage.DefaultTenant, storage.LogLimits{})
			t.Cleanup(func() { _ = s.engine.Close() }) // The test may have closed it.
			test.run(s)
		})
	}
}
