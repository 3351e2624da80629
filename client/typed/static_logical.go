package typed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/statestored/statestored/internal/avro/codec"
)

// A BigDecimal is a value of Avro's logical type big-decimal, in code from "statestored gen go".
// It stands for Unscaled × 10^-Scale, so 12.30 has the Unscaled 1230 and the Scale 2. The zero value is 0.
type BigDecimal struct {
	Unscaled *big.Int // nil counts as 0
	Scale    int32
}

// logicalCoder returns the coder for a logical type in the Go type that is made for it.
func logicalCoder(n *codec.Node, t reflect.Type) (c coder, ok bool) {
	switch n.Logical.Meaning {
	case codec.Date:
		return dateCoder(n), t == timeType
	case codec.Timestamp, codec.LocalTimestamp:
		return timestampCoder(n), t == timeType
	case codec.TimeOfDay:
		return timeOfDayCoder(n), t == durationType
	case codec.Duration:
		return durationCoder(t), t.Kind() == reflect.Struct && t.ConvertibleTo(logicalDurationType)
	case codec.BigDecimal:
		return coderOf(writeBigDecimal, readBigDecimal), t == reflect.TypeFor[BigDecimal]()
	case codec.Decimal:
		if t == ratType && n.Logical.IsComputable() {
			return decimalCoder(n), true
		}
	}
	return coder{}, false
}

// coderOf returns a coder for exactly the Go type T.
func coderOf[T any](write func([]byte, T) ([]byte, error), read func(*codec.Cursor) (T, error)) coder {
	return coder{
		write: func(dst []byte, v reflect.Value, _ int) ([]byte, error) {
			value, _ := reflect.TypeAssert[T](v)
			return write(dst, value)
		},
		read: func(in *codec.Cursor, v reflect.Value) (err error) {
			target, _ := reflect.TypeAssert[*T](v.Addr())
			*target, err = read(in)
			return err
		},
	}
}

func dateCoder(n *codec.Node) coder {
	write := func(dst []byte, t time.Time) ([]byte, error) {
		days := t.Unix() / secondsPerDay
		if days < math.MinInt32 || days > math.MaxInt32 {
			return nil, fmt.Errorf("%v is out of range for %s", t, n.Logical)
		}
		return codec.AppendLong(dst, days), checkWallClock(n.Logical, t)
	}
	read := func(in *codec.Cursor) (time.Time, error) { return time.Unix(in.Long()*secondsPerDay, 0).UTC(), nil }
	return coderOf(write, read)
}

// timestampCoder cuts a time to its unit. It carries every long, even the largest, which often means "never".
func timestampCoder(n *codec.Node) coder {
	perSecond := n.Logical.PerSecond
	unitNanos := int64(time.Second) / perSecond
	timeOf := func(units int64) time.Time { return time.Unix(units/perSecond, units%perSecond*unitNanos).UTC() }
	write := func(dst []byte, t time.Time) ([]byte, error) {
		units := t.Unix()*perSecond + int64(t.Nanosecond())/unitNanos
		overflowed := timeOf(units).Unix() != t.Unix()
		if overflowed {
			return nil, fmt.Errorf("%v is out of range for %s", t, n.Logical)
		}
		return codec.AppendLong(dst, units), checkWallClock(n.Logical, t)
	}
	read := func(in *codec.Cursor) (time.Time, error) { return timeOf(in.Long()), nil }
	return coderOf(write, read)
}

func timeOfDayCoder(n *codec.Node) coder {
	unitNanos := int64(time.Second) / n.Logical.PerSecond
	write := func(dst []byte, d time.Duration) ([]byte, error) {
		units := int64(d) / unitNanos
		if n.Kind == codec.Int {
			if err := checkInt32(n, units, d); err != nil {
				return nil, err
			}
		}
		return codec.AppendLong(dst, units), nil
	}
	read := func(in *codec.Cursor) (time.Duration, error) {
		units := in.Long()
		if units > math.MaxInt64/unitNanos || units < math.MinInt64/unitNanos {
			return 0, fmt.Errorf("%d is out of range for the Go type time.Duration", units)
		}
		return time.Duration(units * unitNanos), nil
	}
	return coderOf(write, read)
}

// durationCoder is for a struct t with the fields of an avro.LogicalDuration.
func durationCoder(t reflect.Type) coder {
	write := func(dst []byte, v reflect.Value) []byte {
		d, _ := reflect.TypeAssert[avro.LogicalDuration](v.Convert(logicalDurationType))
		dst = binary.LittleEndian.AppendUint32(dst, d.Months)
		dst = binary.LittleEndian.AppendUint32(dst, d.Days)
		return binary.LittleEndian.AppendUint32(dst, d.Milliseconds)
	}
	read := func(in *codec.Cursor, v reflect.Value) {
		next := func() uint32 { return binary.LittleEndian.Uint32(in.Fixed(4)) }
		d := avro.LogicalDuration{Months: next(), Days: next(), Milliseconds: next()}
		v.Set(reflect.ValueOf(d).Convert(t))
	}
	return exactCoder(write, read)
}

func decimalCoder(n *codec.Node) coder {
	checkPlaces := decimalCheck(n.Logical)
	factor := powerOfTen(n.Logical.Scale)
	limit := powerOfTen(n.Logical.Precision)
	write := func(dst []byte, r *big.Rat) ([]byte, error) {
		if err := checkPlaces(reflect.ValueOf(r)); err != nil {
			return nil, err
		}
		unscaled := new(big.Int).Mul(r.Num(), factor)
		unscaled.Quo(unscaled, r.Denom())
		if unscaled.CmpAbs(limit) >= 0 {
			return nil, fmt.Errorf("%s is out of range for %s", r.FloatString(n.Logical.Scale), n.Logical)
		}
		content := codec.TwosComplement(unscaled, n.Size)
		if n.Kind == codec.Fixed {
			return append(dst, content...), nil
		}
		return codec.AppendBytes(dst, content), nil
	}
	read := func(in *codec.Cursor) (*big.Rat, error) {
		var content []byte
		if n.Kind == codec.Fixed {
			content = in.Fixed(n.Size)
		} else {
			content = in.Bytes()
		}
		return new(big.Rat).SetFrac(codec.FromTwosComplement(content), factor), nil
	}
	return coderOf(write, read)
}

func writeBigDecimal(dst []byte, d BigDecimal) ([]byte, error) {
	if d.Unscaled == nil {
		d.Unscaled = new(big.Int)
	}
	content := codec.AppendBytes(nil, codec.TwosComplement(d.Unscaled, 0))
	content = codec.AppendLong(content, int64(d.Scale))
	return codec.AppendBytes(dst, content), nil
}

func readBigDecimal(in *codec.Cursor) (BigDecimal, error) {
	unscaled, scale, ok := codec.SplitBigDecimal(in.Bytes())
	if !ok {
		return BigDecimal{}, errors.New("the bytes are no big-decimal")
	}
	return BigDecimal{Unscaled: codec.FromTwosComplement(unscaled), Scale: int32(scale)}, nil
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
