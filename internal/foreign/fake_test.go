package foreign_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// A fakeRegistry answers each path and query with a fixed body, and any other as Confluent's registry does.
type fakeRegistry struct {
	*httptest.Server
	answers map[string]string
	gate    sync.RWMutex // While it is locked, requests wait.

	mu       sync.Mutex
	requests map[string]int
}

func startFake(t *testing.T, answers map[string]string) *fakeRegistry {
	f := &fakeRegistry{answers: answers, requests: map[string]int{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *fakeRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.requests[r.RequestURI]++
	f.mu.Unlock()
	f.gate.RLock()
	defer f.gate.RUnlock()
	answer, found := f.answers[r.RequestURI]
	if !found {
		w.WriteHeader(http.StatusNotFound)
		answer = `{"error_code":40403,"message":"not found"}`
	}
	_, _ = io.WriteString(w, answer)
}

func (f *fakeRegistry) count(target string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[target]
}

func connect(t *testing.T, url string) *foreign.Client {
	c := testkit.Must(foreign.New(foreign.Options{URL: url}))
	t.Cleanup(c.Close)
	return c
}

// avro returns a registry's answer for an Avro schema.
func avro(id int, text string, references ...subjects.Reference) string {
	return string(testkit.Must(json.Marshal(subjects.Draft{ID: id, Text: text, References: references})))
}
