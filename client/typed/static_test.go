package typed_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

type staticBox[T any] struct {
	V T `avro:"v"`
}

// bindBox binds a record whose one field has the given type.
func bindBox[T any](t *testing.T, avroType string) (*typed.Type[staticBox[T]], *codec.Schema) {
	t.Helper()
	text := `{"type": "record", "name": "Box", "fields": [{"name": "v", "type": ` + avroType + `}]}`
	store := teststore.Bolt(t).Open(statestore.Options{})
	teststore.Register(t, store.Registry(), text)
	return testkit.Must(typed.BindStatic[staticBox[T]](store, text)), codec.MustParse(text)
}

func wantWrittenAs[T any](t *testing.T, avroType string, v T, want string) {
	t.Helper()
	bound, schema := bindBox[T](t, avroType)
	env, err := bound.Encode(t.Context(), avroenv.Envelope{}, staticBox[T]{v})
	testkit.Check(t, err)
	testkit.WantJSON(t, testkit.Must(schema.AppendJSON(nil, env.Payload, codec.PlainJSON)), `{"v":`+want+`}`)
}

func wantWriteRefused[T any](t *testing.T, avroType string, v T, says string) {
	t.Helper()
	bound, _ := bindBox[T](t, avroType)
	_, err := bound.Encode(t.Context(), avroenv.Envelope{}, staticBox[T]{v})
	testkit.WantError(t, err, statestore.ErrInvalidPayload, "field v", says)
}

type intOrString struct {
	Int    *int32  `avro:"int"`
	String *string `avro:"string"`
}

type staticLoop struct {
	Next *staticLoop `avro:"next"`
}

func logicalOn(underlying, name string) string {
	return `{"type": "` + underlying + `", "logicalType": "` + name + `"}`
}

const staticDecimal = `{"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}`

// The generator's tests send values round. These show that the values mean the right thing on the way.
func TestStaticTypesAreWrittenAsWhatTheyMean(t *testing.T) {
	at := time.Date(1969, 7, 20, 20, 17, 40, 123456789, time.UTC)
	wantWrittenAs(t, logicalOn("long", "timestamp-nanos"), at, `"1969-07-20T20:17:40.123456789Z"`)
	wantWrittenAs(t, logicalOn("long", "timestamp-millis"), at, `"1969-07-20T20:17:40.123Z"`)
	wantWrittenAs(t, logicalOn("long", "local-timestamp-micros"), at, `"1969-07-20T20:17:40.123456"`)
	wantWrittenAs(t, logicalOn("int", "date"), at.Truncate(24*time.Hour), `"1969-07-20"`)
	wantWrittenAs(t, logicalOn("int", "time-millis"), time.Hour+time.Millisecond, `"01:00:00.001"`)
	wantWrittenAs(t, staticDecimal, big.NewRat(-128, 100), `-1.28`)
	wantWrittenAs(t, logicalOn("bytes", "big-decimal"), typed.BigDecimal{Unscaled: big.NewInt(125), Scale: 1}, `12.5`)
	wantWrittenAs(t, logicalOn("bytes", "big-decimal"), typed.BigDecimal{}, `0`)
	wantWrittenAs(t, `{"type": "fixed", "name": "Span", "size": 12, "logicalType": "duration"}`,
		struct{ Months, Days, Milliseconds uint32 }{1, 2, 3}, `{"months":1,"days":2,"milliseconds":3}`)
	wantWrittenAs(t, `["int", "null", "string"]`, intOrString{String: new("a")}, `"a"`)
	wantWrittenAs(t, `["int", "null", "string"]`, intOrString{}, `null`)
	wantWrittenAs(t, `["null", {"type": "array", "items": "int"}]`, []int32{}, `[]`)
}

func TestStaticTypesRefuseWhatTheSchemaCannotHold(t *testing.T) {
	wantWriteRefused(t, `["int", "string"]`, intOrString{}, "no branch is set")
	wantWriteRefused(t, `["int", "string"]`, intOrString{new(int32), new("")}, "both Int and String")
	wantWriteRefused(t, `{"type": "enum", "name": "E", "symbols": ["A"]}`, "", "no symbol")
	wantWriteRefused(t, `"string"`, "\xff", "UTF-8")
	wantWriteRefused(t, staticDecimal, (*big.Rat)(nil), "nil")
	wantWriteRefused(t, staticDecimal, big.NewRat(1, 3), "decimal places")
	wantWriteRefused(t, staticDecimal, big.NewRat(-100, 1), "out of range")
	wantWriteRefused(t, logicalOn("long", "timestamp-nanos"), time.Time{}, "out of range")
	wantWriteRefused(t, logicalOn("int", "date"), time.Unix(1, 0), "midnight")
	wantWriteRefused(t, logicalOn("int", "time-millis"), 1000*time.Hour, "out of range")
	wantWriteRefused(t, logicalOn("long", "local-timestamp-nanos"), time.Unix(0, 0).In(time.FixedZone("", 60)), "zone")
	circle := new(staticLoop)
	circle.Next = circle
	wantWriteRefused(t, `{"type": "record", "name": "L", "fields": [{"name": "next", "type": ["null", "L"]}]}`, circle, "circle")
}

func TestStaticTypesAtTheEndsOfALong(t *testing.T) {
	for _, number := range []int64{math.MinInt64, math.MaxInt64} {
		payload := codec.AppendLong(nil, number)
		for _, name := range []string{"timestamp-millis", "timestamp-nanos"} {
			bound, _ := bindBox[time.Time](t, logicalOn("long", name))
			entry := testkit.Must(bound.Decode(t.Context(), avroenv.AppendSingleObject(nil, bound.Fingerprint(), payload)))
			if env := testkit.Must(bound.Encode(t.Context(), avroenv.Envelope{}, entry.Value)); string(env.Payload) != string(payload) {
				t.Errorf("%d as %s came back as %x", number, name, env.Payload)
			}
		}
		bound, _ := bindBox[time.Duration](t, logicalOn("long", "time-micros"))
		_, err := bound.Decode(t.Context(), avroenv.AppendSingleObject(nil, bound.Fingerprint(), payload))
		testkit.WantError(t, err, statestore.ErrInvalidPayload, "out of range")
	}
}

func TestBindStaticRefusesATypeThatDoesNotFit(t *testing.T) {
	for _, field := range []string{
		`"name": "w", "type": ["int", "string"]`,
		`"name": "v", "type": ["string", "int"]`,
		`"name": "v", "type": "int"`,
	} {
		_, err := typed.BindStatic[staticBox[intOrString]](nil, `{"type": "record", "name": "Box", "fields": [{`+field+`}]}`)
		testkit.WantError(t, err, typed.ErrStructMismatch)
	}
}
