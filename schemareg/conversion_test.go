package schemareg_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	litres      = field("litres", "int")
	millilitres = field("millilitres", "long")
	label       = field("label", "string", `"default":""`)
	spare       = field("spare", "int", `"default":0`)
	colour      = field("colour", "string", `"default":"grey"`)

	tank1 = tank(1, litres, label, spare)
	tank2 = tank(2, millilitres, label)
)

func tank(major int, fields ...string) string {
	return record(fmt.Sprint("plant.Tank_v", major), fields...)
}

func tankUp() schemareg.Conversion {
	return schemareg.Conversion{
		Type: "Tank", From: 1, To: 2,
		Fields: map[string]string{"millilitres": "old.litres * 1000"},
		Drops:  []string{"spare"},
		Examples: []schemareg.ConversionExample{
			example(`{"litres":1,"label":"<a>"}`, `{"millilitres":1000,"label":"<a>"}`),
		},
	}
}

func tankDown() schemareg.Conversion {
	return schemareg.Conversion{Type: "Tank", From: 2, To: 1, Fields: map[string]string{"litres": "old.millilitres / 1000"}}
}

func example(from, to string) schemareg.ConversionExample {
	return schemareg.ConversionExample{From: json.RawMessage(from), To: json.RawMessage(to)}
}

func setConversions(t *testing.T, r teststore.Registry, conversions ...schemareg.Conversion) {
	t.Helper()
	for _, c := range conversions {
		_, _, err := r.SetConversion(t.Context(), c)
		testkit.Check(t, err)
	}
}

// wantProblems takes problems such as "unset_field millilitres", in any order.
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*schemareg.ConversionError](err)
	if !ok || !errors.Is(err, schemareg.ErrInvalidConversion) {
		t.Fatalf("got %v, want the problems %q", err, want)
	}
	var got []string
	for _, p := range refusal.Problems {
		got = append(got, p.Kind+" "+p.Path)
		if !strings.Contains(err.Error(), p.Path+": "+p.Detail) {
			t.Errorf("the message lacks %+v: %v", p, err)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}

// readAs puts a value in one version, and reads it as another.
func readAs(t *testing.T, store *statestore.Store, version, value, as string) (string, error) {
	t.Helper()
	op := teststore.JSON("Site.1.Tank", value)
	op.Version = version
	testkit.Must(store.Apply(t.Context(), op))
	return readTank(t, store, as)
}

func readTank(t *testing.T, store *statestore.Store, as string) (string, error) {
	ctx := t.Context()
	entry := testkit.Must(store.Get(ctx, topicpath.MustParse("Site.1.Tank")))
	if err := testkit.Must(store.As(ctx, as)).Resolve(ctx, &entry); err != nil {
		return "", err
	}
	schema := testkit.Must(store.Schema(ctx, entry.Envelope.Fingerprint))
	return string(testkit.Must(schema.AppendJSON(nil, entry.Envelope.Payload, schemareg.PlainJSON))), nil
}

func newTankStore(t *testing.T, schemas ...string) *statestore.Store {
	store := teststore.Miniredis(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), schemas...)
	return store
}

