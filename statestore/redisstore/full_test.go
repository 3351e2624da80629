//go:build unix

package redisstore_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

func subscribeToSites(t *testing.T, store *statestore.Store, name string) {
	t.Helper()
	_, _, err := store.Subscribe(t.Context(), schemareg.Subscription{
		Name: name, Pattern: topicpath.MustParsePattern("Site.>"),
	})
	testkit.Check(t, err)
}

func putPump(site int) statestore.Op {
	return teststore.JSON(fmt.Sprintf("Site.%d.Pump", site), `{"rpm":1}`)
}

func awaitNoQueues(t *testing.T, redis *testkit.Redis) {
	t.Helper()
	testkit.Eventually(t, "the queues are deleted", func() bool {
		return len(redis.Do(t, "keys", "*:queue:*").([]any)) == 0
	})
}

func TestFullRedisCanBeDrained(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t)
	ctx := t.Context()
	engine := teststore.At(t, redis.URL())
	first := engine.Open(statestore.Options{Partitions: 2})
	teststore.Register(t, first.Registry(), teststore.Pump10)
	subscribeToSites(t, first, "jobs")
	subscribeToSites(t, first, "unused")
	actions := []statestore.SettleAction{
		statestore.Extend, statestore.Abandon, statestore.MoveToDeadLetters, statestore.Complete,
	}
	for site := range actions {
		wantPut(t, first, putPump(site), nil)
	}
	testkit.Check(t, first.Close())

	redis.Do(t, "config", "set", "maxmemory", "1")
	redis.Do(t, "script", "flush")
	store := engine.Open(statestore.Options{})
	wantPut(t, store, putPump(0), statestore.ErrUnavailable, "storage is full", "maxmemory")

	receive := func(want int) []statestore.Message {
		t.Helper()
		messages := testkit.Must(store.Receive(ctx, "jobs", statestore.ReceiveOptions{Max: 10}))
		if len(messages) != want {
			t.Fatalf("got %+v, want %d messages", messages, want)
		}
		return messages
	}
	settle := func(m statestore.Message, action statestore.SettleAction) {
		t.Helper()
		results := testkit.Must(store.Settle(ctx, "jobs", []statestore.Settlement{{Receipt: m.Receipt, Action: action}}))
		testkit.Check(t, results[0].Err)
	}
	messages := receive(len(actions))
	for i, action := range actions {
		settle(messages[i], action)
	}
	settle(messages[0], statestore.Complete)
	settle(receive(1)[0], statestore.Complete)
	testkit.Check(t, store.DropDeadLetter(ctx, "jobs", messages[2].Entry.Envelope.Topic))
	if state := testkit.Must(store.Subscription(ctx, "jobs")); state.Backlog != 0 || state.DeadLetters != 0 {
		t.Errorf("got %+v", state)
	}

	// The delete shares its commit with a put.
	batch := []statestore.Op{putPump(0), {Envelope: putPump(1).Envelope, Action: statestore.Delete}}
	results := testkit.Must(store.ApplyBatch(ctx, batch))
	testkit.WantError(t, results[0].Err, statestore.ErrUnavailable, "storage is full")
	testkit.Check(t, results[1].Err)
	if m := receive(1)[0]; m.Kind != statestore.EventDelete {
		t.Errorf("got %+v", m)
	}

	testkit.Check(t, store.Unsubscribe(ctx, "jobs"))
	testkit.Check(t, store.Unsubscribe(ctx, "unused"))
	awaitNoQueues(t, redis)
	teststore.WantSound(t, store)
}

func TestValuesExpireInFullRedis(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	subscribeToSites(t, store, "jobs")
	op := putPump(1)
	op.Envelope.TTL = 300 * time.Millisecond
	wantPut(t, store, op, nil)
	redis.Do(t, "config", "set", "maxmemory", "1")
	testkit.Eventually(t, "the value is removed", func() bool {
		wantPut(t, store, putPump(2), statestore.ErrUnavailable, "storage is full")
		return len(redis.Do(t, "keys", "*:values").([]any)) == 0
	})
	messages := testkit.Must(store.Receive(t.Context(), "jobs", statestore.ReceiveOptions{}))
	if len(messages) != 1 || !messages[0].Expired {
		t.Errorf("got %+v", messages)
	}
}

