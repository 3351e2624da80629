package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// fetchInterval is the least time between two fetches of the issuer's keys.
	fetchInterval = time.Second
	maxKeysSize   = 1 << 20
)

// A keyFetcher is the HTTP transport through which go-oidc fetches an issuer's keys.
//
// go-oidc fetches them for every token that fits no known key, so bad tokens could flood the
// issuer. The keyFetcher spaces the fetches out. While the issuer is down, it answers with the
// last keys that it got.
type keyFetcher struct {
	url     string
	client  *http.Client
	failure atomic.Pointer[error] // of the last fetch; nil if that succeeded

	mu        sync.Mutex // held for a whole fetch
	fetchedAt time.Time
	keys      []byte // the last key set that was fetched, as JSON
}

// newKeyFetcher fetches the keys once. So a server that cannot get them does not start, and a
// server that has started can check its first token while the issuer is down.
func newKeyFetcher(ctx context.Context, client *http.Client, url string) (*keyFetcher, error) {
	k := &keyFetcher{url: url, client: client} // fetchedAt stays zero, so that the first token need not wait.
	var err error
	k.keys, err = k.fetch(ctx)
	return k, err
}

// RoundTrip answers any request with the issuer's keys. It is part of [http.RoundTripper].
func (k *keyFetcher) RoundTrip(r *http.Request) (*http.Response, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// Waiting, rather than answering from memory, lets a key count as soon as it is published.
	time.Sleep(time.Until(k.fetchedAt.Add(fetchInterval)))
	keys, err := k.fetch(r.Context())
	k.fetchedAt = time.Now()
	if err == nil {
		k.keys = keys
		k.failure.Store(nil)
	} else {
		k.failure.Store(&err)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(k.keys))}, nil
}

// lastError returns why the last fetch failed, or nil if it succeeded.
func (k *keyFetcher) lastError() error {
	if failure := k.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (k *keyFetcher) fetch(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // The body has been read by then.
	keys, err := io.ReadAll(io.LimitReader(response.Body, maxKeysSize))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !json.Valid(keys) {
		return nil, fmt.Errorf("it answers with the status %d and no keys", response.StatusCode)
	}
	return keys, nil
}
