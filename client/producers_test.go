package client_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func pumpsWrittenBy(producer string, producers ...string) schemareg.Definition {
	pattern := topicpath.MustParsePattern("Site.*.Pump")
	return schemareg.Definition{Name: "pumps", Pattern: pattern, Producer: producer, Producers: producers}
}

func putAs(producer, topic string) statestore.Op {
	op := teststore.JSON(topic, `{"rpm":1}`)
	op.Envelope.Producer.ID = producer
	return op
}

// wantWriters checks which of some producers may put a topic.
func wantWriters(t *testing.T, writer statestore.Writer, topic string, want ...string) {
	t.Helper()
	for _, producer := range []string{"", "*", "ops", "plc-1", "plc-2"} {
		_, err := writer.Apply(t.Context(), putAs(producer, topic))
		if slices.Contains(want, producer) {
			testkit.Check(t, err)
		} else {
			testkit.WantError(t, err, statestore.ErrForbidden, "only the producer")
		}
	}
}

func TestWhoADefinitionLetsWrite(t *testing.T) {
	teststore.Everywhere(t, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10)
		for _, test := range []struct {
			given            schemareg.Definition
			stored, resolved string
			writers          []string
		}{
			{pumpsWrittenBy("", "plc-{Site}", "ops", "ops"), "[ops plc-{Site}]", "[ops plc-1]", []string{"ops", "plc-1"}},
			{pumpsWrittenBy("", "*"), "[*]", "[*]", []string{"", "*", "ops", "plc-1", "plc-2"}},
			{pumpsWrittenBy("*"), "*[]", "*[]", []string{"*"}},
			{pumpsWrittenBy("", "plc-{Site}"), "plc-{Site}[]", "plc-1[]", []string{"plc-1"}},
		} {
			stored, _, err := w.Registry.Define(ctx, test.given)
			testkit.Check(t, err)
			if got := stored.Producer + fmt.Sprint(stored.Producers); got != test.stored {
				t.Errorf("stored %s, want %s", got, test.stored)
			}
			resolved := testkit.Must(w.Registry.Resolve(ctx, topicpath.MustParse("Site.1.Pump")))
			if got := resolved.Producer + fmt.Sprint(resolved.Producers); got != test.resolved {
				t.Errorf("resolved %s, want %s", got, test.resolved)
			}
			wantWriters(t, w, "Site.1.Pump", test.writers...)
			for _, producer := range []string{"ops", "plc-1"} {
				found := testkit.Must(w.Registry.Definitions(ctx, schemareg.DefinitionFilter{Producer: producer}))
				if (len(found) == 1) != slices.Contains(test.writers, producer) {
					t.Errorf("with %s, the filter %s finds %v", test.stored, producer, found)
				}
			}
		}

		// An id in a topic cannot turn a template into anyone.
		testkit.Must(w.Registry.Sync(ctx, folderOf("producers: ['{Site}', ops]"), schemareg.SyncOptions{}))
		wantWriters(t, w, "Site.~2A.Pump", "*", "ops")
	})
}

func folderOf(producers string) fstest.MapFS {
	return fstest.MapFS{"topics.yaml": {Data: []byte("topics: [{name: pumps, pattern: Site.*.Pump, " + producers + "}]")}}
}

func TestBadListsOfProducers(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	registry := teststore.Connect(t, teststore.Serve(t, store)).Registry()
	teststore.Register(t, registry, teststore.Pump10)
	for says, def := range map[string]schemareg.Definition{
		"not both":          pumpsWrittenBy("a", "b", "c"),
		"one of several":    pumpsWrittenBy("", "*", "a"),
		"needs a producer":  pumpsWrittenBy("", "a", ""),
		"must be a kind":    pumpsWrittenBy("", "a", "{Yard}"),
		"such as gateway, ": pumpsWrittenBy(""), // A released client sends this when it puts back a list that it read.
	} {
		_, _, err := registry.Define(t.Context(), def)
		testkit.WantError(t, err, statestore.ErrInvalidRequest, says)
	}
	_, _, err := registry.Define(t.Context(), pumpsWrittenBy("", make([]string, 101)...))
	testkit.WantError(t, err, statestore.ErrTooLarge, "100 producers")
}

func TestProducersInAFolderAndInAnExport(t *testing.T) {
	ctx := t.Context()
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	sync := func(producers string) schemareg.SyncReport {
		return testkit.Must(store.Registry().Sync(ctx, folderOf(producers), schemareg.SyncOptions{}))
	}
	restored := func() *statestore.Store {
		var backup bytes.Buffer
		testkit.Must(store.Export(ctx, &backup, statestore.ExportOptions{}))
		other := teststore.Bolt(t).Open(statestore.Options{})
		testkit.Must(other.Import(ctx, bytes.NewReader(backup.Bytes()), statestore.ImportOptions{}))
		return other
	}

	if warnings := sync("producer: '*'").Warnings; len(warnings) != 1 || warnings[0].Code != "producer_is_a_name" {
		t.Errorf("got %v", warnings)
	}
	wantWriters(t, restored(), "Site.1.Pump", "*")

	sync("producers: [plc-1, ops]")
	if changes := sync("producers: [ops, plc-1]").Changes; len(changes) != 0 {
		t.Errorf("another order is a change: %v", changes)
	}
	changes := sync("producers: [ops, plc-2]").Changes
	if len(changes) != 1 || !slices.Equal(changes[0].Changed, []string{"producers"}) {
		t.Errorf("got %v", changes)
	}
	testkit.Must(store.Registry().SetState(ctx, "pumps", schemareg.StateChange{State: schemareg.StateDeprecated}))
	wantWriters(t, restored(), "Site.1.Pump", "ops", "plc-2")
}