func TestAConversionIsSetReadAndRemoved(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		r, ctx := w.Registry, t.Context()
		teststore.Register(t, r, tank1, tank2)
		_, wouldCreate, err := r.CheckConversion(ctx, tankUp())
		if err != nil || !wouldCreate || len(testkit.Must(r.Conversions(ctx, "Tank"))) != 0 {
			t.Fatalf("a check gave %v, %v, or stored something", wouldCreate, err)
		}
		setConversions(t, r, tankDown())
		for _, wantCreated := range []bool{true, false} {
			stored, created, err := r.SetConversion(ctx, tankUp())
			if err != nil || created != wantCreated || stored.Type != "plant.Tank" {
				t.Fatalf("got %+v, %v, %v", stored, created, err)
			}
		}
		changed := testkit.Must(r.Conversion(ctx, "Tank", 1, 2))
		changed.OnWrite = true
		setConversions(t, r, changed)
		all := testkit.Must(r.Conversions(ctx, "plant.Tank"))
		if len(all) != 2 || !reflect.DeepEqual(all[0], changed) || all[1].From != 2 {
			t.Errorf("got %+v", all)
		}

		testkit.Check(t, r.RemoveConversion(ctx, "Tank", 1, 2))
		testkit.WantError(t, r.RemoveConversion(ctx, "Tank", 1, 2), schemareg.ErrConversionNotFound)
		_, err = r.Conversion(ctx, "Tank", 1, 2)
		testkit.WantError(t, err, schemareg.ErrConversionNotFound)
		var events []string
		for _, e := range testkit.Must(r.Events(ctx, schemareg.EventOptions{After: 2})).Events {
			events = append(events, fmt.Sprint(e.Kind, " ", e.Conversion.From))
		}
		want := []string{"conversion_registered 2", "conversion_registered 1", "conversion_changed 1", "conversion_removed 1"}
		if !slices.Equal(events, want) {
			t.Errorf("got the events %q", events)
		}
	})
}

func TestARefusedConversionListsEveryProblem(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		teststore.Register(t, w.Registry, tank1, tank2)
		set := func(edit func(*schemareg.Conversion)) error {
			c := tankUp()
			edit(&c)
			_, _, err := w.Registry.SetConversion(t.Context(), c)
			return err
		}
		wantProblems(t, set(func(c *schemareg.Conversion) { c.Fields, c.Drops = nil, []string{"spar"} }),
			"unset_field millilitres", "unused_field litres", "unused_field spare", "unknown_field spar")
		wantProblems(t, set(func(c *schemareg.Conversion) { c.Fields["label"] = "size(old.label)" }), "type_clash label")
		wantProblems(t, set(func(c *schemareg.Conversion) {
			c.Examples = append(c.Examples,
				example(`{"litres":2}`, `{"millilitres":200}`),
				example(`{"liters":2}`, `{"millilitres":2000}`),
				example(`{"litres":2}`, `{"litres":2}`))
		}), "failed_example examples[1]", "failed_example examples[2]", "failed_example examples[3]")

		for want, edit := range map[error]func(*schemareg.Conversion){
			schemareg.ErrTypeNotFound:    func(c *schemareg.Conversion) { c.Type = "Tnak" },
			schemareg.ErrSchemaNotFound:  func(c *schemareg.Conversion) { c.To = 3 },
			statestore.ErrInvalidRequest: func(c *schemareg.Conversion) { c.To = 1 },
			statestore.ErrTooLarge:       func(c *schemareg.Conversion) { c.Drops = make([]string, 1001) },
		} {
			testkit.WantError(t, set(edit), want)
		}
		err := set(func(c *schemareg.Conversion) { c.Examples[0].To = nil })
		testkit.WantError(t, err, statestore.ErrInvalidRequest, "examples[0]")
		if stored := testkit.Must(w.Registry.Conversions(t.Context(), "Tank")); len(stored) > 0 {
			t.Errorf("it has stored %+v", stored)
		}
	})
}

func TestConversionsChainInOneDirection(t *testing.T) {
	store := newTankStore(t, tank1, tank2, tank(3, field("microlitres", "long"), label))
	r := store.Registry()
	toThree := func(from int, expression string, drops ...string) schemareg.Conversion {
		fields := map[string]string{"microlitres": expression}
		return schemareg.Conversion{Type: "Tank", From: from, To: 3, Fields: fields, Drops: drops}
	}
	setConversions(t, r, tankUp(), tankDown(), toThree(2, "old.millilitres * 1000"))
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "1", `{"litres":2,"label":"a"}`, "3")),
		`{"microlitres":2000000,"label":"a"}`)
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "2", `{"millilitres":3000}`, "1")),
		`{"litres":3,"label":"","spare":0}`)
	_, err := readAs(t, store, "3", `{"microlitres":1}`, "1")
	testkit.WantError(t, err, statestore.ErrMajorMismatch, "no conversion leads from major 3 to 1")
	_, err = readAs(t, store, "2", `{"millilitres":9000000000000000}`, "1")
	testkit.WantError(t, err, statestore.ErrInvalidPayload, "litres")

	setConversions(t, r, toThree(1, "old.litres", "spare"))
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "1", `{"litres":2}`, "3")), `{"microlitres":2,"label":""}`)
	testkit.Check(t, r.RemoveConversion(t.Context(), "Tank", 2, 3))
	_, err = readAs(t, store, "2", `{"millilitres":1}`, "3") // not by way of major 1
	testkit.WantError(t, err, statestore.ErrMajorMismatch)
}

