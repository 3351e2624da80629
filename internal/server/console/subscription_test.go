package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func TestSubscriptionsAndDeadLetters(t *testing.T) {
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), testkit.Record("office.Note_v1", testkit.Field("text", "string")))
	longText := strings.Repeat("and so on ", 20) + "to the end"
	putNotes := func(ids string) {
		for _, id := range strings.Split(ids, "") {
			testkit.Must(store.Apply(t.Context(), teststore.JSON("Desk."+id+".Note", `{"text":"`+longText+`"}`)))
		}
	}
	putNotes("abcd")
	state := func() statestore.SubscriptionState { return testkit.Must(store.Subscription(t.Context(), "mail")) }
	failAll := func() {
		for _, m := range testkit.Must(store.Receive(t.Context(), "mail", statestore.ReceiveOptions{Max: 100})) {
			testkit.Must(store.Settle(t.Context(), "mail", []statestore.Settlement{
				{Receipt: m.Receipt, Action: statestore.MoveToDeadLetters, Reason: "the mailbox is full"},
			}))
		}
	}

	p := openConsole(t, store)
	p.open("subscriptions?view=new")
	p.fill("#name", "mail")
	p.enter("#pattern", "Desk.*.Note")
	p.shows("Saved.", "Backlog4")

	// An edit keeps what someone else has changed meanwhile.
	p.open("subscriptions/mail?view=edit")
	p.fill("#lease", "2m")
	theirs := state().Subscription
	theirs.MaxDeliveries = 3
	_, _, err := store.Subscribe(t.Context(), theirs)
	testkit.Check(t, err)
	p.press("Save")
	p.shows("Saved.")
	if got := state(); got.Lease != schemareg.Duration(2*time.Minute) || got.MaxDeliveries != 3 {
		t.Errorf("the settings are %+v", got.Subscription)
	}

	failAll()
	p.refresh()
	p.shows("Dead letters4", "the mailbox is full", longText)
	p.audit("dead-letters")
	p.look(darkPhone)
	p.until("every action is on the screen", `() => [...document.querySelectorAll('.letters button')]
		.filter(button => button.getBoundingClientRect().right <= innerWidth).length === 8`)
	p.look(desktop)

	// A double click on Drop only asks, and the answer drops one letter.
	p.MustElementR("button", "^Drop$").MustHover()
	for clicks := 1; clicks <= 2; clicks++ {
		testkit.Check(t, p.Mouse.Click(proto.InputMouseButtonLeft, clicks))
	}
	p.shows("Drop this dead letter?")
	if got := state().DeadLetters; got != 4 {
		t.Errorf("%d dead letters are left before the answer", got)
	}
	p.answer("Drop")
	p.shows("Dropped Desk.a.Note.", "Dead letters3")

	p.press("Replay")
	p.shows("Dead letters2", "Backlog1")
	p.press("Replay all")
	p.answer("Replay")
	p.shows("Replayed 2 dead letters.", "Backlog3")

	// Drop all also drops the letters of other pages.
	putNotes("efghijklmnopqrstuvwxyz")
	failAll()
	p.refresh()
	p.shows("Dead letters25")
	p.press("Next")
	p.shows("Desk.z.Note")
	p.lacks("Desk.b.Note")
	p.press("Drop all")
	p.answer("Drop")
	p.shows("Dropped 25 dead letters.", "There are none.")

	p.press("Remove")
	p.answer("Remove")
	p.shows("Removed mail.")
}
