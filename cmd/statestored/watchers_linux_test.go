//go:build !race

package main

import (
	"sync"

	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// The race detector multiplies memory, so this test is left out under it.
func TestFiveThousandWatchers(t *testing.T) {
	const watchers, poolSize = 5000, 8
	storage := testkit.StartRedis(t)
	s := serve(t, fmt.Sprint(storage.URL(), "?pool_size=", poolSize), "--schemas", "schemas/examples")
	c := teststore.Connect(t, s.url)

	var synced, puts atomic.Int32
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	ops := make([]statestore.Op, watchers)
	for i := range ops {
		ops[i] = teststore.JSON(fmt.Sprintf("Site.%d.Battery", i), `{"percent":1}`)
		site := testkit.Must(topicpath.Under(fmt.Sprint("Site.", i)))
		watching.Go(func() {
			for event, err := range c.Watch(t.Context(), statestore.WatchOptions{Match: site}) {
				if err != nil {
					if t.Context().Err() == nil {
						t.Errorf("the watch of %s ended: %v", site, err)
					}
					return
				}
				switch event.Kind {
				case statestore.EventSynced:
					synced.Add(1)
				case statestore.EventPut:
					puts.Add(1)
				}
			}
		})
	}
	testkit.Eventually(t, "all are synced", func() bool { return t.Failed() || synced.Load() >= watchers })
	for i := 0; i < watchers; i += statestore.MaxPageEntries {
		testkit.Must(c.ApplyBatch(t.Context(), ops[i:i+statestore.MaxPageEntries]))
	}
	testkit.Eventually(t, "each has its put", func() bool { return t.Failed() || puts.Load() == watchers })

	peak := s.peakMemory(t)
	clients := testkit.Must(storage.Admin.ClientList(t.Context()).Result())
	connections := strings.Count(clients, "\n") - 1 // One is the test's own.
	t.Logf("peak resident memory %d MiB, %d connections to Redis", peak, connections)
	if peak >= 476 {
		t.Errorf("the server took %d MiB, which is 500 MB or more", peak)
	}
	// go-redis has a second pool for pipelines, and one more connection follows the change log.
	if connections > 2*poolSize+1 {
		t.Errorf("the server has %d connections to Redis", connections)
	}
}
