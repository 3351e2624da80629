package celexpr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/testing/testkit"
)

var _ expression.Compiler = (*Compiler)(nil)

// recordOf returns the JSON of a record. Each field is "name type", and may go on with more attributes.
func recordOf(name string, fields ...string) string {
	var objects []string
	for _, field := range fields {
		fieldName, rest, _ := strings.Cut(field, " ")
		if !strings.ContainsAny(rest[:1], `"[{`) {
			rest = `"` + rest + `"`
		}
		objects = append(objects, fmt.Sprintf(`{"name":%q,"type":%s}`, fieldName, rest))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(objects, ","))
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }
func mapOf(values string) string  { return `{"type":"map","values":` + values + `}` }
func optional(typ string) string  { return `["null",` + typ + `]` }

func enumOf(symbols ...string) string {
	return `{"type":"enum","name":"E","symbols":["` + strings.Join(symbols, `","`) + `"],"default":"` + symbols[0] + `"}`
}

var (
	logical   = testkit.Logical
	decimalOf = testkit.Decimal

	millis       = logical("long", "timestamp-millis")
	micros       = logical("long", "timestamp-micros")
	fixedUUID    = `{"type":"fixed","name":"Id","size":16,"logicalType":"uuid"}`
	avroDuration = `{"type":"fixed","name":"Span","size":12,"logicalType":"duration"}`
	spotXY       = recordOf("Spot", "x int", "y int")
	spotX        = recordOf("Place", "x long")
)

// A conversionCase converts between two records. Its lists are separated by semicolons.
type conversionCase struct {
	from, to string // the fields, as recordOf takes them
	fields   string // path = expression
	drops    string
}

func split(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, "; ")
}

func (c conversionCase) spec() expression.ConversionSpec {
	spec := expression.ConversionSpec{
		From:   codec.MustParse(recordOf("Tank_v1", split(c.from)...)),
		To:     codec.MustParse(recordOf("Tank_v2", split(c.to)...)),
		Fields: map[string]string{},
		Drops:  split(c.drops),
	}
	for _, field := range split(c.fields) {
		path, text, _ := strings.Cut(field, " = ")
		spec.Fields[path] = text
	}
	return spec
}

// check converts the first of each pair of texts, which is JSON. The second is the result, or a part of the error.
func (c conversionCase) check(t *testing.T, pairs ...string) {
	t.Helper()
	spec := c.spec()
	conv, problems := New().Conversion(spec)
	if problems != nil {
		t.Errorf("%v: %v", c, problems)
		return
	}
	for pair := range slices.Chunk(pairs, 2) {
		given, want := pair[0], pair[1]
		converted, err := conv.Convert(inputOf(t, spec.From, given).Payload)
		if err != nil {
			if want[0] == '{' || !strings.Contains(err.Error(), want) || errors.Is(err, errcode.InvalidExpression) {
				t.Errorf("%s on %s: %v; want %s", c.fields, given, err, want)
			}
			continue
		}
		got, err := spec.To.AppendJSON(nil, converted, codec.PlainJSON)
		if err != nil || string(got) != want {
			t.Errorf("%s on %s: %s, %v; want %s", c.fields, given, got, err, want)
		}
	}
}

func TestFieldsWithoutAnExpressionAreCopiedOrTakeTheirDefault(t *testing.T) {
	conversionCase{
		from:   `litres int; label string; spare int`,
		to:     `label string; millilitres long; unit "string","default":"ml"`,
		fields: `millilitres = old.litres * 1000`, drops: "spare",
	}.check(t, `{"litres":2,"label":"a","spare":1}`, `{"label":"a","millilitres":2000,"unit":"ml"}`)
	conversionCase{
		from: `a int; b int; c float; d int; e ` + enumOf("A", "B"),
		to:   `a long; b double; c double; d ["null","long"]; e ` + enumOf("C", "B", "A"),
	}.check(t, `{"a":1,"b":2,"c":0.5,"d":4,"e":"A"}`, `{"a":1,"b":2,"c":0.5,"d":4,"e":"A"}`)
	conversionCase{from: `up int; down "int","aliases":["was"]`, to: `now "int","aliases":["up"]; was int`}.
		check(t, `{"up":1,"down":2}`, `{"now":1,"was":2}`)
	conversionCase{from: `größe long`, to: `size int`, fields: `size = dyn(old)["größe"]`}.check(t, `{"größe":1}`, `{"size":1}`)
	conversionCase{from: `a string`, to: `a "int","default":7`, drops: "a"}.check(t, `{"a":"x"}`, `{"a":7}`)
	conversionCase{from: "spots " + arrayOf(optional(spotXY)), to: "spots " + arrayOf(optional(spotX)), drops: "spots[].y"}.
		check(t, `{"spots":[{"x":1,"y":2},null]}`, `{"spots":[{"x":1},null]}`)
	conversionCase{from: `n int; x int; next ["null","Tank_v1"]`, to: `next ["null","Tank_v2"]; n long`, drops: "x"}.
		check(t, `{"n":1,"x":0,"next":{"n":2,"x":0,"next":null}}`, `{"next":{"next":null,"n":2},"n":1}`)
}

