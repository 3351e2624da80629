package schemareg_test

import (
	"strings"
	"testing"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func TestMajorsOfANameWithoutSuffix(t *testing.T) {
	open, angle := record("Gate", field("open", "boolean")), record("Gate", field("angle", "int"))
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx, r := t.Context(), w.Registry
		wantRegistered(t, r, open, "new 1.0 initial")
		wantRefused(t, r, angle, schemareg.ErrIncompatibleSchema, "Gate_v2", "--version 2")
		if second := testkit.Must(registerAs(t, r, angle, "2")); second.Version.String() != "2.0" ||
			second.Name != "Gate" {
			t.Errorf("got %+v", second)
		}
		wantRegistered(t, r, with(record("Gate", field("hertz", "int")), `"x-version":3`), "new 3.0 breaking")
		wantRegistered(t, r, record("Gate_v4", field("open", "boolean")), "new 4.0 breaking")
		wantRegistered(t, r, record("Gate", field("hertz", "int"), field("b", "int", `"default":0`)), "new 3.1 full")
		wantRegistered(t, r, with(open, `"doc":"an old publisher's"`), "known 1.0 initial")
		wantRegistered(t, r, with(open, `"doc":"an edit","x-version":"1"`), "new 1.1 full")

		for _, c := range []struct {
			schema, version string
			want            error
		}{
			{open, "5", schemareg.ErrVersionConflict},
			{angle, "3.2", schemareg.ErrVersionConflict},
			{record("Gate_v4"), "5", schemareg.ErrInvalidSchema},
			{with(record("Gate"), `"x-version":"5.1"`), "5.2", schemareg.ErrInvalidSchema},
			{record("Gate"), "latest", statestore.ErrInvalidRequest},
			{record("Gate"), "0", statestore.ErrInvalidRequest},
		} {
			_, err := registerAs(t, r, c.schema, c.version)
			testkit.WantError(t, err, c.want)
		}

		// Values keep to their majors, though those share a name.
		second := teststore.JSON("Barn.1.Gate", `{"angle":1}`)
		second.Version = "2"
		testkit.Must(w.Apply(ctx, teststore.JSON("Barn.1.Gate", `{"open":true}`)))
		stored := testkit.Must(w.Schema(ctx, testkit.Must(w.Apply(ctx, second)).Fingerprint))
		_, err := w.Apply(ctx, teststore.JSON("Barn.1.Gate", `{"open":true}`))
		testkit.WantError(t, err, statestore.ErrMajorMismatch)
		_, err = testkit.Must(r.Version(ctx, "Gate", "1")).Resolve(stored, []byte{2})
		testkit.WantError(t, err, statestore.ErrMajorMismatch)
		for major, want := range map[string]int{"Gate": 1, "Gate_v1": 0, "Gate_v2": 1} {
			if got := len(testkit.Must(w.List(ctx, statestore.ListOptions{Type: major})).Entries); got != want {
				t.Errorf("%s has %d values", major, got)
			}
		}
		teststore.WantSound(t, w.Store)
	})
}

func TestNamesOfAnyScriptAreTopics(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		teststore.Register(t, w.Registry,
			record("my-haus.Größe", field("höhe", `{"type":"enum","name":"温度","symbols":["高"]}`)))
		testkit.Must(w.Apply(t.Context(), teststore.JSON("Gebäude.1.Größe", `{"höhe":"高"}`)))
		page := testkit.Must(w.List(t.Context(), statestore.ListOptions{Match: pattern("Gebäude.*.Größe")}))
		if len(page.Entries) != 1 || page.Entries[0].Type != "my-haus.Größe" {
			t.Errorf("got %+v", page)
		}
	})
}

