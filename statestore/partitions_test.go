package statestore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func sizedPump(site any, size int) statestore.Op {
	return jsonOp(fmt.Sprintf("Site.%v.Pump", site), `{"rpm":1,"site":"`+strings.Repeat("x", size)+`"}`)
}

func TestThreeLargePutsResetNoWatcher(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{Partitions: 64})
		teststore.Register(t, store.Registry(), pump11)
		before := currentCursor(t, store, topicpath.MustParsePattern(">"))
		for range 3 {
			apply(t, store, sizedPump(1, 1_000_000))
		}
		startWatch(t, store, ">", before).want("put Site.1.Pump", "put Site.1.Pump", "put Site.1.Pump", "synced")
	})
}

// A siteLog tells how far the log of a site's partition reaches back.
type siteLog struct {
	site    int
	cursors []statestore.Cursor // from before each put
}

func (l *siteLog) pattern() string { return fmt.Sprintf("Site.%d.>", l.site) }

func (l *siteLog) put(t *testing.T, store *statestore.Store, count, size int) {
	for range count {
		l.cursors = append(l.cursors, currentCursor(t, store, topicpath.MustParsePattern(l.pattern())))
		apply(t, store, sizedPump(l.site, size))
	}
}

func (l *siteLog) kept(t *testing.T, store *statestore.Store) int {
	oldest, _ := slices.BinarySearchFunc(l.cursors, "", func(cursor statestore.Cursor, _ string) int {
		watch := startWatch(t, store, l.pattern(), cursor)
		defer watch.stop()
		if watch.news().Kind == statestore.EventReset {
			return -1
		}
		return 1
	})
	return len(l.cursors) - oldest
}

// The log has room for 64 puts. The sites 1 and 4 are in different partitions.
func TestPartitionsShareTheLog(t *testing.T) {
	const room, size = 64, 4000
	for name, opts := range map[string]statestore.Options{
		"entries": {Partitions: 4, ChangeLogEntries: room},
		"bytes":   {Partitions: 4, ChangeLogBytes: room * (size + 200)},
	} {
		t.Run(name, func(t *testing.T) {
			teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
				store := e.Open(opts)
				teststore.Register(t, store.Registry(), pump11)
				first, second := &siteLog{site: 1}, &siteLog{site: 4}
				first.put(t, store, room+8, size)
				if kept := first.kept(t, store); kept < room*7/8 || kept > room+4 {
					t.Fatalf("the only busy partition has %d entries", kept)
				}

				second.put(t, store, room, size)
				testkit.Eventually(t, "the logs are within the limit", func() bool {
					return first.kept(t, store)+second.kept(t, store) <= room*9/8
				})
				if quiet, busy := first.kept(t, store), second.kept(t, store); quiet < 2 || busy < room*3/4 {
					t.Fatalf("the quiet partition has %d entries, and the busy one %d", quiet, busy)
				}
			})
		})
	}
}

func TestBriefProcessesKeepTheLogBounded(t *testing.T) {
	const room = 48 // One process adds less than a sixteenth of that.
	opts := statestore.Options{Partitions: 4, ChangeLogEntries: room}
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		first, second := &siteLog{site: 1}, &siteLog{site: 4}
		for range room - 8 {
			store := e.Open(opts)
			teststore.Register(t, store.Registry(), pump11)
			first.put(t, store, 1, 1)
			second.put(t, store, 1, 1)
			testkit.Check(t, store.Close())
		}
		store := e.Open(opts)
		if kept := first.kept(t, store) + second.kept(t, store); kept < room*3/4 || kept > room*9/8 {
			t.Fatalf("the logs have %d entries", kept)
		}
	})
}

// fillKinds stores a Blob for each kind at each site, and returns the topics in order.
func fillKinds(t *testing.T, store *statestore.Store, sites, kinds int) (topics []string) {
	teststore.Register(t, store.Registry(), record("Blob_v1"))
	var ops []statestore.Op
	for i := range sites * kinds {
		topics = append(topics, fmt.Sprintf("Site.%d.%c%d.1.Blob", i/kinds, "KQ"[i%2], i%kinds))
		ops = append(ops, jsonOp(topics[i], "{}"))
	}
	for batch := range slices.Chunk(ops, statestore.MaxPageEntries) {
		testkit.Check(t, testkit.Must(store.ApplyBatch(t.Context(), batch))[0].Err)
	}
	slices.Sort(topics)
	return topics
}

func TestAPageOfManyKindsRunsFewScripts(t *testing.T) {
	const partitions = 64
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{Partitions: partitions})
	topics := fillKinds(t, store, 100, 200)
	opts := statestore.ListOptions{Match: topicpath.MustParsePattern("Site.*.*.*.Blob")}
	opts.Cursor = testkit.Must(store.List(t.Context(), opts)).Next

	// Of the scripts that run in the background, none reads an index.
	redis.Do(t, "slowlog", "reset")
	redis.Do(t, "config", "set", "slowlog-max-len", 1_000_000, "slowlog-log-slower-than", 0)
	page := testkit.Must(store.List(t.Context(), opts))
	redis.Do(t, "config", "set", "slowlog-log-slower-than", -1)
	scripts := 0
	for _, call := range testkit.Must(redis.Admin.SlowLogGet(t.Context(), -1).Result()) {
		if call.Args[0] == "evalsha" && strings.Contains(strings.Join(call.Args, " "), ":shapes") {
			scripts++
		}
	}
	t.Logf("%d scripts", scripts)
	if scripts < partitions || scripts > partitions*5/4 {
		t.Errorf("the page ran %d scripts", scripts)
	}
	var got []string
	for _, entry := range page.Entries {
		got = append(got, entry.Envelope.Topic.String())
	}
	if !slices.Equal(got, topics[100:200]) {
		t.Errorf("got %q", got)
	}
}

func TestManyKindsAreListedAndWatchedWhole(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		store := e.Open(statestore.Options{Partitions: 2})
		topics := fillKinds(t, store, 7, 30)
		teststore.Register(t, store.Registry(), pump10)
		putPump(t, store, 1)
		match := topicpath.MustParsePattern("Site.*.*.*.Blob")
		if got, _ := listAll(t, store, statestore.ListOptions{Match: match, Limit: 80}, func() {}); !slices.Equal(got, topics) {
			t.Errorf("listed %q", got)
		}
		var watched []string
		watch := startWatch(t, store, match.String(), "")
		for event := watch.news(); event.Kind == statestore.EventPut; event = watch.news() {
			watched = append(watched, event.Entry.Envelope.Topic.String())
		}
		if slices.Sort(watched); !slices.Equal(watched, topics) {
			t.Errorf("watched %q", watched)
		}
	})
}
