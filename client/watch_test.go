package client_test

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// eventsOf turns words such as "put5 synced" into a binary watch. put5 is a put with the revision 5.
func eventsOf(words string) []byte {
	var stream []byte
	for word := range strings.FieldsSeq(words) {
		e := statestore.Event{Kind: statestore.EventKind(word)}
		if revision, isPut := strings.CutPrefix(word, "put"); isPut {
			e.Kind = statestore.EventPut
			e.Entry.Revision = testkit.Must(strconv.ParseInt(revision, 10, 64))
			e.Entry.Envelope = avroenv.Envelope{Topic: pump, Fingerprint: fingerprint.FromUint64(1)}
		}
		if e.Kind == statestore.EventSynced {
			e.Cursor = "start"
		}
		stream = testkit.Must(wire.V1.AppendEvent(stream, &e, nil))
	}
	return stream
}

// wordOf is the reverse of eventsOf, for one event.
func wordOf(e statestore.Event) string {
	if e.Kind == statestore.EventPut {
		return fmt.Sprint("put", e.Entry.Revision)
	}
	return string(e.Kind)
}

func TestASilentConnectionIsReplacedButASlowCallerIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 5 * time.Second
		connections := []string{"synced", "put5"}
		c := mocked(func(r *http.Request) (*http.Response, error) {
			events := eventsOf(connections[0])
			connections = connections[1:]
			return response(http.StatusOK, io.MultiReader(bytes.NewReader(events), silence{r})), nil
		}, client.Options{WatchSilence: limit})

		next, stop := iter.Pull2(c.Watch(t.Context(), statestore.WatchOptions{}))
		defer stop()
		expect := func(word string) statestore.Event {
			event, err, _ := next()
			testkit.Check(t, err)
			wantEqual(t, wordOf(event), word)
			return event
		}
		expect("synced")
		time.Sleep(10 * limit)
		waitingSince := time.Now()
		testkit.WantError(t, expect("stale").Cause, statestore.ErrUnavailable, "silent")
		wantEqual(t, time.Since(waitingSince), limit)
		expect("put5")
	})
}

func TestResuming(t *testing.T) {
	for name, c := range map[string]struct {
		connections []string // what each sends before it breaks
		want        string   // what the caller sees
	}{
		"repeated changes are dropped": {
			[]string{"synced put5 put6", "put5", "put5 put6 put7 synced"},
			"synced put5 put6 stale put7 synced",
		},
		"a broken snapshot starts over": {
			[]string{"put5", "", "put5 synced"},
			"put5 stale reset put5 synced",
		},
		"the server resets": {
			[]string{"synced put5", "reset put4 synced"},
			"synced put5 stale reset put4 synced",
		},
		"storage has lost a change": {
			[]string{"synced put5", "synced", "put3 synced future put6"},
			"synced put5 stale reset put3 synced future put6",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cl := mocked(func(*http.Request) (*http.Response, error) {
				events := eventsOf(c.connections[0])
				c.connections = c.connections[1:]
				return response(http.StatusOK, bytes.NewReader(events)), nil
			}, client.Options{})
			want := strings.Fields(c.want)
			var got []string
			for event, err := range cl.Watch(t.Context(), statestore.WatchOptions{}) {
				testkit.Check(t, err)
				got = append(got, wordOf(event))
				if len(got) == len(want) {
					break
				}
			}
			wantEqual(t, got, want)
		})
	}
}

// Whatever two connections send, a watch ends with one error, and says only once that it is stale.
func FuzzWatch(f *testing.F) {
	f.Add(eventsOf("put4 synced put5"), eventsOf("put5 checkpoint synced stale"))
	f.Add(eventsOf("put4"), eventsOf("reset problem"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		synctest.Test(t, func(t *testing.T) {
			connections := [][]byte{first, second}
			c := mocked(func(*http.Request) (*http.Response, error) {
				if len(connections) == 0 {
					return response(http.StatusForbidden, strings.NewReader(`{"code":"forbidden"}`)), nil
				}
				events := connections[0]
				connections = connections[1:]
				return response(http.StatusOK, bytes.NewReader(events)), nil
			}, client.Options{})
			stale, ended := false, false
			for event, err := range c.Watch(t.Context(), statestore.WatchOptions{}) {
				if ended || (stale && event.Kind == statestore.EventStale) {
					t.Fatalf("got %+v, %v when stale is %v and ended is %v", event, err, stale, ended)
				}
				ended = err != nil
				if event.Kind == statestore.EventStale || event.Kind == statestore.EventSynced {
					stale = event.Kind == statestore.EventStale
				}
			}
			wantEqual(t, ended, true)
		})
	})
}
