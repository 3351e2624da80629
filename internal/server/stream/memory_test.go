package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/internal/wire"
)

func TestAWatchWithoutCreditGivesWayAndLeavesItsConnectionOpen(t *testing.T) {
	t.Parallel()
	store := openStore(t)
	value := fmt.Sprintf(`{"rpm":1,"site":%q}`, strings.Repeat("x", 900_000))
	for _, topic := range []string{"Site.1.Pump", "Site.2.Pump"} {
		testkit.Must(store.Apply(t.Context(), teststore.JSON(topic, value)))
	}
	url := teststore.ServeTo(t, store, caller.Access{MaxMemory: 4 << 20})
	stalled := dial(t, url, "")
	stalled.send(wire.FrameWatch, 1, watchAll)
	for received := 0; received < wire.WatchWindow; {
		received += len(stalled.want(wire.FrameData, 1))
	}

	other := dial(t, url, "")
	other.send(wire.FrameWatch, 1, watchAll)
	other.want(wire.FrameData, 1)
	stalled.want(wire.FrameAnswer, 1)
	stalled.ping()
}
