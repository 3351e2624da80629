package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestWithoutATokenNothingIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the server got %s", r.URL)
	}))
	defer server.Close()
	answering := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for says, test := range map[string]struct {
		issuer http.HandlerFunc
		want   error
	}{
		"invalid_client":        {answering(401, `{"error":"invalid_client"}`), statestore.ErrUnauthenticated},
		"issuer is unavailable": {answering(503, ""), statestore.ErrUnavailable},
		"oauth2":                {answering(200, "no token"), statestore.ErrUnavailable},
	} {
		t.Run(says, func(t *testing.T) {
			issuer := httptest.NewServer(test.issuer)
			defer issuer.Close()
			credentials := clientcredentials.Config{ClientID: "7", ClientSecret: "wrong", TokenURL: issuer.URL}
			c := teststore.ConnectWith(t, server.URL, client.Options{HTTPClient: credentials.Client(t.Context())})
			_, err := c.Apply(t.Context(), putAt(1))
			testkit.WantError(t, err, test.want, says)
			_, err = c.Get(t.Context(), putAt(1).Envelope.Topic)
			testkit.WantError(t, err, test.want, says)
		})
	}
}
