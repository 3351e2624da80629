package foreign_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func upstreamAt(t *testing.T, url string) *foreign.Upstream {
	return foreign.NewUpstream(connect(t, url), slog.New(slog.DiscardHandler))
}

func putFrame(topic string, id int, payload string) statestore.Op {
	return statestore.Op{
		Envelope:  avroenv.Envelope{Topic: topicpath.MustParse(topic)},
		Confluent: avroenv.AppendConfluent(nil, id, []byte(payload)),
	}
}

func TestAnUnknownIDIsFetchedWithItsReferences(t *testing.T) {
	fake := startFake(t, map[string]string{
		"/schemas/ids/7": avro(0, testkit.Record("plant.Fan", testkit.Field("motor", "plant.Motor")),
			subjects.Reference{Name: "plant.Motor", Subject: "motor", Version: 2}),
		"/subjects/motor/versions/2?deleted=true": avro(6, testkit.Record("plant.Motor", testkit.Field("speed", "plant.Speed")),
			subjects.Reference{Name: "plant.Speed", Subject: "speed", Version: 1}),
		"/subjects/speed/versions/1?deleted=true": avro(5, testkit.Record("plant.Speed", testkit.Field("rpm", "int"))),
		"/schemas/ids/8": `{"schema":"message M {}","schemaType":"PROTOBUF"}`,
		"/schemas/ids/9": avro(0, `"string"`),
	})
	ctx := t.Context()
	store := teststore.Bolt(t).Open(statestore.Options{})
	serve := func() string { return teststore.ServeTo(t, store, caller.Access{Upstream: upstreamAt(t, fake.URL)}) }
	c := teststore.Connect(t, serve())

	fan := testkit.Must(c.Apply(ctx, putFrame("Site.1.Fan", 7, "\x02"))).Fingerprint
	_, err := c.Apply(ctx, putFrame("Site.1.Fan", 8, ""))
	testkit.WantError(t, err, schemareg.ErrInvalidSchema, "id 8", "PROTOBUF")
	_, err = c.Apply(ctx, putFrame("Site.1.Fan", 9, ""))
	testkit.WantError(t, err, schemareg.ErrSchemaNotFound, "id 9", "no version of a type")
	_, err = c.SchemaID(ctx, teststore.Register(t, c.Registry(), teststore.Pump10))
	testkit.WantError(t, err, statestore.ErrUnsupportedFormat, "an id of the upstream registry")

	// While the upstream is down, even a server that has just started knows the id.
	fake.Close()
	c = teststore.Connect(t, serve())
	testkit.Must(c.Apply(ctx, putFrame("Site.2.Fan", 7, "\x04")))
	if id := testkit.Must(c.SchemaID(ctx, fan)); id != 7 {
		t.Errorf("frames carry the id %d", id)
	}
	_, err = c.Apply(ctx, putFrame("Site.1.Fan", 10, ""))
	testkit.WantError(t, err, statestore.ErrUnavailable, "id 10", fake.URL)
}

func TestTheUpstreamIsAskedOnceForAnID(t *testing.T) {
	fake := startFake(t, map[string]string{"/schemas/ids/7": avro(0, teststore.Pump10)})
	store := teststore.Miniredis(t).Open(statestore.Options{})
	store = store.WithUpstream(upstreamAt(t, fake.URL).For("default", store.Registry())) //nolint:staticcheck // As a server.

	fake.gate.Lock()
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if _, err := store.Apply(t.Context(), putFrame("Site.1.Pump", 7, "\x02")); err != nil {
				t.Error(err)
			}
		})
	}
	testkit.Eventually(t, "the upstream is asked", func() bool { return fake.count("/schemas/ids/7") > 0 })
	fake.gate.Unlock()
	callers.Wait()

	for range 3 {
		_, err := store.SchemaByID(t.Context(), 8)
		testkit.WantError(t, err, schemareg.ErrSchemaNotFound, "id 8", "upstream")
	}
	if found, missed := fake.count("/schemas/ids/7"), fake.count("/schemas/ids/8"); found != 1 || missed != 1 {
		t.Errorf("the upstream got %d requests for its id, and %d for another", found, missed)
	}
}

func TestSubjectsCannotBeChangedBelowAnUpstream(t *testing.T) {
	ctx := t.Context()
	registry := teststore.Bolt(t).Open(statestore.Options{}).Registry()
	_, _, err := registry.Subjects().Register(ctx, "pumps", subjects.Draft{Text: teststore.Pump10})
	testkit.Check(t, err)
	fake := startFake(t, nil)
	view := upstreamAt(t, fake.URL).For("default", registry)

	_, _, err = view.Register(ctx, "pumps", subjects.Draft{Text: teststore.Pump10})
	testkit.Check(t, err)
	errs := make([]error, 6)
	_, _, errs[0] = view.Register(ctx, "pumps", subjects.Draft{Text: teststore.Pump11})
	_, errs[1] = view.DeleteSubject(ctx, "pumps", false)
	_, errs[2] = view.DeleteVersion(ctx, "pumps", 1, false)
	_, errs[3] = view.SetLevel(ctx, "pumps", subjects.None)
	_, errs[4] = view.SetMode(ctx, "pumps", subjects.Import, true)
	_, errs[5] = view.Import(ctx, subjects.Batch{}, false)
	for _, err := range errs {
		testkit.WantError(t, err, subjects.NotPermitted, "leaves ids to the upstream registry", fake.URL)
	}
}

func TestFramesCarryAHashedIDOnlyIfTheUpstreamHasItsSchema(t *testing.T) {
	ctx := t.Context()
	source := teststore.Bolt(t).Open(statestore.Options{}).Registry()
	answers := map[string]string{}
	giveID := func(text, upstreamText string) int {
		v, _, err := source.Subjects().Register(ctx, text, subjects.Draft{Text: text})
		testkit.Check(t, err)
		answers[fmt.Sprint("/schemas/ids/", v.ID)] = avro(0, upstreamText)
		return v.ID
	}
	const fan, valve = `{"type":"record","name":"Fan","fields":[]}`, `{"type":"record","name":"Valve","fields":[]}`
	const lamp, lampCopy = `{"type":"record","name":"Lamp","doc":"d","fields":[]}`, `{"type":"record","name":"Lamp","fields":[]}`
	fanID, lampCopyID := giveID(fan, fan), giveID(lampCopy, lampCopy)
	giveID(valve, `"string"`)
	fake := startFake(t, answers)

	registry := teststore.Bolt(t).Open(statestore.Options{}).Registry()
	fanPrint, lampPrint := teststore.Register(t, registry, fan), teststore.Register(t, registry, lamp)
	view := upstreamAt(t, fake.URL).For("default", registry)
	_, err := view.FrameID(ctx, teststore.Register(t, registry, valve))
	testkit.WantError(t, err, statestore.ErrUnsupportedFormat, "an id of the upstream registry")
	testkit.Must(view.SchemaByID(ctx, lampCopyID))

	// The second round is that of a server which has started while the upstream is down.
	for range 2 {
		gotFan, gotLamp := testkit.Must(view.FrameID(ctx, fanPrint)), testkit.Must(view.FrameID(ctx, lampPrint))
		if gotFan != fanID || gotLamp != lampCopyID {
			t.Errorf("frames carry the ids %d and %d, want %d and %d", gotFan, gotLamp, fanID, lampCopyID)
		}
		fake.Close()
		view = upstreamAt(t, fake.URL).For("default", registry)
	}
}
