package celexpr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// A shape is one thing that an expression can give: a part of the source, a list or map that the expression builds, or
// else a computed value, of which only the CEL type is known. For example,
//
//	old.on ? old.rooms.map(r, {"name": r.name}) : null
//
// has the shapes null and a built list. The list's item is a built map, whose entry "name" is the part rooms[].name.
type shape struct {
	part fieldmap.Place // its Type is nil unless the shape is a part of the source

	built   codec.Kind          // Array or Map if the expression builds it, and otherwise Null
	items   []*shape            // of a built list, or the values of a built map
	entries map[string][]*shape // of a built map; nil unless every key is a string in quotes

	computed ast.Expr // nil for the shapes above
}

// A trace follows the parts of the source through a conversion's expression.
type trace struct {
	results []*shape
	reads   map[fieldmap.Place]bool
	// tested has the paths that the condition of a ?: looks at, or that are given to dyn. The author has taken care of
	// those, so a null or a symbol that the target cannot hold is left for each value to show.
	tested map[string]bool

	planner   *fieldmap.Planner // bounds the work
	checked   *ast.AST
	parts     map[fieldmap.Place]*shape // one shape for each place, so that repeats can be seen
	isTesting bool                      // the node that is being followed adds to tested
}

// bindings has the shapes of each variable in scope.
type bindings map[string][]*shape

func newTrace(planner *fieldmap.Planner, checked *ast.AST, root *codec.Node) *trace {
	t := &trace{
		reads:   map[fieldmap.Place]bool{},
		tested:  map[string]bool{},
		planner: planner,
		checked: checked,
		parts:   map[fieldmap.Place]*shape{},
	}
	t.results = t.read(checked.Expr(), bindings{oldVariable: t.partsAt([]fieldmap.Place{{Type: root}})})
	return t
}

