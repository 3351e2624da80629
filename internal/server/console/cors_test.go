package console_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/topicpath"
)

// The example is not part of the console. Its test is here because this package has the browser.
func TestTheExamplePageWatchesFromAnotherOrigin(t *testing.T) {
	store := emptyStore(t)
	teststore.Register(t, store.Registry(), teststore.Pump10)
	put := func(topic string) { testkit.Must(store.Apply(t.Context(), teststore.JSON(topic, `{"rpm":33}`))) }
	put("Site.1.Pump")

	pages := httptest.NewServer(http.FileServer(http.Dir(testkit.Root("examples/browser"))))
	t.Cleanup(pages.Close)
	tokens := teststore.NewTokens(t)
	reader := tokens.For("dashboard", "read:Site.>")
	access := tokens.Access
	access.Origins = []string{pages.URL}
	handler := http.StripPrefix("/behind/a/proxy", server.Handler(store, access, slog.New(slog.DiscardHandler)))
	api := httptest.NewServer(handler)
	t.Cleanup(api.Close)

	p := newTab(t, "http://127.0.0.1:") // It may call both servers.
	p.MustNavigate(pages.URL).MustWaitLoad()
	p.fill("[name=server]", api.URL+"/behind/a/proxy/")
	p.fill("[name=match]", "Site.*.Pump")
	p.enter("[name=token]", "wrong")
	p.shows("Stopped:")
	p.enter("[name=token]", reader)
	p.shows(`Site.1.Pump {"rpm":33}`, "Up to date.")

	api.CloseClientConnections()
	testkit.Check(t, store.Delete(t.Context(), topicpath.MustParse("Site.1.Pump")))
	put("Site.2.Pump")
	p.shows("Site.2.Pump", "Up to date.")
	p.lacks("Site.1.Pump")
}

func TestTheExamplePageSaysWhenItsStreamHasEnded(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(testkit.Root("examples/browser"))))
	routes.HandleFunc("/v1/watch", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "event: synced\ndata: {}\n\n") // The page shows whether this has arrived.
	})
	web := httptest.NewServer(routes)
	t.Cleanup(web.Close)

	p := newTab(t, web.URL)
	p.MustNavigate(web.URL).MustWaitLoad()
	p.enter("[name=server]", web.URL)
	p.shows("Out of date", "the stream has ended")
}
