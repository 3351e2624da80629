package gogen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
)

// printMajor prints a major's type, the function that binds it, its schema, and the types inside it.
func (f *file) printMajor(m *major) {
	root := m.declarations[0]
	bind := f.names.take("Bind" + root.name)
	schema := f.names.take(root.name + "Schema")
	f.imports[typedPath] = true

	f.printDeclaration(root, fmt.Sprintf("%s is major %d of %s.", root.name, m.number, m.typeName))
	for _, d := range m.declarations[1:] {
		f.printDeclaration(d, fmt.Sprintf("%s is the %s %s.", d.name, d.node.Kind, d.node.Name))
	}

	f.linef("")
	f.comment(fmt.Sprintf("%s returns a Type that writes and reads %s through a client or a store. "+
		"It reads every minor of the major. To write, %s must be registered.", bind, root.name, schema))
	f.linef("func %s(backend typed.Backend) (*typed.Type[%s], error) {", bind, root.name)
	if m.needsStatedMajor {
		f.comment("The schema does not say which major it is. x-version says so, for as long as it is not registered.")
		f.linef("return typed.BindStatic[%s](backend, `{\"x-version\":\"%d\",`+%s[1:])", root.name, m.number, schema)
	} else {
		f.linef("return typed.BindStatic[%s](backend, %s)", root.name, schema)
	}
	f.linef("}\n")
	f.comment(fmt.Sprintf("%s is the Avro schema of %s, with every type that it refers to.", schema, root.name))
	f.linef("const %s = %s", schema, schemaLiteral(m.text))
}

func (f *file) printDeclaration(d *declaration, summary string) {
	n := d.node
	f.linef("")
	f.comment(summary, n.Doc())
	switch {
	case n.Kind == codec.Record:
		f.printRecord(d)
	case n.Kind == codec.Enum:
		f.printEnum(d)
	case n.Logical.Meaning == codec.Duration:
		f.linef("type %s struct {\nMonths, Days, Milliseconds uint32\n}", d.name)
	case n.Logical.IsComputable():
		f.linef("type %s = %s", d.name, f.logicalType(n))
	default:
		f.linef("type %s [%d]byte", d.name, n.Size)
	}
}

func (f *file) printEnum(d *declaration) {
	f.linef("type %s string", d.name)
	if len(d.node.Symbols) == 0 {
		return
	}
	var choices [][]string
	for _, symbol := range d.node.Symbols {
		choices = append(choices, []string{d.name + symbolName(symbol), d.name + "_" + symbol})
	}
	f.linef("\n// The symbols of %s.\nconst (", d.name)
	for i, name := range f.names.takeAll(choices) {
		f.linef("%s %s = %q", name, d.name, d.node.Symbols[i])
	}
	f.linef(")")
}

// A union is the struct for a union, which is printed after the struct that uses it.
type union struct {
	node *codec.Node
	name string
}

// A place is where in a struct a type is used.
type place struct {
	name   string   // the struct's name and the field's, which together name a union there
	unions *[]union // collects the unions that the struct uses
}

func (f *file) printRecord(d *declaration) {
	var choices [][]string
	for _, field := range d.node.Fields {
		choices = append(choices, fieldNames(field.Name))
	}
	var unions []union
	f.linef("type %s struct {", d.name)
	for i, name := range (scope{}).takeAll(choices) {
		field := d.node.Fields[i]
		goType := f.goType(field.Type, place{d.name + name, &unions})
		if embeds(field.Type, d.node, map[*codec.Node]bool{}) {
			goType = "*" + goType
		}
		f.comment(field.Doc(), fieldNotes(field))
		f.linef("%s %s `avro:%q`", name, goType, field.Name)
	}
	f.linef("}")
	f.printUnions(unions)
}

// fieldNames returns the usual Go name of a field, and one that keeps the field's spelling, for when two clash.
func fieldNames(name string) []string { return []string{exported(name), "X_" + name} }

