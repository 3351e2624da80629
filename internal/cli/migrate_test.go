package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnInterruptedMigrationSaysHowToGoOn(t *testing.T) {
	for code, status := range map[string]int{"unavailable": 503, "outcome_unknown": 504} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("cursor") == "" {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `{"migrated": 1000, "next": "more"}`)
				return
			}
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"status": %d, "code": %q, "detail": "storage has failed"}`, status, code)
		}))
		t.Cleanup(server.Close)
		_, output := runWithInput(t, nil, "migrate", "Pump", "--to=2", "--match=Site", "--server", server.URL)
		want := "Stopped after at least 1000 values. Run the command again to go on.\nstatestored: storage has failed\n"
		if !strings.HasSuffix(output, want) {
			t.Errorf("after %s: got %q, want %q", code, output, want)
		}
	}
}
