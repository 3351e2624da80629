package statestore_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// awaitStoredPast waits until storage has a number of past changes. A read cannot tell, because it
// hides what is beyond the limits. It returns the store, which it may have opened again.
func awaitStoredPast(t *testing.T, e *teststore.Engine, store *statestore.Store, want int) *statestore.Store {
	t.Helper()
	testkit.Eventually(t, "the trim", func() bool {
		time.Sleep(300 * time.Millisecond) // A store tends its histories only while it is open.
		testkit.Check(t, store.Close())
		count := 0
		e.TamperWithPast(func(stored []byte) []byte {
			count++
			return stored
		})
		store = e.Open(statestore.Options{})
		return count == want
	})
	return store
}

func TestSilentAndDeletedTopicsAreTrimmed(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		t.Parallel()
		gone := topicpath.MustParse("Site.gone.Pump")
		store := e.Open(statestore.Options{})
		fill := func() {
			putRPMs(t, store, pump, 1, 2, 3, 4)
			putRPMs(t, store, gone, 5, 6, 7)
			testkit.Check(t, store.Delete(t.Context(), gone))
		}
		keepPumps(t, store.Registry(), 10, 0)
		fill()
		store = awaitStoredPast(t, e, store, 6)

		keepPumps(t, store.Registry(), 2, 0)
		wantChanges(t, store, gone, "delete 7")
		store = awaitStoredPast(t, e, store, 2)

		keepPumps(t, store.Registry(), 0, 0)
		wantChanges(t, store, gone, "")
		store = awaitStoredPast(t, e, store, 0)

		keepPumps(t, store.Registry(), 0, 700*time.Millisecond)
		wantChanges(t, store, gone, "")
		fill()
		store = awaitStoredPast(t, e, store, 0)
		keepPumps(t, store.Registry(), 10, 0)
		wantChanges(t, store, pump, "4")
		wantChanges(t, store, gone, "")
	})
}

func TestDamageToAHistory(t *testing.T) {
	flips := map[string]func(stored []byte){
		"header": func(stored []byte) { stored[bytes.IndexByte(stored, ' ')+3] ^= 1 },
		"value":  func(stored []byte) { stored[len(stored)-20] ^= 1 },
	}
	for name, flip := range flips {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) { testDamageToAHistory(t, e, flip) })
		})
	}
}

func testDamageToAHistory(t *testing.T, e *teststore.Engine, flip func(stored []byte)) {
	ctx := t.Context()
	store := e.Open(statestore.Options{})
	keepPumps(t, store.Registry(), 10, 0)
	putRPMs(t, store, pump, 1, 2, 3, 4, 5)
	before := wantChanges(t, store, pump, "5 4 3 2 1")
	testkit.Check(t, store.Close())
	var damaged []byte
	seen := 0
	e.TamperWithPast(func(stored []byte) []byte {
		if seen++; seen == 3 {
			flip(stored)
			damaged = slices.Clone(stored)
		}
		return stored
	})

	store = e.Open(statestore.Options{})
	changes := wantChanges(t, teststore.Connect(t, teststore.Serve(t, store)), pump, "5 4 unreadable 2 1")
	testkit.WantError(t, changes[2].Cause, statestore.ErrDamaged)
	_, err := store.GetAt(ctx, pump, before[2].Entry.StoredAt, "")
	testkit.WantError(t, err, statestore.ErrDamaged)
	_, err = store.Export(ctx, io.Discard, statestore.ExportOptions{})
	testkit.WantError(t, err, statestore.ErrDamaged, "history")
	if report := testkit.Must(store.Verify(ctx, statestore.VerifyOptions{})); report.FaultCount != 1 {
		t.Errorf("verifying: %+v", report)
	}

	var saved []statestore.DamagedData
	report := testkit.Must(store.Repair(ctx, statestore.RepairOptions{Save: func(found []statestore.DamagedData) error {
		saved = append(saved, found...)
		return nil
	}}))
	if report.Removed != 1 || len(saved) != 1 || !bytes.Equal(saved[0].Data, damaged) {
		t.Errorf("repairing: %+v, saved %+v", report, saved)
	}
	teststore.WantSound(t, store)
	wantChanges(t, store, pump, "5 4 2 1")
	// The value before must not pass for the one that is lost.
	_, err = store.GetAt(ctx, pump, before[2].Entry.StoredAt, "")
	testkit.WantError(t, err, statestore.ErrHistoryNotKept)
}

func TestRepairRebuildsTheIndexOfHistories(t *testing.T) {
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	keepPumps(t, store.Registry(), 10, time.Hour)
	gone := topicpath.MustParse("Site.gone.Pump")
	putRPMs(t, store, pump, 1, 2)
	putRPMs(t, store, gone, 3)
	testkit.Check(t, store.Delete(t.Context(), gone))

	const partition = "statestored:{default:0/1}:"
	redis.Do(t, "set", partition+"history-topics", "garbage")
	redis.Do(t, "del", partition+"history-expiry")
	testkit.Must(store.Repair(t.Context(), statestore.RepairOptions{}))
	for _, key := range []string{"history-topics", "history-expiry"} {
		if count := redis.Do(t, "zcard", partition+key); count != int64(2) {
			t.Errorf("%s has %v topics", key, count)
		}
	}
}

func TestAHistoryThatTheIndexLacksIsDamage(t *testing.T) {
	ctx := t.Context()
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	keepPumps(t, store.Registry(), 10, 0)
	putRPMs(t, store, pump, 1, 2)
	putRPMs(t, store, topicpath.MustParse("Site.new.Pump"), 3) // It has no past, so it needs no entry.
	redis.Do(t, "del", "statestored:{default:0/1}:history-topics")

	fault := fmt.Sprintf("the index of histories lacks %q", pump)
	report := testkit.Must(store.Verify(ctx, statestore.VerifyOptions{}))
	if report.FaultCount != 1 || !strings.Contains(report.Faults[0], fault) {
		t.Errorf("verifying: %+v", report)
	}
	_, err := store.Export(ctx, io.Discard, statestore.ExportOptions{})
	testkit.WantError(t, err, statestore.ErrDamaged, fault)

	testkit.Must(store.Repair(ctx, statestore.RepairOptions{}))
	teststore.WantSound(t, store)
	testkit.Must(store.Export(ctx, io.Discard, statestore.ExportOptions{}))
}
