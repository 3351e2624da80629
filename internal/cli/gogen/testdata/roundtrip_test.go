// These tests run in a module of generated packages. See TestGeneratedCodeCompilesAndCarriesValues.
package generated

import (
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/statestore/statestoretest"
)

// roundTrip reads random values into a generated type, writes them again, and expects the same values.
func roundTrip[T any](t *testing.T, name string, bind func(typed.Backend) (*typed.Type[T], error), text string) {
	t.Run(name, func(t *testing.T) {
		bound, err := bind(statestoretest.New(t, text).Client)
		testkit.Check(t, err)
		schema := codec.MustParse(text)
		values := randomavro.NewValues(1)
		values.InRange = true
		for range 200 {
			payload := values.Value(schema)
			for schema.Validate(payload) != nil { // A recursive value can be too deep to store.
				payload = values.Value(schema)
			}
			want := string(testkit.Must(schema.AppendJSON(nil, payload, codec.PlainJSON)))
			entry, err := bound.Decode(t.Context(), avroenv.AppendSingleObject(nil, bound.Fingerprint(), payload))
			if err != nil {
				t.Fatalf("reading %s: %v", want, err)
			}
			env, err := bound.Encode(t.Context(), avroenv.Envelope{}, entry.Value)
			if err != nil {
				t.Fatalf("writing %s: %v", want, err)
			}
			if testkit.Must(schema.Digest(env.Payload)) != testkit.Must(schema.Digest(payload)) {
				t.Fatalf("got  %s\nwant %s", testkit.Must(schema.AppendJSON(nil, env.Payload, codec.PlainJSON)), want)
			}
		}
	})
}