func TestALaterMinorCannotLoseData(t *testing.T) {
	store := newTankStore(t, tank1, tank2)
	r, ctx := store.Registry(), t.Context()
	setConversions(t, r, tankUp(), tankDown())
	register := func(schema string) error {
		_, err := r.Register(ctx, schema)
		return err
	}
	wantProblems(t, register(tank(1, litres, label, spare, colour)), "unused_field colour")
	wantProblems(t, register(tank(2, millilitres, label, colour)), "unused_field colour")
	wantProblems(t, register(tank(2, millilitres)), "unused_field label")

	// Both majors can gain a field in one step. Older values and older readers still work.
	testkit.Check(t, register("["+tank(1, litres, label, spare, colour)+","+tank(2, millilitres, label, colour)+"]"))
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "1.1", `{"litres":1,"colour":"red"}`, "2")),
		`{"millilitres":1000,"label":"","colour":"red"}`)
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "1.0", `{"litres":1}`, "2.0")), `{"millilitres":1000,"label":""}`)

	// A dropped field may go.
	testkit.Check(t, register(tank(1, litres, label, colour)))
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "1.0", `{"litres":1,"spare":7}`, "2")),
		`{"millilitres":1000,"label":"","colour":"grey"}`)
}

func TestAFieldOfAnEarlierMinorIsNotLostOnTheWay(t *testing.T) {
	state := func(symbols string) string {
		return field("state", `{"type":"enum","name":"State","default":"OK","symbols":`+symbols+`}`)
	}
	rooms := func(fields ...string) string {
		return field("rooms", `{"type":"array","items":`+record("Room", fields...)+`}`)
	}
	for name, c := range map[string]struct{ wide, narrow, value, lost string }{
		"a field":        {label + "," + spare, label, `{"label":"a","spare":7}`, "unused_field spare"},
		"a nested field": {rooms(label, spare), rooms(label), `{"rooms":[{"label":"a","spare":7}]}`, "unused_field rooms[].spare"},
		"a symbol":       {state(`["OK","LOW"]`), state(`["OK"]`), `{"state":"LOW"}`, "unused_field state"},
	} {
		t.Run(name, func(t *testing.T) {
			store := newTankStore(t, tank(1, c.wide), tank(1, c.narrow), tank(2, c.wide), tank(3, c.narrow))
			_, _, err := store.Registry().SetConversion(t.Context(), schemareg.Conversion{Type: "Tank", From: 1, To: 3})
			wantProblems(t, err, c.lost)

			setConversions(t, store.Registry(), schemareg.Conversion{Type: "Tank", From: 1, To: 2})
			testkit.WantJSON(t, testkit.Must(readAs(t, store, "1.0", c.value, "2")), c.value)
		})
	}
}

func TestAnOldReaderOutlivesABackwardMinor(t *testing.T) {
	store := newTankStore(t, with(tank(1, litres), `"x-compatibility":"backward"`), tank(2, millilitres))
	setConversions(t, store.Registry(), tankDown())
	teststore.Register(t, store.Registry(), tank(1, field("litres", "long")))
	testkit.WantJSON(t, testkit.Must(readAs(t, store, "2", `{"millilitres":3000}`, "1.0")), `{"litres":3}`)
}

