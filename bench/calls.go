package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/statestored/statestored/client/typed"
)

const manyCallers, perSecond = 64, "%.0f/s"

// inParallel gives each caller the topics that have its number as their remainder.
func inParallel(callers int, work func(caller int) error) {
	var g errgroup.Group
	for caller := range callers {
		g.Go(func() error { return work(caller) })
	}
	check(g.Wait())
}

func (c contender) fill(count int) contender {
	inParallel(manyCallers, func(caller int) (err error) {
		for topic := caller; topic < count && err == nil; topic += manyCallers {
			err = c.put(topic, valueOf(topic, 0))
		}
		return err
	})
	return c
}

// hammer has each caller call again as soon as it is answered, for one turn.
func hammer(callers int, call func(topic int) error) score {
	latencies, start := make([][]time.Duration, callers), time.Now()
	inParallel(callers, func(caller int) (err error) {
		var own []time.Duration
		for last := time.Since(start); last < *turn && err == nil; {
			err = call(rand.IntN(topicCount/callers)*callers + caller)
			now := time.Since(start)
			own, last = append(own, now-last), now
		}
		latencies[caller] = own
		return err
	})
	took, all := time.Since(start), slices.Concat(latencies...)
	return scoreOf(float64(len(all))/took.Seconds(), all)
}

func (c contender) gets(callers int, against string, atLeast float64) entrant {
	return entrant{name: c.name, against: against, atLeast: atLeast, turn: func() score {
		return hammer(callers, func(topic int) error {
			d, err := c.get(topic)
			if err != nil {
				return err
			}
			return d.check(topic)
		})
	}}
}

// puts reads back, after each turn, the last value of every topic that it wrote.
func (c contender) puts(callers int, against string, atLeast float64) entrant {
	return entrant{name: c.name, against: against, atLeast: atLeast, turn: func() score {
		written := make([]int64, topicCount)
		s := hammer(callers, func(topic int) error {
			written[topic] = 1 + rand.Int64N(1<<30)
			return c.put(topic, valueOf(topic, written[topic]))
		})
		inParallel(manyCallers, func(caller int) error {
			for topic := caller; topic < topicCount; topic += manyCallers {
				if d, err := c.get(topic); err != nil || written[topic] != 0 && d.Uptime != written[topic] {
					return fmt.Errorf("%s: topic %d holds %+v: %w", c.name, topic, d, err)
				}
			}
			return nil
		})
		return s
	}}
}

// calls compares stores that write to the operating system before they answer, and fsync later.
func calls(r *rig) {
	nats, plain := r.natsKV().fill(topicCount), r.goRedis(r.redis("everysec")).fill(topicCount)
	served := r.onRedis("client", "everysec").fill(topicCount)
	library, devices := r.library(r.redis("everysec"))
	library.fill(topicCount)

	r.race("Get, 64 callers", perSecond, served.gets(manyCallers, nats.name, 1.5), library.gets(manyCallers, plain.name, 2), nats.gets(manyCallers, "", 0), plain.gets(manyCallers, "", 0))
	r.race("Put, 64 callers", perSecond, served.puts(manyCallers, nats.name, 1), library.puts(manyCallers, plain.name, 0), nats.puts(manyCallers, "", 0), plain.puts(manyCallers, "", 0))
	r.race("Get, 1 caller", perSecond, served.gets(1, nats.name, 0), library.gets(1, nats.name, 1), nats.gets(1, "", 0), plain.gets(1, "", 0))
	r.race("Put, 1 caller", perSecond, served.puts(1, nats.name, 0), library.puts(1, nats.name, 1), nats.puts(1, "", 0), plain.puts(1, "", 0))

	mirror := devices.Mirror(r.ctx, typed.MirrorOptions{})
	defer mirror.Close()
	check(mirror.WaitSynced(r.ctx))
	read := func(topic int) {
		entry := must(mirror.Get(topics[topic]))
		if int(entry.Value.RSSI) != topic {
			panic("the mirror is wrong")
		}
	}
	name := fmt.Sprintf("Mirror, %.0f allocations", testing.AllocsPerRun(1000, func() { read(1) }))
	r.race("Read, 1 caller", perSecond, entrant{name: name, against: nats.name, atLeast: 100, turn: func() score {
		reads, start := 0, time.Now()
		for ; reads%1024 != 0 || time.Since(start) < *turn; reads++ { // The clock would take longer than a read.
			read(rand.IntN(topicCount))
		}
		return score{result: float64(reads) / time.Since(start).Seconds()}
	}}, nats.gets(1, "", 0))
}

// fsync compares stores that answer only once a write is on disk.
func fsync(r *rig) {
	etcd := r.etcd().fill(topicCount)
	r.race("Put with an fsync, 64 callers", perSecond,
		r.onFile("client, file").fill(topicCount).puts(manyCallers, etcd.name, 2),
		r.onRedis("client, Redis", "always").fill(topicCount).puts(manyCallers, etcd.name, 2),
		etcd.puts(manyCallers, "", 0))
}
