package caller_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/budget"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestAReceiveLeasesNothingWithoutMemoryAndKeepsNoneWithoutMessages(t *testing.T) {
	t.Parallel() // The refusal comes after a wait.
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	_, _, err := store.Subscribe(t.Context(), schemareg.Subscription{Name: "work", Pattern: topicpath.MustParsePattern(">")})
	testkit.Check(t, err)
	gateway := caller.NewGateway(store, caller.Access{MaxMemory: 1 << 20}, quiet)
	// Each receive reserves the whole budget, and its request goes on.
	receive := func() (*caller.Caller, []statestore.Message, error) {
		c := login(t, gateway, "")
		stream := testkit.Must(c.OpenStream(t.Context()))
		defer stream.Close()
		messages, err := stream.Receive("work", statestore.ReceiveOptions{})
		return c, messages, err
	}
	_, _, err = receive()
	testkit.Check(t, err)

	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.2.Pump", `{"rpm":1}`)))
	first, _, err := receive()
	testkit.Check(t, err)
	_, _, err = receive()
	testkit.WantError(t, err, budget.ErrFull)

	first.End(http.StatusOK)
	_, messages, err := receive()
	if err != nil || len(messages) != 1 || messages[0].DeliveryCount != 1 {
		t.Errorf("got %+v and %v", messages, err)
	}
}

func TestAWatchThatWaitsForMemorySendsHeartbeatsWithinItsRun(t *testing.T) {
	t.Parallel() // The heartbeat comes after a wait.
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	gateway := caller.NewGateway(store, caller.Access{}, quiet)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	watcher, hog := login(t, gateway, ""), login(t, gateway, "")
	stream := testkit.Must(watcher.OpenStream(ctx))
	defer stream.Close()

	var run []statestore.EventKind
	for event, err := range stream.Watch(statestore.WatchOptions{}) {
		testkit.Check(t, err)
		switch {
		case event.Kind == statestore.EventSynced:
			testkit.Must(store.Txn(ctx, []statestore.Op{
				teststore.JSON("Site.1.Hall.1.Pump", `{"rpm":1}`),
				teststore.JSON("Site.1.Hall.2.Pump", `{"rpm":1,"site":"`+strings.Repeat("x", 200_000)+`"}`),
			}))
		case event.Kind == statestore.EventPut && event.More:
			testkit.Check(t, hog.HoldAnswer(caller.DefaultMaxMemory))
		case event.Kind == statestore.EventHeartbeat && event.More:
			if caller.MayBuffer(event) {
				t.Error("the heartbeat may wait for the next event")
			}
			hog.End(http.StatusOK)
		}
		if event.More || len(run) > 0 {
			run = append(run, event.Kind)
		}
		if !event.More && len(run) > 0 {
			break
		}
	}
	if got := fmt.Sprint(run); got != "[put heartbeat put]" {
		t.Errorf("got the run %s", got)
	}
}
