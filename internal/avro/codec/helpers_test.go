package codec_test

import (
	"encoding/hex"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// These build the JSON of schemas.
var (
	record  = testkit.Record
	field   = testkit.Field
	logical = testkit.Logical
)

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }
func mapOf(values string) string  { return `{"type":"map","values":` + values + `}` }

// Types that many tests use.
var (
	millis     = logical("long", "timestamp-millis")
	nanos      = logical("long", "timestamp-nanos")
	local      = logical("long", "local-timestamp-micros")
	date       = logical("int", "date")
	timeMillis = logical("int", "time-millis")
	timeMicros = logical("long", "time-micros")
	money      = testkit.Decimal(9, 2)
	bigDecimal = logical("bytes", "big-decimal")
	intMap     = mapOf(`"int"`)
)

const (
	fixedMoney = `{"type":"fixed","name":"M","size":4,"logicalType":"decimal","precision":9,"scale":2}`
	fixedUUID  = `{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`
	duration   = `{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`
)

var bothForms = []codec.Form{codec.PlainJSON, codec.AvroJSON}

func unhex(s string) []byte { return testkit.Must(hex.DecodeString(s)) }

func fromJSON(s *codec.Schema, text string, form codec.Form) ([]byte, error) {
	return s.FromJSON([]byte(text), form, 1<<20)
}

// toJSON converts a value that must be valid.
func toJSON(s *codec.Schema, data []byte, form codec.Form) string {
	return string(testkit.Must(s.AppendJSON(nil, data, form)))
}

func compare(writer, reader *codec.Schema) *codec.Resolver {
	return codec.Compare(
		codec.Party{Schema: writer, Name: "the writer"},
		codec.Party{Schema: reader, Name: "the reader"},
	)
}
