package codec

import (
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// parseDefinition reads the definition of a record, enum or fixed type.
//
// The specification lets a name be defined only once. But Java takes a repeated, identical definition for a reference
// to the first, so real files have them, and the parser does the same.
func (p *parser) parseDefinition(kind Kind, object jsontext.Value, namespace string) (*Node, *pathError) {
	n, err := newNamedType(kind, object, namespace)
	if err != nil {
		return nil, err
	}

	earlier := p.named[n.Name]
	switch {
	case earlier == nil:
		p.named[n.Name] = n // The name is known from here on, so that a record's fields can refer to the record.
	case earlier.source == object: // A lookup has already led the parser to this very JSON.
		return earlier, nil
	case earlier.unfinished:
		return nil, errorAt(object, "%s is defined inside itself; refer to it by name", errcode.Clip(n.Name))
	}

	switch kind {
	case Record:
		err = p.parseFields(n)
	case Enum:
		err = parseSymbols(n)
	case Fixed:
		err = parseSize(n)
	}
	if err != nil {
		return nil, err
	}
	if err := n.finish(object); err != nil {
		return nil, err
	}

	if earlier == nil {
		return n, nil
	}
	if !sameDefinition(earlier, n) {
		return nil, errorAt(object, "%s is defined twice, in different ways", errcode.Clip(n.Name))
	}
	return earlier, nil
}

// newNamedType reads the name and the aliases of a definition into an unfinished Node.
func newNamedType(kind Kind, object jsontext.Value, namespace string) (*Node, *pathError) {
	name, err := definedName(object, namespace)
	if err != nil {
		return nil, err
	}
	aliases, err := parseAliases(object)
	if err != nil {
		return nil, err
	}
	n := &Node{Kind: kind, Name: name, source: object, unfinished: true}
	for _, alias := range aliases {
		n.aliases = append(n.aliases, qualify(alias, n.namespace()))
	}
	return n, nil
}

// definedName returns the full name that a definition gives its type. namespace is the enclosing one, which applies
// unless the definition has its own.
func definedName(object jsontext.Value, namespace string) (string, *pathError) {
	name, err := requireAttributeOfKind(object, "name", jsontext.String)
	if err != nil {
		return "", err
	}
	own := object.Get("namespace")
	switch own.Kind() {
	case jsontext.String:
		namespace = string(own.Text())
	case jsontext.Absent, jsontext.Null: // The enclosing namespace applies.
	default:
		return "", errorAt(own, `"namespace" must be a string, not %s`, own.Describe())
	}

	fullName := qualify(string(name.Text()), namespace)
	if !avroname.ValidFull(fullName) {
		return "", errorAt(name, "invalid name %s: %s", errcode.Quote(fullName), avroname.Rule)
	}
	if _, isPrimitive := primitiveKind(fullName); isPrimitive {
		return "", errorAt(name, "%q is a primitive type and cannot be defined", fullName)
	}
	return fullName, nil
}

// qualify returns the full name that name has inside namespace. Inside "geo", "Spot" is "geo.Spot", "map.Spot" stays
// as it is, and ".Spot" is "Spot", which has no namespace.
func qualify(name, namespace string) string {
	if strings.Contains(name, ".") || namespace == "" {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// parseAliases returns the aliases of a type or field as they are written, or nil if it has none.
func parseAliases(object jsontext.Value) ([]string, *pathError) {
	if object.Get("aliases").Kind() == jsontext.Absent {
		return nil, nil
	}
	list, err := requireAttributeOfKind(object, "aliases", jsontext.Array)
	if err != nil {
		return nil, err
	}
	var aliases []string
	for alias := range list.Items() {
		if alias.Kind() != jsontext.String {
			return nil, errorAt(alias, "an alias must be a string, not %s", alias.Describe())
		}
		aliases = append(aliases, string(alias.Text()))
	}
	return aliases, nil
}

// addToIndex checks the name of a record's field or an enum's symbol, gives it the next position in n.index, and
// returns it. what is "field name" or "symbol", for messages.
func (n *Node) addToIndex(what string, v jsontext.Value) (string, *pathError) {
	name := string(v.Text())
	if v.Kind() != jsontext.String || !avroname.Valid(name) {
		return "", errorAt(v, "%s is no valid %s: %s", v.Describe(), what, avroname.Rule)
	}
	if _, taken := n.index[name]; taken {
		return "", errorAt(v, "the %s %s is repeated", what, errcode.Quote(name))
	}
	n.index[name] = len(n.index)
	return name, nil
}

func (p *parser) parseFields(record *Node) *pathError {
	list, err := requireAttributeOfKind(record.source, "fields", jsontext.Array)
	if err != nil {
		return err
	}
	record.index = map[string]int{}
	for object := range list.Items() {
		if object.Kind() != jsontext.Object {
			return errorAt(object, "a field must be an object, not %s", object.Describe())
		}
		nameJSON, err := requireAttributeOfKind(object, "name", jsontext.String)
		if err != nil {
			return err
		}
		name, err := record.addToIndex("field name", nameJSON)
		if err != nil {
			return err
		}
		field, err := p.parseField(name, object, record.namespace())
		if err != nil {
			return err.inField(name)
		}
		record.Fields = append(record.Fields, field)
	}
	return checkFieldAliases(record)
}

// parseField reads everything about a field but its name, which the caller has checked.
func (p *parser) parseField(name string, object jsontext.Value, namespace string) (*Field, *pathError) {
	field := &Field{
		Name:         name,
		source:       object,
		jsonKey:      `,"` + name + `":`, // A valid name needs no escapes.
		defaultValue: object.Get("default"),
	}
	typeJSON, err := requireAttribute(object, "type")
	if err != nil {
		return nil, err
	}

	outerField := p.currentField
	p.currentField = field
	field.Type, err = p.parseType(typeJSON, namespace)
	p.currentField = outerField
	if err != nil {
		return nil, err
	}

	if err := checkSortOrder(object.Get("order")); err != nil {
		return nil, err
	}
	field.aliases, err = parseAliases(object)
	if err != nil {
		return nil, err
	}
	field.annotations = annotationsBeside(object, field.Type.Choices()...)
	if field.hasDefault() {
		p.fieldsWithDefault = append(p.fieldsWithDefault, field)
	}
	return field, nil
}

var sortOrders = []string{"ascending", "descending", "ignore"}

// checkSortOrder checks a field's optional "order" attribute. As in Java, its case does not matter.
func checkSortOrder(order jsontext.Value) *pathError {
	if order.Kind() == jsontext.Absent || slices.Contains(sortOrders, strings.ToLower(string(order.Text()))) {
		return nil
	}
	return errorAt(order, `"order" must be "ascending", "descending" or "ignore", not %s`, order.Describe())
}

// checkFieldAliases refuses a record in which one field's alias is the name of another field.
func checkFieldAliases(record *Node) *pathError {
	for i, field := range record.Fields {
		for _, alias := range field.aliases {
			if other, taken := record.index[alias]; taken && other != i {
				err := errorAt(field.source, "the alias %s is the name of another field", errcode.Quote(alias))
				return err.inField(field.Name)
			}
		}
	}
	return nil
}

// parseSymbols reads an enum's symbols and its default symbol.
func parseSymbols(enum *Node) *pathError {
	list, err := requireAttributeOfKind(enum.source, "symbols", jsontext.Array)
	if err != nil {
		return err
	}
	enum.index = map[string]int{}
	for item := range list.Items() {
		symbol, err := enum.addToIndex("symbol", item)
		if err != nil {
			return err
		}
		enum.Symbols = append(enum.Symbols, symbol)
	}

	symbol := enum.source.Get("default")
	if symbol.Kind() == jsontext.Absent || symbol.Kind() == jsontext.Null {
		enum.defaultSymbol = notFound
		return nil
	}
	position, found := enum.index[string(symbol.Text())]
	if !found || symbol.Kind() != jsontext.String {
		return errorAt(symbol, "the enum's default, %s, is not one of its symbols", symbol.Describe())
	}
	enum.defaultSymbol = position
	return nil
}

func parseSize(fixed *Node) *pathError {
	sizeJSON, err := requireAttributeOfKind(fixed.source, "size", jsontext.Number)
	if err != nil {
		return err
	}
	size, ok := nonNegativeInt32(sizeJSON)
	if !ok {
		return errorAt(sizeJSON, `"size" must be a whole number from 0 to 2147483647, not %s`, sizeJSON.Describe())
	}
	fixed.Size = size
	return nil
}
