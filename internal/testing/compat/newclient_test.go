package compat

import (
	"context"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

type oldSilo struct {
	Tonnes int `avro:"tonnes"`
}

var (
	everything           = topicpath.MustParsePattern(">")
	oldTopic, otherTopic = topicpath.MustParse("Site.1.Silo"), topicpath.MustParse("Site.2.Silo")
)

// checkTypedReadersNeedNoConversions runs today's typed readers, which name their majors in every request, against
// a released server. They must read their own major, and report the other one.
func checkTypedReadersNeedNoConversions(t *testing.T, released, _ version) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := teststore.Connect(t, released.serve(t, newFile(t)).url)
	teststore.Register(t, c.Registry(), teststore.Silo1, teststore.Silo2)
	_, _, err := c.Subscribe(ctx, schemareg.Subscription{Name: "all", Pattern: everything})
	testkit.Check(t, err)
	silos := testkit.Must(typed.Bind[oldSilo](c, teststore.Silo1))
	testkit.Must(c.Apply(ctx, teststore.JSONIn("1", oldTopic.String(), `{"tonnes":7}`)))
	testkit.Must(c.Apply(ctx, teststore.JSONIn("2", otherTopic.String(), `{"kilos":1}`)))
	want := func(topic topicpath.Topic, value oldSilo, err error) {
		t.Helper()
		if topic == otherTopic {
			testkit.WantError(t, err, statestore.ErrMajorMismatch, "handles only")
		} else if value.Tonnes != 7 || err != nil {
			t.Errorf("%s: got %v and the error %v", topic, value, err)
		}
	}

	mirror := silos.Mirror(ctx, typed.MirrorOptions{})
	defer mirror.Close()
	testkit.Check(t, mirror.WaitSynced(ctx))
	for _, topic := range []topicpath.Topic{oldTopic, otherTopic} {
		entry, err := silos.Get(ctx, topic)
		want(topic, entry.Value, err)
		entry, err = mirror.Get(topic)
		want(topic, entry.Value, err)
	}
	listed := 0
	for entry, err := range silos.All(ctx, everything) {
		want(entry.Envelope.Topic, entry.Value, err)
		listed++
	}
	if listed != 2 {
		t.Errorf("%d values were listed, want 2", listed)
	}

	// Each message brings about the next, so the worker gets on only if its settlements do.
	const last = 10
	reached := 0
	_ = silos.Work(ctx, "all", typed.WorkOptions{}, func(ctx context.Context, m typed.Message[oldSilo]) error {
		if reached = m.Value.Tonnes; reached == last {
			cancel()
			return nil
		}
		_, err := silos.Put(ctx, oldTopic, oldSilo{reached + 1})
		return err
	})
	if reached != last {
		t.Errorf("the worker got to %d, want %d", reached, last)
	}
}

// checkNewRequestsAreRefused makes requests that a released server must not take for others that it knows.
func checkNewRequestsAreRefused(t *testing.T, released, _ version) {
	ctx := t.Context()
	c := teststore.Connect(t, released.serve(t, newFile(t)).url)
	teststore.Register(t, c.Registry(), teststore.Silo1, teststore.Silo2)
	put := teststore.JSON(oldTopic.String(), `{"tonnes":7}`)
	first := testkit.Must(c.Apply(ctx, put))
	wantRefused := func(what string, err error) {
		t.Helper()
		if err == nil {
			t.Errorf("%s got an answer", what)
		}
	}

	put.KeepExpiry = true
	_, err := c.Apply(ctx, put)
	wantRefused("a put that keeps the time of expiry", err)
	_, err = c.Patch(ctx, statestore.Patch{Envelope: avroenv.Envelope{Topic: oldTopic}, JSON: put.JSON})
	wantRefused("a patch", err)
	_, err = c.GetAt(ctx, oldTopic, time.Now(), "")
	wantRefused("a get of an earlier value", err)
	_, err = c.History(ctx, oldTopic, statestore.HistoryOptions{})
	wantRefused("a history", err)
	_, err = c.GetAs(ctx, oldTopic, "2")
	wantRefused("a get as another major", err)
	_, err = c.List(ctx, statestore.ListOptions{As: "2"})
	wantRefused("a listing as another major", err)
	_, _, err = c.Registry().SetConversion(ctx, teststore.SiloUp)
	wantRefused("a conversion", err)
	_, err = c.Migrate(ctx, statestore.MigrateOptions{Type: "Silo", To: 2})
	wantRefused("a migration", err)
	for what, def := range map[string]schemareg.Definition{
		"rules":       {Rules: []string{"value.tonnes > 0"}},
		"history":     {History: 5},
		"history_for": {HistoryFor: schemareg.Duration(time.Hour)},
	} {
		def.Name, def.Pattern, def.Producer = "silos", topicpath.MustParsePattern("Site.*.Silo"), "plc"
		_, _, err = c.Registry().Define(ctx, def)
		testkit.WantError(t, err, statestore.ErrInvalidRequest, what)
	}

	if got := testkit.Must(c.Get(ctx, oldTopic)); got.Revision != first.Revision {
		t.Error("a refused request has changed the value")
	}
}
