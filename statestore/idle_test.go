package statestore_test

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/redisstore"
	"github.com/statestored/statestored/topicpath"
)

var manyPartitions = statestore.Options{Partitions: 64, Logger: slog.New(slog.DiscardHandler)}

// redisCalls returns how often Redis has run the commands, including the calls that scripts made.
func redisCalls(t testing.TB, redis *testkit.Redis, commands ...string) (total int) {
	stats := redis.Admin.InfoMap(t.Context(), "commandstats")
	for _, command := range commands {
		calls, _, _ := strings.Cut(strings.TrimPrefix(stats.Item("Commandstats", "cmdstat_"+command), "calls="), ",")
		if calls != "" {
			total += testkit.Must(strconv.Atoi(calls))
		}
	}
	return total
}

// awaitNoScripts waits until Redis has run no script for longer than an idle tenant's poll takes.
// It returns how many scripts Redis has run in all.
func awaitNoScripts(t *testing.T, redis *testkit.Redis) (scripts int) {
	t.Helper()
	testkit.Eventually(t, "Redis runs no scripts", func() bool {
		scripts = redisCalls(t, redis, "evalsha")
		time.Sleep(800 * time.Millisecond)
		return redisCalls(t, redis, "evalsha") == scripts
	})
	return scripts
}

// startWorkers starts workers that each wait for one message of "jobs", and pass it on.
func startWorkers(t testing.TB, store *statestore.Store, count int) <-chan statestore.Message {
	received := make(chan statestore.Message, count)
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	t.Cleanup(cancel)
	for range count {
		workers.Go(func() {
			messages, err := store.Receive(ctx, "jobs", statestore.ReceiveOptions{Wait: time.Minute})
			if ctx.Err() != nil {
				return
			}
			if err != nil || len(messages) != 1 {
				t.Errorf("a worker got %d messages and the error %v", len(messages), err)
				return
			}
			received <- messages[0]
		})
	}
	return received
}

// nextMessage fails the test before a line would ask its partitions again without any news.
func nextMessage(t *testing.T, received <-chan statestore.Message, want string) statestore.Message {
	t.Helper()
	select {
	case message := <-received:
		if got := describeMessage(message); want != "" && got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		return message
	case <-time.After(4 * time.Second):
		t.Fatalf("no worker was woken for %q", want)
		return statestore.Message{}
	}
}

func TestIdleWorkersRunNoScriptsAndAPutRunsFew(t *testing.T) {
	redis := testkit.StartRedis(t)
	engine := teststore.At(t, redis.URL())
	writer, server := engine.Open(manyPartitions), engine.Open(manyPartitions)
	teststore.Register(t, writer.Registry(), teststore.Pump10)
	jobs := subscribe(t, writer, schemareg.Subscription{Lease: schemareg.Duration(time.Hour)})
	received := startWorkers(t, server, 100)
	before := awaitNoScripts(t, redis)

	putPump(t, writer, 1)
	jobs.complete(nextMessage(t, received, "put Site.1.Pump #1"))
	// The commit, the lease and the completion; a sweep by each server; and a few leases that find nothing.
	if scripts := awaitNoScripts(t, redis) - before; scripts > 15 {
		t.Errorf("one put ran %d scripts", scripts)
	}
}

func TestAQuietWatchLeavesItsChecksToThePoll(t *testing.T) {
	redis := testkit.StartRedis(t)
	store := teststore.At(t, redis.URL()).Open(manyPartitions)
	subscribe(t, store, schemareg.Subscription{})
	startWorkers(t, store, 1)
	testkit.Eventually(t, "the tails stop asking", func() bool {
		before := redisCalls(t, redis, "xread")
		time.Sleep(time.Second)
		return before >= manyPartitions.Partitions && redisCalls(t, redis, "xread") == before
	})
}

// twoServers returns two stores on the engine, or the same store twice if the engine cannot be shared.
func twoServers(t *testing.T, engine *teststore.Engine) (a, b *statestore.Store) {
	opts := statestore.Options{Partitions: 4}
	a = engine.Open(opts)
	teststore.Register(t, a.Registry(), teststore.Pump10)
	if !engine.Shared {
		return a, a
	}
	return a, engine.Open(opts)
}

