package console_test

import (
	"fmt"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	tankInLitres      = testkit.Record("plant.Tank_v1", testkit.Field("litres", "int"))
	tankWithDoc       = testkit.Record("plant.Tank_v1", testkit.Field("litres", "int", `"doc":"What is left."`))
	tankInMillilitres = testkit.Record("plant.Tank_v1", testkit.Field("millilitres", "long"))
	tankMajor2        = testkit.Record("plant.Tank_v2", testkit.Field("millilitres", "long"))
)

// expression selects the first expression in a conversion's form.
const expression = `#fields textarea[aria-label=Expression]`

// tankStore returns a store with two tanks of major 1, which the consumer billing reads.
func tankStore(t *testing.T) *statestore.Store {
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), tankInLitres)
	testkit.Must(store.Registry().DefineWithReport(t.Context(), schemareg.Definition{
		Name:      "tanks",
		Pattern:   topicpath.MustParsePattern("Site.*.Tank"),
		Producers: []string{"*"},
		Consumers: []schemareg.Consumer{{ID: "billing", Majors: []int{1}}},
	}))
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.berlin.Tank", `{"litres":2}`)))
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.oslo.Tank", `{"litres":0}`)))
	return store
}

func TestChangingASchema(t *testing.T) {
	store := tankStore(t)
	p := openConsole(t, store)
	p.open("types/Tank?view=change")
	p.fill("#candidate", tankWithDoc)
	p.press("Check")
	p.shows("It would be plant.Tank 1.1", "Register 1.1")

	// An edit takes the verdict away.
	p.MustElement("#candidate").MustInput(" ")
	p.lacks("It would be")
	p.lacks("Register 1.1")
	p.press("Check")
	p.press(`Register 1\.1`)
	p.answer("Register")
	p.shows("Registered plant.Tank 1.1.", "1.0 and 1.1 share a fingerprint", "Stored values: 2")

	// The figures follow the store.
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.rome.Tank", `{"litres":7}`)))
	p.refresh()
	p.shows("Stored values: 3")
	p.audit("type")

	// A draft outlasts another page, a change of From, and a reload.
	p.open("types/Tank?view=change")
	p.fill("#candidate", tankInMillilitres)
	p.open("types/Tank")
	p.MustElement("#from").MustSelect("1.1")
	p.shows("There are none.")
	p.open("types/plant.Tank?view=change")
	p.MustReload()
	if got := p.MustElement("#candidate").MustText(); got != tankInMillilitres {
		t.Errorf("the draft is %q", got)
	}

	p.press("Check")
	p.shows("not compatible")
	p.audit("schema-refused")
	p.press("Try it as major 2")
	p.shows("acknowledged by billing")
	p.press(`Register 2\.0`)
	p.answer("Register")
	p.shows("Registered plant.Tank 2.0.", "1. Conversionsto do")
}

func TestANewTypeWhoseNameHasNoMajor(t *testing.T) {
	store := emptyStore(t)
	p := openConsole(t, store)
	p.open("types?view=new")
	p.fill("#candidate", "not a schema")
	p.press("Discard the draft")
	p.answer("Discard")
	p.press("Check")
	p.shows("It would be example.Thing 1.0")

	p.fill("#candidate", testkit.Record("Truck", testkit.Field("litres", "int")))
	p.press("Check")
	p.press(`Register 1\.0`)
	p.answer("Register")
	p.shows("Registered Truck 1.0.")

	p.open("types/Truck?view=change")
	p.shows("This is your draft")
	p.fill("#candidate", testkit.Record("Truck", testkit.Field("gallons", "int")))
	p.press("Check")
	p.press("Try it as major 2")
	p.press(`Register 2\.0`)
	p.answer("Register")
	p.shows("Registered Truck 2.0.", "1. Conversions")
	if got := testkit.Must(store.Registry().Version(t.Context(), "Truck", "2")).Name(); got != "Truck" {
		t.Errorf("major 2 is called %s", got)
	}
}

func TestFollowingABreakingChange(t *testing.T) {
	store := tankStore(t)
	teststore.Register(t, store.Registry(), tankMajor2)
	p := openConsole(t, store)
	p.open("types/Tank?view=migration")
	p.shows("Still in v1: 2 values", "Migrate once v2 is active")

	if got := p.MustElement(expression).MustText(); got != "TODO" {
		t.Errorf("the draft's expression is %q", got)
	}
	p.press("Preview")
	p.shows("is refused")
	p.fill(expression, "1000 / old.litres")
	p.lacks("is refused")
	p.press("×") // The first row goes, and is typed again.
	p.press("Add a field")
	p.MustInsertText("millilitres")
	p.fill(expression, "1000 / old.litres")
	p.press("Preview")
	p.shows("It fails for 1 of 2 stored values", "Site.oslo.Tank")
	p.fill(expression, "old.litres * 1000")
	p.press("Preview")
	p.shows("It converts 2 stored values", `{"millilitres": 2000}`)
	p.audit("migration")
	p.MustElement("#on-write").MustClick()
	p.press("Register the conversion")
	p.shows("1. Conversionsdone", "puts in v1 are refused until their conversion leads to an active major")
	p.lacks("Make v2 the default")

	p.press("Acknowledge")
	p.answer("Acknowledge")
	p.shows("2. Consumersdone", "puts in v1 are converted")
	p.press("Retire v1")
	p.answer("Retire")
	p.shows("v1 is still in use")
	p.answer("Cancel")

	// With more values than one step takes, the page shows its progress.
	var ops []statestore.Op
	for i := range 1000 {
		ops = append(ops, teststore.JSON(fmt.Sprintf("Site.%d.Tank", i), `{"litres":1}`))
	}
	testkit.Must(store.ApplyBatch(t.Context(), ops))
	p.press("Dry run")
	p.shows("Would migrate 1,002 values to v2.", "Still in v1: 1,002 values")
	p.MustEval(`() => {
		const report = document.getElementById('migration-report');
		new MutationObserver(() => { window.reports += report.textContent; }).observe(report, {childList: true});
	}`)
	p.press("Migrate")
	p.answer("Rewrite")
	p.shows("Migrated 1,002 values to v2.", "Still in v1: 0 values")
	p.until("it has shown its progress", `() => reports.includes('1,000 of 1,002 values')`)
	p.press("Retire v1")
	p.answer("Retire")
	p.shows("4. Retirementdone")

	// An old publisher goes on working.
	result := testkit.Must(store.Apply(t.Context(), teststore.JSONIn("1", "Site.rome.Tank", `{"litres":7}`)))
	if got := result.Version.String(); got != "2.0" {
		t.Errorf("a put in major 1 is stored as %s", got)
	}
}

func TestAConsumerAcknowledgesForItself(t *testing.T) {
	tokens := teststore.NewTokens(t)
	p := newTab(t, teststore.ServeTo(t, demoStore(t), tokens.Access))
	p.open("types/Reading?view=migration")
	p.enter("#token", tokens.For("billing", "registry", "read:>"))
	p.press("Preview")
	p.shows("The conversion is valid.")
	p.lacks("Withdraw") // That would be for the consumer dashboard.
	p.lacks("Retire v1")
	p.press("Acknowledge")
	p.answer("Acknowledge")
	p.shows("2. Consumersdone")
	p.open("events")
	p.shows("billingacknowledgedfleet.Reading v2 by billing")
}
