package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const watchers, writesPerSecond = 100, 1000

// latency measures from just before a put until a watcher has decoded its value.
// Each write is to reach so many watchers.
func (r *rig) latency(c contender, patternOf func(watcher int) string, reach int, draw func() int) score {
	ctx, stop := context.WithCancel(r.ctx)
	var running, synced sync.WaitGroup
	var delivered atomic.Int64
	latencies, epoch := make([][]time.Duration, watchers), time.Now()
	for w := range watchers {
		synced.Add(1)
		running.Go(func() {
			live := false
			c.watch(ctx, patternOf(w), func(d *device) {
				if d == nil {
					live = true
					synced.Done()
				} else if live {
					latencies[w] = append(latencies[w], time.Since(epoch)-time.Duration(d.Uptime))
					delivered.Add(1)
				}
			})
		})
	}
	synced.Wait()

	// Writes start on schedule, whether or not earlier ones have been answered. A topic
	// comes again only after all others, as NATS KV might keep just the later write.
	writes, start := int(turn.Seconds()*writesPerSecond), time.Now()
	var writing sync.WaitGroup
	for i := range writes {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / writesPerSecond)))
		topic := draw()
		writing.Go(func() { check(c.put(topic, valueOf(topic, int64(time.Since(epoch))))) })
	}
	writing.Wait()
	r.await(func() bool { return delivered.Load() == int64(writes*reach) })
	stop()
	running.Wait()
	s := scoreOf(0, slices.Concat(latencies...))
	s.result = float64(s.p99.Microseconds())
	return s
}

func watchLatency(r *rig) {
	own, nats := r.onRedis("client", "everysec"), r.natsKV()
	for _, shape := range []struct {
		name      string
		patternOf func(int) string
		reach     int
	}{
		{"each of its own site", func(w int) string { return fmt.Sprintf("Site.%d.>", w) }, 1},
		{"all of every topic", func(int) string { return ">" }, watchers},
	} {
		next := 0
		draw := func() int {
			next = (next + 7919) % topicCount
			return next
		}
		turnOf := func(c contender) func() score {
			return func() score { return r.latency(c, shape.patternOf, shape.reach, draw) }
		}
		r.race("Write to watcher, p99; 100 watchers, "+shape.name, "%.0f µs",
			entrant{name: own.name, turn: turnOf(own), against: nats.name, atMost: 2}, entrant{name: nats.name, turn: turnOf(nats)})
	}
}

func firstSync(r *rig) {
	turnOf := func(c contender) func() score {
		c.fill(len(topics))
		return func() (s score) {
			ctx, stop := context.WithCancel(r.ctx)
			defer stop()
			got, start := make([]bool, len(topics)), time.Now()
			c.watch(ctx, ">", func(d *device) {
				if d != nil {
					got[d.RSSI] = d.check(int(d.RSSI)) == nil
					return
				}
				s.result = time.Since(start).Seconds() * 1000
				stop()
			})
			if slices.Contains(got, false) {
				panic(c.name + " left out a topic")
			}
			return s
		}
	}
	own, nats := r.onRedis("client", "everysec"), r.natsKV()
	r.race("First sync of 100,000 topics", "%.0f ms", entrant{name: own.name, turn: turnOf(own), against: nats.name, atMost: 1}, entrant{name: nats.name, turn: turnOf(nats)})
}
