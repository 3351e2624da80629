package typed

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"
	"github.com/modern-go/reflect2"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// This file checks each value, for what Bind cannot tell from the types alone:
// checkRanges before hamba/avro reads it, and checkValue before hamba/avro writes it.

// A fieldError is an error with the path to the field that caused it, such as
// .readings[2].celsius. The path grows as the error returns through the checks.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string {
	return "field " + strings.TrimPrefix(e.path, ".") + ": " + e.err.Error()
}

// prependPath puts a step, such as "[2]", at the start of an error's path.
func prependPath(step string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{path: step + inner.path, err: inner.err}
	}
	return &fieldError{path: step, err: err}
}

func inField(name string, err error) error { return prependPath("."+name, err) }
func atIndex(i int, err error) error       { return prependPath(fmt.Sprintf("[%d]", i), err) }
func atKey(key string, err error) error    { return prependPath("["+errcode.Quote(key)+"]", err) }

// checkRanges reads one validated value, and refuses a number that is out of range for
// the Go type that will receive it. hamba/avro would read 300 into an int8 as 44.
func checkRanges(m *mapping, in *codec.Cursor) error {
	n := m.node
	switch {
	case m.shape == asPointer:
		return checkRanges(m.children[0], in)
	case n.Kind == codec.Union:
		branch := in.Long()
		return checkRanges(m.children[branch], in)
	case n.Kind == codec.Record:
		for i, child := range m.children {
			if err := checkRanges(child, in); err != nil {
				return inField(n.Fields[i].Name, err)
			}
		}
	case n.Kind == codec.Array:
		i := 0
		for range in.Items {
			if err := checkRanges(m.children[0], in); err != nil {
				return atIndex(i, err)
			}
			i++
		}
	case n.Kind == codec.Map:
		for range in.Items {
			key := in.Bytes()
			if err := checkRanges(m.children[0], in); err != nil {
				return atKey(string(key), err)
			}
		}
	case m.scalar.narrow:
		number := in.Long()
		if number < m.scalar.min || number > m.scalar.max {
			return fmt.Errorf("%d is out of range for the Go type %s", number, m.scalar.goType)
		}
	default:
		in.Skip(n)
	}
	return nil
}

// checkValue refuses a Go value that its schema cannot hold exactly. hamba/avro would
// write 2^32+5 into an int as 5, and would follow a cycle until the stack overflows.
// depth counts the records and collections around v.
func (mp *mapper) checkValue(m *mapping, v reflect.Value, depth int) error {
	switch m.shape {
	case asScalar:
		if m.scalar.checkWrite == nil {
			return nil
		}
		return m.scalar.checkWrite(v)
	case asPointer:
		if v.IsNil() {
			return errNil
		}
		return mp.checkValue(m.children[0], v.Elem(), depth)
	case asNullable:
		if v.IsNil() {
			return nil
		}
		branch := slices.IndexFunc(m.node.Branches, func(n *codec.Node) bool { return n.Kind != codec.Null })
		return mp.checkValue(m.children[branch], reflect.Indirect(v), depth)
	case asInterface:
		return mp.checkDynamic(m.node, v.Elem(), depth)
	case asBranchMap:
		return mp.checkBranchMap(m.node, v, depth)
	case asConverter:
		return mp.checkConverter(m.node, v, depth)
	}

	if depth >= codec.MaxDepth {
		return errTooDeep
	}
	if m.shape == asCollection {
		return mp.checkItems(m.children[0], v, depth+1)
	}
	return mp.checkFields(m, v, depth+1)
}

// checkItems checks the elements of a slice or the values of a map.
func (mp *mapper) checkItems(item *mapping, v reflect.Value, depth int) error {
	if item.shape == asScalar && item.scalar.checkWrite == nil {
		return nil
	}
	for key, value := range v.Seq2() {
		if err := mp.checkValue(item, value, depth); err != nil {
			return prependPath(fmt.Sprintf("[%#v]", key), err)
		}
	}
	return nil
}

