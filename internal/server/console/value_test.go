package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func putJSON(t *testing.T, store *statestore.Store, topic, value string) {
	testkit.Must(store.Apply(t.Context(), teststore.JSON(topic, value)))
}

func storedEntry(t *testing.T, store *statestore.Store, topic string) statestore.Entry {
	return testkit.Must(store.Get(t.Context(), topicpath.MustParse(topic)))
}

func wantStored(t *testing.T, store *statestore.Store, topic, want string) {
	t.Helper()
	envelope := storedEntry(t, store, topic).Envelope
	schema := testkit.Must(store.Schema(t.Context(), envelope.Fingerprint))
	testkit.WantJSON(t, testkit.Must(schema.AppendJSON(nil, envelope.Payload, 0)), want)
}

func TestAValuesHistory(t *testing.T) {
	const topic = "Site.rome.Sensor.1.Battery"
	store := demoStore(t)
	for percent := 90; percent > 60; percent -= 2 {
		putJSON(t, store, topic, fmt.Sprintf(`{"percent":%d}`, percent))
		time.Sleep(2 * time.Millisecond) // Each change gets a time of its own on the chart.
	}
	testkit.Check(t, store.Delete(t.Context(), topicpath.MustParse(topic)))
	putJSON(t, store, topic, `{"percent":100}`)
	p := openConsole(t, store)
	p.open("values/" + topic)
	p.shows("percent 64 → 62", "deleted", "10 of 17", "100 at ")
	p.until("the delete breaks the line", `() => document.querySelector('.line').getAttribute('d').split('M').length == 3`)
	p.MustElement(".plot").MustType(input.Home, input.ArrowRight)
	p.shows("88 at ")
	p.audit("value")

	putJSON(t, store, topic, `{"percent":99}`)
	p.shows("percent 100 → 99")
	p.press("Restore…")
	p.enter(named("percent"), "101")
	p.hasMistake("percent", "breaks the rule")
	p.enter(named("percent"), "100")
	p.shows("percent 99 → 100")
}

func TestAValuePausesWhileTextIsSelected(t *testing.T) {
	const topic = "Site.rome.Battery"
	store := demoStore(t)
	putJSON(t, store, topic, `{"percent":41}`)
	p := openConsole(t, store)
	p.open("values/" + topic)
	p.shows("live", "No earlier value")
	p.press("Edit") // The editor tells when the page has heard of a change.
	p.shows("Save")
	p.MustEval(`() => getSelection().selectAllChildren(document.querySelector('.facts pre'))`)
	putJSON(t, store, topic, `{"percent":42}`)
	p.shows("has changed since you began", "paused while text is selected")
	if got := p.MustEval(`() => String(getSelection())`).Str(); got != "41" {
		t.Errorf("the selection is %q", got)
	}
	p.MustEval(`() => getSelection().removeAllRanges()`)
	p.shows("percent42")
}

func TestDeletingATopicThatIsBeingWritten(t *testing.T) {
	const topic = "Site.rome.Battery"
	store := demoStore(t)
	putJSON(t, store, topic, `{"percent":41}`)
	tokens := teststore.NewTokens(t)
	p := newTab(t, teststore.ServeTo(t, store, tokens.Access))
	p.open("values/Site.oslo.Info")
	p.enter("#token", tokens.For("ops", "read:Site.>", "write:Site.rome.>"))

	// A refusal is shown, and does not follow the user to the next page.
	p.press("Delete")
	p.shows("Delete the value of")
	p.press("Delete")
	p.MustElement(".message.error")
	p.open("values/" + topic)
	p.shows("percent41")
	if len(p.MustElements(".message.error")) > 0 {
		t.Error("the error has stayed")
	}

	p.press("Delete")
	p.shows("Delete the value of")
	putJSON(t, store, topic, `{"percent":42}`)
	p.press("Delete")
	p.shows("holds no value")
	_, err := store.Get(t.Context(), topicpath.MustParse(topic))
	testkit.WantError(t, err, statestore.ErrTopicNotFound)

	// Without the registry's scope there is no schema to make a form from, and the server chooses one.
	p.press("Create")
	p.fill("textarea.json", `{"percent": 7}`)
	p.lacks("Write as the producer")
	p.press("Save")
	p.shows("percent7")
}

func TestADelegateNamesTheProducer(t *testing.T) {
	const topic = "Site.oslo.Info"
	store := demoStore(t)
	tokens := teststore.NewTokens(t)
	p := newTab(t, teststore.ServeTo(t, store, tokens.Access))
	p.open("values/" + topic)
	p.enter("#token", tokens.For("gateway", "read:Site.>", "write:Site.>", "delegate:Site.>"))
	p.press("Edit")
	p.enter("#producer", "surveyor")
	p.shows("Producersurveyor", "Written bygateway")

	// A definition lets only the sensor write its reading.
	p.open("values/Site.oslo.Sensor.1.Reading")
	p.shows("celsius")
	p.press("Edit")
	p.enter("#producer", "surveyor")
	p.MustElement("#producer[aria-invalid=true]")
	p.enter("#producer", "sensor-1")
	p.shows("Producersensor-1", "Written bygateway")
}
