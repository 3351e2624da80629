package avroenv_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/schemas"
)

// The binary form is malformed just when the schema says so, and whatever it accepts survives every form.
func FuzzUnmarshalBinary(f *testing.F) {
	withRef := bare()
	withRef.DataRef = testkit.DataRef()
	f.Add(testkit.Must(withRef.MarshalBinary()))
	f.Add(testkit.Must(testkit.WithAllFields(bare()).MarshalBinary()))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkUnmarshalBinary(t, data)
	})
}

var envelopeSchema = codec.MustParse(schemas.Text("Envelope_v1"))

func checkUnmarshalBinary(t *testing.T, data []byte) {
	t.Helper()
	fp, body, err := avroenv.ParseSingleObject(data)
	wellFormed := err == nil && fp == avroenv.SchemaFingerprint() && envelopeSchema.Validate(body) == nil
	var e avroenv.Envelope
	err = e.UnmarshalBinary(data)
	if errors.Is(err, avroenv.ErrMalformed) == wellFormed {
		t.Fatalf("%x is well formed: %t, but the error is %v", data, wellFormed, err)
	}
	if err == nil {
		checkRoundTrips(t, e)
	}
}

func TestUnmarshalBinaryAgreesWithTheSchemaOnDamagedBytes(t *testing.T) {
	withoutAttributes := testkit.WithAllFields(bare())
	withoutAttributes.Attributes = nil
	withoutAttributes.DataRef = testkit.DataRef()
	damages := []string{
		"", "\x00", "\x01", "\x02", "\x04", "\x06", "\x7e", "\xff", "\x00\x00",
		"\x80\x00", "\x82\x00", "\x80\x80\x80\x80\x80\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
		"\x01\x08\x02k\x02v\x00", "\x01\x06\x02k\x02v\x00", "\x04\x02k\x02\xff\x02k\x02v\x00", // as attributes
	}
	for _, e := range []avroenv.Envelope{bare(), withoutAttributes, testkit.WithAllFields(bare())} {
		whole := testkit.Must(e.MarshalBinary())
		for i := range whole {
			for _, damage := range damages {
				checkUnmarshalBinary(t, slices.Concat(whole[:i], []byte(damage), whole[i+1:]))
			}
		}
	}
}

// Whatever the JSON form accepts survives every form.
func FuzzUnmarshalJSON(f *testing.F) {
	f.Add(testkit.Must(json.Marshal(avroenv.JSONEntry{Envelope: testkit.WithAllFields(bare())})))
	f.Add([]byte(`{"topic": "A.1.B", "fingerprint": "1", "produced_at": 0, "producer": {"id": "p"}, "value": 1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var entry avroenv.JSONEntry
		if entry.UnmarshalJSON(data) == nil && entry.Envelope.Validate() == nil {
			checkRoundTrips(t, entry.Envelope)
		}
	})
}

// Whatever the header form accepts survives every form.
func FuzzReadHeader(f *testing.F) {
	f.Add(headerText(f, testkit.WithAllFields(bare())))
	f.Add("Envelope-Produced-At: 2024-02-29T12:00:00.5+01:00\nEnvelope-Ttl: 1.5ms\nEnvelope-Attributes: a\n")
	f.Fuzz(func(t *testing.T, text string) {
		e := bare()
		if e.ReadHeader(parseHeader(text)) == nil && e.Validate() == nil {
			checkRoundTrips(t, e)
		}
	})
}

// The parts of a single-object message join up to the message again.
func FuzzParseSingleObject(f *testing.F) {
	f.Add(avroenv.AppendSingleObject(nil, bare().Fingerprint, []byte{0x88, 0x0e}))
	f.Add([]byte("\xc3\x01short"))
	f.Fuzz(func(t *testing.T, message []byte) {
		schema, payload, err := avroenv.ParseSingleObject(message)
		if err != nil {
			testkit.WantError(t, err, avroenv.ErrMalformed)
			return
		}
		if again := avroenv.AppendSingleObject(nil, schema, payload); !bytes.Equal(again, message) {
			t.Fatalf("%x is written again as %x", message, again)
		}
	})
}

// Any parts give a valid message id, and moving the boundary between two parts gives a different one.
func FuzzIntentID(f *testing.F) {
	f.Add("Pump.7", "order 1042")
	f.Add("a\x02", "\xff\n")
	f.Fuzz(func(t *testing.T, entity, cause string) {
		if entity == "" || len(cause) < 2 {
			return
		}
		e := bare()
		e.MessageID = testkit.Must(avroenv.IntentID(entity, cause))
		testkit.Check(t, e.Validate())
		moved := testkit.Must(avroenv.IntentID(entity+cause[:1], cause[1:]))
		split := testkit.Must(avroenv.IntentID(entity, cause[:1], cause[1:]))
		if e.MessageID == moved || e.MessageID == split {
			t.Fatalf("%q and %q share their id with other parts", entity, cause)
		}
	})
}
