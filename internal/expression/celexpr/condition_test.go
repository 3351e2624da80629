package celexpr

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/topicpath"
)

var deviceSchema = codec.MustParse(`{"type":"record","name":"fleet.Device","fields":[
	{"name":"label","type":"string"},
	{"name":"on","type":"boolean"},
	{"name":"percent","type":"int"},
	{"name":"big","type":"long"},
	{"name":"celsius","type":"double"},
	{"name":"ratio","type":"float"},
	{"name":"state","type":{"type":"enum","name":"State","symbols":["OK","LOW"]}},
	{"name":"floor","type":["null","int"]},
	{"name":"note","type":["null","string"]},
	{"name":"spot","type":["null",{"type":"record","name":"Spot","fields":[
		{"name":"x","type":"double"},{"name":"state","type":"State"}]}]},
	{"name":"spots","type":{"type":"array","items":"Spot"}},
	{"name":"spare","type":["null",{"type":"array","items":"int"}]},
	{"name":"states","type":{"type":"array","items":"State"}},
	{"name":"tags","type":{"type":"map","values":"string"}},
	{"name":"either","type":["int","string","Spot"]},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"alarm","type":{"type":"int","logicalType":"time-millis"}},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
	{"name":"debt","type":{"type":"bytes","logicalType":"big-decimal"}},
	{"name":"id","type":{"type":"fixed","name":"Id","size":16,"logicalType":"uuid"}},
	{"name":"lease","type":{"type":"fixed","name":"Lease","size":12,"logicalType":"duration"}},
	{"name":"raw","type":"bytes"},
	{"name":"in","type":"int"}]}`)

const deviceJSON = `{"label":"Hall 7","on":true,"percent":15,"big":9007199254740993,"celsius":90,"ratio":0.1,
	"state":"LOW","floor":null,"note":"hi","spot":null,"spots":[{"x":1,"state":"OK"},{"x":2.5,"state":"LOW"}],
	"spare":null,"states":["OK"],"tags":{"team":"a"},"either":"text","at":"1969-12-31T23:59:59.000001Z",
	"day":"2024-05-17","alarm":"09:30:00","price":12345678901234567890.10,"debt":-0.3,
	"id":"00112233-4455-6677-8899-aabbccddeeff","lease":{"months":1,"days":2,"milliseconds":3},"raw":"AQI=","in":4}`

func inputOf(t testing.TB, schema *codec.Schema, json string) *expression.Input {
	t.Helper()
	payload, err := schema.FromJSON([]byte(json), codec.PlainJSON, 16<<20)
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	return &expression.Input{
		Schema: schema, Payload: payload, Topic: topicpath.MustParse("Site.berlin.Sensor.7.Device"), Producer: "sensor-7",
		ProducedAt: noon, StoredAt: noon.Add(time.Second), Now: noon.Add(2 * time.Hour),
	}
}

func scopeOf(schemas ...*codec.Schema) expression.Scope {
	return expression.Scope{Schemas: schemas, HasNow: true}
}

func holds(text string, in *expression.Input) (bool, error) {
	cond, err := New().Condition(text, scopeOf(in.Schema))
	if err != nil {
		return false, err
	}
	return cond.Holds(in)
}

