//go:build !race

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// peakMemory returns the most resident memory that the server has had, in MiB.
func (s server) peakMemory(t *testing.T) int {
	status := testkit.Read(t, fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid))
	peakKiB := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]
	return testkit.Must(strconv.Atoi(string(peakKiB))) / 1024
}

// putPumps puts count values of about size bytes.
func putPumps(t *testing.T, c *client.Client, count, size int) {
	value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", size))
	var ops []statestore.Op
	for i := range count {
		topic := fmt.Sprintf("Site.%d.Pump", i)
		ops = append(ops, teststore.JSON(topic, value))
		if len(ops)*size < 1<<20 && i < count-1 {
			continue
		}
		for _, item := range testkit.Must(c.ApplyBatch(t.Context(), ops)) {
			testkit.Check(t, item.Err)
		}
		ops = nil
	}
}

// The race detector multiplies memory, so this test is left out under it.
func TestClientsThatReadNothingLeaveTheServerUnderOneGiB(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills the memory budget of a real server")
	}
	stall := func(t *testing.T, url string, count int, request string) {
		var clients []testkit.StalledClient
		for range count {
			clients = append(clients, testkit.Stall(t, url, request, ""))
		}
		answered := 0
		for _, c := range clients {
			switch status := c.Status(t); status {
			case http.StatusOK:
				answered++
			case http.StatusTooManyRequests:
			case http.StatusServiceUnavailable: // On a busy machine, a read of Redis may time out.
			default:
				t.Errorf("%s got the status %d", request, status)
			}
		}
		if answered == 0 {
			t.Errorf("every %s was refused", request)
		}
	}
	loads := map[string]func(*testing.T, string, *client.Client){
		"listings": func(t *testing.T, url string, c *client.Client) {
			putPumps(t, c, 1000, 16_000)
			stall(t, url, 100, "GET /v1/state?limit=1000")
		},
		"watchers": func(t *testing.T, url string, c *client.Client) {
			stall(t, url, 250, "GET /v1/watch")
			putPumps(t, c, 12, 1_000_000) // That is more than a socket's buffers take.
			testkit.Eventually(t, "a watcher is cut off", func() bool {
				return testkit.Metric(t, url, "memory_evictions_total") > 0
			})
		},
	}
	stores := map[string]func(*testing.T) string{
		"embedded": tempStore,
		"redis":    func(t *testing.T) string { return testkit.StartRedis(t).URL() },
	}
	for loadName, load := range loads {
		for storeName, newStore := range stores {
			t.Run(loadName+"/"+storeName, func(t *testing.T) {
				s := serve(t, newStore(t))
				c := teststore.Connect(t, s.url)
				teststore.Register(t, c.Registry(), teststore.Pump11)
				load(t, s.url, c)

				testkit.Must(c.Apply(t.Context(), teststore.JSON("Yard.1.Pump", `{"rpm":1}`)))
				testkit.Must(c.Get(t.Context(), topicpath.MustParse("Yard.1.Pump")))
				peak := s.peakMemory(t)
				t.Logf("peak resident memory %d MiB, with %.0f MiB of the budget in use and %.0f clients cut off", peak,
					testkit.Metric(t, s.url, "memory_used_bytes")/(1<<20), testkit.Metric(t, s.url, "memory_evictions_total"))
				if peak >= 1024 {
					t.Errorf("the server took %d MiB", peak)
				}
			})
		}
	}
}
