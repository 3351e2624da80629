package console_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// meters returns a store with a Meter on each of the topics Site.1.Meter to Site.N.Meter, and a
// function that puts one. The level of meter i is N-i.
func meters(t *testing.T, n int) (store *statestore.Store, put func(site, level int, note string)) {
	store = emptyStore(t)
	teststore.Register(t, store.Registry(),
		testkit.Record("Meter_v1", testkit.Field("level", "long"), testkit.Field("note", "string")))
	op := func(site, level int, note string) statestore.Op {
		return teststore.JSON(fmt.Sprintf("Site.%d.Meter", site), fmt.Sprintf(`{"level":%d,"note":%q}`, level, note))
	}
	var ops []statestore.Op
	for site := 1; site <= n; site++ {
		ops = append(ops, op(site, n-site, "fine"))
	}
	for batch := range slices.Chunk(ops, 1000) {
		testkit.Must(store.ApplyBatch(t.Context(), batch))
	}
	return store, func(site, level int, note string) { testkit.Must(store.Apply(t.Context(), op(site, level, note))) }
}

// listsFirst waits until the live table's first column starts with some ids, separated by spaces.
func (p tab) listsFirst(ids string) {
	p.t.Helper()
	p.until("the table starts with "+ids, `ids => [...document.querySelectorAll('.grid td:first-child')]
		.map(cell => cell.textContent + ' ').join('').startsWith(ids + ' ')`, ids)
}

func TestLiveTable(t *testing.T) {
	store, put := meters(t, 11)
	p := openConsole(t, store)
	p.open("values?under=Site")
	p.listsFirst("1 2 3 4 5 6 7 8 9 10 11")
	p.shows("11 values", " s ago")

	// The order and the filter are in the address, and live changes respect both.
	p.press("level")
	p.listsFirst("11 10 9")
	p.enter("#where", "value.level < 2")
	p.shows("2 values")
	p.MustReload()
	p.listsFirst("11 10")
	put(3, -5, "low")
	put(10, 50, "high")
	p.listsFirst("3 11")
	p.lacks("high")

	p.enter("#where", "value.levl < 2")
	p.shows("levl", "Try again")

	// A watch takes neither a type nor now, so these tables are kept current by listing.
	p.open("values?type=Meter&where=" + url.QueryEscape(`now - stored_at < duration("1h")`))
	p.shows("11 values", "refreshing")
	testkit.Must(store.DeleteAll(t.Context(), statestore.DeleteOptions{Match: topicpath.MustParsePattern("Site.1.>")}))
	p.refresh()
	p.shows("10 values")
}

func TestLiveUpdatesKeepTheSelection(t *testing.T) {
	store, put := meters(t, 3)
	put(1, 0, "copy me")
	p := openConsole(t, store)
	p.open("values?sort=value.level")
	p.MustElementR("td", "copy me").MustEval(`() => getSelection().selectAllChildren(this)`)
	p.shows("paused")

	// The tree shows the later write, so the table has had time to show the earlier.
	put(1, 9, "moved and changed")
	put(777, 5, "")
	p.refresh()
	p.shows("777")
	p.MustEval(`() => new Promise(resolve => setTimeout(resolve, 400))`)
	if got := p.MustEval(`() => getSelection().toString()`).Str(); got != "copy me" {
		t.Errorf("the selection is %q", got)
	}

	p.MustEval(`() => getSelection().removeAllRanges()`)
	p.shows("moved and changed")
	p.listsFirst("3 2 777 1")
}

// csv presses the download button, and returns the file's text without its byte order mark.
func (p tab) csv() string {
	p.MustEval(`() => {
		URL.createObjectURL = blob => { window.saved = blob; return '' };
		HTMLAnchorElement.prototype.click = () => {};
	}`)
	p.press("Download CSV")
	return p.MustEval(`() => saved.text()`).Str()
}

func TestCSVKeepsTextAndDigits(t *testing.T) {
	store, put := meters(t, 0)
	put(1, 9007199254740993, "=1+1")
	put(2, 9007199254740992, " @SUM(A1)")
	put(10, -7, `<b>"a",b</b>`)
	p := openConsole(t, store)
	p.open("values?sort=value.level")
	p.shows(`<b>"a",b</b>`)
	lines := strings.Split(p.csv(), "\r\n")
	for i, want := range []string{
		"topic,ids.Site,value.level,value.note,version,stored_at",
		`Site.10.Meter,10,-7,"<b>""a"",b</b>",1.0,20`,
		"Site.2.Meter,2,9007199254740992,' @SUM(A1),1.0,20",
		"Site.1.Meter,1,9007199254740993,'=1+1,1.0,20",
	} {
		if !strings.HasPrefix(lines[i], want) {
			t.Errorf("got %q, want %q", lines[i], want)
		}
	}
}

func TestLargeTableDrawsOnlyWhatIsInView(t *testing.T) {
	n := 10_000
	if testing.Short() {
		n = 1200
	}
	store, _ := meters(t, n)
	p := openConsole(t, store)
	p.open("values")
	p.listsFirst("1 2 3")
	p.MustElement(".grid").MustEval(`() => { this.scrollTop = this.scrollHeight }`)
	p.until("the last row is in view", `title => {
		const row = document.querySelector('.grid a[title="' + title + '"]')?.getBoundingClientRect();
		return row?.top > 0 && row.bottom < innerHeight;
	}`, fmt.Sprintf("Site.%d.Meter", n))
	if drawn := len(p.MustElements(".grid tr")); drawn > 60 {
		t.Errorf("%d rows are drawn", drawn)
	}
	if lines := strings.Count(p.csv(), "\n"); lines != n+1 {
		t.Errorf("the CSV has %d lines", lines)
	}
}

func TestCSVMarksAValueThatIsKeptElsewhere(t *testing.T) {
	store, _ := meters(t, 2)
	moveElsewhere(t, store, "Site.1.Meter")
	p := openConsole(t, store)
	p.open("values")
	p.shows("kept elsewhere")
	if csv := p.csv(); !strings.Contains(csv, "Site.1.Meter,1,,,kept elsewhere,") {
		t.Errorf("got %q", csv)
	}
}
