package damage_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// untilSynced returns a watch's events before the first EventSynced, as "kind topic", and that event's cursor.
func untilSynced(t *testing.T, w statestore.Watcher, from statestore.Cursor) (events []string, _ statestore.Cursor) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for event, err := range w.Watch(ctx, statestore.WatchOptions{Cursor: from}) {
		testkit.Check(t, err)
		switch event.Kind {
		case statestore.EventSynced:
			return events, event.Cursor
		case statestore.EventHeartbeat:
			continue
		case statestore.EventUnreadable:
			testkit.WantError(t, event.Cause, statestore.ErrDamaged, event.Entry.Envelope.Topic.String())
		}
		events = append(events, strings.TrimSpace(fmt.Sprint(event.Kind, " ", event.Entry.Envelope.Topic)))
	}
	return events, ""
}

func wantEvents(t *testing.T, w statestore.Watcher, from statestore.Cursor, want ...string) {
	t.Helper()
	if got, _ := untilSynced(t, w, from); !slices.Equal(got, want) {
		t.Errorf("the watch sent %q, want %q", got, want)
	}
}

func fetch(t *testing.T, url, mediaType string) []byte {
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	request.Header.Set("Accept", mediaType)
	answer, err := http.DefaultClient.Do(request)
	testkit.Check(t, err)
	defer func() { _ = answer.Body.Close() }()
	return testkit.Must(io.ReadAll(answer.Body))
}

func TestReadersAreToldOfDamageAndCarryOn(t *testing.T) {
	damages := map[string]func(string, []byte) []byte{"flipped": flipLastBit, "garbage": garble("garbage")}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) { readAroundDamage(t, e, damage) })
		})
	}
}

func readAroundDamage(t *testing.T, e *teststore.Engine, damage func(string, []byte) []byte) {
	store := openForPumps(t, e, 0)
	applyAll(t, store, putPump("a"), putPump("bad"), putPump("z"))
	store = reopenAfter(t, e, store, func() { e.Tamper(teststore.Records, damage) })
	url := teststore.Serve(t, store)
	overHTTP := teststore.ConnectWith(t, url, client.Options{
		HTTPClient: &http.Client{Transport: ownTransport{http.DefaultTransport}},
	})

	for _, api := range []teststore.API{store, teststore.Connect(t, url), overHTTP} {
		_, err := api.Get(t.Context(), pumpTopic("bad"))
		testkit.WantError(t, err, statestore.ErrDamaged, "Site.bad.Pump")
		for _, opts := range []statestore.ListOptions{{}, {Type: "plant.Pump"}} {
			page := testkit.Must(api.List(t.Context(), opts))
			if len(page.Entries) != 2 || !slices.Equal(page.Damaged, []topicpath.Topic{pumpTopic("bad")}) {
				t.Errorf("the page has %d entries, and %v as damaged", len(page.Entries), page.Damaged)
			}
		}
		wantEvents(t, api, "", "put Site.a.Pump", "unreadable Site.bad.Pump", "put Site.z.Pump")
	}

	if body := fetch(t, url+"/v1/state", "*/*"); !bytes.Contains(body, []byte(`"damaged":["Site.bad.Pump"]`)) {
		t.Errorf("the listing in JSON is %s", body)
	}
	wantDamageCounted(t, url)

	everything := statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")}
	if deleted := testkit.Must(store.DeleteAll(t.Context(), everything)); deleted != 3 {
		t.Errorf("%d values were deleted", deleted)
	}
}

// A released client would take a short page for a whole one, and its mirror passes over an unreadable value.
func TestBinaryReadsFailUnlessTheClientAcceptsDamage(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := openForPumps(t, e, 0)
		applyAll(t, store, putPump("a"), putPump("bad"), putPump("z"))
		store = reopenAfter(t, e, store, func() { e.Tamper(teststore.Records, flipLastBit) })
		url := teststore.Serve(t, store)

		for _, path := range []string{"/v1/state", "/v1/watch?match=Site.bad.Pump"} {
			var problem wire.Problem
			testkit.Check(t, json.Unmarshal(fetch(t, url+path, wire.Binary.MediaType), &problem))
			testkit.WantError(t, problem.Err(), statestore.ErrDamaged, "Site.bad.Pump")
		}
		events := bufio.NewReader(bytes.NewReader(fetch(t, url+"/v1/watch", wire.Binary.MediaType)))
		first := testkit.Must(wire.ReadEvent(events))
		last := testkit.Must(wire.ReadEvent(events))
		if first.Kind != statestore.EventPut || last.Kind != wire.EventProblem {
			t.Errorf("the watch sent %s and %s", first.Kind, last.Kind)
		}
		testkit.WantError(t, last.Cause, statestore.ErrDamaged, "Site.bad.Pump")
	})
}

