package statestore_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// giveUpOn receives count messages, and makes each a dead letter.
func (q queue) giveUpOn(count int) {
	for count > 0 {
		messages := testkit.Must(q.Receive(q.t.Context(), "jobs", statestore.ReceiveOptions{Max: 256}))
		if len(messages) == 0 {
			q.t.Fatalf("%d messages are missing", count)
		}
		var settlements []statestore.Settlement
		for _, m := range messages {
			settlements = append(settlements, statestore.Settlement{Receipt: m.Receipt, Action: statestore.MoveToDeadLetters})
		}
		testkit.Must(q.Settle(q.t.Context(), "jobs", settlements))
		count -= len(messages)
	}
}

func TestAllDeadLettersAreReplayedOrDropped(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{Partitions: 2}, func(t *testing.T, w way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, pump10)
		q := subscribe(t, w, schemareg.Subscription{})
		count := 12
		if !strings.Contains(t.Name(), "miniredis") { // Its Lua is slow.
			count = 600 // more than one step takes in a partition
		}
		var ops []statestore.Op
		for i := range count {
			ops = append(ops, jsonOp(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":1}`))
		}
		testkit.Must(w.ApplyBatch(ctx, ops))
		q.giveUpOn(count)
		q.wantState(0, 0, int64(count))

		_, err := restrict(t, w.Store, "other", "read:Site.>", "work:other").DropAllDeadLetters(ctx, "jobs")
		testkit.WantError(t, err, statestore.ErrForbidden)
		_, err = w.ReplayAllDeadLetters(ctx, "unknown")
		testkit.WantError(t, err, statestore.ErrSubscriptionNotFound)
		if err := w.DropDeadLetter(ctx, "jobs", topicpath.Topic{}); err == nil {
			t.Error("a missing topic is not an error")
		}

		if replayed := testkit.Must(w.ReplayAllDeadLetters(ctx, "jobs")); replayed != count {
			t.Errorf("replayed %d", replayed)
		}
		q.wantState(int64(count), 0, 0)
		q.giveUpOn(count)
		for _, want := range []int{count, 0} {
			if dropped := testkit.Must(w.DropAllDeadLetters(ctx, "jobs")); dropped != want {
				t.Errorf("dropped %d, want %d", dropped, want)
			}
		}
		q.wantState(0, 0, 0)
		teststore.WantSound(t, w.Store)
	})
}
