package fieldmap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
)

const (
	// maxProblems is the most problems that one conversion reports.
	maxProblems = 1000

	// maxWork bounds the work of one Planner. A look at a place costs stepCost and the length of the place's path.
	maxWork  = 8 << 20
	stepCost = 32
)

// A Formula stands for the expression that computes one field of the target.
type Formula struct {
	// Target is the field, as [Planner.Target] returned it.
	Target Place
	// Reads has the paths of the source that the expression refers to.
	Reads []string
	// Index is the caller's number for the expression.
	Index int
}

// A Planner makes the [Plan] of one conversion, and collects its problems. Call [Planner.AddFormula] for all formulas,
// then [Planner.Copy] for each value that a formula passes on unchanged, and last [Planner.Finish].
type Planner struct {
	from, to *codec.Node

	formulas map[string]*Formula // by the target's path
	computed pathSet             // the keys of formulas
	reads    pathSet             // the source's paths that formulas refer to
	drops    pathSet

	enclosing    []enclosingRecord // the records that are being planned, outermost first
	sharedUnions int               // how many unions of several records enclose the place that is being planned
	uses         []use             // what the plans take from the source
	problems     []expression.Problem
	work         int
}

// NewPlanner starts the plan from one record schema to another. drops are the paths of the source's fields that are
// left out on purpose.
func NewPlanner(from, to *codec.Schema, drops []string) *Planner {
	p := &Planner{
		from:     from.Root,
		to:       to.Root,
		formulas: map[string]*Formula{},
		computed: newPathSet(),
		reads:    newPathSet(),
		drops:    newPathSet(),
	}
	for _, path := range drops {
		if !p.Spend(path) {
			break
		}
		endsInField := !strings.HasSuffix(path, "[]") && !strings.HasSuffix(path, "{}")
		if endsInField && len(find(p.from, path)) > 0 {
			p.drops.add(path)
		} else {
			p.Report(expression.UnknownField, shown(path), "drops names it, but the source has no such field")
		}
	}
	return p
}

// shown makes a path that a user wrote safe to print.
func shown(path string) string {
	isOdd := func(r rune) bool { return r <= ' ' || r > '~' }
	if path == "" || strings.ContainsFunc(path, isOdd) {
		return errcode.Quote(path)
	}
	return errcode.Clip(path)
}

// Report records a problem.
func (p *Planner) Report(kind expression.ProblemKind, path, format string, args ...any) {
	p.work += stepCost
	p.problems = append(p.problems, expression.Problem{Kind: kind, Path: path, Detail: fmt.Sprintf(format, args...)})
}

// Spend counts one look at a path, and reports whether the Planner may go on. If it may not, Finish reports that.
func (p *Planner) Spend(path string) bool {
	p.work += stepCost + len(path)
	return p.work <= maxWork
}

// Target returns the field of the target at a path. If no formula can be given for that path, Target reports why.
// Call it with the paths in sorted order, so that a record comes before its fields.
func (p *Planner) Target(path string) (target Place, ok bool) {
	if !p.Spend(path) {
		return Place{}, false
	}
	places := find(p.to, path)
	if len(places) == 0 {
		p.Report(expression.UnknownField, shown(path), "fields names it, but the target has no such field")
		return Place{}, false
	}
	if end := strings.IndexAny(path, "[{"); end >= 0 {
		p.Report(expression.UnknownField, path,
			"fields cannot reach into an array or a map; give %s an expression that builds each item", path[:end])
		return Place{}, false
	}
	for end, char := range path {
		if char != '.' {
			continue
		}
		outer := path[:end]
		if p.computed.has(outer) {
			p.Report(expression.BadExpression, path, "%s has an expression too; keep only one of the two", outer)
			return Place{}, false
		}
		if len(ofKind(find(p.to, outer)[0].Type, codec.Record)) > 1 {
			p.Report(expression.UnknownField, path,
				"%s can be several records; give it an expression that builds the whole record", outer)
			return Place{}, false
		}
	}
	return places[0], true
}

// AddFormula says that an expression computes a field.
func (p *Planner) AddFormula(formula *Formula) {
	p.formulas[formula.Target.Path] = formula
	p.computed.add(formula.Target.Path)
	for _, path := range formula.Reads {
		p.reads.add(path)
	}
}

// Copy plans how a value of the source becomes a value of the target, and reports what would be lost or left unset.
func (p *Planner) Copy(from, to Place) *Plan {
	p.uses = append(p.uses, use{place: from, extent: someParts})
	return p.plan(from, to)
}

// TryCopy is like Copy, but if there is a problem it reports nothing, and returns nil.
func (p *Planner) TryCopy(from, to Place) *Plan {
	before := p.mark()
	plan := p.Copy(from, to)
	if len(p.problems) > before.problems || p.work > maxWork {
		p.undo(before)
		return nil
	}
	return plan
}

// A mark is a state that the Planner can go back to.
type mark struct{ problems, uses int }

func (p *Planner) mark() mark { return mark{problems: len(p.problems), uses: len(p.uses)} }

func (p *Planner) undo(m mark) {
	p.problems = p.problems[:m.problems]
	p.uses = p.uses[:m.uses]
}

// Finish returns either the plan for whole values, or all the problems.
func (p *Planner) Finish() (*Plan, []expression.Problem) {
	if p.from.Kind != codec.Record || p.to.Kind != codec.Record {
		detail := fmt.Sprintf("a conversion is from a record to a record, and not from %s to %s", p.from, p.to)
		return nil, []expression.Problem{{Kind: expression.TypeClash, Detail: detail}}
	}
	plan := p.plan(Place{Type: p.from}, Place{Type: p.to})
	p.reportUnused()
	if p.work > maxWork {
		// The problems so far are not returned, because a check that was cut short finds false ones.
		const detail = "the conversion and its schemas are too intricate to check; simplify them"
		return nil, []expression.Problem{{Kind: expression.TypeClash, Detail: detail}}
	}
	if len(p.problems) > 0 {
		return nil, distinct(p.problems)
	}
	return plan, nil
}

// distinct returns the problems without repeats, and at most maxProblems of them.
func distinct(problems []expression.Problem) []expression.Problem {
	var kept []expression.Problem
	seen := map[expression.Problem]bool{}
	for _, problem := range problems {
		if !seen[problem] && len(kept) < maxProblems {
			seen[problem] = true
			kept = append(kept, problem)
		}
	}
	return kept
}

// formulaPaths returns the paths of the fields that have a formula, in sorted order.
func (p *Planner) formulaPaths() []string { return slices.Sorted(maps.Keys(p.formulas)) }
