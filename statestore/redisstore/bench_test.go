package redisstore

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// BenchmarkCommit reports the CPU time that Redis spends on a put, alone and in a batch.
// A full put has a TTL, a sequence and a dedup key, and its topic has 64 keys already.
func BenchmarkCommit(b *testing.B) {
	const topicCount = 256
	server := testkit.StartRedis(b, "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
	root := testkit.Must(connect(b.Context(), server.URL(), quiet))
	defer func() { testkit.Check(b, root.Close()) }()

	for _, kind := range []string{"bare", "full"} {
		e := testkit.Must(root.Tenant(b.Context(), kind))
		var written int64
		commit := func(puts int) {
			txns := make([]storage.Txn, puts)
			for i := range txns {
				written++
				op := storage.Op{
					Action:       storage.Put,
					Topic:        topicpath.MustParse(fmt.Sprintf("Site.berlin.Sensor.%d.Reading", written%topicCount)),
					SchemaName:   "fleet.Reading_v1",
					Fingerprint:  "fed8351c05a844d6",
					Body:         binary.BigEndian.AppendUint64(make([]byte, 250), rand.Uint64()),
					RegistryHash: storage.EmptyRegistry,
				}
				if kind == "full" {
					op.TTL = time.Hour
					op.Sequence = &storage.Sequence{Producer: "gateway", Value: written}
					op.Dedup = &storage.Dedup{Window: time.Hour}
					binary.BigEndian.PutUint64(op.Dedup.Key[:], rand.Uint64())
				}
				txns[i] = storage.Txn{op}
			}
			for _, results := range testkit.Must(e.Commit(b.Context(), 0, txns)) {
				if results[0].Verdict != storage.Passed {
					b.Fatalf("got %+v", results)
				}
			}
		}
		for range storage.MaxDedupKeys {
			commit(topicCount)
		}
		for _, puts := range []int{1, 32} {
			b.Run(fmt.Sprint(kind, "/", puts), func(b *testing.B) {
				before := redisCPU(b, server)
				for b.Loop() {
					commit(puts)
				}
				b.ReportMetric((redisCPU(b, server)-before)*1e6/float64(b.N*puts), "redis-µs/put")
			})
		}
	}
}

// redisCPU returns the CPU time that a Redis has used so far.
func redisCPU(b *testing.B, server *testkit.Redis) (seconds float64) {
	info := parseInfo(server.Do(b, "info", "cpu").(string))
	for _, field := range []string{"used_cpu_sys_main_thread", "used_cpu_user_main_thread"} {
		seconds += testkit.Must(strconv.ParseFloat(info[field], 64))
	}
	return seconds
}
