package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestCreatingAndDeleting(t *testing.T) {
	p := openConsole(t, demoStore(t))
	p.open("values/Site.rome.Battery")
	p.shows("holds no value")
	p.press("Create")
	p.MustElement("#field-0").MustSelectAllText().MustInput("{percent")
	p.press("Save")
	p.shows("This is not JSON")
	p.MustElement("#field-0").MustSelectAllText().MustInput(`{"percent": 5}`)
	p.press("Save")
	p.shows("Envelope")
	p.MustEval(`() => { window.confirm = () => true }`)
	p.press("Delete")
	p.shows("holds no value")
}

func TestEditing(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	const topic = "Site.~3Cb~3E.Note"
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), testkit.Record("Note_v1",
		testkit.Field("text", "string"), testkit.Field("big", "long"), testkit.Field("n", "int")))
	put := func(n int) {
		value := fmt.Sprintf(`{"text":%q,"big":9007199254740993,"n":%d}`, markup, n)
		testkit.Must(store.Apply(t.Context(), teststore.JSON(topic, value)))
	}
	put(1)
	p := openConsole(t, store)
	p.open("values/" + topic)
	p.shows(markup, "9007199254740993")
	p.press("Edit")
	p.enter("#field-2", "1.5")
	text := p.MustElement("#error-2 [role=alert]").MustText()
	if !strings.Contains(text, "field n") || len(p.MustElements("main img")) > 0 {
		t.Errorf("got %q", text)
	}
	put(777000777)
	p.shows("777000777", "has changed since you began")
	p.enter("#field-2", "888000888")
	p.shows("someone else wrote first")
	p.press("Save mine over it")
	p.shows("888000888")
	e := testkit.Must(store.Get(t.Context(), topicpath.MustParse(topic)))
	schema := testkit.Must(store.Schema(t.Context(), e.Envelope.Fingerprint))
	testkit.WantJSON(t, testkit.Must(schema.AppendJSON(nil, e.Envelope.Payload, 0)),
		fmt.Sprintf(`{"text":%q,"big":9007199254740993,"n":888000888}`, markup))
}
