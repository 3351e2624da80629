package celexpr

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/testing/testkit"
)

const tenItems = "[0,1,2,3,4,5,6,7,8,9]"

// hostileConditions would each take very long, or very much memory, if nothing stopped them.
var hostileConditions = map[string]string{
	"long":               strings.Repeat("true && ", 1000) + "true",
	"deep":               strings.Repeat("(", 1000) + "true" + strings.Repeat(")", 1000),
	"deep lists":         strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + " == []",
	"many loops":         "[1]" + strings.Repeat(".map(x, x)", 20) + " == []",
	"nested loops":       strings.Repeat(tenItems+".all(x, ", 12) + "true" + strings.Repeat(")", 12),
	"error swallowed":    strings.Repeat(tenItems+".all(x, ", 12) + "true" + strings.Repeat(")", 12) + " || true",
	"growing string":     "[value.label]" + strings.Repeat(".map(x, x+x+x+x+x+x+x+x)", 12) + " == []",
	"growing list":       "[[1]]" + strings.Repeat(".map(x, x+x+x+x+x+x+x+x)", 12) + " == []",
	"shared lists":       "[1]" + strings.Repeat(".map(x, [x,x,x,x,x,x,x,x])", 13) + ".all(x, x == x)",
	"shared lists in in": "[1]" + strings.Repeat(".map(x, [x,x,x,x,x,x,x,x])", 13) + ".all(x, x in [x])",
	"replace":            "[value.label]" + strings.Repeat(".map(x, x.replace('', x))", 8) + " == []",
	"constant replace":   "'aaaaaaaaaa'" + strings.Repeat(".replace('a', 'aaaaaaaaaaaaaaaaaaaa')", 12) + " == ''",
	"join":               "[value.label]" + strings.Repeat(".map(x, x.split('').join(x))", 8) + " == []",
	"repeats":            "value.label.matches('(abcdefghij){1000}')",
	"long pattern":       "value.label.matches('" + strings.Repeat("a?", 1000) + "')",
	"growing decimal":    "[decimal('1e999')]" + strings.Repeat(".map(x, x / x * x / x * x)", 12) + " == []",
	"huge exponent":      "decimal('1e999999999') > 0",
	"growing map":        "[{'a': 1}]" + strings.Repeat(".map(m, "+tenItems+".transformMapEntry(i, x, m.transformMapEntry(k, v, {k + string(i): v})))", 5) + " == []",
	"two variables":      strings.Repeat(tenItems+".all(i, x, ", 12) + "true" + strings.Repeat(")", 12),
	"time zones":         strings.Repeat(tenItems+".all(x, ", 3) + "now.getHours('UTC') >= 0)))",
}

func TestHostileConditionsAreRefusedOrStopped(t *testing.T) {
	in := inputOf(t, deviceSchema, deviceJSON)
	for name, text := range hostileConditions {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			ok, err := holds(text, in)
			runtime.ReadMemStats(&after)
			if ok || !errors.Is(err, errcode.InvalidExpression) {
				t.Errorf("%v, %v", ok, err)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 {
				t.Errorf("it allocated %d bytes", allocated)
			}
		})
	}
}

// hostileConversions would each take very long to check or to run, or give a huge value.
func hostileConversions() map[string]expression.ConversionSpec {
	const tree = `left ["null","Tank_v%d"],"default":null; right ["null","Tank_v%[1]d"],"default":null`
	trees := func(text string) expression.ConversionSpec {
		return conversionCase{from: fmt.Sprintf(tree, 1), to: fmt.Sprintf(tree, 2), fields: "left = " + text, drops: "left"}.spec()
	}
	manyFields := func(count int, text string) expression.ConversionSpec {
		var c conversionCase
		for i := range count {
			c.to += fmt.Sprintf("; f%d boolean", i)
			c.fields += fmt.Sprintf("; f%d = %s", i, text)
		}
		return conversionCase{to: c.to[2:], fields: c.fields[2:]}.spec()
	}
	return map[string]expression.ConversionSpec{
		"many expressions": manyFields(maxFormulas+1, "true"),
		"much text":        manyFields(20, strings.Repeat(" ", 4000)+"true"),
		"one budget":       manyFields(100, strings.Repeat(tenItems+".all(x, ", 3)+"true)))"),
		"many paths":       trees("[old]" + strings.Repeat(".map(x, true ? (true ? x.left : x.right) : (true ? x.left.left : x.right.right))", 15) + "[0]"),
		"shared records":   trees("[null]" + strings.Repeat(`.map(x, {"left": {"left": x, "right": x}, "right": {"left": x, "right": x}})`, 9) + "[0]"),
		"large defaults": conversionCase{
			to:     "a " + arrayOf(arrayOf(arrayOf(recordOf("R", `s "string","default":"`+strings.Repeat("x", 500_000)+`"`)))),
			fields: "a = " + strings.Repeat(tenItems+".map(x, ", 3) + "{})))",
		}.spec(),
		"doubling schemas": {
			From: codec.MustParse(testkit.Doubling("A", 16)), To: codec.MustParse(strings.Replace(testkit.Doubling("A", 16), "L0", "Other", 2)),
		},
	}
}

