package redisstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// BenchmarkQueue reports the CPU time that Redis spends to lease a message and complete it.
func BenchmarkQueue(b *testing.B) {
	const backlog, batch = 10000, 250
	server := testkit.StartRedis(b, "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0")
	root := testkit.Must(connect(b.Context(), server.URL(), quiet))
	defer func() { testkit.Check(b, root.Close()) }()
	e := testkit.Must(root.Tenant(b.Context(), "work"))
	queue := storage.Queue{ID: "q", Lease: time.Minute, MaxDeliveries: 5}

	var spent float64
	for b.Loop() {
		for first := 0; first < backlog; first += batch {
			txns := make([]storage.Txn, batch)
			for i := range txns {
				txns[i] = storage.Txn{{
					Action:       storage.Put,
					Topic:        topicpath.MustParse(fmt.Sprintf("Site.berlin.Sensor.%d.Reading", first+i)),
					SchemaName:   "fleet.Reading_v1",
					Fingerprint:  "fed8351c05a844d6",
					Body:         make([]byte, 250),
					RegistryHash: storage.EmptyRegistry,
					Queues:       []string{queue.ID},
				}}
			}
			testkit.Must(e.Commit(b.Context(), 0, txns))
		}

		before := redisCPU(b, server)
		for range backlog / batch {
			deliveries, _, err := e.Lease(b.Context(), 0, queue, "token", batch, 1<<20)
			if err != nil || len(deliveries) != batch {
				b.Fatalf("got %d deliveries and the error %v", len(deliveries), err)
			}
			settlements := make([]storage.Settlement, batch)
			for i, delivery := range deliveries {
				settlements[i] = storage.Settlement{Topic: delivery.Topic, Token: "token", Action: storage.Complete}
			}
			testkit.Must(e.Settle(b.Context(), 0, queue, settlements))
		}
		spent += redisCPU(b, server) - before
	}
	b.ReportMetric(spent*1e6/float64(b.N*backlog), "redis-µs/message")
}
