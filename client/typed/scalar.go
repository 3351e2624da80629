package typed

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/statestored/statestored/internal/avro/codec"
)

// A scalarRule says what must be checked in a value that holds no other. The zero rule
// checks nothing: the Go type and the schema's type have exactly the same values.
type scalarRule struct {
	// checkWrite, if not nil, refuses a Go value that the schema cannot hold.
	checkWrite func(reflect.Value) error

	// narrow says that goType holds only the stored numbers from min to max.
	narrow   bool
	min, max int64
	goType   reflect.Type
}

var (
	timeType            = reflect.TypeFor[time.Time]()
	durationType        = reflect.TypeFor[time.Duration]()
	ratType             = reflect.TypeFor[*big.Rat]()
	logicalDurationType = reflect.TypeFor[avro.LogicalDuration]()
	textMarshalerType   = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// scalarRuleFor returns the rule for keeping the schema's type n in the Go type t. If t
// cannot hold n, the error says which Go type can.
func scalarRuleFor(n *codec.Node, t reflect.Type) (scalarRule, error) {
	if n.Kind == codec.Union {
		return scalarRule{}, fmt.Errorf(
			"%s needs a pointer if it is null or one type, and else any or an avro.UnionConverter, not %s", n, t)
	}
	if rule, ok := logicalRule(n, t); ok {
		return rule, nil
	}
	if rule, ok := underlyingRule(n, t); ok && !hambaMisreads(n, t) {
		return rule, nil
	}
	return scalarRule{}, fmt.Errorf("%s needs %s, not %s", n, usualGoType(n), t)
}

// logicalRule returns the rule for a logical type in the Go type that is made for it.
func logicalRule(n *codec.Node, t reflect.Type) (rule scalarRule, ok bool) {
	switch codec.HambaLogical(n).Meaning {
	case codec.Date, codec.Timestamp, codec.LocalTimestamp:
		if t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) {
			return scalarRule{checkWrite: timeCheck(n.Logical)}, true
		}
	case codec.TimeOfDay:
		if t == durationType {
			return timeOfDayRule(n), true
		}
	case codec.Decimal:
		if t == ratType { // hamba/avro corrupts a big.Rat that is not behind a pointer of its own.
			return scalarRule{checkWrite: decimalCheck(n.Logical)}, true
		}
	case codec.Duration:
		return scalarRule{}, t.Kind() == reflect.Struct && t.ConvertibleTo(logicalDurationType)
	}
	return scalarRule{}, false
}

// hambaMisreads reports whether hamba/avro would convert a logical type wrongly in a Go
// type that fits its underlying type.
func hambaMisreads(n *codec.Node, t reflect.Type) bool {
	switch codec.HambaLogical(n).Meaning {
	case codec.Date, codec.Timestamp, codec.LocalTimestamp:
		return t == durationType
	case codec.TimeOfDay:
		return t.Kind() == reflect.Int64 // It takes every int64 here for nanoseconds.
	}
	return false
}

// underlyingRule returns the rule for n without regard to its logical type.
func underlyingRule(n *codec.Node, t reflect.Type) (rule scalarRule, ok bool) {
	kind := t.Kind()
	switch n.Kind {
	case codec.Int:
		return intRule(n, t)
	case codec.Long:
		return longRule(t)
	case codec.Boolean:
		ok = kind == reflect.Bool
	case codec.Float:
		ok = kind == reflect.Float32
	case codec.Double:
		ok = kind == reflect.Float64
	case codec.Bytes:
		ok = kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	case codec.Fixed:
		ok = kind == reflect.Array && t.Elem().Kind() == reflect.Uint8 && t.Len() == n.Size
	case codec.String, codec.Enum:
		ok = kind == reflect.String || marshalsText(n, t)
		if kind == reflect.Pointer {
			rule.checkWrite = checkNotNil // hamba/avro would write "" for nil.
		}
	}
	return rule, ok
}

// marshalsText reports whether hamba/avro converts t to and from text through its methods.
// For writing a string it looks only at t's own methods, and for an enum also at *t's.
func marshalsText(n *codec.Node, t reflect.Type) bool {
	ptr := reflect.PointerTo(t)
	writes := t.Implements(textMarshalerType) || (n.Kind == codec.Enum && ptr.Implements(textMarshalerType))
	reads := ptr.Implements(textUnmarshalerType) || (t.Kind() == reflect.Pointer && t.Implements(textUnmarshalerType))
	return writes && reads
}

// The Go types to suggest in an error.
var (
	goTypeByMeaning = map[codec.Meaning]string{
		codec.Date:           "time.Time",
		codec.Timestamp:      "time.Time",
		codec.LocalTimestamp: "time.Time",
		codec.TimeOfDay:      "time.Duration",
		codec.Decimal:        "*big.Rat (**big.Rat if it can be null)",
		codec.Duration:       "avro.LogicalDuration",
	}
	goTypeByKind = map[codec.Kind]string{
		codec.Null:    "any",
		codec.Boolean: "bool",
		codec.Int:     "int32 or int",
		codec.Long:    "int64",
		codec.Float:   "float32",
		codec.Double:  "float64",
		codec.Bytes:   "[]byte",
		codec.String:  "string",
		codec.Enum:    "string",
		codec.Fixed:   "a byte array of that size",
		codec.Record:  "a struct",
		codec.Array:   "a slice",
		codec.Map:     "a map with string keys",
	}
)