// checkFields checks a record that is in a struct or in a map[string]any.
func (mp *mapper) checkFields(record *mapping, v reflect.Value, depth int) error {
	fields := record.node.Fields
	for i, child := range record.children {
		value, err := fieldValue(record, v, i)
		if err == nil {
			err = mp.checkValue(child, value, depth)
		}
		if err != nil {
			return inField(fields[i].Name, err)
		}
	}
	if record.shape == asFieldMap && v.Len() > len(fields) {
		return fmt.Errorf("the map has keys that are no fields of %s", record.node)
	}
	return nil
}

// fieldValue returns the part of v that holds field i of a record.
func fieldValue(record *mapping, v reflect.Value, i int) (reflect.Value, error) {
	if record.shape == asStruct {
		return v.FieldByIndexErr(record.fieldIndexes[i]) // It fails at an embedded pointer that is nil.
	}
	value := v.MapIndex(reflect.ValueOf(record.node.Fields[i].Name))
	if !value.IsValid() {
		return value, errors.New("it is missing")
	}
	return value, nil
}

// checkDynamic checks what an interface holds. v is the zero Value if the interface is nil.
func (mp *mapper) checkDynamic(n *codec.Node, v reflect.Value, depth int) error {
	if !v.IsValid() {
		if n.Kind == codec.Null || (n.Kind == codec.Union && branchNamed(n, "null") != nil) {
			return nil
		}
		return errNil
	}
	t := v.Type()
	// A *big.Rat is a decimal here, and not the pointer of a nullable union.
	if n.Kind == codec.Union && (unionShape(n, t) == asScalar || t == ratType) {
		branch, err := mp.branchFor(n, t)
		if err != nil {
			return err
		}
		return mp.checkDynamic(branch, v, depth)
	}
	m, err := mp.mappingOf(n, t)
	if err != nil {
		return err
	}
	return mp.checkValue(m, v, depth)
}

// branchFor returns the branch of a union in which hamba/avro will write a Go type.
func (mp *mapper) branchFor(union *codec.Node, t reflect.Type) (*codec.Node, error) {
	names, _ := mp.hambaAPI.NamesOf(reflect2.Type2(t)) // An unknown type has no names.
	for _, name := range names {
		if branch := branchNamed(union, name); branch != nil {
			return branch, nil
		}
	}
	return nil, fmt.Errorf(
		`%s has no branch for %s; pass map[string]any{"<branch>": value}, or call avro.Register before Bind`, union, t)
}

func (mp *mapper) checkConverter(union *codec.Node, v reflect.Value, depth int) error {
	if v.IsNil() {
		return nil // hamba/avro refuses nil unless the union has a null.
	}
	converter, _ := reflect.TypeAssert[avro.UnionConverter](v)
	ptr, err := converter.ToAny()
	if err != nil {
		return err
	}
	return mp.checkDynamic(union, reflect.Indirect(reflect.ValueOf(ptr)), depth+1)
}

// checkBranchMap checks a union in a map whose one key names the branch. An empty map is null.
func (mp *mapper) checkBranchMap(union *codec.Node, v reflect.Value, depth int) error {
	if v.Len() > 1 {
		return fmt.Errorf("a map for %s must have one key, the branch", union)
	}
	entry := v.MapRange()
	if !entry.Next() {
		return mp.checkDynamic(union, reflect.Value{}, depth)
	}
	name := entry.Key().String()
	branch := branchNamed(union, name)
	if branch == nil {
		return fmt.Errorf("%s has no branch %s", union, errcode.Quote(name))
	}
	return mp.checkDynamic(branch, entry.Value().Elem(), depth)
}

// branchNamed finds a branch by hamba/avro's name for it, such as long.timestamp-millis.
// It returns nil if the union has no such branch.
func branchNamed(union *codec.Node, name string) *codec.Node {
	for _, branch := range union.Branches {
		hambaName := branch.Label()
		logical := hambaLogical(branch)
		if logical.Name != "" && branch.Name == "" {
			hambaName += "." + logical.Name
		}
		if hambaName == name {
			return branch
		}
	}
	return nil
}