func TestExpressionsBuildAndMoveRecords(t *testing.T) {
	conversionCase{from: "a " + spotXY, to: "b " + spotX, fields: "b = old.a", drops: "a.y"}.
		check(t, `{"a":{"x":1,"y":2}}`, `{"b":{"x":1}}`)
	conversionCase{from: "a " + spotXY, to: "a " + spotX, fields: "a.x = old.a.x + old.a.y"}.
		check(t, `{"a":{"x":1,"y":2}}`, `{"a":{"x":3}}`)
	conversionCase{from: "a " + optional(spotXY), to: "a " + optional(spotX), fields: "a.x = old.a.x + old.a.y"}.
		check(t, `{"a":{"x":1,"y":2}}`, `{"a":{"x":3}}`, `{"a":null}`, `{"a":null}`)
	conversionCase{from: "x int; y int", to: "a " + spotXY, fields: "a.x = old.x; a.y = old.y"}.
		check(t, `{"x":1,"y":2}`, `{"a":{"x":1,"y":2}}`)
	conversionCase{from: "x int; y int", to: "a " + spotXY, fields: "a = old"}.
		check(t, `{"x":1,"y":2}`, `{"a":{"x":1,"y":2}}`)
	conversionCase{from: "a " + optional(spotXY), to: "x int; y int", fields: "x = old.a.x; y = old.a.y + 1"}.
		check(t, `{"a":{"x":1,"y":2}}`, `{"x":1,"y":3}`, `{"a":null}`, "field x: the expression needs a field that is null")
	conversionCase{from: "a " + optional(spotXY), to: "a " + spotXY, fields: `a = has(old.a) ? old.a : {"x": 0, "y": -1}`}.
		check(t, `{"a":{"x":1,"y":2}}`, `{"a":{"x":1,"y":2}}`, `{"a":null}`, `{"a":{"x":0,"y":-1}}`)
	conversionCase{from: "a " + arrayOf(spotXY), to: "a " + arrayOf(spotX), fields: `a = old.a.filter(s, s.y > 0)`}.
		check(t, `{"a":[{"x":1,"y":0},{"x":2,"y":1}]}`, `{"a":[{"x":2}]}`, `{"a":[]}`, `{"a":[]}`)
	conversionCase{from: "a " + arrayOf(spotX), to: "a " + arrayOf(spotXY), fields: `a = old.a.map(s, {"x": s.x, "y": 1})`}.
		check(t, `{"a":[{"x":1}]}`, `{"a":[{"x":1,"y":1}]}`,
			`{"a":[{"x":1},{"x":3000000000}]}`, "field a[1].x: int cannot hold 3000000000")
	conversionCase{
		from: "n int", to: `a [` + recordOf("Circle", "radius int") + "," + spotXY + "]",
		fields: `a = old.n > 0 ? {"radius": old.n} : {"x": old.n, "y": 0}`,
	}.check(t, `{"n":1}`, `{"a":{"Circle":{"radius":1}}}`, `{"n":0}`, `{"a":{"Spot":{"x":0,"y":0}}}`)
}

