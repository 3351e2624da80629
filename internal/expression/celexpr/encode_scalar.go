package celexpr

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
)

// An affinity says how well an Avro type suits the values of a CEL type. A union's best branch is tried first.
type affinity int

const (
	unsuited    affinity = iota
	countOfTime          // an int for a date or time, as a count of its unit
	convertible          // a number for another type of number, which must hold it exactly; or a string for bytes
	narrower             // a double for a float, or a timestamp for a date or a local timestamp
	sameType
)

func affinityOf(t ref.Type, n *codec.Node) affinity {
	if n.Kind == codec.Record || n.Elem != nil || isDuration(n) {
		return unsuited
	}
	own := celType(n)
	given, _ := t.(*types.Type)
	isNarrow := n.Kind == codec.Float || n.Logical.Meaning == codec.Date || n.Logical.Meaning == codec.LocalTimestamp
	switch {
	case own.TypeName() == t.TypeName() && isNarrow:
		return narrower
	case own.TypeName() == t.TypeName():
		return sameType
	case given != nil && isNumberType(given) && isNumberType(own):
		return convertible
	case t.TypeName() == types.StringType.TypeName() && n.Kind == codec.Bytes && own == types.BytesType:
		return convertible
	case t.TypeName() == types.IntType.TypeName() && isInteger(n):
		return countOfTime
	}
	return unsuited
}

// choicesFor returns the positions of those of n's choices that suit a scalar of a CEL type, the best first.
func choicesFor(t ref.Type, n *codec.Node) []int {
	choices := n.Choices()
	var positions []int
	for position, choice := range choices {
		if affinityOf(t, choice) != unsuited {
			positions = append(positions, position)
		}
	}
	slices.SortStableFunc(positions, func(a, b int) int {
		return cmp.Compare(affinityOf(t, choices[b]), affinityOf(t, choices[a]))
	})
	return positions
}

func isInteger(n *codec.Node) bool  { return n.Kind == codec.Int || n.Kind == codec.Long }
func isDuration(n *codec.Node) bool { return n.Logical.Meaning == codec.Duration }

// scalar writes a value that holds no others, as the best of n's choices that can hold it.
func (e *encoder) scalar(v ref.Val, n *codec.Node) error {
	size := len(e.out)
	var firstErr error
	for _, position := range choicesFor(v.Type(), n) {
		// An int that is too large for a union's int must not turn into a time.
		if firstErr != nil && affinityOf(v.Type(), n.Choices()[position]) == countOfTime {
			break
		}
		if !e.meter.spendOn(v) {
			return errTooCostly
		}
		chosen := e.choose(n, position)
		out, err := e.appendScalar(e.out, v, chosen)
		if err == nil {
			e.out = out
			return e.payFor(size + sizeOf(v)) // The content of a string is paid for above.
		}
		e.out = e.out[:size]
		firstErr = cmp.Or(firstErr, err)
	}
	if firstErr != nil {
		return firstErr
	}
	return cannotHold(n, describeType(v.Type().TypeName()))
}

// appendScalar appends v as a value of n, which suits v's type.
func (e *encoder) appendScalar(dst []byte, v ref.Val, n *codec.Node) ([]byte, error) {
	switch v := v.(type) {
	case types.Null:
		return dst, nil
	case types.Bool:
		if v {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case types.String:
		if n.Kind == codec.String || n.Kind == codec.Bytes {
			return codec.AppendBytes(dst, string(v)), nil
		}
		return n.AppendFromPlainJSON(dst, jsontext.AppendString(nil, []byte(v))) // an enum, or a UUID in a fixed
	case types.Bytes:
		if n.Kind == codec.Bytes {
			return codec.AppendBytes(dst, []byte(v)), nil
		}
		if len(v) != n.Size {
			return nil, cannotHold(n, strconv.Itoa(len(v))+" bytes")
		}
		return append(dst, v...), nil
	case types.Timestamp:
		return appendTimestamp(dst, v.UTC(), n)
	case types.Duration:
		return appendTimeOfDay(dst, v.Duration, n)
	}

	switch {
	case isInteger(n):
		return appendInteger(dst, v, n)
	case n.Kind == codec.Float || n.Kind == codec.Double:
		return e.appendFloat(dst, v, n)
	}
	text := toDecimal(v).ConvertToType(types.StringType)
	if err, failed := text.(*types.Err); failed {
		return nil, err
	}
	return n.AppendFromPlainJSON(dst, []byte(text.(types.String)))
}

// describeNumber writes a number for a message.
func describeNumber(v ref.Val) string {
	if d, isDecimal := v.(decimal); isDecimal {
		if places, isExact := d.rat.FloatPrec(); isExact {
			return fmt.Sprintf("%.60s", d.rat.FloatString(places))
		}
		return fmt.Sprintf("%.60s…", d.rat.FloatString(20))
	}
	return fmt.Sprint(v.Value())
}

func appendInteger(dst []byte, number ref.Val, n *codec.Node) ([]byte, error) {
	whole, isInt := number.ConvertToType(types.IntType).(types.Int)
	if x, isDouble := number.(types.Double); isDouble && float64(x) != math.Trunc(float64(x)) {
		isInt = false
	}
	if !isInt || (n.Kind == codec.Int && whole != types.Int(int32(whole))) {
		return nil, cannotHold(n, describeNumber(number))
	}
	return codec.AppendLong(dst, int64(whole)), nil
}

func (e *encoder) appendFloat(dst []byte, number ref.Val, n *codec.Node) ([]byte, error) {
	x, isExact := exactDouble(number)
	if !isExact {
		return nil, fmt.Errorf("%w; round it with %s()", cannotHold(n, describeNumber(number)+" exactly"), n.Kind)
	}
	if n.Kind == codec.Double {
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(x)), nil
	}

	nearest, err := nearestFloat(x)
	if err != nil {
		return nil, err
	}
	_, isDouble := number.(types.Double)
	_, isInt := number.(types.Int)
	// A double or a decimal counts as it is written: a float holds 0.1, although no float is exactly one tenth.
	isWrittenAlike := !isInt && float64(widen(nearest)) == x
	isHeld := float64(nearest) == x || math.IsNaN(x) || isWrittenAlike
	mayRound := isDouble && e.roundsToFloat
	if !isHeld && !mayRound {
		return nil, fmt.Errorf("%w; round it with float()", cannotHold(n, describeNumber(number)+" exactly"))
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(nearest)), nil
}

