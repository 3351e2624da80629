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
	p.MustElement(`main a[href^="#/fingerprint/"]`).MustClick()
	p.shows("In Java")
	if p.MustHas(`main a[href^="#/types/"]`) {
		t.Error("a schema's page links to its type, which this token may not see")
	}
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

// TestShell gives the router a page of its own, with an edit that is unsaved and an action that waits and then fails.
func TestShell(t *testing.T) {
	p := openConsole(t, emptyStore(t))
	p.open("nowhere")
	p.shows("No such page")
	p.MustEval(`async () => {
		const {startRouter} = await import('/console/shell/router.js');
		const {actionButton} = await import('/console/shell/actions.js');
		window.runs = 0;
		const save = () => new Promise((_, reject) => { runs++; window.fail = reject });
		startRouter({
			nowhere(visit) { visit.guard(() => true); return actionButton('Save', save) },
			other: () => 'Another page',
		}, () => {});
	}`)
	p.press("Save")
	p.press("Save")
	p.until("one save shows its progress", `() => runs === 1 && document.activeElement.ariaBusy === 'true'`)
	p.MustEval(`() => fail(new Error('It went wrong'))`)
	p.shows("It went wrong")

	p.open("other")
	p.shows("Leave without saving?")
	p.press("Cancel")
	p.lacks("Leave without saving?")
	p.until("the address is back", `() => location.hash === '#/nowhere'`)

	p.open("other")
	p.shows("Leave without saving?")
	p.press("Leave")
	p.shows("Another page")
	p.lacks("It went wrong")
}
