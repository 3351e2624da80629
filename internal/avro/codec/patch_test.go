package codec_test

import (
	"bytes"
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/randomavro"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func patchOf(text string) codec.MergePatch {
	return codec.MergePatch{JSON: testkit.Must(jsontext.Parse([]byte(text)))}
}

const patchLimit = 1 << 20

var (
	spot  = record("Spot", field("x", "int"), field("y", "int"))
	fault = record("Fault", field("x", "int"), field("code", "int", `"default":7`))

	nullableSpot = `["null",` + spot + `]`
	spotOrFault  = `["null",` + spot + `,` + fault + `]`
	interval     = `{"type":"fixed","name":"Interval","size":12,"logicalType":"duration"}`
)

// In each case, a record has the field f of a type, and a field that the patch leaves alone.
var patchCases = []struct {
	typ, old, patch string
	want            string // the new f, or else
	refusal         string // a part of the error
	needsValue      bool   // a blind patch is refused
}{
	{typ: "int", old: `1`, patch: `2`, want: `2`},
	{typ: "int", old: `1`, patch: `null`, refusal: "field f: expected int, found null"},
	{typ: "int", old: `1`, patch: `{}`, refusal: "field f: expected int, found an object"},
	{typ: `["null","int"]`, old: `1`, patch: `null`, want: `null`},
	{typ: `["null","int"]`, old: `null`, patch: `{"int":3}`, want: `3`},
	{typ: arrayOf(`["null","int"]`), old: `[1,2]`, patch: `[null]`, want: `[null]`},
	{typ: arrayOf(spot), old: `[{"x":1,"y":2}]`, patch: `[{"x":3}]`, refusal: "f[0].y: it is missing"},

	{typ: spot, old: `{"x":1,"y":2}`, patch: `{"y":3}`, want: `{"x":1,"y":3}`},
	{typ: spot, old: `{"x":1,"y":2}`, patch: `{"z":null}`, refusal: `unknown field "z"`},
	{typ: fault, old: `{"x":1,"code":2}`, patch: `{"code":null}`, refusal: "f.code: expected int"},
	{typ: nullableSpot, old: `{"x":1,"y":2}`, patch: `{"y":3}`, want: `{"x":1,"y":3}`, needsValue: true},
	{typ: nullableSpot, old: `{"x":1,"y":2}`, patch: `{"Spot":{"y":3}}`, want: `{"x":1,"y":3}`, needsValue: true},
	{typ: nullableSpot, old: `{"x":1,"y":2}`, patch: `{"x":4,"y":3}`, want: `{"x":4,"y":3}`},
	{typ: nullableSpot, old: `null`, patch: `{"y":3}`, refusal: "f.x: it is missing"},
	{typ: `["null",` + fault + `]`, old: `{"x":1,"code":2}`, patch: `{"x":3}`, want: `{"x":3,"code":2}`},

	{typ: spotOrFault, old: `{"Fault":{"x":1,"code":2}}`, patch: `{"Fault":{"x":3}}`, want: `{"Fault":{"x":3,"code":2}}`},
	{typ: spotOrFault, old: `{"Spot":{"x":1,"y":2}}`, patch: `{"Fault":{"x":3}}`, want: `{"Fault":{"x":3,"code":7}}`},
	{typ: spotOrFault, old: `{"Spot":{"x":1,"y":2}}`, patch: `{"x":3}`, refusal: `expected {"<branch>": value}`},
	{typ: `["int","long"]`, old: `{"int":1}`, patch: `{"int":null,"long":2}`, want: `{"long":2}`},
	{typ: `["int","long"]`, old: `{"int":1}`, patch: `{"int":1,"long":2}`, refusal: `expected {"<branch>": value}`},

	{typ: mapOf(`"int"`), old: `{"a":1,"b":2,"c":3}`, patch: `{"a":null,"b":5,"d":6,"e":null}`,
		want: `{"b":5,"c":3,"d":6}`},
	{typ: mapOf(`["null","int"]`), old: `{"a":1}`, patch: `{"a":null}`, want: `{}`},
	{typ: `["null",` + mapOf(`["null","int"]`) + `]`, old: `null`, patch: `{"a":null,"map":1}`, want: `{"map":1}`},
	{typ: mapOf(spot), old: `{"a":{"x":1,"y":2}}`, patch: `{"a":{"x":3}}`, want: `{"a":{"x":3,"y":2}}`, needsValue: true},
	{typ: mapOf(spot), old: `{}`, patch: `{"a":{"x":3}}`, refusal: `f["a"].y: it is missing`},

	{typ: interval, old: `{"months":1,"days":2}`, patch: `{"days":3}`, want: `{"months":1,"days":3,"milliseconds":0}`},
}

