package schemareg_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func retireTank(t *testing.T, r teststore.Registry, major int) {
	testkit.Must(r.SetStatus(t.Context(), "Tank", major, schemareg.StatusChange{Status: schemareg.Retired, Force: true}))
}

func onWrite(c schemareg.Conversion) schemareg.Conversion {
	c.OnWrite = true
	return c
}

func wantStoredIn(t *testing.T, w teststore.Way, op statestore.Op, want string) {
	t.Helper()
	result, err := w.Apply(t.Context(), op)
	if got := fmt.Sprint(result.Outcome, " ", result.Version); err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestAPutInARetiredMajorIsConverted(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		r, ctx := w.Registry, t.Context()
		old := teststore.Register(t, r, tank2, tank(3, millilitres, label, colour), tank1)
		testkit.Must(r.Configure(ctx, "Tank", schemareg.Config{DefaultMajor: 1}))
		setConversions(t, r, onWrite(tankUp()), schemareg.Conversion{Type: "Tank", From: 2, To: 3})
		binary := teststore.JSON("Site.1.Tank", "")
		binary.JSON = nil
		binary.Envelope.Fingerprint = old
		binary.Envelope.Payload = []byte{2 * 5, 0, 0} // 5 litres
		binary.Envelope.MessageID = "first"
		wantStoredIn(t, w, binary, "applied 1.0")

		retireTank(t, r, 1)
		wantStoredIn(t, w, binary, "duplicate 1.0")
		wantStoredIn(t, w, teststore.JSON("Site.1.Tank", `{"litres":4}`), "applied 2.0")
		testkit.WantJSON(t, testkit.Must(readTank(t, w.Store, "")), `{"millilitres":4000,"label":""}`)
		binary.Envelope.MessageID = "second"
		wantStoredIn(t, w, binary, "applied 2.0")
		wantStoredIn(t, w, binary, "duplicate 2.0")
		testkit.WantJSON(t, testkit.Must(readTank(t, w.Store, "")), `{"millilitres":5000,"label":""}`)

		// A conversion without on_write ends the route.
		retireTank(t, r, 2)
		binary.Envelope.MessageID = ""
		_, err := w.Apply(ctx, binary)
		testkit.WantError(t, err, schemareg.ErrNotActive, "Tank_v1 was retired")
		setConversions(t, r, schemareg.Conversion{Type: "Tank", From: 2, To: 3, OnWrite: true})
		wantStoredIn(t, w, binary, "applied 3.0")
		teststore.WantSound(t, w.Store)
	})
}

func TestAPutThatCannotBeConvertedIsRefused(t *testing.T) {
	store := newTankStore(t, tank2, tank1)
	ctx := t.Context()
	setConversions(t, store.Registry(), onWrite(tankDown()))
	retireTank(t, store.Registry(), 2)
	_, err := store.Apply(ctx, teststore.JSON("Site.1.Tank", `{"millilitres":9000000000000000}`))
	testkit.WantError(t, err, statestore.ErrInvalidPayload, "major 2 is retired", "litres")

	elsewhere := teststore.JSON("Site.1.Tank", "").Envelope
	elsewhere.Fingerprint = testkit.Must(store.Registry().Version(ctx, "Tank", "2")).Fingerprint()
	elsewhere.DataRef = testkit.DataRef()
	_, err = store.Put(ctx, elsewhere)
	testkit.WantError(t, err, schemareg.ErrNotActive)
}

func TestConversionsAndRulesReachOtherServersAndExports(t *testing.T) {
	engine := teststore.Miniredis(t)
	source, peer := engine.Open(statestore.Options{}), engine.Open(statestore.Options{})
	teststore.Register(t, source.Registry(), tank1, tank2)
	setConversions(t, source.Registry(), onWrite(tankUp()))
	retireTank(t, source.Registry(), 1)
	testkit.Check(t, defineTanks(t, source.Registry(), "value.millilitres < 5000"))
	var file bytes.Buffer
	testkit.Must(source.Export(t.Context(), &file, statestore.ExportOptions{}))

	empty, merged := newTankStore(t), newTankStore(t, pump10)
	for _, store := range []*statestore.Store{empty, merged} {
		testkit.Must(store.Import(t.Context(), bytes.NewReader(file.Bytes()), statestore.ImportOptions{}))
	}
	for _, store := range []*statestore.Store{peer, empty, merged} {
		testkit.Check(t, putTank(t, store, "", `{"litres":4}`))
		testkit.WantError(t, putTank(t, store, "", `{"litres":5}`), statestore.ErrRuleViolated,
			"major 1 is retired, so the value was converted to plant.Tank 2.0")
	}

	// The store's own minor has a field that the export's conversion would lose.
	wider := newTankStore(t, tank1, tank(1, litres, label, spare, colour))
	_, err := wider.Import(t.Context(), &file, statestore.ImportOptions{})
	testkit.WantError(t, err, schemareg.ErrInvalidConversion, "colour")
}
