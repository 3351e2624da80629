package celexpr

import (
	"fmt"
	"regexp"
	"regexp/syntax"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	maxPatternBytes = 256
	// maxPatternSteps bounds the instructions of all the regular expressions of one expression together.
	maxPatternSteps = 2000
)

// A pattern is the regular expression of a call of matches.
type pattern struct {
	regexp *regexp.Regexp
	steps  int // its instructions; matching may run each of them for each byte of the text
}

// compilePattern refuses a regular expression of more than maxSteps instructions.
func compilePattern(text string, maxSteps int) (pattern, error) {
	if len(text) > maxPatternBytes {
		return pattern{}, fmt.Errorf("the pattern has %d bytes and the limit is %d", len(text), maxPatternBytes)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	steps := stepsOf(tree)
	if steps > maxSteps {
		return pattern{}, fmt.Errorf("the patterns have more than %d steps, with their repeats written out", maxPatternSteps)
	}
	compiled, err := regexp.Compile(text)
	return pattern{regexp: compiled, steps: steps}, err
}

// stepsOf estimates the instructions of a regular expression, without the work of compiling it.
func stepsOf(tree *syntax.Regexp) int {
	steps := 0
	for _, part := range tree.Sub {
		steps += stepsOf(part)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpRepeat:
		return 1 + steps*max(tree.Min, tree.Max, 1)
	}
	return 1 + steps
}

// matches is the function matches for this pattern.
func (p pattern) matches(m *meter, args operands) ref.Val {
	text, isString := args[0].(types.String)
	if !isString {
		return absent()
	}
	if !m.spendEach(len(text)+1, p.steps) {
		return tooCostly()
	}
	return types.Bool(p.regexp.MatchString(string(text)))
}