func TestConditionsThatHold(t *testing.T) {
	in := inputOf(t, deviceSchema, deviceJSON)
	for _, text := range []string{
		`value.on && value.percent < 20 && value.label == "Hall 7"`, "value.`in` == 4", `value.raw == b"\x01\x02"`,
		`value.celsius == 90`, `90 == value.celsius`, `value.celsius != 91`, `value.celsius >= 90`,
		`value.celsius in [89, 90]`, `value.celsius * 2 == 180`, `100 - value.celsius == 10`, `value.percent < 15.5`,
		`value.percent / 2 == 7`, `value.percent / 2.0 == 7.5`, `value.ratio == 0.1`, `value.big != 9007199254740992`,
		`value.state == "LOW"`, `value.state in ["LOW", "OK"]`, `"OK" in value.states`,
		`value.floor == null`, `!has(value.floor)`, `has(value.note)`, `value.note != null`, `value.spare == null`,
		`value.floor != 3`, `value.floor > 2 || value.on`, `!has(value.spot.x)`, `(value.on ? null : 1) == null`,
		`value.spots.exists(s, s.x > 2 && s.state == "LOW")`, `value.spots[1].x == 2.5`, `size(value.spots) == 2`,
		`value.spots[value.percent - 15] != value.spots[1]`, `value.spots == value.spots`,
		`value.spots.map(s, s.x) == [1, 2.5]`, `value.spots.filter(s, s.x > 1)[0].x == 2.5`,
		`value.spots.exists_one(value, value.x == 1)`, `value.spots.all(s, value.states.exists(u, u == "OK"))`,
		`value.tags.team == "a"`, `value.tags["team"] == "a"`, `"team" in value.tags`, `!has(value.tags.other)`,
		`value.tags == {"team": "a"}`, `{value.label: 1}[value.label] == 1`, `value.tags.all(k, k == "team")`,
		`value.either == "text"`, `type(value.either) == string`, `value.either != 5`,
		`value.at == timestamp("1969-12-31T23:59:59.000001Z")`, `value.day.getFullYear() == 2024`,
		`value.alarm == duration("9h30m")`, `value.lease.days == 2`, `value.id.startsWith("00112233-4455-")`,
		`value.price == decimal("12345678901234567890.1")`, `value.price != decimal("12345678901234567890.11")`,
		`value.debt == -0.3`, `-0.3 == value.debt`, `value.debt + 0.1 + 0.2 == 0`, `-value.debt > 0`, `0 > value.debt`,
		`value.debt / 7 * 7 == value.debt`, `string((value.debt / 7).round(3)) == "-0.043"`, `int(value.debt * 10) == -3`,
		`double(value.debt) == -0.3`, `value.debt in [1, -0.3]`,
		`topic == "Site.berlin.Sensor.7.Device"`, `ids.Site == "berlin" && producer == "sensor-" + ids["Sensor"]`,
		`stored_at > produced_at`, `now - stored_at > duration("1h")`, `now.getHours("+01:00") == 15`,
		`value.label.matches("^Hall [0-9]+$")`, `matches(value.label, "7")`, `{value.label.matches("7"): 1}[true] == 1`,
		`value.label.lowerAscii().split(" ") == ["hall", "7"]`, `["a", value.note].join("-") == "a-hi"`,
		`math.abs(-2) == 2 && math.sign(-2) == -1 && math.least(1, 2) == 1 && math.isFinite(value.celsius)`,
		`math.floor(1.5) + math.ceil(1.5) + math.trunc(1.5) == 4 && !math.isNaN(1.5) && !math.isInf(1.5)`,
		`value.label.trim().charAt(0) == "H" && value.label.lastIndexOf("l") == 3 && bool("true")`,
		`float(0.123456789012) == 0.12345679`, `value.spots.all(i, s, i < s.x)`, `{"b": 1, "c": 1, "a": 1}.map(k, k) == ["a", "b", "c"]`,
		`value.label.replace("l", "x", 1) == "Haxl 7"`, `math.round(value.spots[1].x) == 3`, `math.greatest(1, 2, value.percent) == 15`,
	} {
		if ok, err := holds(text, in); !ok || err != nil {
			t.Errorf("%s: %v, %v", text, ok, err)
		}
		if ok, err := holds("!("+text+")", in); ok || err != nil {
			t.Errorf("the opposite of %s: %v, %v", text, ok, err)
		}
	}
}

func TestNumbersOfDifferentTypesCompareExactly(t *testing.T) {
	in := inputOf(t, deviceSchema, deviceJSON)
	for _, text := range []string{
		`value.big != 9007199254740992.0`, `value.big > 9007199254740992.0`, `9007199254740992.0 < value.big`,
		`value.big - 1 == 9007199254740992.0`, `!(value.big in [9007199254740992.0])`, `-value.big < -9007199254740992.0`,
		`9223372036854775807 < 9223372036854775808.0`, `-9223372036854775808 == -9223372036854775808.0`,
		`value.big > double("-Infinity")`, `value.big != double("NaN")`, `0 == -0.0`,
		`value.price < double("Infinity")`, `double("-Infinity") < value.debt`, `value.price != double("NaN")`,
	} {
		if ok, err := holds(text, in); !ok || err != nil {
			t.Errorf("%s: %v, %v", text, ok, err)
		}
	}
}

func TestFunctionsOfADoubleTakeTheIntOfAUnion(t *testing.T) {
	schema := codec.MustParse(recordOf("Reading", `n ["long","double"]`))
	const text = `math.isFinite(value.n) && !math.isNaN(value.n) && !math.isInf(value.n) &&
		[math.round(value.n), math.floor(value.n), math.ceil(value.n), math.trunc(value.n)].all(n, n == value.n)`
	for _, json := range []string{`{"n":{"long":9007199254740993}}`, `{"n":{"double":2}}`} {
		if ok, err := holds(text, inputOf(t, schema, json)); !ok || err != nil {
			t.Errorf("%s: %v, %v", json, ok, err)
		}
	}
}

