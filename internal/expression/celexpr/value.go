package celexpr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/statestored/statestored/internal/avro/codec"
)

// errAbsent is the result of computing with null, or with a field that the value lacks. Like any error in CEL, it
// spreads through the expression, except where && or || has an answer without it. It makes a condition false.
var errAbsent = errors.New("a field that the expression needs is null or missing")

// absent returns errAbsent as a value. CEL writes to its errors, so they cannot be shared.
func absent() ref.Val { return types.WrapErr(errAbsent) }

// A record is an Avro record that is still in binary. Each field is read when an expression asks for it.
type record struct {
	node *codec.Node
	// data starts with the record, and may go on beyond its end.
	data  codec.Cursor
	meter *meter
}

// seek returns a field's type and the data from that field on. The type is nil if the record has no such field,
// or if the meter ran out.
func (r *record) seek(name string) (*codec.Node, codec.Cursor) {
	c := r.data
	for _, field := range r.node.Fields {
		if field.Name == name {
			return field.Type, c
		}
		if !r.meter.skip(field.Type, &c) {
			break
		}
	}
	return nil, nil
}

func (r *record) field(name string) ref.Val {
	n, c := r.seek(name)
	if n == nil {
		return absent()
	}
	return r.meter.read(n, c)
}

// has reports whether the record has a field, and the field is not null.
func (r *record) has(name string) bool {
	n, c := r.seek(name)
	if n != nil && n.Kind == codec.Union {
		n = n.Branches[c.Long()]
	}
	return n != nil && n.Kind != codec.Null
}

// Get implements traits.Indexer, by which CEL reads a record whose type it did not know beforehand.
func (r *record) Get(name ref.Val) ref.Val {
	text, _ := name.(types.String)
	return r.field(string(text))
}

// IsSet implements traits.FieldTester.
func (r *record) IsSet(name ref.Val) ref.Val {
	text, _ := name.(types.String)
	return types.Bool(r.has(string(text)))
}

// These methods implement ref.Val.

func (r *record) Type() ref.Type              { return celType(r.node) }
func (r *record) Value() any                  { return r }
func (r *record) Equal(other ref.Val) ref.Val { return r.meter.equal(r, other) }

func (r *record) ConvertToType(to ref.Type) ref.Val { return convertToType(r, to) }

func (r *record) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a record is not a %s", to)
}

// convertToType is ConvertToType for a value that converts to nothing but its type.
func convertToType(v ref.Val, to ref.Type) ref.Val {
	if own, ok := v.Type().(ref.Val); ok && to == types.TypeType {
		return own
	}
	return types.NewErr("a %s is not a %s", v.Type().TypeName(), to.TypeName())
}

// skip is codec.Cursor.Skip at a cost. It returns false, and leaves c anywhere, if the meter ran out.
func (m *meter) skip(n *codec.Node, c *codec.Cursor) bool {
	switch n.Kind {
	case codec.Union:
		return m.skip(n.Branches[c.Long()], c)
	case codec.Record:
		for _, field := range n.Fields {
			if !m.skip(field.Type, c) {
				return false
			}
		}
	case codec.Array, codec.Map:
		for range c.Items {
			if n.Kind == codec.Map {
				c.Bytes() // the key
			}
			if !m.skip(n.Elem, c) {
				return false
			}
		}
	default:
		c.Skip(n)
	}
	return m.spend(skipCost)
}

// read returns the value of type n with which c starts. Its type is [celType] of n, or it is null or an error.
// Records and bytes share memory with c.
func (m *meter) read(n *codec.Node, c codec.Cursor) ref.Val {
	switch n.Kind {
	case codec.Null:
		return types.NullValue
	case codec.Boolean:
		return types.Bool(c[0] != 0)
	case codec.Int, codec.Long:
		return readInteger(n.Logical, c.Long())
	case codec.Float:
		return widen(math.Float32frombits(binary.LittleEndian.Uint32(c)))
	case codec.Double:
		return types.Double(math.Float64frombits(binary.LittleEndian.Uint64(c)))
	case codec.Enum:
		return types.String(n.Symbols[c.Long()])
	case codec.String, codec.Bytes:
		return m.readBytes(n, c.Bytes())
	case codec.Fixed:
		return m.readBytes(n, c.Fixed(n.Size))
	case codec.Record:
		return &record{node: n, data: c, meter: m}
	case codec.Array:
		return m.readArray(n, c)
	case codec.Map:
		return m.readMap(n, c)
	}
	branch := n.Branches[c.Long()]
	return m.read(branch, c)
}

