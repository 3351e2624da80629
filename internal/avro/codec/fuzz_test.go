package codec_test

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// wantSchemaError checks that a schema was refused with one of the two codes that callers expect.
func wantSchemaError(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, errcode.TooLarge) {
		testkit.WantError(t, err, errcode.InvalidSchema)
	}
}

// wantValueError checks that a value was refused with one of the two codes that callers expect.
func wantValueError(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, errcode.TooLarge) {
		testkit.WantError(t, err, errcode.InvalidPayload)
	}
}

// A schema that parses can be written out and parsed again.
func FuzzSchema(f *testing.F) {
	for _, v := range testkit.Vectors[schemaVector](f, "schemas") {
		f.Add([]byte(v.Schema))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := codec.Parse(text)
		if err != nil {
			wantSchemaError(t, err)
			return
		}
		checkSchemaText(t, s)
	})
}

// Each type of an array or protocol that builds has the name that the file knows it by, and a text that stands alone.
func FuzzSchemaFile(f *testing.F) {
	mode := `{"type":"enum","name":"Mode","symbols":["ON","OFF"]}`
	f.Add([]byte(record("a.R", field("mode", mode)) + " // a comment"))
	f.Add([]byte(`[` + record("R", field("modes", arrayOf(`"Mode"`))) + `,` + mode + `]`))
	f.Add([]byte(`[` + record("A", field("b", `["null","B"]`)) + `,` + record("B", field("a", "A")) + `]`))
	f.Add([]byte(`{"protocol":"P","namespace":"a","types":[` + record("R", field("m", mapOf(mode))) + `,"Mode"]}`))
	f.Add([]byte(`{"protocol":"a.P","messages":{}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := codec.ReadFile(text)
		if err != nil {
			wantSchemaError(t, err)
			return
		}
		if len(file.Types) == 0 {
			t.Fatal("the file has no types")
		}
		for name, source := range file.Defined {
			if source.Name() != name {
				t.Fatalf("%s is filed under %s", source.Name(), name)
			}
		}
		lookup := func(name string) (codec.Source, error) { return file.Sibling(name), nil }
		for _, source := range file.Types {
			s, err := codec.Build(source, lookup)
			if err != nil {
				wantSchemaError(t, err)
				continue
			}
			if s.Root.Name != "" && file.Defined[s.Root.Name].IsZero() {
				t.Fatalf("the file does not know its own type %s", s.Root.Name)
			}
			checkSchemaText(t, s)
		}
	})
}

// For any two schemas, Resolve does what Compare promised.
func FuzzResolution(f *testing.F) {
	for _, v := range testkit.Vectors[resolutionVector](f, "resolution") {
		f.Add([]byte(v.Writer), []byte(v.Reader), unhex(v.Binary))
	}
	f.Fuzz(func(t *testing.T, writerText, readerText, data []byte) {
		writer, writerErr := codec.Parse(writerText)
		reader, readerErr := codec.Parse(readerText)
		if writerErr != nil || readerErr != nil || writer.Validate(data) != nil {
			t.Skip("FuzzSchema and FuzzBinary cover invalid input")
		}
		checkResolution(t, writer, reader, data)
	})
}

// Binary that validates can be converted, measured, searched and resolved. The seed picks the schema.
func FuzzBinary(f *testing.F) {
	for seed := range uint64(20) {
		s := codec.MustParse(randomavro.Schema(seed, 0, randomavro.WithLogicalTypes))
		f.Add(seed, randomavro.NewValues(seed).Value(s))
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		s := codec.MustParse(randomavro.Schema(seed, 0, randomavro.WithLogicalTypes))
		if err := s.Validate(data); err != nil {
			wantValueError(t, err)
			return
		}
		checkRoundTrips(t, s, data)
		checkMeasure(t, s, data)
		checkFieldsByPath(t, s, data)
		checkResolution(t, s, codec.MustParse(randomavro.Schema(seed, 1, randomavro.WithLogicalTypes)), data)
		_, err := s.Digest(data)
		testkit.Check(t, err)
	})
}

// checkJSONText checks that text is either refused with a proper error or round-trips, in each form.
func checkJSONText(t *testing.T, s *codec.Schema, text string) {
	t.Helper()
	for _, form := range bothForms {
		data, err := fromJSON(s, text, form)
		if err != nil {
			wantValueError(t, err)
			continue
		}
		checkRoundTrips(t, s, data)
	}
}

// JSON that is accepted round-trips. The seed picks the schema.
func FuzzJSON(f *testing.F) {
	for seed := range uint64(20) {
		s := codec.MustParse(randomavro.Schema(seed, 0, randomavro.WithLogicalTypes))
		data := randomavro.NewValues(seed).Value(s)
		for _, form := range bothForms {
			f.Add(seed, toJSON(s, data, form))
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		checkJSONText(t, codec.MustParse(randomavro.Schema(seed, 0, randomavro.WithLogicalTypes)), text)
	})
}

func mustParseAll(texts ...string) []*codec.Schema {
	schemas := make([]*codec.Schema, len(texts))
	for i, text := range texts {
		schemas[i] = codec.MustParse(text)
	}
	return schemas
}

// Floats, base64, UUIDs and durations round-trip. FuzzJSON seldom gets this deep, as it must keep a whole record valid.
func FuzzScalarJSON(f *testing.F) {
	f.Add(`1.5e-7`)
	f.Add(`"-Infinity"`)
	f.Add(`"AP8i"`)
	f.Add(`"\u00ff"`)
	f.Add(`"00112233-4455-6677-8899-aabbccddeeff"`)
	f.Add(`{"months":1,"days":2e0,"milliseconds":4294967295}`)
	f.Add(`{"base64":"f/////8="}`)
	schemas := mustParseAll(`"float"`, `"double"`, `"bytes"`, fixedUUID, duration, money, bigDecimal)
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range schemas {
			checkJSONText(t, s, text)
		}
	})
}

// smallNumber matches a JSON number whose exponent is small enough for math/big to work out quickly.
var smallNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?$`)

func exactValue(t *testing.T, number string) *big.Rat {
	t.Helper()
	value, ok := new(big.Rat).SetString(number)
	if !ok {
		t.Fatalf("%q is not a number", number)
	}
	return value
}

// An integer or decimal type accepts a number if and only if it can hold it exactly, and writes back the same number.
// math/big is the reference.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{
		"0", "-0.0", "12.30", "0.125", "1000E-1", "9999999.99", "1e7", "-2147483648", "2147483648",
		"9223372036854775807", "-12345678901234567890.123456789",
	} {
		f.Add(seed)
	}
	types := []struct {
		schema   *codec.Schema
		unit     string // Every value is a whole multiple of the unit.
		min, max string
	}{
		{codec.MustParse(`"int"`), "1", "-2147483648", "2147483647"},
		{codec.MustParse(`"long"`), "1", "-9223372036854775808", "9223372036854775807"},
		{codec.MustParse(money), "0.01", "-9999999.99", "9999999.99"},
		{codec.MustParse(fixedMoney), "0.01", "-9999999.99", "9999999.99"},
		{
			codec.MustParse(testkit.Decimal(29, 9)), "1e-9",
			"-99999999999999999999.999999999", "99999999999999999999.999999999",
		},
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !smallNumber.MatchString(text) {
			t.Skip("not a number that math/big can check")
		}
		want := exactValue(t, text)
		for _, typ := range types {
			isMultiple := new(big.Rat).Quo(want, exactValue(t, typ.unit)).IsInt()
			inRange := want.Cmp(exactValue(t, typ.min)) >= 0 && want.Cmp(exactValue(t, typ.max)) <= 0

			data, err := fromJSON(typ.schema, text, codec.PlainJSON)
			if !isMultiple || !inRange {
				testkit.WantError(t, err, errcode.InvalidPayload)
				continue
			}
			testkit.Check(t, err)
			if got := toJSON(typ.schema, data, codec.PlainJSON); exactValue(t, got).Cmp(want) != 0 {
				t.Fatalf("%s: %s came back as %s", typ.schema.Root, text, got)
			}
		}
	})
}

