package fieldmap

import (
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
)

// A use says that a plan takes a value of the source. It has the value's type as well as its path, so that a field of
// one branch of a union does not count for its namesake in another branch.
type use struct {
	place  Place
	extent extent
}

type extent uint8

const (
	someParts  extent = iota // the value itself is taken, but each field inside it has a use of its own
	wholeValue               // nothing inside the value is lost
	repeated                 // the plan for this record also serves the records of the same type inside it
)

// reportUnused reports each field of the source that no plan takes, no formula reads, and drops does not name.
//
// A formula that refers to a record or an array uses all of it, unless some field inside it is read or copied on its
// own. Then each of the other fields must be accounted for. So size(old.rooms) uses rooms, but old.rooms[0].name leaves
// rooms[].load unused.
func (p *Planner) reportUnused() {
	search := unusedSearch{Planner: p, used: map[use]bool{}, taken: newPathSet()}
	for _, u := range p.uses {
		search.used[u] = true
		search.taken.add(u.place.Path)
	}
	search.inside(Place{Type: p.from}, true)
}

type unusedSearch struct {
	*Planner
	used  map[use]bool
	taken pathSet // the paths of used
}

// inside checks the fields inside a value that is at least partly used. readsCount is false in a record whose plan is
// repeated, because a formula reads only the outermost of those records.
func (s *unusedSearch) inside(place Place, readsCount bool) {
	if !s.Spend(place.Path) || s.used[use{place, wholeValue}] {
		return
	}
	switch place.Type.Kind {
	case codec.Union:
		for _, branch := range place.Choices() {
			s.inside(branch, readsCount)
		}
	case codec.Array, codec.Map:
		s.inside(place.Elem(), readsCount)
	case codec.Record:
		readsCount = readsCount && !s.used[use{place, repeated}]
		for _, field := range place.Type.Fields {
			s.field(place.Field(field), readsCount)
		}
	}
}

func (s *unusedSearch) field(place Place, readsCount bool) {
	path := place.Path
	if !s.Spend(path) || s.drops.has(path) {
		return
	}
	isRead := readsCount && s.reads.touches(path)
	switch {
	case s.used[use{place, someParts}]:
		s.inside(place, readsCount)
	case !isRead:
		s.Report(expression.UnusedField, path, "it would be lost; use it in an expression, or list it in drops")
	case s.reads.hasFieldBelow(path) || s.taken.touches(path):
		s.inside(place, readsCount)
	}
}
