package celexpr

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// A decimal is an exact number. It is kept as a fraction, so that even division rounds nothing. It never changes.
type decimal struct{ rat *big.Rat }

var decimalType = types.NewOpaqueType("decimal")

const (
	// maxDecimalDigits bounds a decimal's scale, and the digits of its numerator and of its denominator.
	maxDecimalDigits = 1000
	maxDecimalBits   = maxDecimalDigits*10/3 + 1
)

func newDecimal(rat *big.Rat) ref.Val {
	if max(rat.Num().BitLen(), rat.Denom().BitLen()) > maxDecimalBits {
		return decimalTooLong()
	}
	return decimal{rat}
}

func decimalTooLong() ref.Val {
	return types.NewErr("a decimal has more than %d digits", maxDecimalDigits)
}

// cost is what one operation on d takes from a meter.
func (d decimal) cost() int { return 50 + d.rat.Num().BitLen() + d.rat.Denom().BitLen() }

func powerOfTen(exponent int64) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(exponent), nil)
}

// readDecimal reads the content of a decimal or big-decimal.
func readDecimal(l codec.Logical, content []byte) ref.Val {
	scale := int64(l.Scale)
	if l.Meaning == codec.BigDecimal {
		var ok bool
		content, scale, ok = codec.SplitBigDecimal(content)
		if !ok {
			return types.NewErr("a big-decimal is malformed")
		}
	}
	if len(content) > maxDecimalDigits || max(scale, -scale) > maxDecimalDigits {
		return decimalTooLong()
	}
	unscaled := codec.FromTwosComplement(content)
	if scale < 0 {
		return newDecimal(new(big.Rat).SetInt(unscaled.Mul(unscaled, powerOfTen(-scale))))
	}
	return newDecimal(new(big.Rat).SetFrac(unscaled, powerOfTen(scale)))
}

var decimalText = regexp.MustCompile(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$`)

// toDecimal converts a number, or the text of one. A double counts as it is written: 0.1 is one tenth.
func toDecimal(v ref.Val) ref.Val {
	switch v := v.(type) {
	case decimal:
		return v
	case types.Int:
		return decimal{new(big.Rat).SetInt64(int64(v))}
	case types.Uint:
		return decimal{new(big.Rat).SetUint64(uint64(v))}
	case types.Double:
		return toDecimal(types.String(strconv.FormatFloat(float64(v), 'g', -1, 64)))
	case types.String:
		if len(v) > 2*maxDecimalDigits {
			return decimalTooLong()
		}
		if !decimalText.MatchString(string(v)) {
			return types.NewErr("%s is not a decimal", errcode.Quote(string(v)))
		}
		rat, _ := new(big.Rat).SetString(string(v)) // It reads all that decimalText matches.
		return newDecimal(rat)
	}
	return types.NewErr("a %s is not a decimal", v.Type().TypeName())
}

// withDecimals converts two numbers to decimals, and passes them to do.
func withDecimals(a, b ref.Val, do func(x, y *big.Rat) ref.Val) ref.Val {
	var rats [2]*big.Rat
	for i, number := range [...]ref.Val{a, b} {
		converted := toDecimal(number)
		d, ok := converted.(decimal)
		if !ok {
			return converted
		}
		rats[i] = d.rat
	}
	return do(rats[0], rats[1])
}

// decimalArithmetic computes one of + - * and /.
func decimalArithmetic(operator string, x, y *big.Rat) ref.Val {
	result := new(big.Rat)
	switch operator {
	case operators.Add:
		result.Add(x, y)
	case operators.Subtract:
		result.Sub(x, y)
	case operators.Multiply:
		result.Mul(x, y)
	default:
		if y.Sign() == 0 {
			return types.NewErr("division by zero")
		}
		result.Quo(x, y)
	}
	return newDecimal(result)
}

// round rounds to a number of decimal places, and a half away from zero.
func (d decimal) round(places types.Int) ref.Val {
	if places < 0 || places > maxDecimalDigits {
		return types.NewErr("round takes 0 to %d places, not %d", maxDecimalDigits, places)
	}
	return toDecimal(types.String(d.rat.FloatString(int(places))))
}

// ConvertToType refuses an int or a string that would not be exact. A double is the nearest one.
func (d decimal) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.DoubleType:
		nearest, _ := d.rat.Float64()
		if math.IsInf(nearest, 0) {
			return types.NewErr("the decimal is too large for a double")
		}
		return types.Double(nearest)
	case types.IntType:
		if !d.rat.IsInt() || !d.rat.Num().IsInt64() {
			return types.NewErr("the decimal is not a whole number of 64 bits; round it first, with round(0)")
		}
		return types.Int(d.rat.Num().Int64())
	case types.StringType:
		places, isExact := d.rat.FloatPrec()
		if !isExact {
			return types.NewErr("the decimal has endless digits; round it first, as with round(2)")
		}
		return types.String(d.rat.FloatString(places))
	}
	return convertToType(d, to)
}

// These methods implement the rest of ref.Val.

func (d decimal) Type() ref.Type { return decimalType }
func (d decimal) Value() any     { return d.rat }

func (d decimal) Equal(other ref.Val) ref.Val {
	return types.Bool(compare(d, other) == types.IntZero)
}

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal is not a %s", to)
}