// readPaths returns the paths of the source that the expression reads, in sorted order.
func (t *trace) readPaths() []string {
	var paths []string
	for place := range t.reads {
		paths = append(paths, place.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// computesInFloats reports whether the expression reads a float, and no number with more digits than a float.
func (t *trace) computesInFloats() bool {
	readsFloat := false
	for place := range t.reads {
		for _, n := range place.Type.Choices() {
			if n.Kind == codec.Double || n.Kind == codec.Long || celType(n) == decimalType {
				return false
			}
			readsFloat = readsFloat || n.Kind == codec.Float
		}
	}
	return readsFloat
}

func (t *trace) partsAt(places []fieldmap.Place) []*shape {
	var shapes []*shape
	for _, place := range places {
		if !t.planner.Spend(place.Path) {
			break
		}
		if t.parts[place] == nil {
			t.parts[place] = &shape{part: place}
		}
		shapes = append(shapes, t.parts[place])
	}
	return shapes
}

// read returns the shapes of e, and counts the parts of the source among them as read.
func (t *trace) read(e ast.Expr, vars bindings) []*shape {
	shapes := t.follow(e, vars)
	t.markRead(shapes)
	return shapes
}

func (t *trace) markRead(shapes []*shape) {
	for _, s := range shapes {
		if s.part.Type != nil {
			t.reads[s.part] = true
		}
	}
}

// test is read for an expression whose parts count as tested.
func (t *trace) test(e ast.Expr, vars bindings) []*shape {
	wasTesting := t.isTesting
	t.isTesting = true
	shapes := t.read(e, vars)
	t.isTesting = wasTesting
	return shapes
}

// follow returns the shapes of e, each once. It does not count them as read: old.a.b reads a.b, but not all of a.
func (t *trace) follow(e ast.Expr, vars bindings) []*shape {
	var shapes []*shape
	seen := map[*shape]bool{}
	for _, s := range t.shapesOf(e, vars) {
		if seen[s] || !t.planner.Spend(s.part.Path) {
			continue
		}
		seen[s] = true
		shapes = append(shapes, s)
		if t.isTesting && s.part.Type != nil {
			t.tested[s.part.Path] = true
		}
	}
	if len(shapes) == 0 {
		return []*shape{{computed: e}}
	}
	return shapes
}

// shapesOf returns nothing for a computed value.
func (t *trace) shapesOf(e ast.Expr, vars bindings) []*shape {
	switch e.Kind() {
	case ast.IdentKind:
		return vars[e.AsIdent()]
	case ast.SelectKind:
		fields := t.fieldOf(t.follow(e.AsSelect().Operand(), vars), e.AsSelect().FieldName())
		if !e.AsSelect().IsTestOnly() {
			return fields
		}
		t.markRead(fields)
		for _, s := range fields {
			t.tested[s.part.Path] = true
		}
	case ast.CallKind:
		return t.call(e, vars)
	case ast.ComprehensionKind:
		return t.loop(e.AsComprehension(), vars)
	case ast.ListKind:
		list := &shape{built: codec.Array}
		for _, item := range e.AsList().Elements() {
			list.items = append(list.items, t.read(item, vars)...)
		}
		return []*shape{list}
	case ast.MapKind:
		return []*shape{t.mapLiteral(e.AsMap(), vars)}
	}
	return nil
}

// fieldOf returns the shapes of a record's field, or of a map's value under that key.
func (t *trace) fieldOf(owners []*shape, name string) []*shape {
	var found []*shape
	for _, owner := range owners {
		switch {
		case owner.part.Type != nil:
			places := append(owner.part.FieldsNamed(name), owner.part.Elems(codec.Map)...)
			if len(places) == 0 { // The name is a part of an Avro duration.
				t.reads[owner.part] = true
			}
			found = append(found, t.partsAt(places)...)
		case owner.entries != nil:
			found = append(found, owner.entries[name]...)
		default:
			found = append(found, owner.items...)
		}
	}
	return found
}

// itemsOf returns the shapes of the items in the collections of the given kinds.
func (t *trace) itemsOf(collections []*shape, kinds ...codec.Kind) []*shape {
	var found []*shape
	for _, s := range collections {
		for _, kind := range kinds {
			if s.part.Type != nil {
				found = append(found, t.partsAt(s.part.Elems(kind))...)
			} else if s.built == kind {
				found = append(found, s.items...)
			}
		}
	}
	return found
}

func (t *trace) mapLiteral(literal ast.MapExpr, vars bindings) *shape {
	built := &shape{built: codec.Map, entries: map[string][]*shape{}}
	for _, e := range literal.Entries() {
		entry := e.AsMapEntry()
		t.read(entry.Key(), vars)
		values := t.read(entry.Value(), vars)
		built.items = append(built.items, values...)

		key, isString := entry.Key().AsLiteral().(types.String)
		if !isString {
			built.entries = nil
		} else if built.entries != nil {
			built.entries[string(key)] = values
		}
	}
	return built
}

func (t *trace) loop(loop ast.ComprehensionExpr, vars bindings) []*shape {
	collections := t.read(loop.IterRange(), vars)
	inner := maps.Clone(vars)
	inner[loop.AccuVar()] = t.read(loop.AccuInit(), vars)
	if loop.HasIterVar2() {
		inner[loop.IterVar()] = nil
		inner[loop.IterVar2()] = t.itemsOf(collections, codec.Array, codec.Map)
	} else {
		inner[loop.IterVar()] = t.itemsOf(collections, codec.Array)
	}
	step := t.read(loop.LoopStep(), inner)
	if !isAccumulator(loop.Result()) {
		return nil
	}
	return step
}

func (t *trace) call(e ast.Expr, vars bindings) []*shape {
	call := e.AsCall()
	args := call.Args()
	switch call.FunctionName() {
	case loopFunction, anyTypeFunction, distinctKeysFunction:
		return t.follow(args[0], vars)
	case overloads.TypeConvertDyn:
		return t.test(args[0], vars)
	case operators.Conditional:
		t.test(args[0], vars)
		return append(t.follow(args[1], vars), t.follow(args[2], vars)...)
	case operators.Index:
		return t.index(args[0], args[1], vars)
	case operators.Add:
		operands := append(t.read(args[0], vars), t.read(args[1], vars)...)
		kind := t.checked.GetType(e.ID()).Kind()
		if kind == types.ListKind || (kind == types.DynKind && len(t.itemsOf(operands, codec.Array)) > 0) {
			return operands // A sum of lists fits where each of them does.
		}
		return nil
	case insertFunction:
		values := t.read(args[len(args)-1], vars)
		if isWholeMap := len(args) == 2; isWholeMap {
			values = t.itemsOf(values, codec.Map)
		}
		return []*shape{{built: codec.Map, items: values}}
	}
	if call.IsMemberFunction() {
		t.read(call.Target(), vars)
	}
	for _, arg := range args {
		t.read(arg, vars)
	}
	return nil
}

func (t *trace) index(collection, key ast.Expr, vars bindings) []*shape {
	owners := t.follow(collection, vars)
	if name, isString := key.AsLiteral().(types.String); isString {
		return t.fieldOf(owners, string(name))
	}
	t.markRead(owners)
	t.read(key, vars)
	return t.itemsOf(owners, codec.Array, codec.Map)
}

// selectedNames returns the names after the variable, if e is nothing but a path such as old.location.floor.
func selectedNames(e ast.Expr) (names []string, isPath bool) {
	for e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() {
		names = append(names, e.AsSelect().FieldName())
		e = e.AsSelect().Operand()
	}
	slices.Reverse(names)
	return names, e.AsIdent() == oldVariable
}
