package fieldmap

import (
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
)

// plan returns the plan from one place to another. If it reports a problem, the plan is incomplete and must not be run.
func (p *Planner) plan(from, to Place) *Plan {
	plan := &Plan{action: copyBytes, from: from.Type, to: to.Type}
	if !p.Spend(from.Path) {
		return plan
	}
	isCustomised := p.drops.hasBelow(from.Path) || p.computed.hasBelow(to.Path)
	if !isCustomised && p.sameType(from.Type, to.Type, map[[2]*codec.Node]bool{}) {
		p.uses = append(p.uses, use{place: from, extent: wholeValue})
		return plan
	}

	source, target := from.Type, to.Type
	switch {
	case source.Kind == codec.Union:
		plan.action = fromBranches
		plan.inner = p.planBranches(from, to)
	case target.Kind == codec.Union:
		return p.planBranch(source, from, to)
	case !fits(source, target):
		p.clash(from, to, "%s is %s, and not all its values are values of %s", from.Path, source, target)
	case !source.AnnotatedLike(target) && to.Path != "": // No expression could mend the outermost record.
		p.clashOfAttributes(from, to)
	case source.Kind == codec.Record:
		return p.planRecord(from, to)
	case source.Kind == codec.Enum:
		p.planEnum(plan, from, to)
	case source.Elem != nil:
		plan.action = eachItem
		plan.inner = []*Plan{p.plan(from.Elem(), to.Elem())}
	case source.Kind == codec.Int && target.Kind == codec.Double:
		plan.action = intToDouble
	case source.Kind == codec.Float && target.Kind == codec.Double:
		plan.action = floatToDouble
	}
	return plan
}

// clash reports that the target cannot hold the source. The source then counts as used, so that it is reported once.
func (p *Planner) clash(from, to Place, format string, args ...any) {
	const advice = "; write an expression that converts it"
	p.Report(expression.TypeClash, to.Path, "the source's "+format+advice, args...)
	p.uses = append(p.uses, use{place: from, extent: wholeValue})
}

func (p *Planner) clashOfAttributes(from, to Place) {
	p.clash(from, to, "%s has other attributes that state its meaning, such as connect.name or logicalType", from.Path)
}

// fits reports whether target holds every value of source, apart from what lies inside them. Neither is a union.
func fits(source, target *codec.Node) bool {
	a, b := source.Logical, target.Logical
	if a.Meaning == codec.Decimal && b.Meaning == codec.Decimal && a.Precision < b.Precision {
		a.Precision = b.Precision
	}
	kindFits := source.Kind == target.Kind || codec.PromotesExactly(source.Kind, target.Kind)
	return kindFits && source.Size == target.Size && a == b
}

// sameType reports whether two types have the same values, meaning and encoding. seen has the records that were already
// compared, or are being compared.
func (p *Planner) sameType(a, b *codec.Node, seen map[[2]*codec.Node]bool) bool {
	p.work += 1 + len(a.Symbols)
	if a.Kind != b.Kind || a.Name != b.Name || a.Size != b.Size || a.Logical != b.Logical || !a.AnnotatedLike(b) {
		return false
	}
	same := func(a, b *codec.Node) bool { return p.sameType(a, b, seen) }
	switch a.Kind {
	case codec.Enum:
		return slices.Equal(a.Symbols, b.Symbols)
	case codec.Array, codec.Map:
		return same(a.Elem, b.Elem)
	case codec.Union:
		return slices.EqualFunc(a.Branches, b.Branches, same)
	case codec.Record:
		pair := [2]*codec.Node{a, b}
		if seen[pair] {
			return true
		}
		seen[pair] = true
		return slices.EqualFunc(a.Fields, b.Fields, func(a, b *codec.Field) bool {
			return a.Name == b.Name && a.AnnotatedLike(b) && same(a.Type, b.Type)
		})
	}
	return true
}

func (p *Planner) planEnum(plan *Plan, from, to Place) {
	p.work += len(from.Type.Symbols)
	if missing := MissingSymbols(from.Type, to.Type); missing != "" {
		p.clash(from, to, "%s can be %s, which %s lacks", from.Path, missing, to.Type)
		return
	}
	plan.action = renumberSymbol
	for _, symbol := range from.Type.Symbols {
		position, _ := to.Type.PositionOf(symbol)
		plan.symbols = append(plan.symbols, position)
	}
}

// MissingSymbols lists, for a message, the symbols of one enum that another lacks. It returns "" if there are none.
func MissingSymbols(from, to *codec.Node) string {
	var missing []string
	for _, symbol := range from.Symbols {
		if _, found := to.PositionOf(symbol); !found {
			missing = append(missing, symbol)
		}
	}
	return errcode.Clip(strings.Join(missing, ", "))
}

