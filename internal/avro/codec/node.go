package codec

import (
	"strconv"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// A Kind is one of Avro's types.
type Kind uint8

// The kinds. The primitives come first, from Null to String.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Record
	Enum
	Fixed
	Array
	Map
	Union
)

var kindNames = [...]string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string",
	"record", "enum", "fixed", "array", "map", "union",
}

// String returns the name that the specification gives the kind, such as "long".
func (k Kind) String() string { return kindNames[k] }

// primitiveKind returns the primitive type with that name, if there is one.
func primitiveKind(name string) (kind Kind, found bool) {
	for k := Null; k <= String; k++ {
		if kindNames[k] == name {
			return k, true
		}
	}
	return 0, false
}

// notFound stands in for the position of a field, symbol or branch that does not exist.
const notFound = -1

// A Node is one type in a schema. All uses of a named type share one Node, so the graph of a recursive schema has
// cycles. Callers must not change a Node.
type Node struct {
	Kind     Kind
	Logical  Logical  // zero if the type has no logicalType attribute
	Name     string   // the full name of a record, enum or fixed; "" for other kinds
	Fields   []*Field // the fields of a record
	Symbols  []string // the symbols of an enum
	Size     int      // the number of bytes in a fixed
	Elem     *Node    // the type of an array's items or of a map's values
	Branches []*Node  // the branches of a union

	source        jsontext.Value // the JSON object that defines the type; absent for unions and bare primitives
	aliases       []string       // full names
	index         map[string]int // the position of each field name, symbol or branch label
	defaultSymbol int            // the position of an enum's default, or notFound
	unionJSON     unionJSON      // how a union's values are written in PlainJSON

	meaningAttributes annotations // every attribute that can bear on what a value means
	annotations       annotations // those of meaningAttributes that Avro does not act on

	// The parser sets the rest in Node.finish, when it reaches the end of the type.

	unfinished bool // the parser is still inside this named type's definition
	zeroWidth  bool // values take no bytes in binary, as null and a record without fields do
	depth      int  // how deep records, arrays and maps are nested, this type included
	typeCount  int  // how many types this one holds, with itself, if each reference is written out
	cost       int  // what visiting one value takes from a budget, without the values inside it
}

// A Field is one field of a record. Callers must not change a Field.
type Field struct {
	Name string
	Type *Node

	source  jsontext.Value // the JSON object that defines the field
	jsonKey string         // `,"name":`, prepared so that the walker can write it in one step
	aliases []string

	annotations annotations // those on the field's own object, beside "name" and "type"
	// referenceAnnotations are those beside a reference to a named type, as in {"type": "geo.Spot", "scale": 2}.
	// They serve only for a warning: a named type has no attributes but those of its definition.
	referenceAnnotations annotations

	defaultValue   jsontext.Value // the default as written; absent if the field has none
	defaultBinary  []byte         // the default in binary, once defaultEncoded is set
	defaultEncoded bool
	numeralMistake string // explains the mistake if the default writes a decimal as a numeral; otherwise ""
}

func (f *Field) hasDefault() bool { return f.defaultValue.Kind() != jsontext.Absent }

// Label returns the name by which a union knows n as a branch: the full name of a named type, and otherwise the name
// of the kind, such as "long" or "array".
func (n *Node) Label() string {
	if n.Name != "" {
		return n.Name
	}
	return n.Kind.String()
}

// String describes n for an error message, as in "record fleet.Reading", "union [null, long]" or
// "bytes (decimal(9,2))". Long names and lists are shortened.
func (n *Node) String() string {
	text := n.Kind.String()
	switch n.Kind {
	case Record, Enum:
		text += " " + errcode.Clip(n.Name)
	case Fixed:
		text += " " + errcode.Clip(n.Name) + " of " + strconv.Itoa(n.Size) + " bytes"
	case Union:
		text += " [" + shortList(n.Branches, (*Node).Label) + "]"
	}
	if n.Logical.Name != "" {
		text += " (" + n.Logical.String() + ")"
	}
	return text
}

// fieldNames lists the first few of a record's fields, for a message.
func (n *Node) fieldNames() string {
	return shortList(n.Fields, func(f *Field) string { return f.Name })
}

func (n *Node) namespace() string {
	namespace, _ := avroname.Split(n.Name)
	return namespace
}

// isContainer reports whether n is a record, array or map. Each of these adds a level of nesting; a union does not.
func (n *Node) isContainer() bool { return n.Kind == Record || n.Elem != nil }

// Choices returns the types that a value of n can have: the branches of a union, and otherwise n alone.
func (n *Node) Choices() []*Node {
	if n.Kind == Union {
		return n.Branches
	}
	return []*Node{n}
}

// elemAttribute returns the attribute under which a schema gives the Elem of an array or map.
func elemAttribute(kind Kind) string {
	if kind == Map {
		return "values"
	}
	return "items"
}

// elemStep returns the step that leads into an array or map in a path through a schema, as in "rooms[].load{}".
func elemStep(kind Kind) string {
	if kind == Map {
		return "{}"
	}
	return "[]"
}
