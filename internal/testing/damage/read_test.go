package damage_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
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
	defer answer.Body.Close()
	return testkit.Must(io.ReadAll(answer.Body))
}

func TestReadersAreToldOfDamageAndCarryOn(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := openForPumps(t, e, 0)
		applyAll(t, store, putPump("a"), putPump("bad"), putPump("z"))
		store = reopenAfter(t, e, store, func() { e.Tamper(teststore.Records, flipLastBit) })
		url := teststore.Serve(t, store)

		for _, api := range []teststore.API{store, teststore.Connect(t, url)} {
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

		for path, want := range map[string]string{
			"/v1/state": `"damaged":["Site.bad.Pump"]`,
			"/metrics":  `statestored_damage_total{tenant="default"}`,
		} {
			if body := fetch(t, url+path, "*/*"); !strings.Contains(string(body), want) {
				t.Errorf("%s lacks %s", path, want)
			}
		}
		// A released client does not ask for the damaged topics, and gets a plain Page_v1.
		testkit.Must(wire.ReadPage(fetch(t, url+"/v1/state", wire.Binary.MediaType)))

		everything := statestore.DeleteOptions{Match: topicpath.MustParsePattern(">")}
		if deleted := testkit.Must(store.DeleteAll(t.Context(), everything)); deleted != 3 {
			t.Errorf("%d values were deleted", deleted)
		}
	})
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
