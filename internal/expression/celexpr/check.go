package celexpr

import (
	"cmp"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// findings are what an expression's names mean in one schema. The keys are the ids of nodes of the expression.
type findings struct {
	// avroTypes has the types, without null, of each node that is a part of the value, such as value.rooms[0].
	avroTypes map[int64][]*codec.Node
	// unknown lists the fields and symbols that the schema lacks.
	unknown []unknownName
	// known has the fields and symbols that the schema has.
	known map[int64]bool
}

// An unknownName is a field that a record lacks, or a symbol that an enum lacks.
type unknownName struct {
	id  int64
	err error
}

// A checker finds the mistakes that CEL's checker cannot, by following the Avro types through an expression.
type checker struct {
	*source
	findings
	checked  *ast.AST
	provider typeProvider
	err      error // the first clash
}

// variables has the Avro types of each variable in scope.
type variables map[string][]*codec.Node

func checkAgainstSchema(src *source, checked *ast.AST, env *environment) (findings, error) {
	c := checker{source: src, checked: checked, provider: typeProvider{schema: env.schema}}
	c.avroTypes = map[int64][]*codec.Node{}
	c.known = map[int64]bool{}
	c.visit(checked.Expr(), variables{env.variable: nonNullBranches(env.schema.Root)})
	return c.findings, c.err
}

// visit checks e, and returns its Avro types if it is a part of the value.
func (c *checker) visit(e ast.Expr, vars variables) []*codec.Node {
	var found []*codec.Node
	switch e.Kind() {
	case ast.IdentKind:
		found = vars[e.AsIdent()]
	case ast.SelectKind:
		found = c.visitSelect(e, vars)
	case ast.CallKind:
		found = c.visitCall(e, vars)
	case ast.ComprehensionKind:
		c.visitLoop(e.AsComprehension(), vars)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			c.visit(item, vars)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			c.visit(entry.AsMapEntry().Key(), vars)
			c.visit(entry.AsMapEntry().Value(), vars)
		}
	}
	if found != nil {
		c.avroTypes[e.ID()] = found
	}
	return found
}

func (c *checker) visitSelect(e ast.Expr, vars variables) []*codec.Node {
	selection := e.AsSelect()
	name := selection.FieldName()
	owners := c.visit(selection.Operand(), vars)
	if owners == nil {
		owners = c.recordOf(selection.Operand())
	}
	if owners == nil {
		return nil
	}
	var found []*codec.Node
	for _, owner := range owners {
		if field := fieldNamed(owner, name); field != nil {
			c.known[e.ID()] = true
			found = appendBranches(found, field.Type)
		} else if owner.Kind == codec.Map {
			c.known[e.ID()] = true
			found = appendBranches(found, owner.Elem)
		} else if owner.Logical.Meaning == codec.Duration {
			c.known[e.ID()] = true
		}
	}
	if !c.known[e.ID()] {
		c.addUnknown(e, "%s has no field %s%s", owners[0], errcode.Quote(name), listFields(owners[0]))
	}
	if selection.IsTestOnly() {
		return nil
	}
	return found
}

// recordOf finds the record of a node by its CEL type. That serves where the record came through a function or a loop.
func (c *checker) recordOf(e ast.Expr) []*codec.Node {
	if n := c.provider.recordNamed(c.typeOf(e).TypeName()); n != nil {
		return []*codec.Node{n}
	}
	return nil
}

// appendBranches adds the types that n can have, each once.
func appendBranches(to []*codec.Node, n *codec.Node) []*codec.Node {
	for _, branch := range nonNullBranches(n) {
		if !slices.Contains(to, branch) {
			to = append(to, branch)
		}
	}
	return to
}

// itemsOf returns the types of the items in the collections of the given kinds.
func itemsOf(collections []*codec.Node, kinds ...codec.Kind) []*codec.Node {
	var items []*codec.Node
	for _, n := range collections {
		if slices.Contains(kinds, n.Kind) {
			items = appendBranches(items, n.Elem)
		}
	}
	return items
}

func listFields(n *codec.Node) string {
	var names []string
	for _, field := range n.Fields {
		names = append(names, field.Name)
	}
	if names == nil {
		return ""
	}
	return "; it has " + errcode.Clip(strings.Join(names, ", "))
}

func (c *checker) visitLoop(loop ast.ComprehensionExpr, vars variables) {
	inner := maps.Clone(vars)
	collections := c.visit(loop.IterRange(), vars)
	if loop.HasIterVar2() { // The first variable is the index or the key.
		inner[loop.IterVar()] = nil
		inner[loop.IterVar2()] = itemsOf(collections, codec.Array, codec.Map)
	} else {
		inner[loop.IterVar()] = itemsOf(collections, codec.Array)
	}
	c.visit(loop.LoopStep(), inner)
}

func (c *checker) visitCall(e ast.Expr, vars variables) []*codec.Node {
	call := e.AsCall()
	if call.IsMemberFunction() {
		c.visit(call.Target(), vars)
	}
	args := call.Args()
	for _, arg := range args {
		c.visit(arg, vars)
	}
	name := call.FunctionName()
	switch {
	case name == loopFunction:
		return c.avroTypes[args[0].ID()]
	case name == operators.Index:
		return itemsOf(c.avroTypes[args[0].ID()], codec.Array, codec.Map)
	case name == equalsFunction || name == notEqualsFunction:
		c.checkEquality(e, args[0], args[1])
	case name == inFunction:
		c.checkIn(e, args[0], args[1])
	case slices.Contains(orderingOperators, name):
		if c.isEnum(args[0]) || c.isEnum(args[1]) {
			c.fail(e, "the symbols of an enum have no order; list them, as with in ['A', 'B']")
		}
		c.checkDigits(args...)
	case slices.Contains(arithmeticOperators, name) || name == decimalFunction:
		c.checkDigits(append([]ast.Expr{e}, args...)...)
	}
	return nil
}

