package teststore

import (
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// The schemas of the two majors of the type plant.Silo, and the conversions between them.
var (
	Silo1 = testkit.Record("plant.Silo_v1", testkit.Field("tonnes", "int"))
	Silo2 = testkit.Record("plant.Silo_v2", testkit.Field("kilos", "long"))

	SiloUp = schemareg.Conversion{
		Type: "Silo", From: 1, To: 2, Fields: map[string]string{"kilos": "old.tonnes * 1000"}, OnWrite: true,
	}
	// SiloDown fails on HugeSilo.
	SiloDown = schemareg.Conversion{Type: "Silo", From: 2, To: 1, Fields: map[string]string{"tonnes": "old.kilos / 1000"}}
)

// HugeSilo is a value of Silo2 that Silo1 cannot hold.
const HugeSilo = `{"kilos":9000000000000000}`

// SetConversions registers conversions, or replaces them.
func SetConversions(t testing.TB, store *statestore.Store, conversions ...schemareg.Conversion) {
	t.Helper()
	for _, conversion := range conversions {
		_, _, err := store.Registry().SetConversion(t.Context(), conversion)
		testkit.Check(t, err)
	}
}

// JSONIn is [JSON] for a put that names its version.
func JSONIn(version, topic, value string) statestore.Op {
	op := JSON(topic, value)
	op.Version = version
	return op
}
