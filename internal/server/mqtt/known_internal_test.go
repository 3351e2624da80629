package mqtt

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore/boltstore"
	"github.com/statestored/statestored/topicpath"
)

func TestKnownTopicsBeyondTheBudgetCannotResync(t *testing.T) {
	store := testkit.Must(boltstore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"), boltstore.Options{}))
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	gateway := caller.NewGateway(store, caller.Access{MaxMemory: 1 << 20}, slog.New(slog.DiscardHandler))
	for _, count := range []int{5000, 1000} { // The second fits only if the first has given its memory back.
		known := &knownTopics{gateway: gateway}
		for i := range count {
			known.add(topicpath.MustParse(fmt.Sprintf("Site.%d.Pump", i)))
		}
		if _, ok := known.doubted(); !ok {
			t.Errorf("with %d topics, the subscription would end without a reset", count)
		}
		known.doubtAll()
		if vanished, ok := known.doubted(); ok != (count == 1000) || ok && len(vanished) != count {
			t.Errorf("of %d topics, %d have vanished, and ok is %v", count, len(vanished), ok)
		}
	}
}
