package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/statestored/statestored/internal/cli/demo"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of each page")

// A tab fails its test on any uncaught error, and on any request for another server.
type tab struct {
	*rod.Page
	t   *testing.T
	url string
}

func newTab(t *testing.T, browser *rod.Browser, url string) tab {
	page := browser.MustPage()
	t.Cleanup(page.MustClose)
	page = page.Timeout(90*time.Second).MustSetViewport(1200, 720, 1, false)
	var faults testkit.Buffer
	report := func(fault string) { _, _ = fmt.Fprintln(&faults, fault) } // Writing to memory cannot fail.
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { report(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				report(e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, url) {
				report(e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		if faults.String() != "" {
			t.Error(&faults)
		}
	})
	return tab{page, t, url}
}

func (p tab) open(place string) { p.MustNavigate(p.url + "/#/" + place) }

// shows waits until the page has each of the texts.
func (p tab) shows(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		hasText := rod.Eval(`text => document.body?.textContent.includes(text)`, text)
		if err := p.Timeout(30 * time.Second).Wait(hasText); err != nil {
			p.t.Fatalf("it does not show %q, but:\n%s", text, p.MustElement("body").MustText())
		}
	}
}

func (p tab) enter(selector, text string) {
	p.MustElement(selector).MustSelectAllText().MustInput(text).MustType(input.Enter)
}

func (p tab) press(label string) { p.MustElementR("button", "^"+label+"$").MustType(input.Enter) }

// startChromium starts a browser that can reach only 127.0.0.1, until the test ends.
func startChromium(t *testing.T) *rod.Browser {
	chromium := launcher.New().Bin(testkit.Program(t, "chromium")).Leakless(false).NoSandbox(true).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("no-proxy-server")
	browser := rod.New().ControlURL(chromium.MustLaunch()).MustConnect()
	t.Cleanup(func() {
		browser.MustClose()
		chromium.Cleanup()
	})
	return browser
}

func TestConsole(t *testing.T) {
	browser := startChromium(t)
	fleet := func(t *testing.T) *statestore.Store {
		store := teststore.Bolt(t).Open(statestore.Options{})
		testkit.Must(demo.Start(t.Context(), store))
		return store
	}
	start := func(t *testing.T, store *statestore.Store) tab { return newTab(t, browser, teststore.Serve(t, store)) }

	t.Run("empty", func(t *testing.T) {
		p := start(t, teststore.Bolt(t).Open(statestore.Options{}))
		for place, says := range map[string]string{
			"values":        "Nothing is stored yet",
			"types":         "schema add",
			"definitions":   "topic define",
			"subscriptions": "subscription create",
			"events":        "not changed yet",
		} {
			p.open(place)
			p.shows(says)
		}
	})

	t.Run("finding by keyboard", func(t *testing.T) {
		p := start(t, fleet(t))
		p.open("values")
		p.MustElementR(".tree button", "berlin").MustType(input.ArrowRight)
		p.MustElementR(".tree a", "Info")
		p.Keyboard.MustType(input.ArrowDown, input.Enter)
		p.shows("Berlin cold store", "live", "Envelope")
		p.Keyboard.MustType(input.Slash)
		p.MustInsertText("Site.*.Sensor.3.Battery").Keyboard.MustType(input.Enter)
		p.shows("Site.oslo.Sensor.3.Battery")
		if rows := len(p.MustElements("main tbody tr")); rows != 3 {
			t.Errorf("%d rows", rows)
		}
	})

	t.Run("paging", func(t *testing.T) {
		store := teststore.Bolt(t).Open(statestore.Options{})
		teststore.Register(t, store.Registry(), testkit.Record("Note_v1"))
		for i := range 51 {
			testkit.Must(store.Apply(t.Context(), teststore.JSON(fmt.Sprintf("Site.%02d.Note", i), "{}")))
		}
		p := start(t, store)
		p.open("values")
		p.shows("Site.49.Note")
		p.press("More")
		p.shows("Site.00.Note", "Site.50.Note")
	})

	t.Run("creating and deleting", func(t *testing.T) {
		p := start(t, fleet(t))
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
	})

	t.Run("editing", func(t *testing.T) {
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
		p := start(t, store)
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
	})

	t.Run("registry", func(t *testing.T) {
		store := fleet(t)
		p := start(t, store)
		p.open("types/Reading?from=1.0&to=1.1")
		p.shows("Stored values: 24", "billing", "[null, double] = null")
		p.MustElement("#candidate").MustSelectAllText().MustInput(testkit.Record("fleet.Reading_v1"))
		p.press("Check")
		p.shows("not compatible", "taken_at")
		battery := testkit.Must(store.Registry().Version(t.Context(), "Battery", "1"))
		p.enter("#search input", battery.Fingerprint().String())
		p.shows("fleet.Battery 1.0", "percent")
		p.open("events")
		p.shows("major pending")
		testkit.Must(store.Registry().Acknowledge(t.Context(), "Reading", 2, "billing"))
		p.shows("major activated")

		m := testkit.Must(store.Receive(t.Context(), "search-index", statestore.ReceiveOptions{}))[0]
		testkit.Must(store.Settle(t.Context(), "search-index", []statestore.Settlement{
			{Receipt: m.Receipt, Action: statestore.MoveToDeadLetters, Reason: "index is full"},
		}))
		p.open("subscriptions/search-index")
		p.shows("index is full")
		p.press("Replay")
		p.shows("Dead lettersTopicValueReasonDeliveriesSinceActionsThere are none.")
	})

	t.Run("signing in", func(t *testing.T) {
		tokens := teststore.NewTokens(t)
		p := newTab(t, browser, teststore.ServeTo(t, fleet(t), tokens.Access))
		p.open("values/Site.oslo.Info")
		p.enter("#token", "sst_guess")
		p.shows("not known")
		p.enter("#token", tokens.For("guest", "read:Site.oslo.>"))
		p.shows("Oslo greenhouse", "Sensor")
		if strings.Contains(p.MustElement("aside").MustText(), "berlin") {
			t.Error("the tree shows another site")
		}
		tokens.Revoke("guest")
		p.shows("Bearer token")
	})

	t.Run("every page fits", func(t *testing.T) {
		p := start(t, fleet(t))
		for look, width := range map[string]int{"light": 1200, "dark": 375} {
			p.MustSetViewport(width, 720, 1, false)
			features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: look}}
			testkit.Check(t, proto.EmulationSetEmulatedMedia{Features: features}.Call(p))
			for _, page := range []struct{ place, says string }{
				{"values", "Site.berlin.Info"},
				{"values/Site.berlin.Sensor.2.Reading", "Envelope"},
				{"types/Reading", "Try a change"},
				{"definitions", "sensor-{Sensor}"},
				{"subscriptions", "Oldest"},
				{"events", "major pending"},
			} {
				p.open(page.place)
				p.shows(page.says)
				if p.MustEval(`() => document.documentElement.scrollWidth`).Int() > width {
					t.Errorf("%s is wider than %d", page.place, width)
				}
				if *screenshots != "" {
					time.Sleep(300 * time.Millisecond) // Only the picture depends on this pause.
					path := filepath.Join(*screenshots, look+"-"+filepath.Base(page.place)+".png")
					testkit.Check(t, os.WriteFile(path, p.MustScreenshot(), 0o644))
				}
			}
		}
	})
}
