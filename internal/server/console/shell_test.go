package console_test

import (
	"testing"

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
	tokens.Revoke("guest")
	p.shows("Bearer token")
	p.lacks("Signed in as")
}
