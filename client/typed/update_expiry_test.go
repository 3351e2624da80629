package typed_test

import (
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
)

func TestAnUpdateCanKeepTheTimeOfExpiry(t *testing.T) {
	eachWay(t, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		teststore.Register(t, w.Registry, teststore.Pump10)
		pumps := mustBind[pump10](w, teststore.Pump10)
		env := avroenv.Envelope{Topic: pump, TTL: time.Hour}
		keep := typed.UpdateOptions{KeepExpiry: true}
		testkit.Must(pumps.UpdateWith(ctx, env, keep, increment))
		created := testkit.Must(w.Get(ctx, pump))
		equal(t, created.ExpiresAt.Sub(created.StoredAt), time.Hour)

		time.Sleep(2 * time.Millisecond) // A renewal would now show.
		testkit.Must(pumps.UpdateWith(ctx, env, keep, increment))
		equal(t, testkit.Must(w.Get(ctx, pump)).ExpiresAt, created.ExpiresAt)
		equal(t, testkit.Must(pumps.Get(ctx, pump)).Value.RPM, 2)

		testkit.Must(pumps.Update(ctx, pump, increment))
		equal(t, testkit.Must(w.Get(ctx, pump)).ExpiresAt.After(created.ExpiresAt), true)
	})
}
