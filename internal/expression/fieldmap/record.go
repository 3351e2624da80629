package fieldmap

import (
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
)

// An enclosingRecord is a pair of records whose plan is not yet finished.
type enclosingRecord struct {
	from, to Place
	plan     *Plan
}

// planRecord plans each field of the record at to. from.Type is nil if no record of the source corresponds to it.
func (p *Planner) planRecord(from, to Place) *Plan {
	if plan := p.repeatedPlan(from, to); plan != nil {
		return plan
	}
	plan := &Plan{action: buildRecord, from: from.Type, to: to.Type}
	p.enclosing = append(p.enclosing, enclosingRecord{from: from, to: to, plan: plan})
	sources := p.pairFields(from.Type, to.Type)
	for i, field := range to.Type.Fields {
		if !p.Spend(to.Path) {
			break
		}
		plan.fields = append(plan.fields, p.planField(from, sources[i], to.Field(field), field))
	}
	p.enclosing = p.enclosing[:len(p.enclosing)-1]
	return plan
}

// repeatedPlan ends the recursion of a recursive type: a record that lies inside itself takes the outer record's plan.
// It returns nil if there is no such plan. A plan with formulas is not repeated, because they read fixed places.
func (p *Planner) repeatedPlan(from, to Place) *Plan {
	if p.drops.hasBelow(from.Path) || p.computed.hasBelow(to.Path) {
		return nil
	}
	p.work += len(p.enclosing)
	for _, outer := range p.enclosing {
		if outer.from.Type == from.Type && outer.to.Type == to.Type && !p.computed.hasBelow(outer.to.Path) {
			p.uses = append(p.uses, use{place: from, extent: wholeValue}, use{place: outer.from, extent: repeated})
			return outer.plan
		}
	}
	return nil
}

// pairFields returns, for each field of target, the position of its field in source, or noSource.
func (p *Planner) pairFields(source, target *codec.Node) []int {
	sources := slices.Repeat([]int{noSource}, len(target.Fields))
	if source == nil {
		return sources
	}
	for i, field := range target.Fields {
		if position, found := source.PositionOf(field.Name); found {
			sources[i] = position
		}
	}

	// An alias links two fields if neither has a namesake. The alias is in the target for a conversion to a newer
	// schema, and in the source for a conversion to an older one.
	type link struct{ source, target int }
	links := map[link]bool{}
	addLink := func(sourceName, targetName string) {
		p.work++
		s, inSource := source.PositionOf(sourceName)
		t, inTarget := target.PositionOf(targetName)
		_, sourceHasNamesake := target.PositionOf(sourceName)
		if inSource && inTarget && !sourceHasNamesake && sources[t] == noSource {
			links[link{source: s, target: t}] = true
		}
	}
	for _, field := range target.Fields {
		for _, alias := range field.FormerNames() {
			addLink(alias, field.Name)
		}
	}
	for _, field := range source.Fields {
		p.work++
		for _, alias := range field.FormerNames() {
			addLink(field.Name, alias)
		}
	}

	// A field with several links stays unpaired, and is then reported as unset or unused.
	linksOfSource, linksOfTarget := map[int]int{}, map[int]int{}
	for l := range links {
		linksOfSource[l.source]++
		linksOfTarget[l.target]++
	}
	for l := range links {
		if linksOfSource[l.source] == 1 && linksOfTarget[l.target] == 1 {
			sources[l.target] = l.source
		}
	}
	return sources
}

// planField plans one field of the target. position is that of the paired field in record, or noSource.
func (p *Planner) planField(record Place, position int, to Place, field *codec.Field) fieldPlan {
	if formula := p.formulas[to.Path]; formula != nil {
		return fieldPlan{formula: formula}
	}
	if position == noSource {
		return p.planUnpaired(to, field, "the source has no field of this name")
	}
	paired := record.Type.Fields[position]
	from := record.Field(paired)
	if p.drops.has(from.Path) {
		// The records of a union share their paths, and the drop may be meant for a namesake in another record.
		if p.sharedUnions > 0 && paired.AnnotatedLike(field) {
			if plan := p.TryCopy(from, to); plan != nil {
				return fieldPlan{plan: plan, source: position}
			}
		}
		return p.planUnpaired(to, field, "the source's "+from.Path+" is in drops")
	}
	if p.computed.hasBelow(to.Path) {
		if len(ofKind(from.Type, codec.Record)) == 0 {
			return p.planUnpaired(to, field, "")
		}
		p.checkFormulasAreReached(from, to)
	}

	before := p.mark()
	plan := p.Copy(from, to)
	if len(p.problems) == before.problems && !paired.AnnotatedLike(field) {
		p.clashOfAttributes(from, to)
	}

	_, hasDefault := field.BinaryDefault()
	usedElsewhere := p.reads.has(from.Path) && !p.reads.hasBelow(from.Path)
	if len(p.problems) > before.problems && hasDefault && usedElsewhere && !p.computed.hasBelow(to.Path) {
		p.undo(before)
		return fieldPlan{}
	}
	return fieldPlan{plan: plan, source: position}
}

// planUnpaired plans a field that takes nothing from the source by its name. reason says why, for a message.
func (p *Planner) planUnpaired(to Place, field *codec.Field, reason string) fieldPlan {
	if p.computed.hasBelow(to.Path) {
		record := ofKind(to.Type, codec.Record)[0] // Planner.Target has checked that there is exactly one.
		plan := p.planRecord(Place{}, Place{Path: to.Path, Type: record})
		if to.Type.Kind == codec.Union {
			plan = &Plan{action: intoBranch, branch: slices.Index(to.Type.Branches, record), inner: []*Plan{plan}}
		}
		return fieldPlan{plan: plan, source: noSource}
	}
	if _, hasDefault := field.BinaryDefault(); !hasDefault {
		p.Report(expression.UnsetField, to.Path, "it has no default, and %s; write an expression that sets it", reason)
	}
	return fieldPlan{}
}

// checkFormulasAreReached guards a record that is optional in the source. Where that record is null, so is the
// target's, and the formulas for its fields do not run. What they read from elsewhere in the source would be lost.
func (p *Planner) checkFormulasAreReached(from, to Place) {
	if len(from.Type.Choices()) == 1 {
		return
	}
	for _, path := range p.formulaPaths() {
		if !p.Spend(path) || !isWithin(path, to.Path) {
			continue
		}
		for _, read := range p.formulas[path].Reads {
			if read != "" && !isWithin(read, from.Path) {
				p.Report(expression.TypeClash, path,
					"%s would be lost whenever the source's %s is not a record; give %s an expression instead",
					read, from.Path, to.Path)
			}
		}
	}
}
