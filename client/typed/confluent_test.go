package typed_test

import (
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

func TestDecodeTakesAConfluentFrame(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		frame := func(schema, payload string) []byte {
			id := testkit.Must(w.Store.SchemaID(ctx, teststore.Register(t, w.Registry, schema)))
			return avroenv.AppendConfluent(nil, id, []byte(payload))
		}
		teststore.Register(t, w.Registry, teststore.Pump10)
		pumps := mustBind[pump10](w, teststore.Pump10)

		entry := testkit.Must(pumps.Decode(ctx, frame(teststore.Pump11, "\x06\x02x")))
		if entry.Value.RPM != 3 || entry.Version.String() != "1.1" {
			t.Errorf("the frame gives %+v of %s", entry.Value, entry.Version)
		}
		_, err := pumps.Decode(ctx, frame(testkit.Record("plant.Fan_v1"), ""))
		testkit.WantError(t, err, statestore.ErrTypeMismatch, "schema id", "plant.Fan")
		_, err = pumps.Decode(ctx, avroenv.AppendConfluent(nil, 7, nil))
		testkit.WantError(t, err, schemareg.ErrSchemaNotFound, "id 7")
		_, err = pumps.Decode(ctx, []byte{0, 0})
		testkit.WantError(t, err, avroenv.ErrMalformed, "too short")
	})
}