func TestHostileConversionsAreRefusedOrStopped(t *testing.T) {
	for name, spec := range hostileConversions() {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			conv, problems := New().Conversion(spec)
			outcome := fmt.Sprint(problems)
			if problems == nil {
				_, err := conv.Convert(inputOf(t, spec.From, `{}`).Payload)
				outcome = fmt.Sprint(err)
			}
			runtime.ReadMemStats(&after)
			if !regexp.MustCompile("the limit is|too intricate|too much work").MatchString(outcome) {
				t.Errorf("%.300s", outcome)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 128<<20 {
				t.Errorf("it allocated %d bytes", allocated)
			}
		})
	}
}

// BenchmarkHostile measures how long it takes to refuse or to stop each hostile expression.
func BenchmarkHostile(b *testing.B) {
	in := inputOf(b, deviceSchema, deviceJSON)
	for name, text := range hostileConditions {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = holds(text, in)
			}
		})
	}
	b.Run("largest budget", func(b *testing.B) {
		schema := codec.MustParse(recordOf("R", "items "+arrayOf(`"int"`)))
		large := inputOf(b, schema, `{"items":[1`+strings.Repeat(",1", 100_000)+`]}`)
		for b.Loop() {
			_, _ = holds(`value.items.all(a, value.items.all(b, true))`, large)
		}
	})
	for name, spec := range hostileConversions() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if conv, _ := New().Conversion(spec); conv != nil {
					_, _ = conv.Convert(inputOf(b, spec.From, `{}`).Payload)
				}
			}
		})
	}
}

func TestKeysCannotDoubleATypeInEachLoop(t *testing.T) {
	text := "[1]" + strings.Repeat(".map(x, {{x: x}: x})", 11) + " == []"
	if _, err := holds(text, inputOf(t, deviceSchema, deviceJSON)); err == nil || !strings.Contains(err.Error(), "cannot be a key") {
		t.Fatal(err)
	}
}

func TestBudgetGrowsWithTheValue(t *testing.T) {
	schema := codec.MustParse(`{"type":"record","name":"R","fields":[
		{"name":"items","type":{"type":"array","items":"int"}},{"name":"last","type":"int"}]}`)
	in := inputOf(t, schema, `{"items":[1`+strings.Repeat(",1", 20_000)+`],"last":1}`)
	if ok, err := holds(`value.items.all(n, n > 0 && n < 9)`, in); !ok {
		t.Errorf("one pass over a long array: %v", err)
	}
	for _, text := range []string{
		`value.items.all(a, value.items.all(b, true))`,
		`value.items.all(n, value.last == 1)`, // Each round passes over the whole array to find the field.
	} {
		if _, err := holds(text, in); !errors.Is(err, errTooCostly) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzCondition(f *testing.F) {
	in := inputOf(f, deviceSchema, deviceJSON)
	for _, seed := range []string{
		`value.percent < 20`, `value.spots.exists(s, s.state in ["OK"])`, `value.debt * -0.5 > .1`, "\x1b[2J", `matches()`,
		`value.label.matches("a+")`, `value.either.x == ids["é"]`, `dyn(value).nope`, `dyn(value.debt).round(1) % 2 == 0`,
		`dyn(value.price) + "a" == 1`, `value.label.substring(9, 1) == ""`, `-dyn(value) == [dyn(null)][0]`,
	} {
		f.Add(seed, in.Payload)
	}
	compiler := New()
	f.Fuzz(func(t *testing.T, text string, payload []byte) {
		cond, err := compiler.Condition(text, scopeOf(deviceSchema))
		if err != nil {
			if !errors.Is(err, errcode.InvalidExpression) || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Fatalf("%q", err)
			}
			return
		}
		if deviceSchema.Validate(payload) != nil {
			return
		}
		input := *in
		input.Payload = payload
		// CEL turns a panic into an error with these words.
		if _, err := cond.Holds(&input); err != nil && strings.Contains(err.Error(), `failed: "internal error`) {
			t.Fatal(err)
		}
	})
}