// fieldNotes says what a field's Go type does not show.
func fieldNotes(field *codec.Field) string {
	var notes []string
	n := field.Type
	if value := optionalValue(n); value != nil {
		n = value
		notes = append(notes, "Nil is null.")
	}
	if n.Logical.Name != "" {
		notes = append(notes, fmt.Sprintf("The logical type is %s.", n.Logical))
	}
	if value := field.DefaultJSON(); value != "" && value != "null" {
		notes = append(notes, fmt.Sprintf("A value written without this field reads as %s.", value))
	}
	return strings.Join(notes, " ")
}

func (f *file) printUnions(unions []union) {
	for _, u := range unions {
		branches := withoutNull(u.node)
		rule := "Exactly one field is not nil."
		if len(branches) < len(u.node.Branches) {
			rule = "At most one field is not nil. If all are nil, the value is null."
		}
		var choices [][]string
		for _, branch := range branches {
			choices = append(choices, []string{f.branchName(branch), exported(branch.Label())})
		}

		var inner []union
		f.linef("")
		f.comment(fmt.Sprintf("%s is a union. %s", u.name, rule))
		f.linef("type %s struct {", u.name)
		for i, name := range (scope{}).takeAll(choices) {
			goType := f.nilableType(branches[i], place{u.name + name, &inner})
			f.linef("%s %s `avro:%q`", name, goType, branches[i].Label())
		}
		f.linef("}")
		f.printUnions(inner)
	}
}

// branchName returns the name of a branch's field, such as Long, Date or Location.
func (f *file) branchName(branch *codec.Node) string {
	if d := f.byNode[branch]; d != nil {
		return d.name
	}
	if branch.Name == "" && branch.Logical.Meaning != codec.None {
		return exported(branch.Logical.Name)
	}
	return exported(avroname.Short(branch.Label()))
}

func withoutNull(union *codec.Node) []*codec.Node {
	return slices.DeleteFunc(slices.Clone(union.Branches), func(n *codec.Node) bool { return n.Kind == codec.Null })
}

// optionalValue returns the other branch of a union of null and one other type. For any other type it returns nil.
func optionalValue(n *codec.Node) *codec.Node {
	if others := withoutNull(n); len(n.Branches) == 2 && len(others) == 1 {
		return others[0]
	}
	return nil
}

var primitiveTypes = map[codec.Kind]string{
	codec.Null:    "struct{}",
	codec.Boolean: "bool",
	codec.Int:     "int32",
	codec.Long:    "int64",
	codec.Float:   "float32",
	codec.Double:  "float64",
	codec.Bytes:   "[]byte",
	codec.String:  "string",
}

// goType returns the Go type that holds n.
func (f *file) goType(n *codec.Node, at place) string {
	if d := f.byNode[n]; d != nil {
		return d.name
	}
	switch n.Kind {
	case codec.Array:
		return "[]" + f.goType(n.Elem, at)
	case codec.Map:
		return "map[string]" + f.goType(n.Elem, at)
	case codec.Union:
		if value := optionalValue(n); value != nil {
			return f.nilableType(value, at)
		}
		name := f.names.take(at.name)
		*at.unions = append(*at.unions, union{n, name})
		return name
	}
	return cmp.Or(f.logicalType(n), primitiveTypes[n.Kind])
}

// nilableType returns a Go type that holds n, and can also be nil.
func (f *file) nilableType(n *codec.Node, at place) string {
	goType := f.goType(n, at)
	if strings.HasPrefix(goType, "*") || strings.HasPrefix(goType, "[]") || strings.HasPrefix(goType, "map[") {
		return goType
	}
	return "*" + goType
}

// logicalType returns the Go type of n's logical type, or "" if that of the underlying type serves.
func (f *file) logicalType(n *codec.Node) string {
	switch meaning := n.Logical.Meaning; {
	case meaning == codec.Date, meaning == codec.Timestamp, meaning == codec.LocalTimestamp:
		f.imports["time"] = true
		return "time.Time"
	case meaning == codec.TimeOfDay:
		f.imports["time"] = true
		return "time.Duration"
	case meaning == codec.BigDecimal:
		return "typed.BigDecimal"
	case n.Logical.IsComputable():
		f.imports["math/big"] = true
		return "*big.Rat"
	}
	return ""
}
