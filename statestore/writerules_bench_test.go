package statestore_test

import (
	"fmt"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// What a rule, and a conversion on write, add to a batch of puts.
func BenchmarkCheckedPuts(b *testing.B) {
	const batchSize = 1000
	for _, name := range []string{"plain", "rule", "on_write"} {
		b.Run(name, func(b *testing.B) {
			store, ctx := openForBenchmark(b, "bolt"), b.Context()
			registry := store.Registry()
			pumps := schemareg.Definition{Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: "p"}
			switch name {
			case "rule":
				pumps.Rules = []string{"value.rpm >= 0"}
			case "on_write":
				testkit.Must(registry.Register(ctx, teststore.Pump20))
				_, _, err := registry.SetConversion(ctx, schemareg.Conversion{
					Type: "Pump", From: 1, To: 2, OnWrite: true, Fields: map[string]string{"hertz": "double(old.rpm) / 60"},
				})
				testkit.Check(b, err)
				testkit.Must(registry.SetStatus(ctx, "Pump", 1, schemareg.StatusChange{Status: schemareg.Retired}))
			}
			_, _, err := registry.Define(ctx, pumps)
			testkit.Check(b, err)

			ops := make([]statestore.Op, batchSize)
			for i := range ops {
				ops[i] = teststore.JSON(fmt.Sprintf("Site.%d.Pump", i), `{"rpm":60}`)
				ops[i].Envelope.Producer.ID = "p"
			}
			for b.Loop() {
				testkit.Check(b, testkit.Must(store.ApplyBatch(ctx, ops))[0].Err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batchSize), "ns/put")
		})
	}
}
