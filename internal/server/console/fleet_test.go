package console_test

import (
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestOverview(t *testing.T) {
	store := demoStore(t)
	p := openConsole(t, store)
	p.open("")
	p.shows("Values 51", "fleet.Reading v2", "billing", "Backlog 3", "refused no write")
	p.MustElementR("a", "^search-index$").MustEval(`() => getSelection().selectAllChildren(this)`)

	client := teststore.Connect(t, p.url)
	testkit.Must(client.Apply(t.Context(), teststore.JSON("Site.rome.Sensor.1.Battery", `{"percent":5}`)))
	if _, err := client.Apply(t.Context(), teststore.JSON("Site.rome.Sensor.2.Battery", `{"percent":500}`)); err == nil {
		t.Fatal("the write was not refused")
	}
	p.shows("Values 52", "Site.rome.Sensor.2.Battery", "rule_violated") // The page refreshes by itself.
	if got := p.MustEval(`() => getSelection().toString()`).Str(); got != "search-index" {
		t.Errorf("the selection is %q", got)
	}
	p.audit("overview")
}

func TestFirstScreen(t *testing.T) {
	testkit.Program(t, "curl")
	store := emptyStore(t)
	p := openConsole(t, store)
	p.open("")
	p.shows("Nothing is stored yet")
	p.screenshot("first-screen")
	sample := exec.CommandContext(t.Context(), "sh", "-ec", p.MustElement("main pre").MustText())
	sample.Env = append(sample.Environ(), "no_proxy=*")
	testkit.Check(t, sample.Run())
	p.refresh()
	p.shows("Values 1")
	p.lacks("Nothing is stored yet")

	// The README's quick start still works.
	battery := testkit.Read(t, testkit.Root("examples", "quickstart", "Battery_v1.1.avsc"))
	teststore.Register(t, store.Registry(), string(battery))
	result := testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.berlin.Battery", `{"percent":87}`)))
	want := testkit.Must(store.Registry().Version(t.Context(), "fleet.Battery", "1"))
	if result.Fingerprint != want.Fingerprint() {
		t.Errorf("the name Battery is taken: %+v", result)
	}
}

func TestTree(t *testing.T) {
	store := demoStore(t)
	p := openConsole(t, store)
	p.open("values?type=Reading")
	p.MustElementR(".tree button", "berlin").MustType(input.ArrowRight)
	p.MustElementR(".tree a", "Info")
	p.shows("24 values")
	p.audit("table")

	// A refresh brings new branches in their natural order, and keeps the focus.
	p.MustElementR(".tree button", "berlin").MustFocus()
	for _, site := range []string{"a10", "a9"} {
		testkit.Must(store.Apply(t.Context(), teststore.JSON("Site."+site+".Battery", `{"percent":5}`)))
	}
	p.refresh()
	p.until("a9 precedes a10", `() => /a9.*a10.*berlin/.test(document.querySelector('.tree').textContent)`)
	p.Keyboard.MustType(input.ArrowDown, input.Enter)
	p.shows("Berlin cold store")

	p.look(darkPhone)
	p.open("values")
	p.shows("53 values")
	p.MustElementR("summary", "Browse topics").MustType(input.Enter)
	p.until("the tree is on the first screen", `() => {
		const tree = document.querySelector('.tree');
		return tree.checkVisibility() && tree.getBoundingClientRect().top + scrollY < 250;
	}`)
	p.screenshot("tree-phone")
}

func TestSearch(t *testing.T) {
	store := demoStore(t)
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Host.10~2E0~2E0~2E1.Battery", `{"percent":5}`)))
	p := openConsole(t, store)
	p.open("")
	p.shows("Values 52")
	p.Keyboard.MustType(input.Slash)
	p.MustInsertText("Berlin").Keyboard.MustType(input.Enter)
	p.shows("17 values")
	p.screenshot("search")

	search := func(text string, finds ...string) {
		t.Helper()
		p.open("nowhere")
		p.shows("No such page")
		p.open("search?q=" + url.QueryEscape(text))
		p.shows(finds...)
	}
	search("10.0.0.1", "1 value")
	search("Site.*.Sensor.3.Battery", "3 values")
	search("Site.oslo.Sensor", "16 values")
	search("Site.oslo.Info", "Oslo greenhouse")
	search("Site.rome.Info", "give it a value")
	search("index", "search-index", "No topic contains")
	search(`a("\`, "No topic contains")

	battery := testkit.Must(store.Registry().Version(t.Context(), "Battery", "1")).Fingerprint()
	signed := int64(battery.Uint64())
	if signed >= 0 {
		t.Fatal("the test needs a fingerprint that is negative in Java")
	}
	for _, spelling := range []string{
		"0x" + strings.ToUpper(battery.String()), `"` + battery.String() + `"`, fmt.Sprint(signed), fmt.Sprint(signed, "L"),
	} {
		search(spelling, "fleet.Battery 1.0", "percent")
	}

	note := testkit.Record("Note_v1", testkit.Field("text", "string"))
	shared := teststore.Register(t, store.Registry(), note)
	teststore.Register(t, store.Registry(), `{"doc":"A note.",`+note[1:])
	search(shared.String(), "Versions 1.0 and 1.1 share this fingerprint")
	p.audit("fingerprint")
}