func (c *checker) typeOf(e ast.Expr) *types.Type { return c.checked.GetType(e.ID()) }

func (c *checker) isEnum(e ast.Expr) bool {
	nodes := c.avroTypes[e.ID()]
	return len(nodes) == 1 && nodes[0].Kind == codec.Enum
}

func (c *checker) checkEquality(at, a, b ast.Expr) {
	if !c.canBeEqual(a, c.typeOf(b)) || !c.canBeEqual(b, c.typeOf(a)) {
		c.fail(at, "the types clash: %s is never equal to %s", c.describe(a), c.describe(b))
	}
	c.checkSymbol(b, c.avroTypes[a.ID()])
	c.checkSymbol(a, c.avroTypes[b.ID()])
	c.checkDigits(a, b)
}

func (c *checker) checkIn(at, sought, collection ast.Expr) {
	if collection.Kind() == ast.ListKind {
		for _, item := range collection.AsList().Elements() {
			c.checkEquality(item, sought, item)
		}
		return
	}
	switch t := c.typeOf(collection); t.Kind() {
	case types.DynKind:
	case types.ListKind, types.MapKind:
		if !c.canBeEqual(sought, t.Parameters()[0]) {
			c.fail(at, "the types clash: %s is never in %s", c.describe(sought), t)
		}
	default:
		c.fail(at, "the types clash: in takes a list or a map, not %s", t)
	}
	c.checkSymbol(sought, itemsOf(c.avroTypes[collection.ID()], codec.Array))
}

func (c *checker) describe(e ast.Expr) string {
	if nodes := c.avroTypes[e.ID()]; len(nodes) > 1 {
		return "any branch of the union"
	}
	return plainTypeNames.Replace(c.typeOf(e).String())
}

// canBeEqual reports whether e, or one of its branches if it is a union, can equal a value of another type.
func (c *checker) canBeEqual(e ast.Expr, other *types.Type) bool {
	branches := c.avroTypes[e.ID()]
	if branches == nil {
		return areComparable(c.typeOf(e), other)
	}
	return slices.ContainsFunc(branches, func(n *codec.Node) bool { return areComparable(celType(n), other) })
}

func areComparable(a, b *types.Type) bool {
	isOpen := func(t *types.Type) bool { return t.Kind() == types.DynKind || t.Kind() == types.NullTypeKind }
	switch {
	case isOpen(a) || isOpen(b), isNumberType(a) && isNumberType(b):
		return true
	case a.TypeName() != b.TypeName():
		return false
	}
	return a.Kind() == types.TypeKind || slices.EqualFunc(a.Parameters(), b.Parameters(), areComparable)
}

func isNumberType(t *types.Type) bool {
	return slices.ContainsFunc([]*types.Type{types.IntType, types.UintType, types.DoubleType, decimalType}, t.IsExactType)
}

// checkSymbol looks at a string in quotes that is compared with a part of the value, of those types.
func (c *checker) checkSymbol(e ast.Expr, against []*codec.Node) {
	symbol, isLiteral := e.AsLiteral().(types.String)
	if !isLiteral {
		return
	}
	var enum *codec.Node
	for _, n := range against {
		if n.Kind == codec.Enum && !slices.Contains(n.Symbols, string(symbol)) {
			enum = n
		} else if celType(n) == types.StringType {
			c.known[e.ID()] = true
			return
		}
	}
	if enum != nil {
		c.addUnknown(e, "%s has no symbol %s; it has %s",
			enum, errcode.Quote(string(symbol)), errcode.Clip(strings.Join(enum.Symbols, ", ")))
	}
}

var leadingNumber = regexp.MustCompile(`^[0-9]*\.?[0-9]+([eE][+-]?[0-9]{1,3})?`)

// checkDigits refuses a literal that lost digits when it was read as a double, if one of the nodes is a decimal.
func (c *checker) checkDigits(nodes ...ast.Expr) {
	if !slices.ContainsFunc(nodes, func(e ast.Expr) bool { return c.typeOf(e).IsExactType(decimalType) }) {
		return
	}
	for _, e := range nodes {
		c.err = cmp.Or(c.err, c.checkDigitsOf(e))
	}
}

// checkDigitsOf refuses e if it is a literal that lost digits when it was read as a double.
func (s *source) checkDigitsOf(e ast.Expr) error {
	literal, isDouble := e.AsLiteral().(types.Double)
	if !isDouble {
		return nil
	}
	place, _ := s.parsed.NativeRep().SourceInfo().GetOffsetRange(e.ID())
	digits := leadingNumber.FindString(strings.TrimLeft(string([]rune(s.text)[place.Start:]), "- "))
	written, ok := new(big.Rat).SetString(digits)
	if !ok || compare(decimal{written}, max(literal, -literal)) == types.IntZero {
		return nil
	}
	const advice = "a double would round this number; write it in quotes, as decimal('%s')"
	return s.errorAt(e.ID(), advice, errcode.Clip(digits))
}

func (c *checker) addUnknown(e ast.Expr, format string, args ...any) {
	c.unknown = append(c.unknown, unknownName{id: e.ID(), err: c.errorAt(e.ID(), format, args...)})
}

func (c *checker) fail(e ast.Expr, format string, args ...any) {
	if c.err == nil {
		c.err = c.errorAt(e.ID(), format, args...)
	}
}
