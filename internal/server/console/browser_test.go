package console_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

// TestBrowser tests what a user's own page gets from the HTTP API. It is here because this package has the browser.
func TestBrowser(t *testing.T) {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	put := func(topic string) { testkit.Must(store.Apply(t.Context(), teststore.JSON(topic, `{"rpm":33}`))) }
	put("Site.1.Pump")

	t.Run("the cache keeps formats apart", func(t *testing.T) {
		p := newTab(t, teststore.Serve(t, store))
		p.MustNavigate(p.url + "/healthz").MustWaitLoad()
		const json, avro = "{\"rpm\":33}\n", "\x42"
		for range 2 {
			for _, test := range []struct{ query, accept, want string }{
				{"", "application/json", json},
				{"", "application/avro", avro},
				{"?format=json", "application/avro", json},
				{"?format=avro", "application/json", avro},
			} {
				got := p.MustEval(`async (url, Accept) => (await fetch(url, {headers: {Accept}})).text()`,
					"/v1/state/Site.1.Pump"+test.query, test.accept).Str()
				if got != test.want {
					t.Errorf("%+v: got %q", test, got)
				}
			}
		}
	})

	t.Run("an EventSource outlasts an outage", func(t *testing.T) {
		closed := teststore.Bolt(t).Open(statestore.Options{})
		quiet := slog.New(slog.DiscardHandler)
		healthy := server.Handler(store, caller.Access{}, quiet)
		unavailable := server.Handler(closed, caller.Access{}, quiet)
		testkit.Check(t, closed.Close())
		var outage atomic.Bool
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if outage.Load() {
				unavailable.ServeHTTP(w, r)
			} else {
				healthy.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(web.Close)
		p := newTab(t, web.URL)
		p.MustNavigate(p.url + "/healthz").MustWaitLoad()

		outage.Store(true)
		p.MustEval(`() => {
			const source = new EventSource('/v1/watch');
			let last;
			for (const kind of ['stale', 'put', 'reset', 'synced']) {
				source.addEventListener(kind, event => {
					const {code, topic} = JSON.parse(event.data);
					const word = code ?? topic ?? kind;
					if (word !== last) document.body.append(word + ' ');
					last = word;
				});
			}
		}`)
		p.shows("unavailable")
		outage.Store(false)
		p.shows("unavailable Site.1.Pump synced")

		// After a second outage the watch resumes from its cursor, so the first value does not come again.
		outage.Store(true)
		web.CloseClientConnections()
		p.shows("synced unavailable")
		put("Site.2.Pump")
		outage.Store(false)
		p.shows("synced unavailable Site.2.Pump synced")
	})
}