const tankConversions = `
conversions:
  - type: Tank
    from: 1
    to: 2
    fields: {millilitres: old.litres * 1000}
    drops: [spare]
    on_write: true
    examples:
      - from: {litres: 1, label: 007}
        to: {label: "007", millilitres: 1000}
`

func TestSyncAppliesConversions(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		r, ctx := w.Registry, t.Context()
		files := map[string]string{"v1.0.avsc": tank1, "v2.avsc": tank2, "tank.yaml": tankConversions}
		sync := func(check bool) (schemareg.SyncReport, error) {
			return r.Sync(ctx, folder(files), schemareg.SyncOptions{Check: check})
		}
		for _, check := range []bool{true, false} {
			changes := testkit.Must(sync(check)).Changes
			if len(changes) != 3 || changes[2].Kind != schemareg.ConversionRegistered || !changes[2].Conversion.OnWrite {
				t.Fatalf("got %+v", changes)
			}
		}
		setConversions(t, r, tankDown())
		report := testkit.Must(sync(true))
		if len(report.Changes) > 0 || !slices.Equal(report.Undeclared, []schemareg.Undeclared{{Type: "plant.Tank", From: 2, To: 1}}) {
			t.Errorf("got %+v", report)
		}

		// A minor and the conversion that it needs come in one step.
		files["v1.1.avsc"] = tank(1, litres, label, spare, colour)
		_, err := sync(true)
		wantProblems(t, err, "unused_field colour")
		testkit.WantError(t, err, schemareg.ErrInvalidConversion, "tank.yaml: line 3")
		files["tank.yaml"] = strings.Replace(tankConversions, "[spare]", "[spare, colour]", 1)
		if changes := testkit.Must(sync(false)).Changes; len(changes) != 2 || changes[1].Kind != schemareg.ConversionChanged {
			t.Errorf("got %+v", changes)
		}
	})
}

func TestRegisterFSAppliesConversions(t *testing.T) {
	r := newRegistry(t)
	files := map[string]string{"v1.avsc": tank1, "v2.avsc": tank2, "tank.yaml": tankConversions}
	testkit.Must(r.RegisterFS(t.Context(), folder(files)))
	testkit.Must(r.Conversion(t.Context(), "Tank", 1, 2))
}

func TestFaultsInAFoldersConversions(t *testing.T) {
	r := newRegistry(t)
	edit := func(old, replacement string) string { return strings.Replace(tankConversions, old, replacement, 1) }
	for want, text := range map[string]string{
		`line 2: unknown key "conversion"`:   edit("conversions:", "conversion:"),
		`line 7: unknown key "drop"`:         edit("drops:", "drop:"),
		"line 8: expected true or false":     edit("true", "maybe"),
		"line 4: a major is a whole number":  edit("from: 1", "from: 1.0"),
		"line 3: a conversion needs a type":  edit("type: Tank", "type:"),
		"is also on line 3":                  tankConversions + "  - {type: plant.Tank, from: 1, to: 2}",
		"examples[0] needs two JSON values":  edit(`to: {label: "007", millilitres: 1000}`, ""),
		"the value is nested too deeply":     edit("{litres: 1, label: 007}", "&self [*self]"),
		"quote a text that starts with *, >": edit("drops: [spare]", "drops: [spare"),
	} {
		files := map[string]string{"v1.avsc": tank1, "v2.avsc": tank2, "tank.yaml": text}
		_, err := r.Sync(t.Context(), folder(files), schemareg.SyncOptions{})
		testkit.WantError(t, err, statestore.ErrInvalidRequest, want)
	}
	files := map[string]string{"v1.avsc": tank1, "rates.yaml": "conversions: [{from: EUR, to: USD}]"}
	if report := testkit.Must(r.Sync(t.Context(), folder(files), schemareg.SyncOptions{})); len(report.Warnings) != 1 {
		t.Errorf("another tool's file is not passed over: %+v", report)
	}
}
