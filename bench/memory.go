package main

import "strconv"

// memory counts what Redis allocates for 100,000 topics, less our change log.
func memory(r *rig) {
	turnOf := func(open func(addr string) contender) func() score {
		addr := r.redis("everysec")
		admin, c := r.redisClient(addr), open(addr)
		used := func() (bytes float64) {
			info := must(admin.InfoMap(r.ctx, "memory").Result())["Memory"]
			for field, sign := range map[string]float64{"used_memory": 1, "mem_clients_normal": -1, "mem_aof_buffer": -1} {
				bytes += sign * must(strconv.ParseFloat(info[field], 64))
			}
			return bytes
		}
		before := used()
		c.fill(len(topics))
		check(admin.Del(r.ctx, "statestored:{default:0/1}:log").Err())
		s := score{result: (used() - before) / float64(len(topics))}
		return func() score { return s }
	}
	r.race("Redis memory for each topic", "%.0f bytes",
		entrant{name: "statestored", against: "plain SET", atMost: 2.5, turn: turnOf(func(addr string) contender {
			c, _ := r.library(addr)
			return c
		})},
		entrant{name: "plain SET", turn: turnOf(r.goRedis)})
}
