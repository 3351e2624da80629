package celexpr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/expression/fieldmap"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
)

const propertySeeds = 400

func randomSchema(seed, version uint64, logicalTypes bool) *codec.Schema {
	return codec.MustParse(randomavro.Schema(seed, version, logicalTypes))
}

// specOf returns a draft as a conversion, and whether the draft needs nothing more from its author.
func specOf(draft fieldmap.Draft, from, to *codec.Schema) (spec expression.ConversionSpec, isComplete bool) {
	spec = expression.ConversionSpec{From: from, To: to, Fields: map[string]string{}}
	for _, field := range draft.Fields {
		spec.Fields[field.Path] = field.Expression
	}
	for _, drop := range draft.Drops {
		spec.Drops = append(spec.Drops, drop.Path)
	}
	return spec, !strings.Contains(fmt.Sprint(spec.Fields), fieldmap.Placeholder)
}

// plainValue decodes a value by way of its JSON, in which the order of fields and keys does not count.
func plainValue(schema *codec.Schema, payload []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(testkit.Must(schema.AppendJSON(nil, payload, codec.PlainJSON))))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return value
}

// The codec's resolver is a second implementation to compare with, wherever Avro's rules cover two schemas.
func TestDraftsCompileAndAgreeWithAvrosResolution(t *testing.T) {
	complete, compared := 0, 0
	for seed := range uint64(propertySeeds) {
		from := randomSchema(seed, 1, randomavro.WithLogicalTypes)
		to := randomSchema(seed, 2, randomavro.WithLogicalTypes)
		spec, isComplete := specOf(fieldmap.NewDraft(from, to), from, to)
		conv, problems := New().Conversion(spec)
		if isComplete != (problems == nil) {
			t.Fatalf("seed %d: %v, %v: %v", seed, spec.Fields, spec.Drops, problems)
		}
		if !isComplete {
			continue
		}
		complete++
		resolver := codec.Compare(codec.Party{Schema: from}, codec.Party{Schema: to})
		values := randomavro.NewValues(seed)
		for range 5 {
			payload := values.Value(from)
			converted, err := conv.Convert(payload)
			if len(spec.Fields) > 0 { // A narrower number may not fit, and Avro knows no renames.
				continue
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if resolved, err := resolver.Resolve(payload); err == nil {
				compared++
				if got, want := plainValue(to, converted), plainValue(to, resolved); !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
				}
			}
		}
	}
	if complete < propertySeeds/4 || compared < propertySeeds {
		t.Fatalf("only %d drafts were complete, and %d values compared", complete, compared)
	}
}

// Each field is wrapped in a list and taken out again, so that it passes through CEL and the encoder.
func TestAValueThatPassesThroughExpressionsIsUnchangedOrAnError(t *testing.T) {
	unchanged := 0
	for seed := range uint64(propertySeeds) {
		schema := randomSchema(seed, 0, randomavro.WithLogicalTypes)
		spec := expression.ConversionSpec{From: schema, To: schema, Fields: map[string]string{}}
		for _, field := range schema.Root.Fields {
			if !hasLookalikeBranches(field.Type) {
				spec.Fields[field.Name] = "[old." + field.Name + "][0]"
			}
		}
		conv, problems := New().Conversion(spec)
		if problems != nil {
			t.Fatalf("seed %d: %v", seed, problems)
		}
		values := randomavro.NewValues(seed)
		for range 5 {
			payload := values.Value(schema)
			converted, err := conv.Convert(payload)
			if err != nil { // The generator makes times and decimals that are out of range.
				continue
			}
			unchanged++
			if got, want := plainValue(schema, converted), plainValue(schema, payload); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
			}
		}
	}
	if unchanged < 3*propertySeeds {
		t.Fatalf("only %d values were converted", unchanged)
	}
}

// hasLookalikeBranches reports whether CEL gives two values of n the same value, although their JSON differs. So it is
// with a union of int and long, and with the big-decimals 1.0 and 1.00.
func hasLookalikeBranches(n *codec.Node) bool {
	if n.Elem != nil {
		return hasLookalikeBranches(n.Elem)
	}
	seen := map[string]bool{}
	for _, branch := range n.Branches {
		name := celType(branch).TypeName()
		if seen[name] || hasLookalikeBranches(branch) {
			return true
		}
		seen[name] = true
	}
	return n.Logical.Meaning == codec.BigDecimal
}

func FuzzConversion(f *testing.F) {
	payload := inputOf(f, deviceSchema, deviceJSON).Payload
	for path, text := range map[string]string{
		"percent": `int(old.price.round(0)) + old.percent`, "spot.x": `old.spot.x * 2`, "ratio": `float(old.celsius)`,
		"spots": `old.spots.map(s, s.x > 1 ? s : {"x": 0, "state": s.state})`, "tags": `old.tags.transformMap(k, v, k + v)`,
		"either": `old.on ? dyn(old.spot) : old.either`, "at": `old.day + old.alarm`, "lease": `{"days": old.lease.months}`,
		"debt": `old.debt / 7`, "id": `old.label`, "spots[].x": `1`, "\x1b[2J": "\x1b[2J", "alarm": `old.at - old.day`,
	} {
		f.Add(path, text, path, payload)
	}
	f.Fuzz(func(t *testing.T, path, text, drop string, payload []byte) {
		spec := expression.ConversionSpec{
			From: deviceSchema, To: deviceSchema, Fields: map[string]string{path: text}, Drops: []string{drop},
		}
		conv, problems := New().Conversion(spec)
		if (conv == nil) == (problems == nil) || strings.ContainsAny(fmt.Sprint(problems), "\x1b\n") {
			t.Fatalf("%v, %q", conv, problems)
		}
		if conv == nil || deviceSchema.Validate(payload) != nil {
			return
		}
		converted, err := conv.Convert(payload)
		if err != nil {
			// The encoder refuses whatever would be invalid. CEL turns a panic into an "internal error".
			if !strings.HasPrefix(err.Error(), "field ") || strings.Contains(err.Error(), `failed: "internal error`) {
				t.Fatal(err)
			}
			return
		}
		if again, _ := conv.Convert(payload); !bytes.Equal(again, converted) {
			t.Fatalf("two runs gave %x and %x", converted, again)
		}
	})
}
