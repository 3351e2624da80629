package console_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestSigningIn(t *testing.T) {
	tokens := teststore.NewTokens(t)
	p := newTab(t, teststore.ServeTo(t, demoStore(t), tokens.Access))
	p.open("values/Site.oslo.Info")
	p.enter("#token", "sst_guess")
	p.shows("not known")
	p.audit("sign-in")

	// The form and its text outlast a change of the address.
	p.open("events")
	p.open("values/Site.oslo.Info")
	if got := p.MustElement("#token").MustText(); got != "sst_guess" {
		t.Errorf("the form holds %q", got)
	}

	p.enter("#token", tokens.For("guest", "read:Site.oslo.>"))
	p.shows("Signed in as guest", "Oslo greenhouse", "Sensor")
	p.lacks("berlin")
	p.open("overview")
	p.shows("may not read the registry", "Recent refusals")
	p.open("values")
	p.shows("17 values")
	tokens.Revoke("guest")
	p.shows("Bearer token")
	p.lacks("Signed in as")
}

func TestHungServer(t *testing.T) {
	handler := server.Handler(demoStore(t), caller.Access{}, slog.New(slog.DiscardHandler))
	var hangs atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() && strings.HasPrefix(r.URL.Path, "/v1/") {
			<-r.Context().Done()
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	p := newTab(t, web.URL)
	p.open("")
	p.shows("Values 51")

	hangs.Store(true)
	p.MustEval(`() => { window.timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout(200) }`)
	p.refresh()
	p.shows("out of date", "has not answered", "Values 51")
	p.until("the message is in view",
		`() => document.querySelector('.message').getBoundingClientRect().bottom <= innerHeight`)

	p.open("overview?again")
	p.shows("Cannot show this", "has not answered")
	p.lacks("out of date")

	hangs.Store(false)
	p.MustEval(`() => { AbortSignal.timeout = timeout }`)
	p.press("Try again")
	p.shows("Values 51")
}
