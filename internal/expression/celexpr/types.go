package celexpr

import (
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/statestored/statestored/internal/avro/codec"
)

// A typeProvider tells CEL's checker about the records of one schema.
type typeProvider struct {
	types.Provider // knows CEL's own types
	schema         *codec.Schema
}

// recordPrefix starts the name of a record's type. No name that an expression can spell has a space.
const recordPrefix = "record "

// celType returns the type that an expression sees for an Avro type. [meter.read] gives values of that type.
//
// A union of null and one other type has that other type. Any other union is dyn.
func celType(n *codec.Node) *types.Type {
	switch n.Logical.Meaning {
	case codec.Decimal, codec.BigDecimal:
		return decimalType
	case codec.UUID:
		return types.StringType
	case codec.Date, codec.Timestamp, codec.LocalTimestamp:
		return types.TimestampType
	case codec.TimeOfDay:
		return types.DurationType
	case codec.Duration:
		return types.NewMapType(types.StringType, types.IntType)
	}
	switch n.Kind {
	case codec.Null:
		return types.NullType
	case codec.Boolean:
		return types.BoolType
	case codec.Int, codec.Long:
		return types.IntType
	case codec.Float, codec.Double:
		return types.DoubleType
	case codec.Bytes, codec.Fixed:
		return types.BytesType
	case codec.String, codec.Enum:
		return types.StringType
	case codec.Record:
		return types.NewObjectType(recordPrefix + n.Name)
	case codec.Array:
		return types.NewListType(celType(n.Elem))
	case codec.Map:
		return types.NewMapType(types.StringType, celType(n.Elem))
	}
	if branches := nonNullBranches(n); len(branches) == 1 {
		return celType(branches[0])
	}
	return types.DynType
}

// nonNullBranches returns the branches of a union, or else n itself, without null.
func nonNullBranches(n *codec.Node) []*codec.Node {
	if n.Kind == codec.Null {
		return nil
	}
	if n.Kind != codec.Union {
		return []*codec.Node{n}
	}
	var branches []*codec.Node
	for _, branch := range n.Branches {
		branches = append(branches, nonNullBranches(branch)...)
	}
	return branches
}

// fieldNamed returns nil if n is not a record with that field.
func fieldNamed(n *codec.Node, name string) *codec.Field {
	for _, field := range n.Fields {
		if field.Name == name {
			return field
		}
	}
	return nil
}

// recordNamed returns the record with the name of a CEL type, or nil.
func (p typeProvider) recordNamed(typeName string) *codec.Node {
	name, isRecord := strings.CutPrefix(typeName, recordPrefix)
	if !isRecord {
		return nil
	}
	return p.schema.Named(name)
}

// FindStructType knows only the schema's records, so that an expression cannot build protocol buffers.
func (p typeProvider) FindStructType(typeName string) (*types.Type, bool) {
	n := p.recordNamed(typeName)
	if n == nil {
		return nil, false
	}
	return types.NewTypeTypeWithParam(celType(n)), true
}

// FindStructFieldType finds every field. One that the record lacks is dyn and has no value, because another schema
// may have it. check.go reports it.
func (p typeProvider) FindStructFieldType(typeName, name string) (*types.FieldType, bool) {
	n := p.recordNamed(typeName)
	if n == nil {
		return nil, false
	}
	fieldType := types.DynType
	if field := fieldNamed(n, name); field != nil {
		fieldType = celType(field.Type)
	}
	return &types.FieldType{
		Type: fieldType,
		IsSet: func(target any) bool {
			r, isRecord := target.(*record)
			return isRecord && r.has(name)
		},
		GetFrom: func(target any) (any, error) {
			r, isRecord := target.(*record)
			if !isRecord {
				return nil, errAbsent
			}
			return resultOf(r.field(name))
		},
	}, true
}

// resultOf turns a CEL value that may be an error into a Go result.
func resultOf(v ref.Val) (ref.Val, error) {
	if err, failed := v.(*types.Err); failed {
		return nil, err
	}
	return v, nil
}
