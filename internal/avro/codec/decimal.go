package codec

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"slices"
	"strconv"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// In binary, a decimal is its unscaled integer in big-endian two's complement, and the scale is in the schema. So 12.30
// at a scale of 2 is 1230, which is the bytes 04 CE. A big-decimal carries its own scale: its content is the unscaled
// integer as Avro bytes, followed by the scale as an Avro int.

const (
	// maxDigits is the most digits that a decimal may have in JSON. Converting between bases takes quadratic time.
	maxDigits = 1000
	// maxPlainScale is the largest scale at which a decimal is written without an exponent.
	maxPlainScale = 40
	// rawDecimalKey is the key in {"base64": "…"}. PlainJSON writes a decimal that way if it cannot write a number:
	// the value has more digits than its precision or than maxDigits, or is a malformed big-decimal.
	rawDecimalKey = "base64"
)

// decimalFromJSON reads a decimal or big-decimal in PlainJSON: a number, a number in quotes, or {"base64": "…"}.
func decimalFromJSON(n *Node, v jsontext.Value) ([]byte, *pathError) {
	if raw := v.Get(rawDecimalKey); raw.Kind() == jsontext.String && v.Len() == 1 {
		return base64FromJSON(raw)
	}
	if !jsontext.IsNumber(v.Text()) {
		return nil, wrongType(n, v)
	}
	return encodeDecimal(n, v, parseNumber(v.Text()))
}

// encodeDecimal returns the bytes of x as the decimal or big-decimal n. It never rounds. v is the JSON that x came
// from, for messages.
func encodeDecimal(n *Node, v jsontext.Value, x number) ([]byte, *pathError) {
	if n.Logical.Meaning == BigDecimal {
		unscaled := x.unscaled(x.scale, maxDigits)
		if unscaled == nil || !fitsInt32(x.scale) {
			return nil, outOfRange(n, v)
		}
		encoded := AppendBytes(nil, TwosComplement(unscaled, 0))
		return AppendLong(encoded, x.scale), nil
	}

	scale := int64(n.Logical.Scale)
	if x.decimalPlaces() > scale {
		return nil, errorf("%s has more than the %d decimal places of %s; round it first", v.Describe(), scale, n)
	}
	unscaled := x.unscaled(scale, min(n.Logical.Precision, maxDigits))
	tooWideToPad := n.Size > MaxSchemaSize // Otherwise the JSON 0 could allocate a fixed of 2 GiB.
	if unscaled == nil || tooWideToPad {
		return nil, outOfRange(n, v)
	}
	return TwosComplement(unscaled, n.Size), nil
}

// TwosComplement returns i in big-endian two's complement. It uses as few bytes as it can, but at least minSize.
func TwosComplement(i *big.Int, minSize int) []byte {
	// big.Int gives the bytes of non-negative numbers only. The bytes of a negative i are those of ^i, inverted.
	negative := i.Sign() < 0
	nonNegative := i
	if negative {
		nonNegative = new(big.Int).Not(i)
	}
	size := nonNegative.BitLen()/8 + 1 // This leaves room for the sign bit.
	encoded := nonNegative.FillBytes(make([]byte, max(size, minSize)))
	if negative {
		for k := range encoded {
			encoded[k] = ^encoded[k]
		}
	}
	return encoded
}

// appendDecimalJSON appends the bytes of a decimal or big-decimal as a JSON number, with all the places of its scale.
// It returns dst and false if the value cannot be written as a number; see rawDecimalKey.
func appendDecimalJSON(dst []byte, l Logical, raw []byte) (out []byte, ok bool) {
	unscaled := raw
	scale := int64(l.Scale)
	digitLimit := min(l.Precision, maxDigits)
	if l.Meaning == BigDecimal {
		digitLimit = maxDigits
		unscaled, scale, ok = SplitBigDecimal(raw)
		if !ok {
			return dst, false
		}
	}

	out, ok = appendTwosComplementAsDigits(dst, unscaled)
	if !ok {
		return dst, false
	}
	digits := len(bytes.TrimPrefix(out[len(dst):], []byte("-")))
	if digits > digitLimit {
		return dst, false
	}
	return applyScale(out, digits, scale), true
}

// applyScale divides the integer at the end of out by 10^scale, by editing its text. digits is the integer's length
// without its sign. At a scale of 2, 1230 becomes 12.30 and -5 becomes -0.05. At a scale of -3, 12 becomes 12e3.
func applyScale(out []byte, digits int, scale int64) []byte {
	if scale == 0 {
		return out
	}
	if scale < 0 || scale > maxPlainScale {
		out = append(out, 'e')
		return strconv.AppendInt(out, -scale, 10)
	}
	places := int(scale)
	for digits <= places { // Add leading zeros until a digit will stand before the point.
		out = slices.Insert(out, len(out)-digits, '0')
		digits++
	}
	return slices.Insert(out, len(out)-places, '.')
}

// appendTwosComplementAsDigits appends a big-endian two's complement integer in base 10.
// It returns dst and false if the integer has too many bytes to be converted quickly.
func appendTwosComplementAsDigits(dst, encoded []byte) (out []byte, ok bool) {
	const (
		signBit   = 0x80
		int64Size = 8
	)
	negative := len(encoded) > 0 && encoded[0]&signBit != 0

	if len(encoded) <= int64Size { // Nearly every decimal fits an int64, which needs no allocation.
		var i int64
		if negative {
			i = -1 // All bits are set, so the bits above those that are shifted in extend the sign.
		}
		for _, b := range encoded {
			i = i<<8 | int64(b)
		}
		return strconv.AppendInt(dst, i, 10), true
	}

	if len(encoded) > maxDigits {
		return dst, false
	}
	return FromTwosComplement(encoded).Append(dst, 10), true
}

// FromTwosComplement is the reverse of [TwosComplement]. No bytes stand for 0.
func FromTwosComplement(encoded []byte) *big.Int {
	i := new(big.Int).SetBytes(encoded)
	isNegative := len(encoded) > 0 && int8(encoded[0]) < 0
	if isNegative { // SetBytes took the number for unsigned, which is too large by 2^bits.
		bits := uint(8 * len(encoded))
		i.Sub(i, new(big.Int).Lsh(big.NewInt(1), bits))
	}
	return i
}

// SplitBigDecimal returns the two parts of a big-decimal's content, in the layout that Java writes.
// ok is false if the content is malformed.
func SplitBigDecimal(raw []byte) (unscaled []byte, scale int64, ok bool) {
	length, lengthSize := binary.Varint(raw)
	if lengthSize <= 0 {
		return nil, 0, false
	}
	rest := raw[lengthSize:]
	if length < 1 || length > int64(len(rest)) {
		return nil, 0, false
	}
	unscaled, rest = rest[:length], rest[length:]

	scale, scaleSize := binary.Varint(rest)
	if scaleSize <= 0 || scaleSize != len(rest) || !fitsInt32(scale) {
		return nil, 0, false
	}
	return unscaled, scale, true
}