func TestPatch(t *testing.T) {
	for _, c := range patchCases {
		t.Run(c.old+c.patch, func(t *testing.T) {
			s := codec.MustParse(record("R", field("f", c.typ), field("kept", "string")))
			old := testkit.Must(fromJSON(s, `{"f":`+c.old+`,"kept":"k"}`, codec.PlainJSON))
			patch := patchOf(`{"f":` + c.patch + `}`)
			for _, patch.Blind = range []bool{false, true} {
				patched, err := s.Patch(old, patch, patchLimit)
				switch {
				case c.refusal != "":
					testkit.WantError(t, err, errcode.InvalidPayload, c.refusal)
				case patch.Blind && c.needsValue:
					testkit.WantError(t, err, errcode.InvalidPayload, "without a read scope")
				default:
					testkit.Check(t, err)
					testkit.WantJSON(t, toJSON(s, patched, codec.PlainJSON), `{"f":`+c.want+`,"kept":"k"}`)
				}
			}
		})
	}
}

func TestTheEmptyPatchKeepsAnEnumOrAFixed(t *testing.T) {
	for _, schema := range []string{
		`{"type":"enum","name":"Mode","symbols":["OFF","ON"]}`,
		`{"type":"fixed","name":"Flags","size":1}`,
	} {
		s := codec.MustParse(schema)
		old := unhex("02")
		if same := testkit.Must(s.Patch(old, patchOf(`{}`), patchLimit)); !bytes.Equal(same, old) {
			t.Errorf("%s: %x became %x", schema, old, same)
		}
		_, err := s.Patch(old, patchOf(`{"a":1}`), patchLimit)
		testkit.WantError(t, err, errcode.InvalidPayload, "found an object")
		_, err = s.FromPatch(patchOf(`{}`), patchLimit)
		testkit.WantError(t, err, errcode.InvalidPayload, "found an object")
	}
}

func TestPatchReadsMapsOfAnyLayout(t *testing.T) {
	s := codec.MustParse(record("R", field("m", mapOf(`"int"`))))
	// {"a":1} in a block that states its size, and {"b":2, "a":3} in a second block.
	old := unhex("0106026102" + "04026204026106" + "00")
	patched := testkit.Must(s.Patch(old, patchOf(`{"m":{"b":null}}`), patchLimit))
	testkit.WantJSON(t, toJSON(s, patched, codec.PlainJSON), `{"m":{"a":3}}`)

	_, err := s.Patch(old, patchOf(`{"m":{"long key":1}}`), len(old))
	testkit.WantError(t, err, errcode.TooLarge)
}

// An empty patch keeps every byte, and the outcome of a blind patch does not depend on the value.
func TestRandomPatches(t *testing.T) {
	applied := 0
	for seed := range uint64(400) {
		s := codec.MustParse(record("Outermost", field("f", randomavro.Schema(seed, 0, randomavro.WithLogicalTypes))))
		values := randomavro.NewValues(seed)
		first, second, third := values.Value(s), values.Value(s), values.Value(s)
		if same := testkit.Must(s.Patch(first, patchOf(`{}`), patchLimit)); !bytes.Equal(same, first) {
			t.Fatalf("seed %d: %x became %x", seed, first, same)
		}

		// A value is a patch that changes nothing in itself, unless it has a null in a map.
		text := toJSON(s, third, codec.PlainJSON)
		patch := patchOf(text)
		patch.Blind = true
		again := toJSON(s, testkit.Must(s.Patch(third, patch, patchLimit)), codec.PlainJSON)
		if !bytes.Contains([]byte(text), []byte(":null")) {
			testkit.WantJSON(t, again, text)
			applied++
		}
		testkit.Must(s.Patch(first, patch, patchLimit))
		testkit.Must(s.Patch(second, patch, patchLimit))
	}
	if applied < 100 {
		t.Errorf("only %d patches were compared", applied)
	}
}

func FuzzPatch(f *testing.F) {
	for i, c := range patchCases {
		f.Add(uint(i), uint64(i), c.patch)
	}
	f.Fuzz(func(t *testing.T, caseIndex uint, seed uint64, text string) {
		v, err := jsontext.Parse([]byte(`{"f":` + text + `}`))
		if err != nil {
			return
		}
		s := codec.MustParse(record("R", field("f", patchCases[caseIndex%uint(len(patchCases))].typ)))
		values := randomavro.NewValues(seed)
		if _, err := s.Patch(values.Value(s), codec.MergePatch{JSON: v}, patchLimit); err != nil {
			wantValueError(t, err)
		}
		blind := codec.MergePatch{JSON: v, Blind: true}
		_, firstErr := s.Patch(values.Value(s), blind, patchLimit)
		_, secondErr := s.Patch(values.Value(s), blind, patchLimit)
		if (firstErr == nil) != (secondErr == nil) || (firstErr != nil && firstErr.Error() != secondErr.Error()) {
			t.Fatalf("a blind patch tells two values apart: %v, and %v", firstErr, secondErr)
		}
	})
}
