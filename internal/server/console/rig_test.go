package console_test

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/statestored/statestored/internal/cli/demo"
	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of each audited page")

// All tests share one browser, which the first of them starts. They must not run in parallel,
// because only the tab in front is visible, and a hidden page stops its updates.
var (
	chromium *launcher.Launcher
	browser  *rod.Browser
)

func TestMain(m *testing.M) {
	m.Run()
	if browser != nil {
		browser.MustClose()
		chromium.Cleanup()
	}
}

// sharedBrowser returns a browser that can reach only 127.0.0.1.
func sharedBrowser(t *testing.T) *rod.Browser {
	if browser == nil {
		chromium = launcher.New().Bin(testkit.Program(t, "chromium")).Leakless(false).NoSandbox(true).
			Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("no-proxy-server")
		browser = rod.New().ControlURL(chromium.MustLaunch()).MustConnect().NoDefaultDevice()
	}
	return browser
}

func emptyStore(t *testing.T) *statestore.Store { return teststore.Bolt(t).Open(statestore.Options{}) }

// demoStore returns a store with the demo's fleet, which stands still.
func demoStore(t *testing.T) *statestore.Store {
	store := emptyStore(t)
	testkit.Must(demo.Start(t.Context(), store))
	return store
}

// openConsole serves a store without authentication, and returns a blank tab for it.
func openConsole(t *testing.T, store *statestore.Store) tab {
	return newTab(t, teststore.Serve(t, store))
}

// openSlowConsole is openConsole with a lock. While a test holds the lock, the requests with one method wait.
func openSlowConsole(t *testing.T, store *statestore.Store, method string) (tab, *sync.Mutex) {
	api := server.Handler(store, caller.Access{}, slog.New(slog.DiscardHandler))
	var lock sync.Mutex
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method {
			lock.Lock()
			defer lock.Unlock()
		}
		api.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return newTab(t, web.URL), &lock
}

// A tab fails its test on any uncaught error, and on any request for another server.
type tab struct {
	*rod.Page
	t   *testing.T
	url string
}

func newTab(t *testing.T, url string) tab {
	page := sharedBrowser(t).MustPage()
	// Page.Close would wait for an answer if the page has unsaved edits.
	t.Cleanup(func() { testkit.Must(proto.TargetCloseTarget{TargetID: page.TargetID}.Call(browser)) })
	p := tab{page.Timeout(2 * time.Minute), t, url}
	p.look(desktop)

	var faults testkit.Buffer
	report := func(fault string) { _, _ = fmt.Fprintln(&faults, fault) } // Writing to memory cannot fail.
	go p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { report(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				report(e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(strings.TrimPrefix(e.Request.URL, "blob:"), url) {
				report(e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		if faults.String() != "" {
			t.Error(&faults)
		}
	})
	return p
}

// open goes to a place in the console, such as "types/Reading".
func (p tab) open(place string) { p.MustNavigate(p.url + "/#/" + place) }

// until waits until a JavaScript function returns true. what describes that state for a failure.
func (p tab) until(what, js string, args ...any) {
	p.t.Helper()
	const patience = 20 * time.Second
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if result, err := p.Eval(js, args...); err == nil && result.Value.Bool() {
			return
		}
	}
	p.t.Fatalf("waited in vain until %s; the page has:\n%s", what, p.MustElement("body").MustText())
}

// shows waits until the page has each of the texts.
func (p tab) shows(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.until(fmt.Sprintf("it shows %q", text), `text => document.body.textContent.includes(text)`, text)
	}
}

// lacks waits until the page does not have a text.
func (p tab) lacks(text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("it lacks %q", text), `text => !document.body.textContent.includes(text)`, text)
}

// fill replaces the text of an input.
func (p tab) fill(selector, text string) *rod.Element {
	return p.MustElement(selector).MustSelectAllText().MustInput(text)
}

// enter replaces the text of an input, and presses Enter.
func (p tab) enter(selector, text string) { p.fill(selector, text).MustType(input.Enter) }

// press presses a button by keyboard. label is a regular expression. An open dialog hides other buttons.
func (p tab) press(label string) {
	p.MustElementR("dialog button, body:not(:has(dialog)) button", "^"+label+"$").MustType(input.Enter)
}

// refresh makes the page refresh its figures now, as it does when its window gets the focus.
func (p tab) refresh() { p.MustEval(`() => dispatchEvent(new Event('focus'))`) }

// A look is a screen's size and colour scheme.
type look struct {
	name, scheme  string
	width, height int
}

var (
	desktop     = look{"desktop", "light", 1280, 800}
	darkDesktop = look{"dark", "dark", 1280, 800}
	darkPhone   = look{"phone", "dark", 375, 740}
)

func (p tab) look(l look) {
	p.MustSetViewport(l.width, l.height, 1, false)
	features := []*proto.EmulationMediaFeature{
		{Name: "prefers-color-scheme", Value: l.scheme},
		{Name: "prefers-reduced-motion", Value: "reduce"},
	}
	testkit.Check(p.t, proto.EmulationSetEmulatedMedia{Features: features}.Call(p))
}

// audit checks that the page as it stands fits the screen and passes axe-core, on a light desktop
// and on a dark phone. With -screenshots, it also saves pictures whose names start with name.
func (p tab) audit(name string) {
	p.t.Helper()
	for _, l := range []look{darkPhone, desktop} {
		p.look(l)
		p.screenshot(name + "-" + l.name)
		if width := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); width > l.width {
			p.t.Errorf("%s is %d pixels wide on a screen of %d", name, width, l.width)
		}
		if violations := p.axeViolations(); violations != "" {
			p.t.Errorf("%s fails axe-core on the %s:\n%s", name, l.name, violations)
		}
	}
	if *screenshots != "" {
		p.look(darkDesktop)
		p.screenshot(name + "-" + darkDesktop.name)
		p.look(desktop)
	}
}

func (p tab) screenshot(name string) {
	if *screenshots == "" {
		return
	}
	time.Sleep(200 * time.Millisecond) // Only the picture depends on this pause.
	testkit.Check(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), p.MustScreenshotFullPage(), 0o644))
}

// axeViolations runs all of axe-core's default rules, and returns a line for each element that breaks one.
func (p tab) axeViolations() string {
	if !p.MustEval(`() => 'axe' in window`).Bool() {
		source, err := os.ReadFile(testkit.Root(".ci", "node_modules", "axe-core", "axe.min.js"))
		if err != nil {
			testkit.Missing(p.t, "axe-core is not installed; run npm ci in .ci")
		}
		testkit.Must(proto.RuntimeEvaluate{Expression: string(source)}.Call(p))
	}
	return p.MustEval(`async () => {
		const {violations} = await axe.run({resultTypes: ['violations'], preload: false});
		return violations.flatMap(v => v.nodes.map(n => v.id + ': ' + n.html + ': ' + n.failureSummary)).join('\n');
	}`).Str()
}