func usualGoType(n *codec.Node) string {
	return cmp.Or(goTypeByMeaning[codec.HambaLogical(n).Meaning], goTypeByKind[n.Kind])
}

var errNil = errors.New("it is nil, and the schema has no null here")

func checkNotNil(v reflect.Value) error {
	if v.IsNil() {
		return errNil
	}
	return nil
}

// intRule returns the rule for Avro's 32-bit int.
func intRule(n *codec.Node, t reflect.Type) (rule scalarRule, ok bool) {
	switch t.Kind() {
	case reflect.Int32:
		return scalarRule{}, true
	case reflect.Int:
		check := func(v reflect.Value) error { return checkInt32(n, v.Int(), v.Int()) }
		return scalarRule{checkWrite: check}, true
	case reflect.Int8, reflect.Int16:
		highest := int64(1)<<(t.Bits()-1) - 1
		return narrowRule(t, -highest-1, highest), true
	case reflect.Uint8, reflect.Uint16:
		return narrowRule(t, 0, int64(1)<<t.Bits()-1), true
	}
	return scalarRule{}, false
}

// longRule returns the rule for Avro's 64-bit long.
func longRule(t reflect.Type) (rule scalarRule, ok bool) {
	switch t.Kind() {
	case reflect.Int64, reflect.Int:
		return scalarRule{}, t.Bits() == 64
	case reflect.Uint32:
		return narrowRule(t, 0, math.MaxUint32), true
	}
	return scalarRule{}, false
}

func narrowRule(t reflect.Type, lowest, highest int64) scalarRule {
	return scalarRule{narrow: true, min: lowest, max: highest, goType: t}
}

// checkInt32 refuses a number that does not fit Avro's int. The error shows the Go
// value from which the number comes.
func checkInt32[T int64 | time.Duration](n *codec.Node, number int64, goValue T) error {
	if number < math.MinInt32 || number > math.MaxInt32 {
		return fmt.Errorf("%v is out of range for %s", goValue, n)
	}
	return nil
}

// timeOfDayRule returns the rule for a time.Duration. Its range is smaller than that of
// time-micros, which is a long, and larger than that of time-millis, which is an int.
func timeOfDayRule(n *codec.Node) scalarRule {
	if n.Kind == codec.Long {
		const maxMicros = math.MaxInt64 / int64(time.Microsecond)
		return narrowRule(durationType, -maxMicros, maxMicros)
	}
	return scalarRule{checkWrite: func(v reflect.Value) error {
		d := time.Duration(v.Int())
		return checkInt32(n, d.Milliseconds(), d)
	}}
}

// timeCheck returns the check of a time.Time. It lets a timestamp be cut to its unit, as
// anyone who passes time.Now() expects. It refuses a time that would be read back as
// another day or hour.
func timeCheck(logical codec.Logical) func(reflect.Value) error {
	maxSeconds := int64(math.MaxInt32) * secondsPerDay // of a date
	if logical.PerSecond > 0 {
		maxSeconds = math.MaxInt64/logical.PerSecond - 1
	}
	return func(v reflect.Value) error {
		t, _ := reflect.TypeAssert[time.Time](v.Convert(timeType))
		if t.Unix() > maxSeconds || t.Unix() < -maxSeconds {
			return fmt.Errorf("%v is out of range for %s", t, logical)
		}
		return checkWallClock(logical, t)
	}
}

const secondsPerDay = 24 * 60 * 60

// checkWallClock refuses a date or a local timestamp that would be read back as another day or hour.
func checkWallClock(logical codec.Logical, t time.Time) error {
	_, zoneOffset := t.Zone()
	switch {
	case logical.Meaning == codec.Date && (t.Unix()%secondsPerDay != 0 || t.Nanosecond() != 0):
		return fmt.Errorf("%v is no date; give midnight in UTC", t)
	case logical.Meaning == codec.LocalTimestamp && zoneOffset != 0:
		return fmt.Errorf("%v has a zone, and %s has none; give the wall-clock time as if it were UTC", t, logical)
	}
	return nil
}

// decimalCheck returns the check of a *big.Rat. It refuses more decimal places than the
// scale, which hamba/avro would round down. hamba/avro checks the precision itself.
func decimalCheck(logical codec.Logical) func(reflect.Value) error {
	return func(v reflect.Value) error {
		r, _ := reflect.TypeAssert[*big.Rat](v)
		if r == nil {
			return errNil
		}
		places, exact := r.FloatPrec()
		if !exact || places > logical.Scale {
			return fmt.Errorf("%s has more than the %d decimal places of %s; round it first",
				r.RatString(), logical.Scale, logical)
		}
		return nil
	}
}
