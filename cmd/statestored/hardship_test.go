//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/robust"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

const hardshipPartitions = 2

// No process dies here. The store must lose nothing while its records, its Redis and its clients misbehave.
func TestRobustnessWithDamageAFullRedisAndStalledClients(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
		redis := testkit.StartRedis(t)
		p := servePair(t, redis.URL(), redis.URL(), "--partitions", fmt.Sprint(hardshipPartitions), "--max-memory", "64MiB")
		p.storeBlobs()
		p.load(seed, p.servers[0].url, p.servers[1].url)
		p.ExpectDamage.Store(true)
		p.ExpectOverload.Store(true)
		p.inflict(random,
			func() { p.damageRecord(redis, random, overwriteRecord) },
			func() { p.damageRecord(redis, random, changeOneByte) },
			func() { p.fillRedis(redis) },
			func() { p.stallClients(p.servers[random.IntN(2)]) })
		// Garbage hides which schema a replaced value had, so the usage counters are too high.
		// The clients go on writing during the repair.
		p.verify("--repair")
		if history := p.finish(); history.Check() != nil || history.Lost() > 0 || history.Resets() > 0 {
			t.Errorf("%v, with %s", history.Check(), history)
		}
	})
}

// These Lua expressions give a damaged form of the variable record. ARGV[2] is a random number.
const (
	overwriteRecord = `'garbage'`
	changeOneByte   = `(function()
		local at = ARGV[2] % #record + 1
		return record:sub(1, at - 1) .. string.char((record:byte(at) + 1) % 256) .. record:sub(at + 1)
	end)()`
)

// damageRecord damages values until a client has met one, and waits until the clients' puts have replaced them all.
func (p *pair) damageRecord(redis *testkit.Redis, random *rand.Rand, damaged string) {
	script := `local record = redis.call('HGET', KEYS[1], ARGV[1])
		if record then redis.call('HSET', KEYS[1], ARGV[1], ` + damaged + `) end
		return 0`
	metBefore := p.Damaged.Load()
	for p.Damaged.Load() == metBefore {
		topic := robust.Topics[random.IntN(len(robust.Topics))]
		partition := storage.PartitionOf(topic.Root(), hardshipPartitions)
		values := fmt.Sprintf("statestored:{default:%d/%d}:values", partition, hardshipPartitions)
		redis.Do(p.t, "eval", script, 1, values, topic.String(), random.IntN(1000))
		p.progress()
	}
	c := teststore.Connect(p.t, p.servers[0].url)
	testkit.Eventually(p.t, "no value is damaged", func() bool {
		page, err := c.List(p.t.Context(), statestore.ListOptions{Match: robust.Pattern})
		if errors.Is(err, statestore.ErrOverloaded) {
			return false
		}
		testkit.Check(p.t, err)
		return len(page.Damaged) == 0
	})
}

// fillRedis keeps Redis above its maxmemory until many puts have been refused.
func (p *pair) fillRedis(redis *testkit.Redis) {
	redis.Do(p.t, "config", "set", "maxmemory", "1")
	p.Await(&p.Unavailable, 20)
	redis.Do(p.t, "config", "set", "maxmemory", "0")
}

// storeBlobs stores 16 MB beside the clients' topics, which is more than a socket takes unread.
func (p *pair) storeBlobs() {
	c := teststore.Connect(p.t, p.servers[0].url)
	teststore.Register(p.t, c.Registry(), testkit.Record("plant.Blob_v1", testkit.Field("text", "string")))
	value := `{"text":"` + strings.Repeat("x", 500_000) + `"}`
	for i := range 32 {
		testkit.Must(c.Apply(p.t.Context(), teststore.JSON(fmt.Sprintf("Site.%d.Blob", i), value)))
	}
}

// stallClients asks a server for more blobs than its memory budget holds, and reads none until the test ends.
func (p *pair) stallClients(s server) {
	for range 5 {
		for _, route := range []string{"/v1/state", "/v1/watch"} {
			conn := testkit.Must(net.Dial("tcp", s.address()))
			p.t.Cleanup(func() { _ = conn.Close() })
			testkit.Must(fmt.Fprintf(conn, "GET %s?match=Site.*.Blob HTTP/1.1\r\nHost: %s\r\n\r\n", route, s.address()))
		}
	}
}
