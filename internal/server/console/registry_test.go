package console_test

import (
	"log/slog"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
)

// answer presses a button of the dialog that is open, or about to open, and waits until the dialog has gone.
func (p tab) answer(label string) {
	p.t.Helper()
	p.MustElement("dialog")
	p.press(label)
	p.until("the dialog has gone", `label => ![...document.querySelectorAll('dialog button')]
		.some(button => button.textContent === label)`, label)
}

func TestEditingDefinitions(t *testing.T) {
	store := demoStore(t)
	registry := store.Registry()
	stored := func(name string) schemareg.Definition { return testkit.Must(registry.Definition(t.Context(), name)) }
	p := openConsole(t, store)

	// While the form is open, billing acknowledges a major, and someone else sets a rule and the history.
	p.open("definitions/readings?view=edit")
	p.fill("#ttl", "1h")
	p.fill("#history", "7")
	p.fill("#consumers .list-row:last-child textarea", "charts")
	p.audit("definition-form")
	testkit.Must(registry.Acknowledge(t.Context(), "Reading", 2, "billing"))
	want := stored("readings")
	want.Rules = []string{"producer != ''"}
	want.History = 300
	testkit.Must(registry.DefineWithReport(t.Context(), want))

	p.press("Save")
	p.shows("Someone else has changed this too", "Theirs300Yours7")
	p.answer("Replace")
	p.shows("removed for good.")
	p.answer("Change")
	p.shows("Saved.", "the last 7")
	p.audit("definition")
	want.TTL = schemareg.Duration(time.Hour)
	want.History = 7
	want.Consumers[1].ID = "charts"
	if got := stored("readings"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	// A new definition does not replace one that has its name.
	p.open("definitions?view=new")
	p.fill("#name", "batteries")
	p.fill("#pattern", "Site.*.Info")
	p.fill("#producers textarea", "operator")
	p.press("Add a producer")
	p.MustInsertText("plc-{Site}")
	p.press("Save")
	p.shows("exists already")
	p.enter("#name", "sites")
	p.shows("Saved.")
	if got := stored("sites").Producers; !reflect.DeepEqual(got, []string{"operator", "plc-{Site}"}) {
		t.Errorf("the producers are %q", got)
	}
	p.press("Deprecate")
	p.answer("Deprecate")
	p.shows("deprecateduntil")
	p.open("definitions")
	p.shows("anyone", "plc-{Site}")
	p.audit("definitions")
}

func TestADefinitionsLifecycle(t *testing.T) {
	store := tankStore(t)
	p := openConsole(t, store)
	p.open("definitions?view=new")
	p.fill("#name", "spares")
	p.fill("#pattern", "Yard.*.Spare")
	p.MustElement("#type").MustSelect("plant.Tank")
	p.fill("#producers textarea", "operator")
	p.MustElement("form [type=checkbox]").MustClick()
	p.press("Save")
	p.shows("Statedraft")
	for _, step := range []struct{ verb, outcome string }{
		{"Activate", "Stateactive"},
		{"Deprecate", "Statedeprecated"},
		{"Activate", "Stateactive"},
		{"Deprecate", "Statedeprecated"},
		{"Retire", "Stateretired"},
		{"Remove", "Removed spares."},
	} {
		p.press(step.verb)
		p.answer(step.verb)
		p.shows(step.outcome)
	}

	// The listing follows the registry.
	p.shows("tanks")
	testkit.Must(store.Registry().SetState(t.Context(), "tanks", schemareg.StateChange{State: schemareg.StateDeprecated}))
	p.refresh()
	p.shows("deprecateduntil")
}

func TestSavingADefinitionKeepsItsOtherSettings(t *testing.T) {
	store := tankStore(t)
	registry := store.Registry()
	want := testkit.Must(registry.Definition(t.Context(), "tanks"))
	want.Producers = nil
	want.Producer = "plc-{Site}"
	want.Description = "Two\n\tlines"
	want.Rules = []string{"value.litres >= 0 &&\r\n  value.litres < 100"}
	want.TTL = schemareg.Duration(1500 * time.Millisecond)
	want.DedupWindow = schemareg.Duration(time.Minute)
	want.History = 3
	want.HistoryFor = schemareg.Duration(36 * time.Hour)
	want.DeprecationWindow = schemareg.Duration(time.Hour)
	want.State = schemareg.StateDeprecated
	want = testkit.Must(registry.DefineWithReport(t.Context(), want)).Definition

	p := openConsole(t, store)
	p.open("definitions/tanks?view=edit")
	p.enter("#dedup_window", " ")
	p.shows("Saved.")
	want.DedupWindow = 0
	if got := testkit.Must(registry.Definition(t.Context(), "tanks")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCancellingKeepsTheHistory(t *testing.T) {
	store := demoStore(t)
	p := openConsole(t, store)
	p.open("definitions/readings?view=edit")
	p.enter("#history", "2")
	p.shows("Change how much history is kept?")
	p.MustElement("dialog button").MustClick() // Cancel
	p.until("Save is no longer busy", `() => !document.querySelector('[aria-busy=true]')`)
	if got := testkit.Must(store.Registry().Definition(t.Context(), "readings")).History; got != 200 {
		t.Errorf("the history is %d", got)
	}
}

func TestAMinorIsComparedWithinItsMajor(t *testing.T) {
	store := tankStore(t)
	teststore.Register(t, store.Registry(), tankMajor2)
	teststore.Register(t, store.Registry(), tankWithDoc)
	p := openConsole(t, store)
	p.open("events")
	p.shows("1.1 (full) Compare with 1.0", "2.0 (breaking) Compare with 1.0")
}

func TestEventsSayWhenTheyAreOutOfDate(t *testing.T) {
	api := server.Handler(tankStore(t), caller.Access{}, slog.New(slog.DiscardHandler))
	web := httptest.NewServer(api)
	t.Cleanup(web.Close)
	p := newTab(t, web.URL)
	p.open("events")
	p.shows("Eventslive")
	web.CloseClientConnections()
	p.shows("Eventsreconnecting")
	p.shows("Eventslive")
}

func TestEvents(t *testing.T) {
	store := demoStore(t)
	registry := store.Registry().As("ops")
	p := openConsole(t, store)
	p.open("events")
	p.shows("major pending", "Compare with 1.0")

	testkit.Must(registry.Acknowledge(t.Context(), "Reading", 2, "billing"))
	p.shows("opsacknowledgedfleet.Reading v2 on behalf of billing")
	p.lacks("by billing")

	readings := testkit.Must(registry.Definition(t.Context(), "readings"))
	readings.History = 5
	testkit.Must(registry.DefineWithReport(t.Context(), readings))
	p.shows("opsdefinition changedreadings history: 200 → 5") // The acknowledgement is not counted as its change.
	p.lacks("[1] → [1,2]")
	p.audit("events")

	p.MustElement("#actor").MustSelect("ops")
	p.lacks("Compare with 1.0")
	p.fill("#event-text", "HISTORY")
	p.lacks("on behalf of")
	p.MustReload()
	p.shows("200 → 5", "1 of ")
	p.MustElement("#kind").MustSelect("major pending")
	p.shows("No event matches.")
}
