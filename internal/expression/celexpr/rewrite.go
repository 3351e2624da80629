package celexpr

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"

	"github.com/statestored/statestored/internal/errcode"
)

// A rewriter changes a parsed expression to call the hidden functions of environment.go, and applies the limits.
type rewriter struct {
	*source
	factory ast.ExprFactory
	lastID  int64

	loops, collections, patternSteps int
	err                              error // the first
}

var hiddenOperators = map[string]string{
	operators.Equals:    equalsFunction,
	operators.NotEquals: notEqualsFunction,
	operators.In:        inFunction,
}

func (r *rewriter) visit(e ast.Expr) {
	switch e.Kind() {
	case ast.CallKind:
		r.visitCall(e)
	case ast.ComprehensionKind:
		r.loops++
		loop := e.AsComprehension()
		nodes := types.Int(countNodes(loop.LoopCondition()) + countNodes(loop.LoopStep()))
		r.wrap(loop.IterRange(), loopFunction, r.factory.NewLiteral(r.newID(e), nodes))
	case ast.ListKind:
		r.collections++
	case ast.MapKind:
		r.collections++
		r.visitMap(e)
	case ast.StructKind:
		r.fail(e, "write a record as a map, such as {'floor': 1}")
	}
	if r.loops > maxLoops {
		r.fail(e, "an expression can have %d loops", maxLoops)
	}
	if r.collections > maxCollections {
		r.fail(e, "an expression can build %d lists and maps", maxCollections)
	}
}

func (r *rewriter) visitMap(e ast.Expr) {
	entries := e.AsMap().Entries()
	hasComputedKey := false
	seen := map[string]bool{}
	for _, entry := range entries {
		key := entry.AsMapEntry().Key()
		switch literal := key.AsLiteral().(type) {
		case types.String:
			if seen[string(literal)] {
				r.fail(key, "the map has the key %s twice", errcode.Quote(string(literal)))
			}
			seen[string(literal)] = true
		case types.Int, types.Uint, types.Double, types.Bool:
		default:
			// If keys kept their types, each .map(x, {x: x}) would double the size of a type.
			r.wrap(key, keyFunction)
			hasComputedKey = true
		}
	}
	if hasComputedKey {
		r.wrap(e, distinctKeysFunction, r.factory.NewLiteral(r.newID(e), types.Int(len(entries))))
	}
}

// allowMixedResults lets the two branches of a ?: have different types wherever they go straight to a conversion's
// target, as in has(old.spot) ? old.spot : {"x": 0}. CEL would refuse that. fit.go checks each branch on its own.
func (r *rewriter) allowMixedResults(e ast.Expr) {
	args := e.AsCall().Args()
	switch {
	case e.Kind() == ast.ListKind:
		for _, item := range e.AsList().Elements() {
			r.allowMixedResults(item)
		}
	case e.Kind() == ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			r.allowMixedResults(entry.AsMapEntry().Value())
		}
	case e.Kind() == ast.ComprehensionKind:
		r.allowMixedResults(e.AsComprehension().LoopStep())
	case len(args) > 1 && isAccumulator(args[0]): // A loop adds the last operand to its result.
		r.allowMixedResults(args[len(args)-1])
	case e.AsCall().FunctionName() == operators.Conditional:
		isFilterOfLoop := isAccumulator(args[2])
		for _, branch := range args[1:] {
			r.allowMixedResults(branch)
			if !isFilterOfLoop {
				r.wrap(branch, anyTypeFunction)
			}
		}
	}
}

// isAccumulator reports whether e is the variable in which a loop builds its result.
func isAccumulator(e ast.Expr) bool { return e.AsIdent() == parser.HiddenAccumulatorName }

func (r *rewriter) visitCall(e ast.Expr) {
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()
	switch name {
	case operators.Equals, operators.NotEquals, operators.In:
		e.SetKindCase(r.factory.NewCall(e.ID(), hiddenOperators[name], args...))
	case operators.Index:
		if args[1].Kind() != ast.LiteralKind {
			r.wrap(args[1], indexFunction)
		}
	case operators.Conditional: // CEL would refuse c ? 1 : null, as its branches have different types.
		for _, branch := range args[1:] {
			if branch.AsLiteral() == types.NullValue {
				r.wrap(branch, overloads.TypeConvertDyn)
			}
		}
	case overloads.Matches:
		if len(args) > 0 {
			r.addPattern(e, args[len(args)-1])
		}
	}
}

func (r *rewriter) addPattern(call, arg ast.Expr) {
	text, isLiteral := arg.AsLiteral().(types.String)
	if !isLiteral {
		r.fail(arg, "the pattern of matches must be a string in quotes")
		return
	}
	compiled, err := compilePattern(string(text), maxPatternSteps-r.patternSteps)
	if err != nil {
		r.fail(arg, "%v", err)
		return
	}
	r.patternSteps += compiled.steps
	r.patterns[call.ID()] = compiled
}

// wrap turns e into a call of a function on e.
func (r *rewriter) wrap(e ast.Expr, function string, moreArgs ...ast.Expr) {
	inner := r.factory.NewUnspecifiedExpr(r.newID(e))
	inner.SetKindCase(e)
	if compiled, isMatch := r.patterns[e.ID()]; isMatch {
		r.patterns[inner.ID()] = compiled
	}
	e.SetKindCase(r.factory.NewCall(e.ID(), function, append([]ast.Expr{inner}, moreArgs...)...))
}

// newID returns the id for a new node, which errors place where e is.
func (r *rewriter) newID(e ast.Expr) int64 {
	r.lastID++
	info := r.parsed.NativeRep().SourceInfo()
	if place, ok := info.GetOffsetRange(e.ID()); ok {
		info.SetOffsetRange(r.lastID, place)
	}
	return r.lastID
}

func (r *rewriter) fail(e ast.Expr, format string, args ...any) {
	if r.err == nil {
		r.err = r.errorAt(e.ID(), format, args...)
	}
}

func countNodes(e ast.Expr) int {
	count := 0
	ast.PostOrderVisit(e, ast.NewExprVisitor(func(ast.Expr) { count++ }))
	return count
}
