//go:build unix

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/robust"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var seeds = flag.Uint64("seeds", 1, "how many seeds the robustness tests run")

func eachSeed(t *testing.T, test func(t *testing.T, seed uint64, random *rand.Rand)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed, rand.New(rand.NewPCG(seed, 1<<32))) })
	}
}

// A pair is two servers under load, on one store.
type pair struct {
	*robust.Run
	t             *testing.T
	store, direct string // as the servers reach it, and as the test does
	flags         []string
	servers       [2]server
}

func startPair(t *testing.T, seed uint64, store, direct string, flags ...string) *pair {
	p := servePair(t, store, direct, flags...)
	p.load(seed, p.servers[0].url, p.servers[1].url)
	return p
}

func servePair(t *testing.T, store, direct string, flags ...string) *pair {
	// The checks read the whole run from the change log, so the log must lose nothing.
	flags = append(flags, "--change-log-entries", "100000000", "--change-log-size", "1024MiB")
	p := &pair{t: t, store: store, direct: direct, flags: flags}
	for i := range p.servers {
		p.servers[i] = serve(t, store, p.flags...)
	}
	return p
}

// load starts the clients, which reach the two servers at these URLs.
func (p *pair) load(seed uint64, firstURL, secondURL string) {
	first, second := teststore.Connect(p.t, firstURL), teststore.Connect(p.t, secondURL)
	teststore.Register(p.t, first.Registry(), teststore.Pump10)
	p.Run = robust.Start(p.t, seed, teststore.At(p.t, p.direct).Open(statestore.Options{}), first, second)
	p.progress()
}

// progress waits until the clients have made many more writes.
func (p *pair) progress() { p.Await(&p.Applied, 100) }

// killServer kills one server, lets the other work alone, and starts the first again on its old port.
func (p *pair) killServer(i int) {
	p.servers[i].Kill()
	p.progress()
	p.servers[i] = serve(p.t, p.store, append(p.flags, "--listen", p.servers[i].address())...)
}

// finish waits until both servers work again, ends the run, and checks the store with statestored verify.
func (p *pair) finish() *robust.History {
	for _, s := range p.servers {
		c := teststore.Connect(p.t, s.url)
		testkit.Eventually(p.t, "the server is ready", func() bool { return c.Ping(p.t.Context()) == nil })
	}
	p.progress()
	history := p.Finish()
	p.verify()
	p.t.Logf("%s, %d unknown", history, p.Unknown.Load())
	return history
}

// verify runs statestored verify, which must find no fault.
func (p *pair) verify(flags ...string) {
	verify := exec.Command(testkit.Must(os.Executable()), append([]string{"verify", "--store", p.direct}, flags...)...)
	verify.Dir = p.t.TempDir()
	verify.Env = environment("RUN_AS_STATESTORED=1")
	if out, err := verify.CombinedOutput(); err != nil || !strings.Contains(string(out), "found 0 faults") {
		p.t.Errorf("verify %v: %v: %s", flags, err, out)
	}
}

// inflict causes each fault twice, in a random order, with writes between the faults.
func (p *pair) inflict(random *rand.Rand, faults ...func()) {
	faults = append(faults, faults...)
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, fault := range faults {
		fault()
		p.progress()
	}
}

func TestRobustnessOnOneRedis(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
		redis := testkit.StartRedis(t, testkit.Durable...)
		proxy := testkit.StartProxy(t, redis.Addr)
		p := startPair(t, seed, "redis://"+proxy.Addr, redis.URL(), "--partitions", "2")
		p.inflict(random,
			func() { p.killServer(random.IntN(2)) },
			func() { redis.Kill(); redis.Restart(t) },
			func() { redis.Do(t, "script", "flush") },
			func() {
				for range 5 {
					proxy.DropReplyTo("Pump_v1")
					p.Await(&p.Applied, 10)
				}
			})
		if err := p.finish().Check(); err != nil || p.Unknown.Load() == 0 {
			t.Errorf("%v, with %d unknown", err, p.Unknown.Load())
		}
	})
}

func TestRobustnessWhenConnectionsBreak(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
		redis := testkit.StartRedis(t)
		p := servePair(t, redis.URL(), redis.URL(), "--partitions", "2")
		proxies := []*testkit.Proxy{
			testkit.StartProxy(t, p.servers[0].address()),
			testkit.StartProxy(t, p.servers[1].address()),
		}
		p.load(seed, "http://"+proxies[0].Addr, "http://"+proxies[1].Addr)
		p.inflict(random,
			func() { proxies[random.IntN(2)].Cut() },
			func() {
				for range 10 {
					proxies[random.IntN(2)].DropReplyTo("") // Frames are masked, so no text can be looked for.
					p.Await(&p.Applied, 10)
				}
			})
		if err := p.finish().Check(); err != nil || p.Unknown.Load() == 0 {
			t.Errorf("%v, with %d unknown", err, p.Unknown.Load())
		}
	})
}

func stateKey(topic topicpath.Topic, partitions int) string {
	return fmt.Sprintf("statestored:{default:%d/%d}:state", storage.PartitionOf(topic.Root(), partitions), partitions)
}

func TestRobustnessWhileSlotsMigrate(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
		cluster := testkit.StartCluster(t, nil)
		p := startPair(t, seed, cluster.URL, cluster.URL)
		move := func(key string) {
			// The pause only lets calls meet a half-moved slot. No check depends on its length.
			cluster.MoveSlot(t, key, func() { time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) })
		}
		p.inflict(random,
			func() { p.killServer(random.IntN(2)) },
			func() { move(stateKey(robust.Topics[random.IntN(len(robust.Topics))], 64)) },
			func() { move("statestored:{default:0/64}:state") }, // which leads the registry
			func() { cluster.Shards[random.IntN(3)].Master.Do(t, "script", "flush") })
		if history := p.finish(); history.Check() != nil || history.Resets() > 0 {
			t.Errorf("%v, with %s", history.Check(), history)
		}
	})
}

// The replica is cut off before its master is killed, so the failover does lose what it lacks.
func TestRobustnessThroughFailover(t *testing.T) {
	for _, c := range []struct {
		name       string
		start      func(testing.TB, *testkit.Certificate, ...string) *testkit.Topology
		partitions int
	}{{"sentinel", testkit.StartSentinels, 1}, {"cluster", testkit.StartCluster, 64}} {
		for _, replicas := range []string{"0", "1"} {
			t.Run(c.name+", replicas "+replicas, func(t *testing.T) {
				t.Parallel()
				eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
					group := c.start(t, nil)
					group.AwaitSentinels(t)
					p := startPair(t, seed, group.URL, group.URL, "--replicas", replicas)
					topic := robust.Topics[random.IntN(len(robust.Topics))]
					shard := group.ShardOf(t, stateKey(topic, c.partitions))
					shard.Isolate(t)
					if replicas == "0" {
						p.Await(&p.Applied, 200)
					} else {
						p.Await(&p.Unknown, 1)
					}
					group.FailOver(t, shard)
					history := p.finish()
					testkit.Check(t, history.CheckLossy())
					lostWrites := history.Lost() > 0
					if lostWrites != (replicas == "0") {
						t.Errorf("writes must be lost if, and only if, no replica had to hold them: %s", history)
					}
					if lostWrites && history.Resets() == 0 {
						t.Errorf("no watcher was told of the loss: %s", history)
					}
				})
			})
		}
	}
}
