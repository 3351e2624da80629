package server_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestOnlyTheGivenOriginsCanCallTheAPI(t *testing.T) {
	const allowed, other = "https://app.example.com", "https://other.example.com"
	config := server.Config{Listen: "127.0.0.1:0", MaxConnections: 10, CORSOrigins: []string{"https://App.example.com:443/"}}
	srv := testkit.Must(server.Listen(t.Context(), config, quiet))
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	serving, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- srv.Serve(serving, store) }()
	defer func() {
		stop()
		testkit.Check(t, <-served)
		testkit.Check(t, srv.Close())
	}()

	const value = "/v1/state/Site.1.Pump"
	for _, test := range []struct {
		origin, method, path string
		status               int
	}{
		{allowed, http.MethodOptions, value, http.StatusNoContent},
		{other, http.MethodOptions, value, http.StatusNoContent},
		{other, http.MethodPut, value, http.StatusForbidden},
		{allowed, http.MethodGet, value, http.StatusNotFound},
		{allowed, http.MethodPut, value, http.StatusCreated},
		{allowed, http.MethodGet, value, http.StatusOK},
		{other, http.MethodGet, value, http.StatusOK},
		{allowed, http.MethodGet, "/v1/state", http.StatusOK},
		{allowed, http.MethodGet, "/v1/history/Site.1.Pump", http.StatusOK},
	} {
		body := strings.NewReader(`{"rpm":1}`)
		request := testkit.Must(http.NewRequestWithContext(t.Context(), test.method, srv.URL()+test.path, body))
		request.Header.Set("Origin", test.origin)
		request.Header.Set("Access-Control-Request-Method", http.MethodPut)
		response, err := http.DefaultClient.Do(request)
		testkit.Check(t, err)
		testkit.Check(t, response.Body.Close())

		canRead := response.Header.Get("Access-Control-Allow-Origin") != ""
		if response.StatusCode != test.status || canRead != (test.origin == allowed) {
			t.Errorf("%+v: got %s, with %v", test, response.Status, response.Header)
		}
		// Otherwise a cache would give one origin's answer to another.
		if vary := strings.Join(response.Header.Values("Vary"), ", "); !strings.Contains(vary, "Origin") {
			t.Errorf("%+v: Vary is %q", test, vary)
		}
	}
}

func TestWhatIsNotAnOriginIsRefused(t *testing.T) {
	for _, origin := range []string{
		"", "*", "null", "app.example.com", "https://*.example.com", "https://example.com/app", "https://me@example.com",
	} {
		config := server.Config{Listen: "127.0.0.1:0", MaxConnections: 2, CORSOrigins: []string{origin}}
		if _, err := server.Listen(t.Context(), config, quiet); err == nil || !strings.Contains(err.Error(), "--cors-origin") {
			t.Errorf("%q: got %v", origin, err)
		}
	}
}
