package statestore_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// BenchmarkPutWithHistory reports the rate of puts with a full history, as a share of the rate without one.
// The two kinds take turns on one store, so that a change in the machine's speed affects both alike.
func BenchmarkPutWithHistory(b *testing.B) {
	for _, engine := range []string{"redis", "bolt"} {
		b.Run(engine, func(b *testing.B) {
			store := openForBenchmark(b, engine)
			testkit.Must(store.Registry().Register(b.Context(), pump11))
			without := newPutLoad(b, store, "Plain", 0)
			with := newPutLoad(b, store, "Kept", benchmarkedHistory)
			for _, callers := range []int{1, 64} {
				b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
					putsPerTurn := 20 * callers
					var timeWithout, timeWith time.Duration
					for b.Loop() {
						timeWithout += without.run(callers, putsPerTurn)
						timeWith += with.run(callers, putsPerTurn)
					}
					b.ReportMetric(float64(b.N*putsPerTurn)/timeWithout.Seconds(), "puts/s-without")
					b.ReportMetric(float64(b.N*putsPerTurn)/timeWith.Seconds(), "puts/s-with")
					b.ReportMetric(timeWithout.Seconds()/timeWith.Seconds(), "ratio")
				})
			}
		})
	}
}

const benchmarkedHistory = 10

// A putLoad puts values of 200 bytes to 10,000 topics, in a scattered order.
type putLoad struct {
	b     *testing.B
	store *statestore.Store
	ops   []statestore.Op
	next  atomic.Int64
}

// newPutLoad defines the topics of one kind of entity, and puts to each until a history would be full.
func newPutLoad(b *testing.B, store *statestore.Store, kind string, history int) *putLoad {
	_, _, err := store.Registry().Define(b.Context(), schemareg.Definition{
		Name: kind, Pattern: topicpath.MustParsePattern(kind + ".*.Pump"), Producer: "plc", History: history,
	})
	testkit.Check(b, err)
	load := &putLoad{b: b, store: store, ops: make([]statestore.Op, 10_000)}
	value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 195))
	for i := range load.ops {
		const scatter = 7919 // a prime
		load.ops[i] = jsonOp(fmt.Sprintf("%s.%d.Pump", kind, i*scatter%len(load.ops)), value)
		load.ops[i].Envelope.Producer = avroenv.Producer{ID: "plc"}
	}
	load.run(256, (history+1)*len(load.ops))
	return load
}

// run shares some puts among concurrent callers, and returns how long they took.
func (l *putLoad) run(callers, puts int) time.Duration {
	start := time.Now()
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for range puts / callers {
				testkit.Must(l.store.Apply(l.b.Context(), l.ops[l.next.Add(1)%int64(len(l.ops))]))
			}
		})
	}
	running.Wait()
	return time.Since(start)
}
