package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// convertibleTanks is tankStore with an active major 2, and a conversion to it.
func convertibleTanks(t *testing.T) *statestore.Store {
	store := tankStore(t)
	teststore.Register(t, store.Registry(), tankMajor2)
	testkit.Must(store.Registry().Acknowledge(t.Context(), "Tank", 2, "billing"))
	setTankConversion(t, store, "old.litres * 1000")
	return store
}

// setTankConversion registers the conversion from major 1 to 2. Its example has a long that a double would round.
func setTankConversion(t *testing.T, store *statestore.Store, millilitres string) schemareg.Conversion {
	stored, _, err := store.Registry().SetConversion(t.Context(), schemareg.Conversion{
		Type: "Tank", From: 1, To: 2, OnWrite: true,
		Fields: map[string]string{"millilitres": "old.litres < 0 ? 9007199254740993 : " + millilitres},
		Examples: []schemareg.ConversionExample{
			{From: json.RawMessage(`{"litres":-1}`), To: json.RawMessage(`{"millilitres":9007199254740993}`)},
		},
	})
	testkit.Check(t, err)
	return stored
}

func TestChangingTheStatusOfMajors(t *testing.T) {
	store := convertibleTanks(t)
	p := openConsole(t, store)
	p.open("types/Tank?view=migration")
	p.press("Withdraw")
	p.answer("Withdraw")
	p.shows("v2 is pending", "billingwaiting")
	p.press("Acknowledge")
	p.answer("Acknowledge")

	p.press("Make v2 the default")
	p.answer("Change")
	p.shows("names no version is read as v2")

	p.press("Retire v1")
	p.answer("Retire")
	p.answer("Retire anyway")
	p.shows("v1 is retired, and puts in v1 are converted")
	p.press("Reactivate v1")
	p.shows("Once v1 is retired")

	// The menus turn the migration round.
	p.MustElement("#new-major").MustSelect("1")
	p.shows("Still in v2: 0 values", "Retire v2")
	p.press("Retire v2")
	p.answer("Retire")
	p.shows("v2 is retired, and puts in v2 are refused.")
}

func TestChangingAConversion(t *testing.T) {
	store := convertibleTanks(t)
	stored := func() schemareg.Conversion {
		return testkit.Must(store.Registry().Conversion(t.Context(), "Tank", 1, 2))
	}
	p, puts := openSlowConsole(t, store, http.MethodPut)
	p.open("types/Tank?view=migration")

	// Registering keeps what was not edited. The second time, the first is not taken for someone else's change.
	want := stored()
	for range 2 {
		p.MustElement("#on-write").MustClick()
		p.press("Register the conversion")
		p.shows("Registered the conversion")
		want.OnWrite = !want.OnWrite
		if got := stored(); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	theirs := setTankConversion(t, store, "old.litres * 999")
	p.press("Register the conversion")
	p.shows("Someone else has changed this conversion", "* 999")
	p.answer("Cancel")
	if got := stored(); !reflect.DeepEqual(got, theirs) {
		t.Errorf("got %+v, want %+v", got, theirs)
	}

	// A refusal is shown even if the user has typed on meanwhile.
	p.fill(expression, "old.gallons")
	func() {
		puts.Lock()
		defer puts.Unlock()
		p.press("Register the conversion")
		p.answer("Replace")
		p.fill(expression, "old.gallons * 3785")
	}()
	p.shows("is refused")

	// If the user stays for those edits, the menus go on naming the majors that the buttons act on.
	p.MustElement("#new-major").MustSelect("1")
	p.answer("Cancel")
	p.until("the menu names major 2", `() => document.getElementById('new-major').value === '2'`)

	p.MustElementR("a", "^v2 to v1$").MustClick()
	p.answer("Leave")
	p.shows("Fields of v1")
	p.fill(expression, "old.millilitres / 1000")
	p.press("Register the conversion")
	p.shows("serves old readers, and is registered")
}

func TestRemovingAConversion(t *testing.T) {
	store := convertibleTanks(t)
	p := openConsole(t, store)
	p.open("types/Tank?view=migration")
	p.press("Remove the conversion")
	p.answer("Remove")
	p.shows("Removed the conversion", "the migration, and is not registered")
	_, err := store.Registry().Conversion(t.Context(), "Tank", 1, 2)
	testkit.WantError(t, err, schemareg.ErrConversionNotFound)

	p.press("Register the conversion")
	p.shows("the migration, and is registered")
}

func TestARepeatedKeyInAnExampleIsRefused(t *testing.T) {
	p := openConsole(t, convertibleTanks(t))
	p.open("types/Tank?view=migration")
	p.MustElementR("summary", "Examples").MustClick()
	p.fill("#examples", `[{"from": {"litres": 1, "litres": 2}, "to": {"millilitres": 2000}}]`)
	p.press("Register the conversion")
	p.shows(`The key "litres" is repeated`)
}

func TestAMigrationUsesTheRegisteredConversion(t *testing.T) {
	const warning = "Your edits of the conversion are not registered"
	store := convertibleTanks(t)
	p := openConsole(t, store)
	p.open("types/Tank?view=migration")
	p.fill(expression, "old.litres * 5")
	p.press("Migrate")
	p.shows(warning)
	p.answer("Cancel")
	p.press("Dry run")
	p.shows(warning, "Would migrate 2 values", `{"millilitres": 2000}`)

	setTankConversion(t, store, "1000 / old.litres")
	p.refresh()
	p.lacks("Would migrate")
	p.press("Migrate")
	p.answer("Rewrite")
	p.shows("Migrated 1 value to v2. 1 value cannot be migrated.", "Site.oslo.Tank")
}

func TestStoppingAMigration(t *testing.T) {
	store := convertibleTanks(t)
	var ops []statestore.Op
	for i := range 1000 {
		ops = append(ops, teststore.JSON(fmt.Sprintf("Site.%d.Tank", i), `{"litres":1}`))
	}
	testkit.Must(store.ApplyBatch(t.Context(), ops))
	p, steps := openSlowConsole(t, store, http.MethodPost)
	p.open("types/Tank?view=migration")
	func() {
		steps.Lock()
		defer steps.Unlock()
		p.press("Migrate")
		p.answer("Rewrite")
		p.shows("0 of 1,002 values")
		p.press("Stop")
	}()
	p.shows("Migrated 1,000 values to v2. It stopped before the end", "Still in v1: 2 values")
	p.press("Migrate")
	p.answer("Rewrite")
	p.shows("Migrated 2 values to v2.", "3. Stored valuesdone")
}
