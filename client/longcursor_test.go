package client_test

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/store/cursor"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

// behindProxy returns a client whose requests pass a proxy that has no WebSockets, and a limit on URLs.
func behindProxy(t *testing.T, serverURL string, longestURL int) *client.Client {
	forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(serverURL)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case len(r.RequestURI) > longestURL:
			http.Error(w, "<html>", http.StatusRequestURITooLong)
		case r.Header.Get("Upgrade") != "":
			http.Error(w, "<html>", http.StatusBadRequest)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return teststore.Connect(t, proxy.URL)
}

// untilSynced returns the kinds of a watch's events up to the first EventSynced, and that event's cursor.
func untilSynced(t *testing.T, api teststore.API, from statestore.Cursor) (string, statestore.Cursor, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var kinds []string
	for event, err := range api.Watch(ctx, statestore.WatchOptions{Cursor: from}) {
		if err != nil {
			return "", "", err
		}
		kinds = append(kinds, string(event.Kind))
		if event.Kind == statestore.EventSynced {
			kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "heartbeat" })
			return strings.Join(kinds, " "), event.Cursor, nil
		}
	}
	panic("the watch ended without an error")
}

func TestACursorOfTheMostPartitions(t *testing.T) {
	const nginxLimit = 8 << 10
	store := teststore.Bolt(t).Open(statestore.Options{Partitions: 1024})
	server := teststore.Serve(t, store)
	proxied := behindProxy(t, server, nginxLimit)
	_, start, err := untilSynced(t, proxied, "")
	testkit.Check(t, err)
	released := statestore.Cursor(cursor.Lengthen(string(start)))
	if len(start) > nginxLimit || len(released) != 10_928 {
		t.Fatalf("the cursor has %d characters, and %d in its long form", len(start), len(released))
	}

	t.Run("both forms resume", func(t *testing.T) {
		for _, api := range []teststore.API{store, proxied, teststore.Connect(t, server)} {
			for _, from := range []statestore.Cursor{start, released} {
				if kinds, next, err := untilSynced(t, api, from); kinds != "synced" || next != start {
					t.Fatalf("got %q, a cursor of %d characters, %v", kinds, len(next), err)
				}
			}
		}
	})
	// A released client reads the positions from the cursor's bytes.
	for format, want := range map[string]statestore.Cursor{"avro": released, "": start} {
		t.Run("the form in a stream "+format, func(t *testing.T) {
			target := strings.TrimSuffix(server+"/v1/watch?format="+format, "?format=")
			resp, err := http.DefaultClient.Do(testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)))
			testkit.Check(t, err)
			defer func() { _ = resp.Body.Close() }()
			if opening := testkit.Must(bufio.NewReaderSize(resp.Body, 1<<16).Peek(len(want))); !strings.Contains(string(opening), string(want[:100])) {
				t.Fatalf("got %.100q", opening)
			}
		})
	}
	t.Run("a server that knows only the long form resumes", func(t *testing.T) {
		forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(server)))
		older := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); strings.HasPrefix(query.Get("cursor"), "~") {
				query.Set("cursor", "unreadable")
				r.URL.RawQuery = query.Encode()
			}
			forward.ServeHTTP(w, r)
		}))
		t.Cleanup(older.Close)
		for longestURL, want := range map[int]string{1 << 20: "synced", nginxLimit: "stale reset synced"} {
			if kinds, _, err := untilSynced(t, behindProxy(t, older.URL, longestURL), start); kinds != want {
				t.Errorf("with URLs up to %d bytes, got %q, %v", longestURL, kinds, err)
			}
		}
	})
	t.Run("a proxy that refuses the cursor causes a reset", func(t *testing.T) {
		if kinds, _, err := untilSynced(t, behindProxy(t, server, 200), start); kinds != "stale reset synced" {
			t.Fatalf("got %q, %v", kinds, err)
		}
	})
	t.Run("a proxy that refuses every URL ends the watch", func(t *testing.T) {
		_, _, err := untilSynced(t, behindProxy(t, server, 1), start)
		testkit.WantError(t, err, statestore.ErrTooLarge, "414", "proxy")
	})
}
