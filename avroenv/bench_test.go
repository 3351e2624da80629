package avroenv_test

import (
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// BenchmarkBinary converts an envelope as a bare put stores it, and one with a TTL, a sequence and an id.
func BenchmarkBinary(b *testing.B) {
	plain := bare()
	plain.Topic = topicpath.MustParse("Site.123.Sensor.45.Device")
	plain.Payload = make([]byte, 200)
	plain.ProducedAt = time.UnixMilli(1_700_000_000_000)
	full := plain
	full.MessageID = "6f1c2a9e-44b7-4d0e-9a53-0c8e7b1d2f64"
	full.Producer.ID = "gateway-berlin-7"
	full.Sequence = 1234
	full.TTL = time.Hour

	for name, e := range map[string]avroenv.Envelope{"bare": plain, "full": full} {
		data := testkit.Must(e.MarshalBinary())
		b.Run("append/"+name, func(b *testing.B) {
			for b.Loop() {
				data = testkit.Must(e.AppendBinary(data[:0]))
			}
		})
		b.Run("unmarshal/"+name, func(b *testing.B) {
			for b.Loop() {
				if err := e.UnmarshalBinary(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
