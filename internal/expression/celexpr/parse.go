package celexpr

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/statestored/statestored/internal/errcode"
)

// Stored rules and conversions are compiled under these limits. So a limit may be raised, but never lowered.
const (
	maxTextBytes = 4096
	maxNesting   = 32
	// maxLoops and maxCollections bound how deep a type can be nested. CEL's checker is slow on deep types.
	maxLoops       = 16
	maxCollections = 48
)

// A source is a parsed expression. It is checked against each schema anew, and never changes.
type source struct {
	text     string
	parsed   *cel.Ast
	patterns map[int64]pattern // by the id of the call of matches
}

// parse reads an expression. Its error matches errcode.InvalidExpression.
func parse(text string) (*source, error) {
	switch {
	case len(text) > maxTextBytes:
		return nil, errcode.InvalidExpression.Errorf(
			"the expression has %d bytes and the limit is %d", len(text), maxTextBytes)
	case !utf8.ValidString(text):
		return nil, errcode.InvalidExpression.Errorf("the expression is not valid UTF-8")
	case strings.TrimSpace(text) == "":
		return nil, errcode.InvalidExpression.Errorf("the expression is empty")
	}
	parsed, issues := baseEnvironment().Parse(text)
	if err := firstIssue(issues); err != nil {
		return nil, err
	}
	src := &source{text: text, parsed: parsed, patterns: map[int64]pattern{}}
	r := rewriter{source: src, factory: ast.NewExprFactory(), lastID: ast.MaxID(parsed.NativeRep())}
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(r.visit))
	if r.err != nil {
		return nil, r.err
	}
	return src, nil
}

// errorAt returns an error that names the place of one node of the expression.
func (s *source) errorAt(id int64, format string, args ...any) error {
	return errorAtLocation(s.parsed.NativeRep().SourceInfo().GetStartLocation(id), fmt.Sprintf(format, args...))
}

func errorAtLocation(at common.Location, message string) error {
	// CEL's messages repeat the user's text as it is.
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message)
	place := fmt.Sprintf("column %d", max(at.Column(), 0)+1)
	if at.Line() > 1 {
		place = fmt.Sprintf("line %d, %s", at.Line(), place)
	}
	const maxMessageRunes = 400
	return errcode.InvalidExpression.Errorf("invalid expression at %s: %.*s", place, maxMessageRunes, printable)
}

// firstIssue returns the first error of CEL's parser or checker, or nil. The later ones mostly follow from it.
func firstIssue(issues *cel.Issues) error {
	all := issues.Errors()
	if len(all) == 0 {
		return nil
	}
	return errorAtLocation(all[0].Location, plainWords.Replace(all[0].Message))
}

var plainWords = strings.NewReplacer(
	" (in container '')", "",
	"undeclared reference to 'now'", "only the filter of a listing or a count can use now",
	"undeclared reference to", "there is no variable or function",
	"found no matching overload for", "the types clash: there is no",
	"'_", "'", "_'", "'", // CEL calls the operator + "_+_".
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
		// If keys kept their types, each .map(x, {x: x}) would double the size of a type.
		for _, entry := range e.AsMap().Entries() {
			if key := entry.AsMapEntry().Key(); key.Kind() != ast.LiteralKind {
				r.wrap(key, keyFunction)
			}
		}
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