func TestNullMakesAConditionAndItsOppositeFalse(t *testing.T) {
	in := inputOf(t, deviceSchema, deviceJSON)
	for _, text := range []string{
		`value.floor > 2`, `value.floor + 1 == 2`, `value.spot.x == 1`, `size(value.spare) == 0`,
		`value.spare.all(n, n > 0)`, `1 in value.spare`, `value.either > 5`,
	} {
		for _, text := range []string{text, "!(" + text + ")"} {
			if ok, err := holds(text, in); ok || err != nil {
				t.Errorf("%s: %v, %v", text, ok, err)
			}
		}
	}
}

// Otherwise a delete where value.state != "OK" would take the values of every other type.
func TestAFieldThatTheSchemaLacksIsNeitherEqualNorUnequal(t *testing.T) {
	other := inputOf(t, codec.MustParse(`{"type":"record","name":"Other","fields":[]}`), `{}`)
	for text, want := range map[string]bool{
		`value.state != "OK"`: false, `!(value.state in ["OK"])`: false, `value.floor == null`: false,
		`!has(value.floor)`: true,
	} {
		condition, err := New().Condition(text, scopeOf(deviceSchema, other.Schema))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := condition.Holds(other); got != want || err != nil {
			t.Errorf("%s: %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestConditionsWithoutAnAnswer(t *testing.T) {
	in := inputOf(t, deviceSchema, deviceJSON)
	for text, want := range map[string]string{
		`1 / (value.percent - 15) == 1`:    "division by zero",
		`value.debt / 0 == 1`:              "division by zero",
		`value.big * value.big > 0`:        "overflow",
		`value.big * 1.0 > 0`:              "no double is exactly",
		`int(value.debt) == 0`:             "round it first",
		`string(value.debt / 7) == ""`:     "round it first",
		`value.tags.other == "a"`:          "no such key",
		`decimal(value.label) == 1`:        "not a decimal",
		`value.spots[value.percent].x > 0`: "out of bounds",
	} {
		ok, err := holds(text, in)
		if ok || err == nil || errors.Is(err, errcode.InvalidExpression) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, %v; want an error with %q", text, ok, err, want)
		}
	}
}

func TestMistakesAreRefusedWithTheirColumn(t *testing.T) {
	for text, want := range map[string]string{
		``:                                        "empty",
		`value.percent <`:                         "column 16",
		`value.percnt < 20`:                       `column 6: record fleet.Device has no field "percnt"; it has label, on,`,
		"value.on &&\n  value.nope":               "line 2, column 8",
		`"é" == "é" && value.nope`:                "column 20",
		`has(value.nope)`:                         `no field "nope"`,
		`value.spot.y > 1`:                        `column 11: record fleet.Spot has no field "y"`,
		`value.spots.all(s, s.y > 1)`:             `no field "y"`,
		`value.spots.filter(s, true)[0].y > 1`:    `no field "y"`,
		`value.either.y > 1`:                      `no field "y"`,
		`value.state == "LOWW"`:                   `column 16: enum fleet.State has no symbol "LOWW"; it has OK, LOW`,
		`"low" != value.state`:                    `column 1: enum fleet.State has no symbol`,
		`value.state in ["OK", "BAD"]`:            `column 23: enum fleet.State has no symbol "BAD"`,
		`"BAD" in value.states`:                   `no symbol "BAD"`,
		`value.spots.all(s, s.state == "BAD")`:    `no symbol "BAD"`,
		`value.spots.all(i, s, s.state == "BAD")`: `no symbol "BAD"`,
		`value.spots[0].state == "BAD"`:           `no symbol "BAD"`,
		`value.state > "LOW"`:                     "no order",
		`value.percent == "15"`:                   "column 15: the types clash",
		`value.percent > "15"`:                    "column 15: the types clash",
		`value.percent in ["a"]`:                  "the types clash",
		`1 in value.tags`:                         "the types clash",
		`"a" in value.label`:                      "takes a list or a map",
		`value.either == true`:                    "the types clash",
		`value.at == 5`:                           "clash: timestamp is never equal to int",
		`value.größe == 5`:                        `dyn(value)["größe"]`,
		`value.at > "2024-01-01"`:                 "the types clash",
		`value.at > timestamp("yesterday")`:       "column 21",
		`value.percent`:                           "must be true or false",
		`percent < 20`:                            "column 1: there is no variable or function 'percent'",
		`value.price > 12345678901234567890.1`:    "decimal('12345678901234567890.1')",
		`value.label.matches("(")`:                "column 21",
		`value.label.matches(value.label)`:        "in quotes",
		`google.protobuf.Empty{} == null`:         "as a map",
	} {
		_, err := New().Condition(text, scopeOf(deviceSchema))
		if !errors.Is(err, errcode.InvalidExpression) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want an error with %q", text, err, want)
		}
	}
}

func TestNowNeedsItsScope(t *testing.T) {
	const text = `now > stored_at`
	compiler := New()
	if _, err := compiler.Condition(text, scopeOf()); err != nil {
		t.Fatal(err)
	}
	if _, err := compiler.Condition(text, expression.Scope{}); err == nil || !strings.Contains(err.Error(), "can use now") {
		t.Fatal(err)
	}
}

func TestSeveralSchemasAtOnce(t *testing.T) {
	door := inputOf(t, codec.MustParse(`{"type":"record","name":"Door","fields":[{"name":"open","type":"boolean"},
		{"name":"label","type":"int"},{"name":"state","type":{"type":"enum","name":"S","symbols":["AJAR"]}}]}`),
		`{"open":true,"label":3,"state":"AJAR"}`)
	device := inputOf(t, deviceSchema, deviceJSON)
	compiler := New()
	for text, want := range map[string]string{
		`value.open`:                       "false true",
		`!(value.percent > 20)`:            "true false",
		`value.open || value.percent < 20`: "true true",
		`has(value.open)`:                  "false true",
		`value.label == 3`:                 "false true",
		`value.state in ["AJAR", "LOW"]`:   "true true",
		`value.open || value.nope`:         `no field "nope"`,
		`value.state == "SHUT"`:            `no symbol "SHUT"`,
		`value.percent == "x"`:             "the types clash",
		`value.spot.nope == 1`:             `no field "nope"`,
	} {
		cond, err := compiler.Condition(text, scopeOf(device.Schema, door.Schema))
		got := fmt.Sprint(err)
		if err == nil {
			first, firstErr := cond.Holds(device)
			second, secondErr := cond.Holds(door)
			if err := errors.Join(firstErr, secondErr); err != nil {
				t.Errorf("%s: %v", text, err)
			}
			got = fmt.Sprint(first, second)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s; want %s", text, got, want)
		}
	}
	if _, err := compiler.Condition(`value.open`, scopeOf(device.Schema)); err == nil {
		t.Error("a cached condition was not checked against its new scope")
	}
}

func TestConditionServesLaterSchemasConcurrently(t *testing.T) {
	schemaWith := func(fields string) *codec.Schema {
		return codec.MustParse(`{"type":"record","name":"R","fields":[` + fields + `{"name":"n","type":"int"}]}`)
	}
	cond, err := New().Condition(`[1, 2].exists(i, value.n == i)`, scopeOf(schemaWith("")))
	if err != nil {
		t.Fatal(err)
	}
	later := inputOf(t, schemaWith(`{"name":"before","type":"string"},`), `{"before":"x","n":2}`)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if ok, err := cond.Holds(later); !ok || err != nil {
				t.Error(ok, err)
			}
		})
	}
	group.Wait()
}

func TestCacheOfConditionsIsBounded(t *testing.T) {
	compiler := New()
	compile := func(n int) expression.Condition {
		cond, err := compiler.Condition(fmt.Sprint("value.percent < ", n), scopeOf(deviceSchema))
		if err != nil {
			t.Fatal(err)
		}
		return cond
	}
	first := compile(0)
	if compile(0) != first {
		t.Error("the condition was compiled again")
	}
	for n := range maxCachedConditions {
		compile(n + 1)
	}
	if compile(0) == first {
		t.Error("the oldest condition is still kept")
	}
}

func BenchmarkCondition(b *testing.B) {
	in := inputOf(b, deviceSchema, deviceJSON)
	for _, c := range []struct{ name, text string }{
		{"third_field", `value.percent < 20`},
		{"enum", `value.state == "LOW"`},
		{"last_of_24_fields", "value.`in` == 4"},
	} {
		b.Run(c.name, func(b *testing.B) {
			cond, err := New().Condition(c.text, scopeOf(deviceSchema))
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if ok, err := cond.Holds(in); !ok {
					b.Fatal(err)
				}
			}
		})
	}
}
