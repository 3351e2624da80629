package typed_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// Major 2 counts in another unit. Its schema could read the values of major 1, but would misread them.
var (
	perSecond = record("Pump", field("rpm", "int"))
	perMinute = record("Pump", field("rpm", "int"), field("site", "string", `"default":""`))
)

// storeWithSlowPump returns a store that has only major 1, and a value of it.
func storeWithSlowPump(t *testing.T) *statestore.Store {
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), perSecond)
	testkit.Must(store.Apply(t.Context(), teststore.JSON(pump.String(), `{"rpm":2}`)))
	return store
}

func registerPerMinute(t *testing.T, store *statestore.Store) {
	testkit.Must(store.Registry().RegisterWith(t.Context(), perMinute, schemareg.RegisterOptions{Version: "2"}))
	teststore.SetConversions(t, store, schemareg.Conversion{
		Type: "Pump", From: 1, To: 2, Fields: map[string]string{"rpm": "old.rpm * 60"},
	})
}

func TestReadersNoticeThatTheirSchemaWasRegisteredInANewMajor(t *testing.T) {
	ctx, store := t.Context(), storeWithSlowPump(t)
	getter := mustBind[pump11](store, perMinute)
	testkit.Must(getter.Get(ctx, pump))
	m := mustBind[pump11](store, perMinute).Mirror(ctx, typed.MirrorOptions{Where: "value.rpm > 100"})
	defer m.Close()
	testkit.Check(t, m.WaitSynced(ctx))

	registerPerMinute(t, store)
	eventually(t, "both have the converted value", func() bool {
		mirrored, _ := m.Get(pump)
		return mirrored.Value.RPM == 120 && testkit.Must(getter.Get(ctx, pump)).Value.RPM == 120
	})
}

func TestAnUpdateDoesNotGoByAnInferredMajor(t *testing.T) {
	ctx, store := t.Context(), storeWithSlowPump(t)
	pumps := mustBind[pump11](store, perMinute)
	testkit.Must(pumps.Get(ctx, pump))
	registerPerMinute(t, store)
	testkit.Must(pumps.Update(ctx, pump, func(p *pump11, _ bool) error { return increment(&p.pump10, true) }))
	equal(t, testkit.Must(pumps.Get(ctx, pump)).Value.RPM, 121)
}

func TestAFilterWaitsForTheReadersMajor(t *testing.T) {
	ctx, store := t.Context(), storeWithSlowPump(t)
	registerPerMinute(t, store)
	backend := &briefOutage{Store: store}
	backend.failures.Store(3)
	pumps := mustBind[pump11](backend, perMinute)
	const where = "value.rpm > 100"

	var listingErr error
	for _, err := range pumps.AllWhere(ctx, topicpath.Pattern{}, where) {
		listingErr = err
	}
	testkit.WantError(t, listingErr, statestore.ErrUnavailable)

	m := pumps.Mirror(ctx, typed.MirrorOptions{Where: where})
	defer m.Close()
	testkit.Check(t, m.WaitSynced(ctx))
	equal(t, testkit.Must(m.Get(pump)).Value.RPM, 120)
}

// briefOutage is a store whose first calls of Schema fail.
type briefOutage struct {
	*statestore.Store
	failures atomic.Int32
}

func (s *briefOutage) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error) {
	if s.failures.Add(-1) >= 0 {
		return nil, statestore.ErrUnavailable
	}
	return s.Store.Schema(ctx, fp)
}
