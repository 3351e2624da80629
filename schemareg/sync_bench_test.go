package schemareg_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore/boltstore"
)

// BenchmarkSyncDefinitions plans the sync of new definitions. The time for each should not grow with their number.
func BenchmarkSyncDefinitions(b *testing.B) {
	store := testkit.Must(boltstore.Open(b.Context(), filepath.Join(b.TempDir(), "store.db"), boltstore.Options{}))
	defer func() { _ = store.Close() }()
	for name, pattern := range map[string]string{"ids": "Site.%d.Line.*.Pump", "kinds": "Site.*.Kind%d.*.Pump"} {
		for _, count := range []int{500, 5000} {
			var yaml strings.Builder
			yaml.WriteString("topics:\n")
			for i := range count {
				fmt.Fprintf(&yaml, "  - {name: d%d, pattern: '%s', producer: plc}\n", i, fmt.Sprintf(pattern, i))
			}
			files := plant(yaml.String())
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					testkit.Must(store.Registry().Sync(b.Context(), files, schemareg.SyncOptions{Check: true}))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/definition")
			})
		}
	}
}