// ownTransport keeps a client from opening a persistent connection.
type ownTransport struct{ http.RoundTripper }

func wantDamageCounted(t *testing.T, url string) {
	t.Helper()
	counted := regexp.MustCompile(`statestored_damage_total\{tenant="default"\} [1-9]`)
	if !counted.Match(fetch(t, url+"/metrics", "*/*")) {
		t.Error("the damage was not counted")
	}
}

func TestAKeyThatIsNoTopicIsLeftOut(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := openForPumps(t, e, 0)
		applyAll(t, store, putPump("a"), putPump("z"))
		store = reopenAfter(t, e, store, func() { e.AddIndexKeys("A b", "Site..Pump", "Site.m\xff.Pump") })
		url := teststore.Serve(t, store)

		for _, opts := range []statestore.ListOptions{{}, {Limit: 1}, {Type: "plant.Pump"}} {
			listed := 0
			for more := true; more; more = opts.Cursor != "" {
				page := testkit.Must(store.List(t.Context(), opts))
				listed += len(page.Entries) + len(page.Damaged)
				opts.Cursor = page.Next
			}
			if listed != 2 {
				t.Errorf("%+v lists %d topics", opts, listed)
			}
		}
		wantDamageCounted(t, url)
		wantEvents(t, store, "", "put Site.a.Pump", "put Site.z.Pump")
		everything := statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")}
		if deleted := testkit.Must(store.DeleteAll(t.Context(), everything)); deleted != 2 {
			t.Errorf("%d values were deleted", deleted)
		}
	})
}

func TestDamageInAQueueIsCounted(t *testing.T) {
	loseSchema := func(_ string, stored []byte) []byte {
		record := testkit.Must(storage.ParseRecord(stored))
		var envelope avroenv.Envelope
		testkit.Check(t, envelope.UnmarshalBinary(record.Body))
		envelope.Fingerprint = testkit.Must(fingerprint.Parse("0123456789abcdef"))
		record.Body = testkit.Must(envelope.MarshalBinary())
		return record.Append(nil)
	}
	for name, tamper := range map[string]func(*teststore.Engine){
		"value":  func(e *teststore.Engine) { e.Tamper(teststore.Records, flipLastBit) },
		"item":   func(e *teststore.Engine) { e.Tamper(teststore.QueueItems, garble("garbage")) },
		"schema": func(e *teststore.Engine) { e.Tamper(teststore.Records, loseSchema) },
	} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := openForPumps(t, e, 0)
				_, _, err := store.Subscribe(t.Context(), schemareg.Subscription{
					Name: "jobs", Pattern: topicpath.MustParsePattern("Site.*.Pump"),
				})
				testkit.Check(t, err)
				applyAll(t, store, putPump("bad"))
				store = reopenAfter(t, e, store, func() { tamper(e) })
				url := teststore.Serve(t, store)
				testkit.Must(store.Receive(t.Context(), "jobs", statestore.ReceiveOptions{}))
				wantDamageCounted(t, url)
			})
		})
	}
}

func TestAWatchGoesOnPastDamageInTheLog(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := openForPumps(t, e, 0)
		_, start := untilSynced(t, store, "")
		marked := putPump("bad")
		marked.Envelope.CorrelationID = "marked"
		applyAll(t, store, putPump("a"), marked, putPump("z"))

		store = reopenAfter(t, e, store, func() { e.TamperWithLog("marked", "marred") })
		wantEvents(t, store, start, "put Site.a.Pump", "unreadable Site.bad.Pump", "put Site.z.Pump")

		// Without its topic, a change is a gap in the log.
		store = reopenAfter(t, e, store, func() { e.TamperWithLog("Site.bad", "Site bad") })
		wantEvents(t, store, start, "reset", "put Site.a.Pump", "put Site.bad.Pump", "put Site.z.Pump")
	})
}
