package statestore_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore"
)

// Each case goes through all of 100,000 topics.
func BenchmarkCount(b *testing.B) {
	const topics, where = 100_000, "value.rpm < 1000"
	for _, engine := range []string{"redis", "bolt"} {
		b.Run(engine, func(b *testing.B) {
			store := openForBenchmark(b, engine)
			ops := make([]statestore.Op, topics)
			for i := range ops {
				ops[i] = jsonOp(fmt.Sprintf("Site.%d.Hall.%d.Pump", i/100, i%100), fmt.Sprintf(`{"rpm":%d}`, i))
			}
			for chunk := range slices.Chunk(ops, statestore.MaxPageEntries) {
				testkit.Check(b, testkit.Must(store.ApplyBatch(b.Context(), chunk))[0].Err)
			}
			list := func(where string) (found int) {
				opts := statestore.ListOptions{Where: where, Limit: statestore.MaxPageEntries}
				for {
					page := testkit.Must(store.List(b.Context(), opts))
					found += len(page.Entries)
					if page.Next == "" {
						return found
					}
					opts.Cursor = page.Next
				}
			}
			count := func(where string) int {
				return testkit.Must(store.Count(b.Context(), statestore.CountOptions{Where: where, Paged: true})).Count
			}
			run := func(name string, find func(string) int, where string, want int) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						if got := find(where); got != want {
							b.Fatalf("found %d, want %d", got, want)
						}
					}
				})
			}
			run("list", list, "", topics)
			run("count", count, "", topics)
			run("list where", list, where, 1000)
			run("count where", count, where, 1000)
		})
	}
}
