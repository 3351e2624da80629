package statestore_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func siloTopic(site int) topicpath.Topic {
	return topicpath.MustParse(fmt.Sprintf("Site.%d.Silo", site))
}

// withSilos runs a test in each way, on a store in which the sites 1, 2 and 3 hold a value of
// major 1, one of major 2, and one that does not fit major 1. It has no conversions.
func withSilos(t *testing.T, test func(*testing.T, way)) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w way) {
		putSilos(t, w.Store)
		test(t, w)
	})
}

func putSilos(t *testing.T, store *statestore.Store) {
	teststore.Register(t, store.Registry(), teststore.Silo1, teststore.Silo2)
	apply(t, store, teststore.JSONIn("1", "Site.1.Silo", `{"tonnes":1}`))
	apply(t, store, teststore.JSONIn("2", "Site.2.Silo", `{"kilos":2000}`))
	apply(t, store, teststore.JSONIn("2", "Site.3.Silo", teststore.HugeSilo))
}

// versionsAndValues describes entries, such as `2.0 {"kilos":1000}`.
func versionsAndValues(t *testing.T, api teststore.API, entries ...statestore.Entry) string {
	var texts []string
	for _, e := range entries {
		schema := testkit.Must(api.Schema(t.Context(), e.Envelope.Fingerprint))
		value := testkit.Must(schema.AppendJSON(nil, e.Envelope.Payload, schemareg.PlainJSON))
		texts = append(texts, fmt.Sprintf("%s %s", e.Version, value))
	}
	return strings.Join(texts, ", ")
}

func wantValues(t *testing.T, api teststore.API, want string, entries ...statestore.Entry) {
	t.Helper()
	if got := versionsAndValues(t, api, entries...); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestGetAsConverts(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		getAs := w.API.(interface {
			GetAs(context.Context, topicpath.Topic, string) (statestore.Entry, error)
		}).GetAs
		_, err := getAs(t.Context(), siloTopic(1), "2")
		testkit.WantError(t, err, statestore.ErrMajorMismatch, "Site.1.Silo")
		wantValues(t, w, `1.0 {"tonnes":1}`, testkit.Must(getAs(t.Context(), siloTopic(1), "Silo_v2")))

		teststore.SetConversions(t, w.Store, teststore.SiloUp, teststore.SiloDown)
		fp := testkit.Must(w.Get(t.Context(), siloTopic(2))).Envelope.Fingerprint.String()
		for _, as := range []string{"2", "2.0", "latest", fp, "Silo_v2", "Größe_v1,plant.Silo_v3,plant.Silo_v2"} {
			wantValues(t, w, `2.0 {"kilos":1000}`, testkit.Must(getAs(t.Context(), siloTopic(1), as)))
		}
		for _, as := range []string{"", "1", "Silo_v2,Silo_v1", "Pump_v2"} {
			wantValues(t, w, `1.0 {"tonnes":1}`, testkit.Must(getAs(t.Context(), siloTopic(1), as)))
		}
		_, err = getAs(t.Context(), siloTopic(3), "1")
		testkit.WantError(t, err, statestore.ErrInvalidPayload, "Site.3.Silo", "tonnes")
		for _, as := range []string{"Silo", "Silo_v0", "Silo_v1,", "a\nb_v1", strings.Repeat("A_v1,", 32) + "A_v1"} {
			_, err = getAs(t.Context(), siloTopic(1), as)
			testkit.WantError(t, err, statestore.ErrInvalidRequest, "cannot read as")
		}
	})
}

func TestAListingNamesTheValuesOnWhichAConversionFails(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		_, err := w.List(t.Context(), statestore.ListOptions{As: "1"})
		testkit.WantError(t, err, statestore.ErrMajorMismatch, "Site.2.Silo")

		teststore.SetConversions(t, w.Store, teststore.SiloDown)
		page := testkit.Must(w.List(t.Context(), statestore.ListOptions{As: "1"}))
		wantValues(t, w, `1.0 {"tonnes":1}, 1.0 {"tonnes":2}`, page.Entries...)
		huge := testkit.Must(w.Get(t.Context(), siloTopic(3)))
		if len(page.Unreadable) != 1 || page.Unreadable[0].Topic != siloTopic(3) || page.Unreadable[0].Revision != huge.Revision {
			t.Fatalf("got %+v", page.Unreadable)
		}
		testkit.WantError(t, page.Unreadable[0].Cause, statestore.ErrInvalidPayload, "tonnes")
	})
}