// Any bytes round-trip as a decimal or a big-decimal, even those that are malformed or over the precision.
func FuzzDecimalBytes(f *testing.F) {
	for _, seed := range []string{"", "04ce", "ff", "0080", "7fffffffff", "800000000000000000", "04303406", "020c05"} {
		f.Add(unhex(seed))
	}
	schemas := mustParseAll(money, testkit.Decimal(60, 45), bigDecimal)
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, s := range schemas {
			checkRoundTrips(t, s, codec.AppendBytes(nil, content))
		}
	})
}

// When a decimal's default is refused as a numeral, the default that the error suggests is accepted, and is the number
// that the author meant.
func FuzzDecimalDefault(f *testing.F) {
	for _, seed := range []string{"0.00", "12.3", " -1,5 ", "+.48", "1e2", "0.125", "x"} {
		f.Add(seed)
	}
	suggestion := regexp.MustCompile(`; for (\S+) write ("(?:\\u[0-9a-f]{4})+")`)
	withDefault := func(defaultJSON string) string {
		return record("R", field("price", money, `"default":`+defaultJSON))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := codec.Parse([]byte(withDefault(strconv.Quote(text))))
		if err == nil {
			err = s.CheckDefaults()
		}
		if err == nil {
			return
		}
		wantSchemaError(t, err)
		match := suggestion.FindStringSubmatch(err.Error())
		if match == nil {
			return
		}
		numeral, suggested := match[1], match[2]

		mended := codec.MustParse(withDefault(suggested))
		testkit.Check(t, mended.CheckDefaults())
		data := testkit.Must(fromJSON(mended, `{}`, codec.PlainJSON))
		got := string(testkit.Must(mended.JSONAt(data, []string{"price"})))
		// The message shortens a long numeral, and a huge exponent is too much work for math/big.
		if smallNumber.MatchString(numeral) && exactValue(t, got).Cmp(exactValue(t, numeral)) != 0 {
			t.Fatalf("for %q the suggestion %s means %s", text, suggested, got)
		}
	})
}

// A date, time or timestamp that is accepted as text is written back as the same time.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"2024-05-17", "09:30", "09:30:00.25", "2024-05-17t09:30:00,25", "2024-05-17 09:30:00+02",
		"1969-12-31T23:59:59.999Z", "0000-01-01T00:00:00+01:00", "1677-09-21T00:12:43.145224192Z",
	} {
		f.Add(seed)
	}
	schemas := mustParseAll(date, timeMillis, timeMicros, millis, nanos, local)
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range schemas {
			data, err := fromJSON(s, strconv.Quote(text), codec.PlainJSON)
			if err != nil {
				wantValueError(t, err)
				continue
			}
			checkRoundTrips(t, s, data)

			meaning := s.Root.Logical.Meaning
			want, ok := codec.ParseTime(meaning, text)
			if !ok {
				t.Fatalf("%s accepts %q, but ParseTime does not", s.Root, text)
			}
			if year := want.UTC().Year(); year < 0 || year > 9999 {
				continue // Its offset takes the time outside RFC 3339, so it is written as a number.
			}
			written := strings.Trim(toJSON(s, data, codec.PlainJSON), `"`)
			if got, ok := codec.ParseTime(meaning, written); !ok || !got.Equal(want) {
				t.Fatalf("%s: %q came back as %s; want %s", s.Root, text, written, want.Format(time.RFC3339Nano))
			}
		}
	})
}
