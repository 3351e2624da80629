package codec

import (
	"slices"
	"strings"
)

// maxLosses is the most places that [Resolver.Losses] lists.
const maxLosses = 1000

// Losses returns the places in the writer's schema whose content does not reach the reader, although Avro allows
// the resolution: a field that the reader lacks, and an enum for whose symbols the reader's default stands in.
// The paths are like location.floor or rooms[].name. complete is false if there are too many to list.
// The Resolver must have no Mismatches.
func (r *Resolver) Losses() (paths []string, complete bool) {
	search := lossSearch{passOver: map[*plan]bool{}}
	search.visit("", r.root)
	return search.paths, len(search.paths) <= maxLosses
}

type lossSearch struct {
	paths []string
	// passOver has the plans that lose nothing, and those that are being visited, which ends any recursion.
	passOver map[*plan]bool
}

func (s *lossSearch) visit(path string, p *plan) {
	if p == nil || s.passOver[p] || len(s.paths) > maxLosses {
		return
	}
	s.passOver[p] = true
	before := len(s.paths)

	for _, branch := range p.branchPlans {
		s.visit(path, branch)
	}
	s.visit(path, p.readerBranchPlan)
	if p.elemPlan != nil {
		s.visit(path+elemStep(p.writer.Kind), p.elemPlan)
	}
	if p.replacesSymbols() {
		s.paths = append(s.paths, path)
	}
	for i, fieldPlan := range p.fieldPlans {
		fieldPath := strings.TrimPrefix(path+"."+p.writer.Fields[i].Name, ".")
		if fieldPlan == nil {
			s.paths = append(s.paths, fieldPath)
		}
		s.visit(fieldPath, fieldPlan)
	}
	s.passOver[p] = len(s.paths) == before
}

// replacesSymbols reports whether the plan is for an enum, and gives some symbol another name.
func (p *plan) replacesSymbols() bool {
	for i, position := range p.readerSymbols {
		if position == notFound || p.reader.Symbols[position] != p.writer.Symbols[i] {
			return true
		}
	}
	return false
}

// HasField reports whether a schema has a field at a path such as location.floor or rooms[].name.
func (s *Schema) HasField(path string) bool {
	type visit struct {
		node *Node
		rest string
	}
	tried := map[visit]bool{} // Nested unions can reach one type in very many ways.
	var has func(n *Node, rest string) bool
	has = func(n *Node, rest string) bool {
		if rest == "" {
			return true
		}
		if tried[visit{n, rest}] {
			return false
		}
		tried[visit{n, rest}] = true
		switch n.Kind {
		case Union:
			return slices.ContainsFunc(n.Branches, func(branch *Node) bool { return has(branch, rest) })
		case Array, Map:
			rest, found := strings.CutPrefix(rest, elemStep(n.Kind))
			return found && has(n.Elem, rest)
		case Record:
			rest = strings.TrimPrefix(rest, ".")
			end := strings.IndexAny(rest+".", ".[{")
			position, found := n.index[rest[:end]]
			return found && has(n.Fields[position].Type, rest[end:])
		default:
			return false
		}
	}
	return has(s.Root, path)
}