func TestExpressionsOnMaps(t *testing.T) {
	ints := mapOf(`"int"`)
	const unsorted = `{"a":{"d":4,"b":2,"e":5,"c":3}}`
	conversionCase{from: "a " + ints, to: "a " + mapOf(optional(`"long"`)), fields: `a = old.a.transformMap(k, v, v > 2 ? v * 10 : null)`}.
		check(t, unsorted, `{"a":{"b":null,"c":30,"d":40,"e":50}}`)
	conversionCase{from: "a " + ints, to: "a " + arrayOf(`"string"`), fields: `a = old.a.transformList(k, v, k + string(v))`}.
		check(t, unsorted, `{"a":["b2","c3","d4","e5"]}`)
	conversionCase{from: "a " + arrayOf(spotXY), to: "a " + ints, fields: `a = old.a.transformMapEntry(i, s, {string(s.x): s.y})`}.
		check(t, `{"a":[{"x":1,"y":2}]}`, `{"a":{"1":2}}`, `{"a":[{"x":1,"y":2},{"x":1,"y":3}]}`, "already exists")
	conversionCase{from: "a string; b string", to: "c " + ints, fields: `c = {old.a: 1, old.b: 2}`}.
		check(t, `{"a":"x","b":"y"}`, `{"c":{"x":1,"y":2}}`, `{"a":"x","b":"x"}`, "the same key twice")
}

func TestAResultIsExactOrAnError(t *testing.T) {
	for _, c := range []struct {
		from, to, text string
		pairs          []string // a value and its result, or "!" and a part of the error
	}{
		{"long", "int", "old.a", []string{"-5", "-5", "2147483648", "!int cannot hold 2147483648"}},
		{"long", "long", "old.a * 1000", []string{"9223372036854775807", "!overflow"}},
		{"long", "double", "old.a", []string{"3", "3", "9007199254740993", "!round it with double()"}},
		{"int", "float", "old.a", []string{"3", "3", "16777217", "!round it with float()"}},
		{"int", "float", "old.a / 10.0", []string{"213", "21.3", "2147483647", "!round it with float()"}},
		{"float", "float", "old.a * 1.8 + 32", []string{"21.3", "70.34", "3e38", "!out of range"}},
		{"double", "float", "float(old.a)", []string{"0.123456789012", "0.12345679", "1e300", "!out of range", "1e-300", "!out of range"}},
		{"double", "long", "int(math.round(old.a * 1000))", []string{"1.001", "1001", `"NaN"`, "!failed"}},
		{"double", decimalOf(5, 2), "old.a", []string{"1.1", "1.10", "1.111", "!decimal places", "1000", "!out of range", `"NaN"`, "!not a decimal"}},
		{decimalOf(30, 3), decimalOf(9, 2), "old.a", []string{"1.25", "1.25", "1.255", "!round it first"}},
		{decimalOf(30, 3), decimalOf(9, 2), "old.a.round(2)", []string{"-1.255", "-1.26"}},
		{decimalOf(30, 3), "double", "old.a", []string{"0.1", "0.1", "12345678901234567890.123", "!round it with double()"}},
		{"long", "long", "decimal(old.a) / 1000", []string{"2000", "2", "1500", "!long cannot hold 1.5"}},
		{"long", logical("bytes", "big-decimal"), "decimal(old.a) / 6", []string{"3", "0.5", "1", "!endless digits"}},
		{micros, millis, "old.a", []string{`"1969-12-31T23:59:59.001Z"`, `"1969-12-31T23:59:59.001Z"`, `"2024-05-17T09:30:00.0001Z"`, "!finer"}},
		{micros, millis, "int(old.a) * 1000 + old.a.getMilliseconds()", []string{`"1969-12-31T23:59:59.0019Z"`, `"1969-12-31T23:59:59.001Z"`}},
		{millis, logical("long", "timestamp-nanos"), "old.a", []string{`"2300-01-01T00:00:00Z"`, "!out of range"}},
		{millis, logical("long", "local-timestamp-millis"), `old.a + duration("1h")`, []string{`"2024-05-17T09:30:00Z"`, `"2024-05-17T10:30:00"`}},
		{millis, logical("int", "date"), "old.a", []string{`"1969-05-17T00:00:00Z"`, `"1969-05-17"`, `"2024-05-17T09:30:00Z"`, "!not midnight"}},
		{millis, millis, "old.a", []string{"9223372036854775807", "9223372036854775807"}},
		{"long", millis, "timestamp(old.a)", []string{"60", `"1970-01-01T00:01:00Z"`}},
		{"long", millis, "old.a * 1000", []string{"60", `"1970-01-01T00:01:00Z"`}},
		{"string", logical("int", "time-millis"), "duration(old.a)", []string{`"90m"`, `"01:30:00"`, `"24h"`, "!cannot hold", `"1us"`, "!cannot hold"}},
		{"int", avroDuration, `{"days": old.a}`, []string{"2", `{"months":0,"days":2,"milliseconds":0}`, "-1", "!a.days"}},
		{"string", fixedUUID, "old.a", []string{`"00112233-4455-6677-8899-aabbccddeeff"`, `"00112233-4455-6677-8899-aabbccddeeff"`, `"x"`, "!not a UUID"}},
		{"string", `{"type":"fixed","name":"F","size":2}`, "bytes(old.a)", []string{`"ab"`, `"YWI="`, `"abc"`, "!3 bytes"}},
		{"bytes", "string", "string(old.a)", []string{`"YWI="`, `"ab"`, `"/w=="`, "!UTF-8"}},
		{"string", enumOf("A", "B"), "old.a.upperAscii()", []string{`"b"`, `"B"`, `"c"`, "!not a symbol"}},
		{enumOf("A", "B", "C"), enumOf("A", "B"), `old.a == "B" ? "A" : old.a`, []string{`"B"`, `"A"`, `"C"`, "!not a symbol"}},
		{optional(`"double"`), "double", "has(old.a) ? old.a : 0", []string{"1.5", "1.5", "null", "0"}},
		{optional(`"int"`), "int", "dyn(old.a)", []string{"1", "1", "null", "!int cannot hold null"}},
		{optional(`"int"`), optional(`"int"`), "old.a * 2", []string{"1", "2", "null", "!has()"}},
		{optional(`"int"`), optional(`"int"`), "old.a == null ? null : old.a * 2", []string{"1", "2", "null", "null"}},
		{"long", `[` + millis + `,"int"]`, "old.a + 0", []string{"1", "1", "3000000000", "!int cannot hold"}},
		{`["double","int"]`, "long", "old.a + 0", []string{"1.5", "!long cannot hold 1.5"}},
	} {
		var pairs []string
		for _, text := range c.pairs {
			part, isError := strings.CutPrefix(text, "!")
			if !isError {
				part = `{"a":` + text + `}`
			}
			pairs = append(pairs, part)
		}
		conversionCase{from: "a " + c.from, to: "a " + c.to, fields: "a = " + c.text}.check(t, pairs...)
	}
}

