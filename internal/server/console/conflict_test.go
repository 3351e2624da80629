package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// moveElsewhere replaces a topic's value with a data_ref.
func moveElsewhere(t *testing.T, store *statestore.Store, topic string) {
	old := storedEntry(t, store, topic).Envelope
	envelope := avroenv.Envelope{Topic: old.Topic, Fingerprint: old.Fingerprint, DataRef: testkit.DataRef()}
	testkit.Must(store.Apply(t.Context(), statestore.Op{Envelope: envelope}))
}

// editNote stores the note with an attribute and a TTL, and changes one of its fields in the editor.
func editNote(t *testing.T) (*statestore.Store, tab) {
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), noteSchema)
	op := teststore.JSON(noteTopic, note)
	op.Envelope.Attributes = map[string]string{"origin": "import"}
	op.Envelope.TTL = time.Hour
	testkit.Must(store.Apply(t.Context(), op))
	p := openConsole(t, store)
	p.open("values/" + noteTopic)
	p.press("Edit")
	p.fill(named("big"), "12")
	return store, p
}

func TestSavingOverAValueThatIsKeptElsewhere(t *testing.T) {
	store, p := editNote(t)
	moveElsewhere(t, store, noteTopic)
	p.press("Save mine over it")
	p.shows("Not saved: the value is now kept elsewhere")
	if got := storedEntry(t, store, noteTopic).Envelope.DataRef; got != testkit.DataRef() {
		t.Errorf("the reference is now %+v", got)
	}
}

func TestSavingOverADeletedValue(t *testing.T) {
	store, p := editNote(t)
	testkit.Check(t, store.Delete(t.Context(), topicpath.MustParse(noteTopic)))
	p.shows("The topic has no value now")
	p.press("Save mine over it")
	p.editorCloses()
	wantStored(t, store, noteTopic, strings.Replace(note, "9007199254740993", "12", 1))
	if got := storedEntry(t, store, noteTopic).Envelope; got.TTL != time.Hour || got.Attributes["origin"] != "import" {
		t.Errorf("got %+v", got)
	}
}

func TestARestoreIsNotMergedWithAnotherMajor(t *testing.T) {
	const topic = "Site.1.Oven"
	store := emptyStore(t)
	for _, name := range []string{"Oven_v1", "Oven_v2"} {
		teststore.Register(t, store.Registry(),
			`{"type": "record", "name": "`+name+`", "fields": [{"name": "heat", "type": "int"}]}`)
	}
	_, _, err := store.Registry().Define(t.Context(), schemareg.Definition{
		Name: "ovens", Pattern: topicpath.MustParsePattern("Site.*.Oven"), Producers: []string{"*"}, History: 10,
	})
	testkit.Check(t, err)
	put := func(version, value string) {
		testkit.Must(store.Apply(t.Context(), teststore.JSONIn(version, topic, value)))
	}
	put("1.0", `{"heat":20}`)
	put("2.0", `{"heat":20}`)
	p := openConsole(t, store)
	p.open("values/" + topic)
	p.press("Restore…")
	p.MustElement(named("heat"))

	// The field is as it was in major 2, so a merge would take it for untouched, and restore nothing.
	put("1.0", `{"heat":68}`)
	p.press("Save mine over it")
	p.shows("cannot be merged with version 2.0")
}