// A commit that changes nothing still writes, so that it can wait for the replicas.
func TestFullRedisWithReplicasTakesDeleteOfNothing(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, err := net.SplitHostPort(redis.Addr)
	testkit.Check(t, err)
	testkit.StartRedis(t, "--replicaof", host, port)
	testkit.Check(t, teststore.At(t, redis.URL()).Open(statestore.Options{}).Close())
	testkit.Eventually(t, "the replica follows", func() bool { return redis.Says(t, "state=online") })
	store := teststore.At(t, redis.URL()).With(redisstore.Options{Replicas: 1}).Open(statestore.Options{})
	testkit.Eventually(t, "the store is ready", func() bool { return store.Ping(t.Context()) == nil })
	redis.Do(t, "config", "set", "maxmemory", "1")
	testkit.Check(t, store.Delete(t.Context(), site1.Envelope.Topic))
}

func TestStartLeavesLongGoneQueuesAlone(t *testing.T) {
	t.Parallel()
	const partitions = 2
	redis := testkit.StartRedis(t)
	engine := teststore.At(t, redis.URL())
	addAndRemove := func(store *statestore.Store) {
		subscribeToSites(t, store, "jobs")
		wantPut(t, store, site1, nil)
		testkit.Check(t, store.Unsubscribe(t.Context(), "jobs"))
		awaitNoQueues(t, redis)
	}
	// awaitNotes waits until every partition has noted the same queue, and another than the last time.
	lastNoted := any(nil)
	awaitNotes := func() {
		testkit.Eventually(t, "the removal is noted", func() bool {
			first := redis.Do(t, "hmget", "statestored:{default:0/2}:state", "last-removed-queue").([]any)[0]
			second := redis.Do(t, "hmget", "statestored:{default:1/2}:state", "last-removed-queue").([]any)[0]
			if first != second || first == lastNoted {
				return false
			}
			lastNoted = first
			return true
		})
	}
	store := engine.Open(statestore.Options{Partitions: partitions})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	for range 2 {
		addAndRemove(store)
		awaitNotes()
	}
	testkit.Check(t, store.Close())

	redis.Do(t, "config", "resetstat")
	addAndRemove(engine.Open(statestore.Options{}))
	awaitNotes()
	stats := fmt.Sprint(redis.Do(t, "info", "commandstats"))
	if !strings.Contains(stats, fmt.Sprintf("cmdstat_unlink:calls=%d,", partitions)) {
		t.Errorf("want one UNLINK for each partition, got %s", stats)
	}
}

func TestShorterHistoriesMakeRoomInFullRedis(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), teststore.Pump10)
	keep := func(changes int) {
		_, _, err := store.Registry().Define(t.Context(), schemareg.Definition{
			Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producers: []string{"*"}, History: changes,
		})
		testkit.Check(t, err)
	}
	keep(10)
	wantPut(t, store, putPump(1), nil)
	wantPut(t, store, putPump(1), nil)
	trimmedUpTo := func() any {
		return redis.Do(t, "hmget", "statestored:{default:0/1}:state", "history-trimmed").([]any)[0]
	}

	redis.Do(t, "config", "set", "maxmemory", "1")
	wantPut(t, store, putPump(1), statestore.ErrUnavailable, "storage is full", "shorten histories")
	before := trimmedUpTo()
	keep(0)
	// Without the note, every server would read through all the histories again and again.
	testkit.Eventually(t, "the trim is done and noted", func() bool {
		return len(redis.Do(t, "keys", "*Site.1.Pump").([]any)) == 0 && trimmedUpTo() != before
	})
}