// widen returns the double that is written as a float is. So the float 0.1 equals the literal 0.1, and does not become
// 0.10000000149011612. Rounding the result to a float gives x again.
func widen(x float32) types.Double {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], float64(x), 'g', -1, 32)
	wide, err := strconv.ParseFloat(string(text), 64)
	if err != nil || float32(wide) != x {
		return types.Double(x)
	}
	return types.Double(wide)
}

const (
	secondsPerDay = 24 * 60 * 60
	// CEL's timestamps have the years 1 to 9999. These are their first and last second, in Unix time.
	firstSecond = -62135596800
	lastSecond  = 253402300799
)

func readInteger(l codec.Logical, count int64) ref.Val {
	switch l.Meaning {
	case codec.Date:
		return timestampAt(count*secondsPerDay, 0)
	case codec.Timestamp, codec.LocalTimestamp:
		return timestampAt(count/l.PerSecond, count%l.PerSecond*(int64(time.Second)/l.PerSecond))
	case codec.TimeOfDay:
		if count < 0 || count > secondsPerDay*l.PerSecond {
			return types.NewErr("the %s %d is not within a day", l, count)
		}
		return types.Duration{Duration: time.Duration(count) * (time.Second / time.Duration(l.PerSecond))}
	}
	return types.Int(count)
}

func timestampAt(seconds, nanos int64) ref.Val {
	if seconds < firstSecond || seconds > lastSecond {
		return types.NewErr("a time is outside the years 1 to 9999")
	}
	return types.Timestamp{Time: time.Unix(seconds, nanos).UTC()}
}

// readBytes gives the content of a string, bytes or fixed its meaning.
func (m *meter) readBytes(n *codec.Node, content []byte) ref.Val {
	if !m.spend(len(content) / bytesPerUnit) {
		return tooCostly()
	}
	if n.Kind == codec.String {
		return types.String(content)
	}
	switch n.Logical.Meaning {
	case codec.Decimal, codec.BigDecimal:
		number := readDecimal(n.Logical, content)
		m.spendOn(number)
		return number
	case codec.UUID:
		return types.String(fmt.Sprintf("%x-%x-%x-%x-%x",
			content[:4], content[4:6], content[6:8], content[8:10], content[10:]))
	case codec.Duration:
		m.spend(3 * itemCost)
		return types.NewRefValMap(types.DefaultTypeAdapter, map[ref.Val]ref.Val{
			types.String("months"):       types.Int(binary.LittleEndian.Uint32(content)),
			types.String("days"):         types.Int(binary.LittleEndian.Uint32(content[4:])),
			types.String("milliseconds"): types.Int(binary.LittleEndian.Uint32(content[8:])),
		})
	}
	return types.Bytes(content)
}

// readItem reads one item of an array or one value of a map, and moves past it.
func (m *meter) readItem(n *codec.Node, c *codec.Cursor) ref.Val {
	start := *c
	if !m.spend(itemCost) || !m.skip(n, c) {
		return tooCostly()
	}
	return m.read(n, start)
}

func (m *meter) readArray(n *codec.Node, c codec.Cursor) ref.Val {
	var items []ref.Val
	for range c.Items {
		item := m.readItem(n.Elem, &c)
		if types.IsError(item) {
			return item
		}
		items = append(items, item)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func (m *meter) readMap(n *codec.Node, c codec.Cursor) ref.Val {
	entries := map[ref.Val]ref.Val{}
	for range c.Items {
		key := c.Bytes()
		m.spend(itemCost + len(key)/bytesPerUnit)
		value := m.readItem(n.Elem, &c)
		if types.IsError(value) {
			return value
		}
		entries[types.String(key)] = value
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}
