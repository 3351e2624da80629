package console_test

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
)

func TestRegistry(t *testing.T) {
	store := demoStore(t)
	p := openConsole(t, store)
	p.open("types/Reading?from=1.0&to=1.1")
	p.shows("Stored values: 24", "billing", "[null, double] = null")
	p.MustElement("#candidate").MustSelectAllText().MustInput(testkit.Record("fleet.Reading_v1"))
	p.press("Check")
	p.shows("not compatible", "taken_at")
	p.open("events")
	p.shows("major pending")
	testkit.Must(store.Registry().Acknowledge(t.Context(), "Reading", 2, "billing"))
	p.shows("major activated")

	m := testkit.Must(store.Receive(t.Context(), "search-index", statestore.ReceiveOptions{}))[0]
	testkit.Must(store.Settle(t.Context(), "search-index", []statestore.Settlement{
		{Receipt: m.Receipt, Action: statestore.MoveToDeadLetters, Reason: "index is full"},
	}))
	p.open("subscriptions/search-index")
	p.shows("index is full")
	p.press("Replay")
	p.shows("Dead lettersTopicValueReasonDeliveriesSinceActionsThere are none.")
}