// planBranches plans each branch of the union at from.
func (p *Planner) planBranches(from, to Place) []*Plan {
	if len(ofKind(from.Type, codec.Record)) > 1 {
		p.sharedUnions++
		defer func() { p.sharedUnions-- }()
	}
	var plans []*Plan
	for _, branch := range from.Choices() {
		if !p.Spend(from.Path) {
			break
		}
		plans = append(plans, p.planBranch(from.Type, branch, to))
	}
	return plans
}

// planBranch plans one of the types that a value of source can have. Either source or the target is a union.
func (p *Planner) planBranch(source *codec.Node, branch, to Place) *Plan {
	p.work += len(source.Branches) + len(to.Type.Branches) + len(branch.Type.FormerNames())
	position, found := Counterpart(source, branch.Type, to.Type)
	if !found {
		p.clash(branch, to, "%s can be %s, which %s cannot hold", branch.Path, branch.Type, to.Type)
		return nil
	}
	if to.Type.Kind != codec.Union {
		return p.plan(branch, to)
	}
	inner := p.plan(branch, Place{Path: to.Path, Type: to.Type.Branches[position]})
	return &Plan{action: intoBranch, branch: position, inner: []*Plan{inner}}
}

// Counterpart returns the position among target's choices of the type that takes branch, which is one of source's
// choices. It never gives two named types the same counterpart, because a reader could not tell their values apart.
func Counterpart(source, branch, target *codec.Node) (position int, found bool) {
	choices := target.Choices()
	if branch.Name == "" {
		position = slices.IndexFunc(choices, func(n *codec.Node) bool { return n.Kind == branch.Kind })
		if position < 0 || !fits(branch, choices[position]) {
			position = slices.IndexFunc(choices, func(n *codec.Node) bool { return fits(branch, n) })
		}
		return position, position >= 0
	}

	// Each rule pairs types that the rules before it have left over, and only where it leaves no doubt.
	sources, targets := ofKind(source, branch.Kind), ofKind(target, branch.Kind)
	if i := slices.IndexFunc(targets, func(n *codec.Node) bool { return haveSameName(n, branch) }); i >= 0 {
		return slices.Index(choices, targets[i]), true
	}
	sources, targets = withoutNamesOf(sources, targets), withoutNamesOf(targets, sources)
	onlyOneEach := len(ofKind(source, branch.Kind)) == 1 && len(ofKind(target, branch.Kind)) == 1
	rules := []func(a, b *codec.Node) bool{
		areLinkedByAlias,
		func(a, b *codec.Node) bool { return haveSameShortName(a, b) && !hasAliasAmong(b, sources) },
		func(_, _ *codec.Node) bool { return onlyOneEach },
	}
	for _, rule := range rules {
		candidates := matching(targets, func(n *codec.Node) bool { return rule(branch, n) })
		if len(candidates) == 0 {
			continue
		}
		rivals := matching(sources, func(n *codec.Node) bool { return rule(n, candidates[0]) })
		return slices.Index(choices, candidates[0]), len(candidates) == 1 && len(rivals) == 1
	}
	return 0, false
}

func haveSameName(a, b *codec.Node) bool { return a.Name == b.Name }

func haveSameShortName(a, b *codec.Node) bool {
	return avroname.Short(a.Name) == avroname.Short(b.Name)
}

func areLinkedByAlias(a, b *codec.Node) bool {
	return slices.Contains(a.FormerNames(), b.Name) || slices.Contains(b.FormerNames(), a.Name)
}

func hasAliasAmong(n *codec.Node, others []*codec.Node) bool {
	return slices.ContainsFunc(others, func(other *codec.Node) bool { return areLinkedByAlias(n, other) })
}

// withoutNamesOf returns those of the types whose name none of the others has.
func withoutNamesOf(types, others []*codec.Node) []*codec.Node {
	names := map[string]bool{}
	for _, other := range others {
		names[other.Name] = true
	}
	return matching(types, func(n *codec.Node) bool { return !names[n.Name] })
}

// ofKind returns those of n's choices that are of one kind.
func ofKind(n *codec.Node, kind codec.Kind) []*codec.Node {
	return matching(n.Choices(), func(choice *codec.Node) bool { return choice.Kind == kind })
}

func matching(types []*codec.Node, keep func(*codec.Node) bool) []*codec.Node {
	return slices.DeleteFunc(slices.Clone(types), func(n *codec.Node) bool { return !keep(n) })
}