// exactDouble returns the double for a number, and whether the number can be had back from that double.
func exactDouble(number ref.Val) (x float64, isExact bool) {
	nearest, isDouble := number.ConvertToType(types.DoubleType).(types.Double)
	switch number := number.(type) {
	case types.Double:
		return float64(number), true
	case types.Int:
		return float64(nearest), fitsDouble(number)
	}
	return float64(nearest), isDouble && compare(toDecimal(number), nearest) == types.IntZero
}

// nearestFloat refuses a number that would round to infinity, or to zero although it is not zero.
func nearestFloat(x float64) (float32, error) {
	nearest := float32(x)
	overflows := math.IsInf(float64(nearest), 0) && !math.IsInf(x, 0)
	if overflows || (nearest == 0 && x != 0) {
		return 0, fmt.Errorf("%g is out of range for float", x)
	}
	return nearest, nil
}

// toFloat is the function float. It rounds a number to the nearest float, and returns that as a double.
func toFloat(m *meter, args operands) ref.Val {
	m.spendOn(args[0])
	x, isDouble := args[0].ConvertToType(types.DoubleType).(types.Double)
	if !isDouble {
		return types.NewErr("float takes a number within the range of a float")
	}
	nearest, err := nearestFloat(float64(x))
	if err != nil {
		return types.WrapErr(err)
	}
	return widen(nearest)
}

func appendTimestamp(dst []byte, t time.Time, n *codec.Node) ([]byte, error) {
	layout := time.RFC3339Nano
	switch n.Logical.Meaning {
	case codec.LocalTimestamp:
		layout = "2006-01-02T15:04:05.999999999"
	case codec.Date:
		if t.Unix()%secondsPerDay != 0 || t.Nanosecond() != 0 {
			return nil, cannotHold(n, t.Format(layout)+", which is not midnight in UTC")
		}
		layout = time.DateOnly
	}
	return n.AppendFromPlainJSON(dst, []byte(`"`+t.Format(layout)+`"`))
}

func appendTimeOfDay(dst []byte, sinceMidnight time.Duration, n *codec.Node) ([]byte, error) {
	unit := time.Second / time.Duration(n.Logical.PerSecond)
	if sinceMidnight < 0 || sinceMidnight >= secondsPerDay*time.Second || sinceMidnight%unit != 0 {
		return nil, cannotHold(n, sinceMidnight.String())
	}
	return codec.AppendLong(dst, int64(sinceMidnight/unit)), nil
}

// durationParts are the numbers in an Avro duration, in order.
var durationParts = []string{"months", "days", "milliseconds"}

// durationPart is the type that each of durationParts is checked against before there is a value.
var durationPart = &codec.Node{Kind: codec.Long}

// duration writes an Avro duration. A part that is left out is 0.
func (e *encoder) duration(parts traits.Mapper) error {
	for _, name := range durationParts {
		part, isGiven := parts.Find(types.String(name))
		count, isInt := part.(types.Int)
		if isGiven && (!isInt || count < 0 || count > math.MaxUint32) {
			return at("."+name, errors.New("it must be an int from 0 to 4294967295"))
		}
		e.out = binary.LittleEndian.AppendUint32(e.out, uint32(count))
	}
	return nil
}
