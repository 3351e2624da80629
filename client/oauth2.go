package client

import (
	"errors"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/statestored/statestored/internal/errcode"
)

// tracesConnections reports whether a transport is sure to call GotConn of an httptrace.ClientTrace
// before it sends a request. That holds for net/http's own, also behind one that adds an OAuth2 token.
func tracesConnections(transport http.RoundTripper) bool {
	switch t := transport.(type) {
	case nil:
		_, isPlain := http.DefaultTransport.(*http.Transport)
		return isPlain
	case *http.Transport:
		return true
	case *oauth2.Transport:
		return tracesConnections(t.Base)
	}
	return false
}

// tokenError returns the error of a request that was not sent because the OAuth2 issuer gave no token.
// It returns nil if err has another cause.
func tokenError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return nil
	}
	if response := refusal.Response; response != nil {
		if response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError {
			return errcode.Unavailable.Errorf("the OAuth2 issuer is unavailable, so nothing was sent: %w", refusal)
		}
	}
	return errcode.Unauthenticated.Errorf("the OAuth2 issuer refused to give a token, so nothing was sent: %w", refusal)
}