func TestWaitingWorkersHearOfEveryKindOfMessage(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		t.Parallel()
		other, server := twoServers(t, engine)
		jobs := subscribe(t, other, schemareg.Subscription{Lease: schemareg.Duration(time.Hour)})
		received := startWorkers(t, server, 10)
		const pause = 250 * time.Millisecond // lets the next worker fall asleep

		putPump(t, other, 1)
		message := nextMessage(t, received, "put Site.1.Pump #1")

		time.Sleep(pause)
		jobs.settle(message, statestore.Abandon, 50*time.Millisecond, nil)
		message = nextMessage(t, received, "put Site.1.Pump #2")

		time.Sleep(pause)
		jobs.settle(message, statestore.Extend, 50*time.Millisecond, nil) // The lease then runs out.
		message = nextMessage(t, received, "put Site.1.Pump #3")

		putPump(t, other, 1) // It waits for the lease.
		time.Sleep(pause)
		jobs.complete(message)
		message = nextMessage(t, received, "put Site.1.Pump #1")

		jobs.settle(message, statestore.MoveToDeadLetters, 0, nil)
		time.Sleep(2 * pause)
		testkit.Check(t, other.ReplayDeadLetter(t.Context(), "jobs", message.Entry.Envelope.Topic))
		nextMessage(t, received, "put Site.1.Pump #1")
	})
}

func TestABurstReachesEveryWaitingWorker(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		other, server := twoServers(t, engine)
		subscribe(t, other, schemareg.Subscription{Lease: schemareg.Duration(time.Hour)})
		ops := make([]statestore.Op, 20)
		for site := range ops {
			ops[site] = teststore.JSON(fmt.Sprintf("Site.%d.Pump", site), `{"rpm":1}`)
		}
		received := startWorkers(t, server, len(ops))
		time.Sleep(100 * time.Millisecond)
		testkit.Must(other.ApplyBatch(t.Context(), ops))
		topics := map[topicpath.Topic]bool{}
		for range ops {
			topics[nextMessage(t, received, "").Entry.Envelope.Topic] = true
		}
		if len(topics) != len(ops) {
			t.Errorf("the workers got %d of %d topics", len(topics), len(ops))
		}
	})
}

func TestRemovingASubscriptionEndsEveryWait(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		other, server := twoServers(t, engine)
		subscribe(t, other, schemareg.Subscription{})
		var workers sync.WaitGroup
		for range 5 {
			workers.Go(func() {
				_, err := server.Receive(t.Context(), "jobs", statestore.ReceiveOptions{Wait: 15 * time.Second})
				testkit.WantError(t, err, statestore.ErrSubscriptionNotFound)
			})
		}
		time.Sleep(100 * time.Millisecond)
		testkit.Check(t, other.Unsubscribe(t.Context(), "jobs"))
		workers.Wait()
	})
}

func TestAnIdleServerExpiresWhatAStoppedServerWrote(t *testing.T) {
	engine := teststore.Redis(t)
	writer, server := twoServers(t, engine)
	subscribe(t, writer, schemareg.Subscription{})
	op := teststore.JSON("Site.1.Pump", `{"rpm":1}`)
	op.Envelope.TTL = 700 * time.Millisecond
	testkit.Must(writer.Apply(t.Context(), op))
	testkit.Check(t, writer.Close())

	time.Sleep(op.Envelope.TTL + time.Millisecond)
	nextMessage(t, startWorkers(t, server, 1), "expire Site.1.Pump #1")
}

// BenchmarkIdle reports the share of one core that Redis spends on 30 idle tenants of 64 partitions,
// with 100 waiting workers. Each iteration is one second.
func BenchmarkIdle(b *testing.B) {
	const tenants, workers = 30, 100
	for _, withWorkers := range []int{1, tenants} {
		b.Run(fmt.Sprintf("workers in %d tenants", withWorkers), func(b *testing.B) {
			redis, ctx := testkit.StartRedis(b), b.Context()
			root := testkit.Must(redisstore.Open(ctx, redis.URL(), redisstore.Options{Options: manyPartitions}))
			b.Cleanup(func() { testkit.Check(b, root.Close()) })
			stores := []*statestore.Store{root}
			for i := 1; i < tenants; i++ {
				stores = append(stores, testkit.Must(root.Tenant(ctx, "tenant"+strconv.Itoa(i))))
			}
			for _, store := range stores[:withWorkers] {
				_, _, err := store.Subscribe(ctx, schemareg.Subscription{Name: "jobs", Pattern: topicpath.MustParsePattern(">")})
				testkit.Check(b, err)
			}
			for i := range workers {
				startWorkers(b, stores[i%withWorkers], 1)
			}
			time.Sleep(3 * time.Second) // until the tenants count as idle

			cpuSeconds := func() float64 {
				cpu := redis.Admin.InfoMap(ctx, "cpu")
				return testkit.Must(strconv.ParseFloat(cpu.Item("CPU", "used_cpu_sys"), 64)) +
					testkit.Must(strconv.ParseFloat(cpu.Item("CPU", "used_cpu_user"), 64))
			}
			before := cpuSeconds()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(100*(cpuSeconds()-before)/b.Elapsed().Seconds(), "%redis")
		})
	}
}