func TestAFileOfSeveralTypes(t *testing.T) {
	spot, tractor := record("Spot", field("x", "int")), record("Tractor", field("at", "Spot"))
	list := func(types ...string) string { return "[" + strings.Join(types, ",") + "]" }
	eachWay(t, func(t *testing.T, w teststore.Way) {
		r := w.Registry
		want := func(schema, version, want string) {
			t.Helper()
			got := testkit.Must(registerAs(t, r, schema, version))
			var all []schemareg.Registration
			for _, p := range got.Added {
				all = append(all, schemareg.Registration{Publication: p, New: true})
			}
			if text := outcomes(append(all, got)); text != want {
				t.Errorf("got  %s\nwant %s", text, want)
			}
		}
		wantRefused(t, r, list(spot, record("Bad", field("x", "Nope"))), schemareg.ErrInvalidSchema, "the type Bad",
			"Nope")
		for _, bad := range []string{`[]`, list(`"null"`, spot), list(spot, `"Nope"`), `{"protocol":"P","types":[]}`, list(strings.Repeat(spot+",", 1000) + spot)} {
			wantRefused(t, r, bad, schemareg.ErrInvalidSchema)
		}
		if history(t, r, 0) != "" {
			t.Fatal("part of a bad file was registered")
		}
		want(list(spot, tractor), "", "+Spot 1.0, +Tractor 1.0")
		want(list(tractor, spot), "", "Spot 1.0") // in any order
		want(list(record("Tractor", field("at", spot)), `"Spot"`), "", "Spot 1.0")

		// A version is for the last type, and for the others that need it.
		want(list(spot, record("Tractor", field("on", "Spot"))), "2", "+Tractor 2.0")
		moved := record("Spot", field("lat", "double"))
		want(list(moved, tractor), "3", "+Spot 3.0, +Tractor 3.0")
		want(list(record("Spot"), record("Shed")), "4", "+Spot 4.0, +Shed 4.0")
		want(list(record("Spot", field("y", "int")), record("Shed")), "5", "+Spot 5.0, Shed 4.0")

		protocol := `{"protocol":"Mail","namespace":"post","messages":{},"types":` +
			list(record("Letter", field("bounce", `["null","Bounce"]`)),
				`{"type":"error","name":"Bounce","fields":[`+field("of", "Letter")+`]}`) + `}`
		want(protocol, "", "+post.Letter 1.0, +post.Bounce 1.0")
		got := testkit.Must(r.Version(t.Context(), "Letter", "1")).Fingerprint()
		if got != testkit.Must(fingerprint.Of(
			record("post.Letter", field("bounce", `["null",`+record("Bounce", field("of", "Letter"))+`]`)))) {
			t.Errorf("the letter has the fingerprint %s", got)
		}
	})
}

func TestWarningsOfNamesakesAndReferences(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		r, line := w.Registry, record("Line", field("first", "orders.Value"))
		wantWarnings(t, wantRegistered(t, r, record("orders.Value"), "new 1.0 initial"))
		wantWarnings(t, wantRegistered(t, r, record("users.Value"), "new 1.0 initial"), "short_name_taken ")
		teststore.Register(t, r, line, record("orders.Value", field("n", "int", `"default":0`)))
		wantWarnings(t, wantRegistered(t, r, line, "known 1.0 initial"), "reference_not_pinned ")

		var fields []string
		for i := range 150 {
			fields = append(fields, field("f"+strings.Repeat("x", i), "long", `"logicalType":"date"`))
		}
		got := wantRegistered(t, r, record("Many", fields...), "new 1.0 initial").Warnings
		if len(got) != 101 || got[100].Code != "more_warnings" {
			t.Errorf("got %d warnings", len(got))
		}
	})
}

func TestRefusalNamesAnOlderMajorThatFits(t *testing.T) {
	r := newRegistry(t)
	wantRegistered(t, r, order(orderID), "new 1.0 initial")
	add(t, r, "skus", order(requiredSKU)) // A subject starts major 2 under the same name.

	edited := order(orderID, field("note", "string", `"default":""`))
	wantRefused(t, r, edited, schemareg.ErrIncompatibleSchema, "fit the older major 1", "--version 1")
	if got := testkit.Must(registerAs(t, r, edited, "1")); got.Version.String() != "1.1" {
		t.Errorf("got %s", got.Version)
	}
	_, err := r.Register(t.Context(), order(field("other", "int")))
	if err == nil || strings.Contains(err.Error(), "older major") {
		t.Errorf("a schema that fits no major gave %v", err)
	}
}