func TestProblemsAreFoundBeforeAnyValueIsConverted(t *testing.T) {
	spots := "a " + arrayOf(spotXY)
	for _, c := range []struct {
		conversionCase
		want string // each problem as "kind path: a part of the detail"
	}{
		{conversionCase{from: "a int; b int", to: "c int; d int", fields: "e = 1", drops: "f"},
			"unknown_field f; unknown_field e; unset_field c; unset_field d; unused_field a; unused_field b"},
		{conversionCase{from: "a int", to: "a int", fields: "a = 1"}, "unused_field a"},
		{conversionCase{from: "a long", to: "a int"}, "type_clash a"},
		{conversionCase{from: "a long", to: "a double"}, "type_clash a"},
		{conversionCase{from: "a bytes", to: "a string"}, "type_clash a"},
		{conversionCase{from: "a string", to: `a "int","default":0`}, "type_clash a"},
		{conversionCase{from: "a " + millis, to: "a " + micros}, "type_clash a"},
		{conversionCase{from: "a " + decimalOf(9, 2), to: "a " + decimalOf(9, 3)}, "type_clash a"},
		{conversionCase{from: `a "long","connect.name":"Milli"`, to: `a "long","connect.name":"Micro"`}, "type_clash a: attributes"},
		{conversionCase{from: "a " + enumOf("A", "B"), to: "a " + enumOf("A")}, "type_clash a: can be B"},
		{conversionCase{from: "a " + optional(`"int"`), to: "a int"}, "type_clash a: null"},

		{conversionCase{from: "a " + spotXY, to: "a " + spotX}, "unused_field a.y"},
		{conversionCase{from: "a " + mapOf(optional(spotXY)), to: "a " + mapOf(optional(spotX))}, "unused_field a{}.y"},
		{conversionCase{from: "a " + arrayOf(recordOf("P", "x int")), to: spots}, "unset_field a[].y"},
		{conversionCase{from: "a " + spotXY, to: "b " + spotX, fields: "b = old.a"}, "unused_field a.y"},
		{conversionCase{from: "a " + spotXY, to: "b " + arrayOf(spotX), fields: "b = [dyn(old.a)]"}, "unused_field a.y"},
		{conversionCase{from: "a " + spotXY, to: "x int", fields: "x = old.a.x"}, "unused_field a.y"},
		{conversionCase{from: "a " + spotXY, to: "x int", fields: `x = dyn(old)["a"].x`}, "unused_field a.y"},
		{conversionCase{from: "a " + optional(spotXY), to: "x int", fields: "x = has(old.a) ? old.a.x : 0"}, "unused_field a.y"},
		{conversionCase{from: spots, to: "x int", fields: "x = old.a[0].x"}, "unused_field a[].y"},
		{conversionCase{from: spots, to: "a " + arrayOf(`"int"`), fields: "a = (old.a + old.a).filter(s, true).map(old, old.x)"},
			"unused_field a[].y"},
		{conversionCase{from: "a " + mapOf(spotXY), to: "a " + mapOf(`"int"`), fields: "a = old.a.transformMap(k, s, s.x)"},
			"unused_field a{}.y"},
		{conversionCase{from: "a " + optional(spotXY) + "; n int", to: "a " + optional(spotXY), fields: "a.x = old.a.x + old.n"},
			"type_clash a.x: n would be lost"},
		{conversionCase{from: "n int", to: "a " + spotXY, fields: `a = {"x": old.n, "z": 1}`}, `unknown_field a: "z"; unset_field a.y`},
		{conversionCase{from: spots, to: spots, fields: `a = old.a.map(s, {"x": s.x + s.y})`}, "unset_field a[].y"},
		{conversionCase{from: spots, to: spots, fields: `a[].x = 1`}, "unknown_field a[].x: cannot reach into"},
		{conversionCase{to: "a " + spotX, fields: `a = {"x": 1}; a.x = 2`}, "invalid_expression a.x: keep only one"},
		{conversionCase{to: "a [" + spotX + "," + recordOf("Q", "x int") + "]", fields: `a = {"x": 1}`}, "type_clash a: they fit 2"},
		{conversionCase{
			from: "a " + spotXY + `; b "Spot"`, to: "c " + arrayOf(recordOf("P", "x int", `y "int","default":0`)),
			fields: "c = [old.a, old.b]", drops: "a.y",
		}, "type_clash c[]: drops differ"},

		{conversionCase{from: "a int", to: "b int", fields: "b = old.a +"}, "invalid_expression b: column 8"},
		{conversionCase{from: "a int", to: "b int", fields: "b = old.a + old.c"}, `invalid_expression b: no field "c"`},
		{conversionCase{to: "b int", fields: "b = TODO"}, "invalid_expression b: replace TODO"},
		{conversionCase{to: "b " + millis, fields: "b = now"}, "invalid_expression b: now"},
		{conversionCase{to: "b " + spotX, fields: `b = {"x": 1, "x": 2}`}, "invalid_expression b: twice"},
		{conversionCase{from: "a " + enumOf("A"), to: "b boolean", fields: `b = old.a == "a"`}, "invalid_expression b: no symbol"},
		{conversionCase{from: "a string", to: "b int", fields: "b = old.a"}, "type_clash b: string"},
		{conversionCase{from: "a string", to: "b " + arrayOf(`"int"`), fields: `b = old.a.split(",")`}, "type_clash b: string"},
		{conversionCase{from: "a " + arrayOf(`"string"`), to: "b " + arrayOf(`"int"`), fields: `b = old.a`}, "type_clash b[]: string"},
		{conversionCase{from: "a " + optional(`"int"`), to: "b int", fields: "b = old.a"}, "type_clash b: has(old.a)"},
		{conversionCase{from: "a " + optional(`"string"`), to: "b " + optional(`"int"`), fields: "b = has(old.a) ? old.a : null"},
			"type_clash b: string"},
		{conversionCase{from: "a boolean", to: "b int", fields: "b = old.a ? 1 : null"}, "type_clash b: null"},
		{conversionCase{from: "a boolean", to: "b " + enumOf("ON"), fields: `b = old.a ? "ON" : "OF"`}, "type_clash b: not a symbol"},
		{conversionCase{from: "a " + enumOf("A", "B"), to: "b " + enumOf("A"), fields: "b = old.a"}, "type_clash b: lacks B"},
		{conversionCase{to: "b int", fields: "b = 3000000000"}, "type_clash b: cannot hold 3000000000"},
		{conversionCase{to: "b " + decimalOf(30, 20), fields: "b = 0.12345678901234567891"}, "type_clash b: in quotes"},
		{conversionCase{from: "a double", to: "b long", fields: "b = old.a * 1000"}, "type_clash b: math.round"},
		{conversionCase{from: "a double", to: "b float", fields: "b = old.a"}, "type_clash b: float()"},
		{conversionCase{from: "a int", to: "b double", fields: "b = old.a * 9 / 5 + 32"}, "type_clash b: remainder"},
		{conversionCase{from: "a " + millis, to: "b long", fields: "b = old.a"}, "type_clash b: timestamp"},
	} {
		conv, problems := New().Conversion(c.spec())
		isWanted := func(p expression.Problem, want string) bool {
			place, detail, _ := strings.Cut(want, ": ")
			return string(p.Kind)+" "+p.Path == place && strings.Contains(p.Detail, detail)
		}
		if conv != nil || !slices.EqualFunc(problems, split(c.want), isWanted) {
			t.Errorf("%v:\n got %v\nwant %s", c.conversionCase, problems, c.want)
		}
	}
}