func TestConvertedValuesStayWithinAPageAndAReceive(t *testing.T) {
	const topics, growth = 400, 100_000
	ctx, store := t.Context(), teststore.Bolt(t).Open(statestore.Options{})
	padding := field("padding", "string", `"default":"`+strings.Repeat("x", growth)+`"`)
	teststore.Register(t, store.Registry(), teststore.Silo1, record("plant.Silo_v2", field("kilos", "long"), padding))
	teststore.SetConversions(t, store, teststore.SiloUp)
	fillSilos(t, store, topics)

	seen := map[topicpath.Topic]int{}
	for opts := (statestore.ListOptions{As: "2", Limit: topics}); ; {
		page := testkit.Must(store.List(ctx, opts))
		if len(page.Entries)*growth > statestore.MaxPageBytes+growth {
			t.Fatalf("a page has %d entries", len(page.Entries))
		}
		for _, e := range page.Entries {
			seen[e.Envelope.Topic]++
		}
		if opts.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	for site := range topics {
		if seen[siloTopic(site)] != 1 {
			t.Fatalf("the site %d was listed %d times", site, seen[siloTopic(site)])
		}
	}

	subscribeToAll(t, store)
	messages := testkit.Must(store.Receive(ctx, "all", statestore.ReceiveOptions{Max: statestore.MaxReceive, As: "2"}))
	testkit.Check(t, messages[0].Cause)
	testkit.WantError(t, messages[len(messages)-1].Cause, statestore.ErrTooLarge, "receive fewer")
}

func subscribeToAll(t *testing.T, api teststore.API) {
	sub := schemareg.Subscription{Name: "all", Pattern: topicpath.MustParsePattern(">"), Start: schemareg.FromCurrent}
	_, _, err := api.Subscribe(t.Context(), sub)
	testkit.Check(t, err)
}

func TestReceivedMessagesAreConverted(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		teststore.SetConversions(t, w.Store, teststore.SiloDown)
		subscribeToAll(t, w)
		_, err := w.Receive(t.Context(), "all", statestore.ReceiveOptions{Max: 9, As: "no"})
		testkit.WantError(t, err, statestore.ErrInvalidRequest)

		byTopic := map[topicpath.Topic]statestore.Message{}
		for _, m := range testkit.Must(w.Receive(t.Context(), "all", statestore.ReceiveOptions{Max: 9, As: "1"})) {
			byTopic[m.Entry.Envelope.Topic] = m
		}
		wantValues(t, w, `1.0 {"tonnes":1}, 1.0 {"tonnes":2}`, byTopic[siloTopic(1)].Entry, byTopic[siloTopic(2)].Entry)
		huge := byTopic[siloTopic(3)]
		testkit.WantError(t, huge.Cause, statestore.ErrInvalidPayload, "tonnes")
		if huge.Kind != statestore.EventUnreadable || huge.Entry.Revision == 0 || huge.Entry.Envelope.Payload != nil {
			t.Errorf("got %+v", huge)
		}
		settlement := statestore.Settlement{Receipt: huge.Receipt, Action: statestore.MoveToDeadLetters}
		testkit.Check(t, testkit.Must(w.Settle(t.Context(), "all", []statestore.Settlement{settlement}))[0].Err)
	})
}

func watchSilosAs(t *testing.T, api teststore.API, as string, cursor statestore.Cursor) watcher {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	opts := statestore.WatchOptions{Match: topicpath.MustParsePattern("Site.*.Silo"), As: as, Cursor: cursor}
	next, stop := iter.Pull2(api.Watch(ctx, opts))
	t.Cleanup(func() { stop(); cancel() })
	return watcher{t, next, stop}
}

func TestAChangeOfAConversionResetsTheWatchesThatUseIt(t *testing.T) {
	withSilos(t, func(t *testing.T, w way) {
		snapshot := []string{"put Site.1.Silo", "put Site.2.Silo", "put Site.3.Silo", "synced"}
		asWritten := watchSilosAs(t, w, "", "")
		asWritten.want(snapshot...)
		asTwo := watchSilosAs(t, w, "2", "")
		testkit.WantError(t, asTwo.want("unreadable Site.1.Silo").Cause, statestore.ErrMajorMismatch)
		asTwo.want(snapshot[1:]...)

		teststore.SetConversions(t, w.Store, teststore.SiloUp)
		wantValues(t, w, `2.0 {"kilos":1000}`, asTwo.want("reset", snapshot[0]).Entry)
		cursor := asTwo.want(snapshot[1:]...).Cursor
		watchSilosAs(t, w, "2", cursor).want("synced")

		// Neither of these is a conversion into major 2 of Silo.
		teststore.Register(t, w.Registry, pump10, pump20)
		ofPumps := schemareg.Conversion{Type: "Pump", From: 1, To: 2, Fields: map[string]string{"hertz": "double(old.rpm)"}}
		teststore.SetConversions(t, w.Store, teststore.SiloDown, ofPumps)
		apply(t, w, teststore.JSONIn("1", "Site.1.Silo", `{"tonnes":5}`))
		wantValues(t, w, `2.0 {"kilos":5000}`, asTwo.want(snapshot[0]).Entry)
		asWritten.want(snapshot[0])

		changed := teststore.SiloUp
		changed.Fields = map[string]string{"kilos": "old.tonnes * 907"}
		teststore.SetConversions(t, w.Store, changed)
		for _, watch := range []watcher{asTwo, watchSilosAs(t, w, "2", cursor)} {
			wantValues(t, w, `2.0 {"kilos":4535}`, watch.want("reset", snapshot[0]).Entry)
			watch.want(snapshot[1:]...)
		}

		testkit.Check(t, w.Store.Registry().RemoveConversion(t.Context(), "Silo", 1, 2))
		asTwo.want("reset", "unreadable Site.1.Silo")
		asOne := watchSilosAs(t, w, "Silo_v1", "")
		huge := asOne.want(snapshot[0], snapshot[1], "unreadable Site.3.Silo")
		testkit.WantError(t, huge.Cause, statestore.ErrInvalidPayload, "tonnes")
	})
}

func TestReadersUseAConversionOfAnotherServer(t *testing.T) {
	engine := teststore.Redis(t)
	first, second := engine.Open(statestore.Options{}), engine.Open(statestore.Options{})
	putSilos(t, first)
	watch := watchSilosAs(t, second, "2.0", "")
	watch.want("unreadable Site.1.Silo", "put Site.2.Silo", "put Site.3.Silo", "synced")

	teststore.SetConversions(t, first, teststore.SiloUp)
	wantValues(t, second, `2.0 {"kilos":1000}`, testkit.Must(second.GetAs(t.Context(), siloTopic(1), "2.0")))
	cursor := watch.want("reset", "put Site.1.Silo", "put Site.2.Silo", "put Site.3.Silo", "synced").Cursor
	watchSilosAs(t, first, "2.0", cursor).want("synced")
}
