package celexpr

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression/fieldmap"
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
// Each of firstSteps changes the expression before the changes that all expressions get.
func parse(text string, firstSteps ...func(*rewriter, ast.Expr)) (*source, error) {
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
	for _, step := range firstSteps {
		step(&r, parsed.NativeRep().Expr())
	}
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
	message := plainWords.Replace(all[0].Message)
	isWideLetter := func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) }
	if strings.Contains(message, "token recognition error") && strings.ContainsFunc(message, isWideLetter) {
		message += `; write a field with letters beyond ASCII in brackets, as in dyn(value)["größe"]`
	}
	return errorAtLocation(all[0].Location, message)
}

var plainWords = strings.NewReplacer(
	" (in container '')", "",
	"undeclared reference to 'now'", "only the filter of a listing or a count can use now",
	"undeclared reference to '"+fieldmap.Placeholder+"'", "replace "+fieldmap.Placeholder+" with an expression",
	"undeclared reference to", "there is no variable or function",
	"found no matching overload for", "the types clash: there is no",
	"'_", "'", "_'", "'", // CEL calls the operator + "_+_".
)