func TestAnExpressionNeverMovesAValueToALookalikeBranch(t *testing.T) {
	const (
		heat     = `{"type":"enum","name":"Heat","symbols":["LOW","HIGH"]}`
		charge   = `{"type":"enum","name":"Charge","symbols":["LOW","FULL"]}`
		door     = `{"type":"enum","name":"Door","symbols":["OPEN"]}`
		mac      = `{"type":"fixed","name":"Mac","size":1}`
		serial   = `{"type":"fixed","name":"Serial","size":1}`
		pair     = `{"type":"fixed","name":"Pair","size":2}`
		keepNull = "a = has(old.a) ? old.a : null"
	)
	convert := func(branches, fields string) conversionCase {
		return conversionCase{from: "a " + optional(branches), to: "a " + optional(branches), fields: fields}
	}
	for branches, want := range map[string]string{
		heat + "," + charge:                   "enum Charge, which an expression would turn into enum Heat",
		heat + `,"string"`:                    "turn into enum Heat",
		`"string",` + heat:                    "turn into string",
		mac + "," + serial:                    "turn into fixed Mac",
		logical("int", "date") + "," + millis: "turn into long (timestamp-millis)",
	} {
		_, problems := New().Conversion(convert(branches, keepNull).spec())
		if len(problems) != 1 || !strings.Contains(problems[0].Detail, want) {
			t.Errorf("%s: %v; want a problem with %q", branches, problems, want)
		}
	}

	convert(heat+","+charge, "").check(t, `{"a":{"Charge":"LOW"}}`, `{"a":{"Charge":"LOW"}}`)
	convert(heat+","+charge, "a = old.a").check(t, `{"a":{"Charge":"LOW"}}`, `{"a":{"Charge":"LOW"}}`)
	convert(heat+","+door, keepNull).check(t, `{"a":{"Door":"OPEN"}}`, `{"a":{"Door":"OPEN"}}`)
	convert(mac+","+pair, keepNull).check(t, `{"a":{"Pair":"AAA="}}`, `{"a":{"Pair":"AAA="}}`)
	convert(`"int","long"`, keepNull).check(t, `{"a":{"long":1}}`, `{"a":{"int":1}}`)
	convert(heat+`,"string"`, "a = has(old.a) ? string(old.a) : null").check(t,
		`{"a":{"string":"LOW"}}`, `{"a":{"Heat":"LOW"}}`)
}

func TestOnlyRecordsAreConverted(t *testing.T) {
	spec := expression.ConversionSpec{From: codec.MustParse(`"int"`), To: deviceSchema, Fields: map[string]string{"percent": "old"}}
	if _, problems := New().Conversion(spec); len(problems) != 1 || !strings.Contains(problems[0].Detail, "from a record") {
		t.Fatal(problems)
	}
}

func BenchmarkConversion(b *testing.B) {
	spec := conversionCase{
		from:   `litres int; label string; at ` + millis + `; spare int`,
		to:     `label string; at ` + millis + `; millilitres long`,
		fields: `millilitres = old.litres * 1000`, drops: "spare",
	}.spec()
	conv, problems := New().Conversion(spec)
	if problems != nil {
		b.Fatal(problems)
	}
	payload := inputOf(b, spec.From, `{"litres":250,"label":"Hall 7","at":"2024-05-17T09:30:00Z","spare":1}`).Payload
	b.ReportAllocs()
	for b.Loop() {
		if _, err := conv.Convert(payload); err != nil {
			b.Fatal(err)
		}
	}
}
