package codec_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// checkRoundTrips checks that a valid value survives being written as JSON and read back, in both forms.
func checkRoundTrips(t *testing.T, s *codec.Schema, data []byte) {
	t.Helper()
	schemaText := s.Root.Text()
	for _, form := range bothForms {
		text := toJSON(s, data, form)
		back, err := fromJSON(s, text, form)
		if err != nil {
			t.Fatalf("%s\n%s: %v", schemaText, text, err)
		}
		if again := toJSON(s, back, form); again != text {
			t.Fatalf("%s\n%s came back as\n%s", schemaText, text, again)
		}
		// Equal PlainJSON could hide a changed branch, which AvroJSON shows. But AvroJSON also shows the bytes that
		// pad a decimal, which PlainJSON rightly drops.
		if !bytes.Contains(schemaText, []byte("decimal")) {
			testkit.WantJSON(t, toJSON(s, back, codec.AvroJSON), toJSON(s, data, codec.AvroJSON))
		}
	}
}

// checkSchemaText checks that a schema's normalized text parses to the same schema, and does not change again.
func checkSchemaText(t *testing.T, s *codec.Schema) {
	t.Helper()
	text := s.Root.Text()
	again, err := codec.Parse(text)
	if err != nil || again.Canonical != s.Canonical || !bytes.Equal(again.Root.Text(), text) {
		t.Fatalf("%s does not round-trip: %v", text, err)
	}
	// Aliases can make a schema ambiguous even to itself.
	mismatches := compare(s, again).Mismatches
	if mismatches != nil && !bytes.Contains(text, []byte("aliases")) {
		t.Fatalf("%s cannot read itself: %v", text, mismatches)
	}
}

// checkMeasure checks that Measure finds the end of a valid value when other bytes follow it.
func checkMeasure(t *testing.T, s *codec.Schema, data []byte) {
	t.Helper()
	size, err := s.Measure(append(bytes.Clone(data), 0xFF))
	if err != nil || size != len(data) {
		t.Fatalf("%s: %x measures %d bytes, %v", s.Root.Text(), data, size, err)
	}
}

// checkFieldsByPath checks that JSONAt finds each field of a valid record, with the JSON that it has in the whole.
// It leaves out unions, whose tags JSONAt drops.
func checkFieldsByPath(t *testing.T, s *codec.Schema, data []byte) {
	t.Helper()
	whole := testkit.Must(jsontext.Parse([]byte(toJSON(s, data, codec.PlainJSON))))
	for _, f := range s.Root.Fields {
		if f.Type.Kind == codec.Union {
			continue
		}
		got, err := s.JSONAt(data, []string{f.Name})
		want := whole.Get(f.Name).Source()
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s: field %s is %s, %v; want %s", s.Root.Text(), f.Name, got, err, want)
		}
	}
}

// checkResolution checks that Resolve keeps the promise of Compare for a valid value: with no mismatch, the result is
// valid, and with a mismatch that is not lossy, there is no result.
func checkResolution(t *testing.T, writer, reader *codec.Schema, data []byte) {
	t.Helper()
	resolver := compare(writer, reader)
	resolved, err := resolver.Resolve(data)
	for _, m := range resolver.Mismatches {
		if !m.Lossy {
			testkit.WantError(t, err, errcode.IncompatibleSchema)
			return
		}
	}
	switch {
	case err == nil:
		testkit.Check(t, reader.Validate(resolved))
	case resolver.Mismatches != nil: // Bytes that became a string need not be UTF-8.
		testkit.WantError(t, err, errcode.InvalidPayload)
	case !isOverLimit(err): // The reader's defaults can take a value over a limit.
		t.Fatalf("%s\n%s\n%x does not resolve: %v", writer.Root.Text(), reader.Root.Text(), data, err)
	}
}

func isOverLimit(err error) bool {
	for _, phrase := range []string{"expands too far", "nested deeper", "items that take no bytes"} {
		if strings.Contains(err.Error(), phrase) {
			return true
		}
	}
	return errors.Is(err, errcode.TooLarge)
}

func TestRandomValuesRoundTrip(t *testing.T) {
	for seed := range uint64(600) {
		s := codec.MustParse(randomavro.Schema(seed, 0, randomavro.WithLogicalTypes))
		checkSchemaText(t, s)
		values := randomavro.NewValues(seed)
		for range 5 {
			data := values.Value(s)
			checkRoundTrips(t, s, data)
			checkMeasure(t, s, data)
			checkFieldsByPath(t, s, data)
			if len(data) > 0 && s.Validate(data[:values.IntN(len(data))]) == nil {
				t.Fatalf("seed %d: %x is valid without its end", seed, data)
			}
			if s.Validate(append(data, 0)) == nil {
				t.Fatalf("seed %d: %x is valid with another byte after it", seed, data)
			}
		}
	}
}

func TestResolutionAgreesWithTwmb(t *testing.T) {
	var resolved, refused int
	for seed := range uint64(1000) {
		writerText := randomavro.Schema(seed, 1, randomavro.WithoutLogicalTypes)
		readerText := randomavro.Schema(seed, 2, randomavro.WithoutLogicalTypes)
		writer := codec.MustParse(writerText)
		data := randomavro.NewValues(seed).Value(writer)

		ours, err := compare(writer, codec.MustParse(readerText)).Resolve(data)
		theirResolver, theirErr := avro.Resolve(avro.MustParse(writerText), avro.MustParse(readerText))
		if err != nil {
			refused++
			// twmb takes a nullable field to have a default, and does not check UTF-8.
			twmbIsLaxer := strings.Contains(err.Error(), "no default") || strings.Contains(err.Error(), "UTF-8")
			if theirErr == nil && !twmbIsLaxer {
				t.Fatalf("seed %d: only we refuse: %v", seed, err)
			}
			continue
		}

		resolved++
		testkit.Check(t, theirErr)
		var got, want any
		testkit.Must(avro.MustParse(readerText).Decode(ours, &got, avro.TaggedUnions()))
		testkit.Must(theirResolver.Decode(data, &want, avro.TaggedUnions()))
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d:\n%s\n%s\ngot  %v\nwant %v", seed, writerText, readerText, got, want)
		}
	}
	if resolved < 300 || refused < 100 {
		t.Errorf("only %d resolved and %d refused", resolved, refused)
	}
}
