package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
)

// BindStatic is [Bind] for the types that "statestored gen go" writes. Generated code calls it,
// and a program calls the generated function, such as BindBatteryV1.
//
// It differs from Bind in the Go types that it takes. It takes no interface, and one Go type for each
// type of Avro. A union is a struct with a field for each branch, and every logical type has a Go type.
// docs/generating.md lists them all.
func BindStatic[T any](backend Backend, schema string) (*Type[T], error) {
	b, err := bindingOfSchema(backend, schema, nil)
	if err != nil {
		return nil, err
	}
	goType := reflect.TypeFor[T]()
	b.static, err = coders{}.of(b.local.Root, goType)
	if err != nil {
		return nil, b.structMismatch(goType, err)
	}
	return newType[T](b), nil
}

// A coder converts between one type of a schema and one Go type. It does not use hamba/avro, which
// picks a union's branch by Go type, and so cannot tell a date from a timestamp in one union.
type coder struct {
	// write appends v in Avro's binary encoding. depth counts the records and collections around v.
	write func(dst []byte, v reflect.Value, depth int) ([]byte, error)
	// read reads validated data into v, which is a zero value that can be set.
	read func(in *codec.Cursor, v reflect.Value) error
}

// coders holds the coders that have been built for one binding.
type coders map[mappingKey]*coder

// of returns the coder for the schema's type n in the Go type t, or why t cannot hold n.
func (known coders) of(n *codec.Node, t reflect.Type) (*coder, error) {
	if c := known[mappingKey{n, t}]; c != nil {
		return c, nil
	}
	c := new(coder)
	known[mappingKey{n, t}] = c // before its children, which may lead back to it

	var err error
	switch kind := t.Kind(); {
	case n.Kind == codec.Union:
		*c, err = known.union(n, t)
	case kind == reflect.Pointer && t != ratType:
		*c, err = known.pointer(n, t)
	case n.Kind == codec.Record && kind == reflect.Struct:
		*c, err = known.record(n, t)
	case n.Kind == codec.Array && kind == reflect.Slice:
		*c, err = known.array(n, t)
	case n.Kind == codec.Map && kind == reflect.Map && t.Key() == reflect.TypeFor[string]():
		*c, err = known.stringMap(n, t)
	default:
		*c, err = scalarCoder(n, t)
	}
	return c, err
}

var errTooDeep = fmt.Errorf("it is nested deeper than %d levels, or in a circle", codec.MaxDepth)

func (known coders) pointer(n *codec.Node, t reflect.Type) (coder, error) {
	target, err := known.of(n, t.Elem())
	return coder{
		write: func(dst []byte, v reflect.Value, depth int) ([]byte, error) {
			if v.IsNil() {
				return nil, errNil
			}
			return target.write(dst, v.Elem(), depth)
		},
		read: func(in *codec.Cursor, v reflect.Value) error {
			v.Set(reflect.New(t.Elem()))
			return target.read(in, v.Elem())
		},
	}, err
}

// checkTags checks that a struct has one exported field for each name, in order, and no other field.
func checkTags(t reflect.Type, names []string) error {
	var tags []string
	for field := range t.Fields() {
		if !field.IsExported() {
			return fmt.Errorf("%s.%s is not exported", t, field.Name)
		}
		tags = append(tags, avroNameOf(field))
	}
	if !slices.Equal(tags, names) {
		return fmt.Errorf("%s has fields for %q, and needs them for %q", t, tags, names)
	}
	return nil
}

func (known coders) record(n *codec.Node, t reflect.Type) (coder, error) {
	names := make([]string, len(n.Fields))
	for i, field := range n.Fields {
		names[i] = field.Name
	}
	err := checkTags(t, names)
	if err != nil {
		return coder{}, err
	}
	fields := make([]*coder, len(n.Fields))
	for i, field := range n.Fields {
		fields[i], err = known.of(field.Type, t.Field(i).Type)
		if err != nil {
			return coder{}, inField(field.Name, err)
		}
	}
	return coder{
		write: func(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
			if depth >= codec.MaxDepth { // Every circle of Go values passes through a record.
				return nil, errTooDeep
			}
			for i, field := range fields {
				dst, err = field.write(dst, v.Field(i), depth+1)
				if err != nil {
					return nil, inField(names[i], err)
				}
			}
			return dst, nil
		},
		read: func(in *codec.Cursor, v reflect.Value) error {
			for i, field := range fields {
				if err := field.read(in, v.Field(i)); err != nil {
					return inField(names[i], err)
				}
			}
			return nil
		},
	}, nil
}

// appendBlockStart starts the only block of an array or map. An empty one has no block.
func appendBlockStart(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return codec.AppendLong(dst, int64(count))
}

func (known coders) array(n *codec.Node, t reflect.Type) (coder, error) {
	item, err := known.of(n.Elem, t.Elem())
	return coder{
		write: func(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
			dst = appendBlockStart(dst, v.Len())
			for i := range v.Len() {
				dst, err = item.write(dst, v.Index(i), depth+1)
				if err != nil {
					return nil, atIndex(i, err)
				}
			}
			return codec.AppendLong(dst, 0), nil
		},
		read: func(in *codec.Cursor, v reflect.Value) error {
			v.Set(reflect.MakeSlice(t, 0, 0)) // In a union, nil would mean that the branch is not set.
			for range in.Items {
				i := v.Len()
				v.Grow(1)
				v.SetLen(i + 1)
				if err := item.read(in, v.Index(i)); err != nil {
					return atIndex(i, err)
				}
			}
			return nil
		},
	}, err
}

// stringMap writes keys in order, so that equal maps give equal bytes.
func (known coders) stringMap(n *codec.Node, t reflect.Type) (coder, error) {
	item, err := known.of(n.Elem, t.Elem())
	return coder{
		write: func(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
			keys := v.MapKeys()
			slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
			dst = appendBlockStart(dst, len(keys))
			for _, key := range keys {
				dst = codec.AppendBytes(dst, key.String())
				dst, err = item.write(dst, v.MapIndex(key), depth+1)
				if err != nil {
					return nil, atKey(key.String(), err)
				}
			}
			return codec.AppendLong(dst, 0), nil
		},
		read: func(in *codec.Cursor, v reflect.Value) error {
			v.Set(reflect.MakeMap(t))
			for range in.Items {
				key := string(in.Bytes())
				value := reflect.New(t.Elem()).Elem()
				if err := item.read(in, value); err != nil {
					return atKey(key, err)
				}
				v.SetMapIndex(reflect.ValueOf(key), value)
			}
			return nil
		},
	}, err
}
