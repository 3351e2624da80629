package typed

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// scalarCoder returns the coder for a type that holds no other.
func scalarCoder(n *codec.Node, t reflect.Type) (coder, error) {
	if c, ok := logicalCoder(n, t); ok {
		return c, nil
	}
	kind := t.Kind()
	holdsBytes := (kind == reflect.Slice || kind == reflect.Array) && t.Elem() == reflect.TypeFor[byte]()
	switch {
	case n.Kind == codec.Null && t == reflect.TypeFor[struct{}]():
		return exactCoder(
			func(dst []byte, _ reflect.Value) []byte { return dst },
			func(*codec.Cursor, reflect.Value) {}), nil
	case n.Kind == codec.Boolean && kind == reflect.Bool:
		return exactCoder(writeBoolean, readBoolean), nil
	case n.Kind == codec.Int && kind == reflect.Int32, n.Kind == codec.Long && t == reflect.TypeFor[int64]():
		return exactCoder(writeInteger, readInteger), nil
	case n.Kind == codec.Float && kind == reflect.Float32:
		return exactCoder(writeFloat, readFloat), nil
	case n.Kind == codec.Double && kind == reflect.Float64:
		return exactCoder(writeDouble, readDouble), nil
	case n.Kind == codec.String && kind == reflect.String:
		return exactCoder(writeString, readString), nil
	case n.Kind == codec.Bytes && holdsBytes && kind == reflect.Slice:
		return exactCoder(writeBytes, readBytes), nil
	case n.Kind == codec.Fixed && holdsBytes && kind == reflect.Array && t.Len() == n.Size:
		return exactCoder(writeFixed, readFixed), nil
	case n.Kind == codec.Enum && kind == reflect.String:
		return enumCoder(n), nil
	}
	return coder{}, fmt.Errorf("%s cannot be kept in %s", n, t)
}

// exactCoder returns the coder of a Go type whose conversions cannot fail.
func exactCoder(write func([]byte, reflect.Value) []byte, read func(*codec.Cursor, reflect.Value)) coder {
	return coder{
		write: func(dst []byte, v reflect.Value, _ int) ([]byte, error) { return write(dst, v), nil },
		read: func(in *codec.Cursor, v reflect.Value) error {
			read(in, v)
			return nil
		},
	}
}

func writeBoolean(dst []byte, v reflect.Value) []byte {
	if v.Bool() {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func readBoolean(in *codec.Cursor, v reflect.Value) { v.SetBool(in.Fixed(1)[0] != 0) }

func writeInteger(dst []byte, v reflect.Value) []byte { return codec.AppendLong(dst, v.Int()) }
func readInteger(in *codec.Cursor, v reflect.Value)   { v.SetInt(in.Long()) }

func writeFloat(dst []byte, v reflect.Value) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
}

func readFloat(in *codec.Cursor, v reflect.Value) {
	v.SetFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(in.Fixed(4)))))
}

func writeDouble(dst []byte, v reflect.Value) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
}

func readDouble(in *codec.Cursor, v reflect.Value) {
	v.SetFloat(math.Float64frombits(binary.LittleEndian.Uint64(in.Fixed(8))))
}

func writeString(dst []byte, v reflect.Value) []byte { return codec.AppendBytes(dst, v.String()) }
func readString(in *codec.Cursor, v reflect.Value)   { v.SetString(string(in.Bytes())) }

func writeBytes(dst []byte, v reflect.Value) []byte { return codec.AppendBytes(dst, v.Bytes()) }
func readBytes(in *codec.Cursor, v reflect.Value)   { v.SetBytes(append([]byte{}, in.Bytes()...)) }

func writeFixed(dst []byte, v reflect.Value) []byte {
	content := make([]byte, v.Len())
	reflect.Copy(reflect.ValueOf(content), v) // v.Bytes would panic for an array in a map.
	return append(dst, content...)
}

func readFixed(in *codec.Cursor, v reflect.Value) { copy(v.Bytes(), in.Fixed(v.Len())) }

func enumCoder(n *codec.Node) coder {
	return coder{
		write: func(dst []byte, v reflect.Value, _ int) ([]byte, error) {
			position := slices.Index(n.Symbols, v.String())
			if position < 0 {
				return nil, fmt.Errorf("%s is no symbol of %s", errcode.Quote(v.String()), n)
			}
			return codec.AppendLong(dst, int64(position)), nil
		},
		read: func(in *codec.Cursor, v reflect.Value) error {
			v.SetString(n.Symbols[in.Long()])
			return nil
		},
	}
}
