package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const largeValues = 12

var largePump = fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 1_000_000))

func putLargeValues(t *testing.T, store *statestore.Store) {
	for i := range largeValues {
		testkit.Must(store.Apply(t.Context(), teststore.JSON(fmt.Sprintf("Site.%d.Pump", i), largePump)))
	}
}

func wantStatus(t *testing.T, want int, url, request, body string) {
	t.Helper()
	c := testkit.Stall(t, url, request, body)
	if status := c.Status(t); status != want {
		t.Fatalf("%s got the status %d, want %d", request, status, want)
	}
	testkit.Check(t, c.Close())
}

func awaitFreeMemory(t *testing.T, url string) {
	t.Helper()
	testkit.Eventually(t, "the budget is free", func() bool { return testkit.Metric(t, url, "memory_used_bytes") == 0 })
}

// Each answer is larger than the buffers of a socket, so a client that reads nothing leaves it in the server.
func TestWhatAClientDoesNotReadCountsUntilItLeaves(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		store := engine.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), teststore.Pump11)
		for _, name := range []string{"work", "dead"} {
			sub := schemareg.Subscription{Name: name, Pattern: topicpath.MustParsePattern("Site.>")}
			_, _, err := store.Subscribe(t.Context(), sub)
			testkit.Check(t, err)
		}
		putLargeValues(t, store)
		for _, message := range testkit.Must(store.Receive(t.Context(), "dead", statestore.ReceiveOptions{Max: 100})) {
			testkit.Must(store.Settle(t.Context(), "dead", []statestore.Settlement{{Receipt: message.Receipt, Action: statestore.MoveToDeadLetters}}))
		}
		url := teststore.Serve(t, store)

		for request, body := range map[string]string{
			"GET /v1/state":      "",
			"POST /v1/batch/get": `{"topics":[` + strings.Repeat(`"Site.1.Pump",`, largeValues) + `"Site.2.Pump"]}`,
			"GET /v1/watch":      "",
			"GET /v1/export":     "",
			"GET /v1/subscriptions/dead/dead-letters":     "",
			"POST /v1/subscriptions/work/receive?max=100": "",
		} {
			c := testkit.Stall(t, url, request, body)
			if status := c.Status(t); status != http.StatusOK {
				t.Fatalf("%s got the status %d", request, status)
			}
			testkit.Eventually(t, request+" counts", func() bool { return testkit.Metric(t, url, "memory_used_bytes") > 900_000 })
			testkit.Check(t, c.Close())
			awaitFreeMemory(t, url)
		}
	})
}

func TestAStalledReaderGivesWayAndStarvesNoSmallCall(t *testing.T) {
	t.Parallel()
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	putLargeValues(t, store)
	url := teststore.ServeTo(t, store, caller.Access{MaxMemory: 16 << 20})
	stalled := testkit.Stall(t, url, "GET /v1/state", "")
	stalled.Status(t)

	wantStatus(t, http.StatusCreated, url, "PUT /v1/state/Yard.1.Pump", `{"rpm":1}`)
	for _, path := range []string{"state/Yard.1.Pump", "state?match=Yard.>", "tree", "watch?match=Yard.>"} {
		wantStatus(t, http.StatusOK, url, "GET /v1/"+path, "")
	}
	if evictions := testkit.Metric(t, url, "memory_evictions_total"); evictions != 0 {
		t.Errorf("small calls cut off %v clients", evictions)
	}

	wantStatus(t, http.StatusTooManyRequests, url, "GET /v1/state", "")
	testkit.Eventually(t, "a large listing gets its turn", func() bool {
		return testkit.Stall(t, url, "GET /v1/state", "").Status(t) == http.StatusOK
	})
	if read, _ := io.Copy(io.Discard, stalled); read >= largeValues*1_000_000 { // It ends with or without an error.
		t.Errorf("the stalled client got all %d bytes", read)
	}
}

func TestAStalledUploadGivesWay(t *testing.T) {
	t.Parallel()
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump11)
	url := teststore.ServeTo(t, store, caller.Access{MaxMemory: 2 << 20})
	body, sender := io.Pipe()
	defer func() { testkit.Check(t, sender.Close()) }()
	status := make(chan int)
	go func() {
		resp, err := http.Post(url+"/v1/batch/put", "application/json", body)
		if err != nil {
			t.Error(err)
			close(status)
			return
		}
		_ = resp.Body.Close() // Only the status matters.
		status <- resp.StatusCode
	}()
	testkit.Must(sender.Write([]byte(strings.Repeat(" ", 1_400_000))))
	testkit.Eventually(t, "the body counts", func() bool { return testkit.Metric(t, url, "memory_used_bytes") > 1_300_000 })

	wantStatus(t, http.StatusCreated, url, "PUT /v1/state/Site.1.Pump", largePump)
	if got := <-status; got != http.StatusTooManyRequests {
		t.Errorf("the stalled upload got the status %d", got)
	}
}

// The budget has room for about one value, so the watchers lose their queues, and read the log in turns.
func TestWatchersMissNothingUnderASmallBudget(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		store := engine.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), teststore.Pump11)
		url := teststore.ServeTo(t, store, caller.Access{MaxMemory: 1 << 20})
		const watchers, puts = 4, 12
		value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 200_000))
		synced, done := make(chan bool, watchers), make(chan bool, watchers)
		for range watchers {
			c := teststore.Connect(t, url)
			go func() {
				defer func() { done <- true }()
				next := 0
				for event, err := range c.Watch(t.Context(), statestore.WatchOptions{}) {
					switch topic := event.Entry.Envelope.Topic.String(); {
					case err != nil || event.Kind == statestore.EventReset:
						t.Errorf("got %s and %v", event.Kind, err)
						return
					case event.Kind == statestore.EventSynced && next == 0:
						synced <- true
					case event.Kind == statestore.EventPut && topic != fmt.Sprintf("Site.%d.Pump", next):
						t.Errorf("put %d was of %s", next, topic)
						return
					case event.Kind == statestore.EventPut:
						next++
					}
					if next == puts {
						return
					}
				}
			}()
			<-synced
		}
		for i := range puts {
			testkit.Must(store.Apply(t.Context(), teststore.JSON(fmt.Sprintf("Site.%d.Pump", i), value)))
		}
		for range watchers {
			<-done
		}
		awaitFreeMemory(t, url)
	})
}

func TestAWatcherGetsATransactionThatIsLargerThanItsShareOfTheBudget(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		store := engine.Open(statestore.Options{})
		teststore.Register(t, store.Registry(), teststore.Pump11)
		url := teststore.ServeTo(t, store, caller.Access{MaxMemory: 16 << 20})
		var ops []statestore.Op
		for i := range 10 {
			ops = append(ops, teststore.JSON(fmt.Sprintf("Site.1.Hall.%d.Pump", i), largePump))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		puts := 0
		for event, err := range teststore.Connect(t, url).Watch(ctx, statestore.WatchOptions{}) {
			testkit.Check(t, err)
			if event.Kind == statestore.EventSynced {
				testkit.Must(store.Txn(ctx, ops))
			}
			if event.Kind != statestore.EventPut {
				continue
			}
			if got, want := event.Entry.Envelope.Topic, ops[puts].Envelope.Topic; got != want {
				t.Fatalf("got a put of %s, want one of %s", got, want)
			}
			puts++
			if !event.More {
				break
			}
		}
		if puts != len(ops) {
			t.Errorf("the run had %d puts", puts)
		}
	})
}
