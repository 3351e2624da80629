package schemareg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/expression"
)

// A converter compiles the conversions of one type for particular minors, and checks them.
//
// A conversion is written for two majors, but a stored value can be of any minor. Usually the value is first
// resolved to the newest minor of its major, so that an expression can use a field that older values lack. But the
// newest minor may have removed a field. Say 1.0 is {litres, spare} and 1.1 is {litres}. Resolving a 1.0 to 1.1 would
// lose spare without anyone having said so. So unless spare is in the conversion's drops, the conversion is compiled
// for 1.0 as well, and must account for spare there.
type converter struct {
	typeState // its conversions are never nil
	compiler  expression.Compiler
}

// converterOf returns the converter of the type with a full name.
func (s *state) converterOf(typ string) converter {
	t := s.types[typ]
	if t.conversions == nil {
		t.conversions = new(conversionSet)
	}
	return converter{typeState: t, compiler: s.compiler}
}

func (t typeState) newestMinor(major int) *Schema { return newest(t.minors(major)).Schema }

// hasField reports whether any minor of a major has a field at a path.
func (t typeState) hasField(major int, path string) bool {
	return slices.ContainsFunc(t.minors(major), func(v publishedVersion) bool { return v.codec.HasField(path) })
}

// plan returns the steps by which c makes a value of target from a value of writer, or else the problems.
func (cv converter) plan(c *Conversion, writer, target *Schema) (chain, []expression.Problem) {
	var firstProblems []expression.Problem
	for _, source := range slices.Backward(cv.minors(c.From)) {
		compiled, problems := cv.compile(c, source.Schema, target)
		if len(problems) == 0 {
			problems = lossesOnTheWay(c, writer, source.Schema)
		}
		if len(problems) == 0 {
			return chain{}.resolving(writer, source.Schema).then(compiled), nil
		}
		if firstProblems == nil {
			firstProblems = problems
		}
	}
	return nil, firstProblems
}

type compileKey struct {
	conversion     *Conversion
	source, target *Schema
}

type compileResult struct {
	compiled expression.Conversion
	problems []expression.Problem
}

// compile compiles c for two exact versions. It does so only once.
func (cv converter) compile(c *Conversion, source, target *Schema) (expression.Conversion, []expression.Problem) {
	key := compileKey{c, source, target}
	if cached, ok := cv.conversions.compiled.Load(key); ok {
		result := cached.(compileResult) // Nothing else is stored.
		return result.compiled, result.problems
	}
	// A drop that no minor has stays in the list, so that the compiler reports it.
	isOfOtherMinors := func(path string) bool {
		return !source.codec.HasField(path) && cv.hasField(c.From, path)
	}
	compiled, problems := cv.compiler.Conversion(expression.ConversionSpec{
		From:   source.codec,
		To:     target.codec,
		Fields: c.Fields,
		Drops:  slices.DeleteFunc(slices.Clone(c.Drops), isOfOtherMinors),
	})
	cv.conversions.compiled.Store(key, compileResult{compiled, problems})
	return compiled, problems
}

// lossesOnTheWay lists what a value of writer would lose by being resolved to source, apart from the drops of c.
func lossesOnTheWay(c *Conversion, writer, source *Schema) []expression.Problem {
	resolver := source.resolverFrom(writer)
	var paths []string
	isUsable := len(resolver.Mismatches) == 0
	if isUsable {
		paths, isUsable = resolver.Losses()
	}
	if !isUsable {
		detail := fmt.Sprintf("the conversion fits %s, but not the values of %s", source.version, writer.version)
		return []expression.Problem{{Kind: expression.TypeClash, Detail: detail}}
	}

	var problems []expression.Problem
	for _, path := range paths {
		if !c.drops(path) {
			detail := fmt.Sprintf("values of %s would lose it, because it is missing or has fewer symbols in %s; "+
				"use it in an expression, or list it in drops", writer.version, source.version)
			problems = append(problems, expression.Problem{Kind: expression.UnusedField, Path: path, Detail: detail})
		}
	}
	return problems
}

// drops reports whether Drops has a path, or a field that the path lies in.
func (c Conversion) drops(path string) bool {
	return slices.ContainsFunc(c.Drops, func(dropped string) bool {
		rest, found := strings.CutPrefix(path, dropped)
		return found && (rest == "" || strings.ContainsAny(rest[:1], ".[{"))
	})
}

// check returns the problems of c for the values of every minor. If there are none, it runs the examples.
func (cv converter) check(c *Conversion) []ConversionProblem {
	if cv.conversions.between(c.From, c.To) != c {
		cv.conversions = cv.conversions.withEmptyCaches() // A refused conversion must not stay in memory.
	}
	var all []ConversionProblem
	for _, writer := range slices.Backward(cv.minors(c.From)) {
		_, problems := cv.plan(c, writer.Schema, cv.newestMinor(c.To))
		for _, p := range problems {
			problem := ConversionProblem{Kind: string(p.Kind), Path: p.Path, Detail: p.Detail}
			if len(all) < maxConversionProblems && !slices.Contains(all, problem) {
				all = append(all, problem)
			}
		}
	}
	if len(all) > 0 {
		return all
	}
	for i, example := range c.Examples {
		if err := cv.runExample(c, example); err != nil {
			path := fmt.Sprintf("examples[%d]", i)
			all = append(all, ConversionProblem{Kind: failedExample, Path: path, Detail: err.Error()})
		}
	}
	return all
}

// checkConversionsAfter returns a *ConversionError if the newest minor of a major breaks a conversion.
func (s *state) checkConversionsAfter(key majorKey) error {
	cv := s.converterOf(key.typ)
	for _, c := range cv.conversions.all() {
		if c.From != key.major && c.To != key.major {
			continue
		}
		if problems := cv.check(c); len(problems) > 0 {
			summary := fmt.Sprintf("%s would break %s", cv.newestMinor(key.major), c.describe())
			const advice = "To change schemas and conversions in one step, put them in a folder and sync it."
			return newConversionError(summary, problems, advice)
		}
	}
	return nil
}
