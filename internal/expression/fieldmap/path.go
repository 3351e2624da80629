package fieldmap

import (
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
)

// A Place is a type of a schema, together with the path that leads to it. The path of the outermost record is "".
type Place struct {
	Path string
	Type *codec.Node
}

// Field returns the place of a field of the record at p.
func (p Place) Field(field *codec.Field) Place {
	if p.Path == "" {
		return Place{Path: field.Name, Type: field.Type}
	}
	return Place{Path: p.Path + "." + field.Name, Type: field.Type}
}

// Elem returns the place of the items of the array at p, or of the values of the map at p.
func (p Place) Elem() Place {
	if p.Type.Kind == codec.Map {
		return Place{Path: p.Path + "{}", Type: p.Type.Elem}
	}
	return Place{Path: p.Path + "[]", Type: p.Type.Elem}
}

// Choices returns a place for each branch of the union at p. If p is no union, it returns p alone.
func (p Place) Choices() []Place {
	var choices []Place
	for _, n := range p.Type.Choices() {
		choices = append(choices, Place{Path: p.Path, Type: n})
	}
	return choices
}

// FieldsNamed returns the places of the fields with that name: at most one, unless p is a union of several records.
func (p Place) FieldsNamed(name string) []Place {
	var fields []Place
	for _, n := range p.Type.Choices() {
		if position, found := n.PositionOf(name); found && n.Kind == codec.Record {
			fields = append(fields, p.Field(n.Fields[position]))
		}
	}
	return fields
}

// Elems returns the places of the items or values of p, if p is of that kind or has a branch that is.
func (p Place) Elems(kind codec.Kind) []Place {
	for _, n := range p.Type.Choices() {
		if n.Kind == kind {
			return []Place{Place{Path: p.Path, Type: n}.Elem()}
		}
	}
	return nil
}

// stepStarts are the characters that begin a step of a path, other than the first step.
const stepStarts = ".[{"

// find returns the places at a path. There can be several, because the branches of a union share their path.
func find(root *codec.Node, path string) []Place {
	reached := []Place{{Type: root}}
	for rest := "." + path; rest != "" && len(reached) > 0; {
		step := rest
		if end := strings.IndexAny(rest[1:], stepStarts); end >= 0 {
			step = rest[:1+end]
		}
		rest = rest[len(step):]

		var next []Place
		seen := map[*codec.Node]bool{}
		for _, place := range reached {
			for _, child := range place.follow(step) {
				if !seen[child.Type] {
					seen[child.Type] = true
					next = append(next, child)
				}
			}
		}
		reached = next
	}
	return reached
}

func (p Place) follow(step string) []Place {
	switch {
	case step == "[]":
		return p.Elems(codec.Array)
	case step == "{}":
		return p.Elems(codec.Map)
	case step[0] == '.':
		return p.FieldsNamed(step[1:])
	}
	return nil
}

// isWithin reports whether path is outer, or leads into it.
func isWithin(path, outer string) bool {
	rest, found := strings.CutPrefix(path, outer)
	return found && (rest == "" || outer == "" || strings.IndexByte(stepStarts, rest[0]) >= 0)
}

// A pathSet is a set of paths that also knows which paths lead to its members.
type pathSet struct {
	members map[string]bool
	parents map[string]bool // the paths that lead to a member
	records map[string]bool // those of parents that lead to a member through a field
}

func newPathSet() pathSet {
	return pathSet{members: map[string]bool{}, parents: map[string]bool{}, records: map[string]bool{}}
}

func (s pathSet) add(path string) {
	s.members[path] = true
	passedField := false
	for path != "" {
		end := max(strings.LastIndexAny(path, stepStarts), 0)
		passedField = passedField || path[end] == '.'
		path = path[:end]
		if s.records[path] {
			return // An earlier member has marked the rest of the way.
		}
		s.parents[path] = true
		s.records[path] = passedField
	}
}

func (s pathSet) has(path string) bool { return s.members[path] }

// hasBelow reports whether a member lies inside path.
func (s pathSet) hasBelow(path string) bool { return s.parents[path] }

// hasFieldBelow reports whether the way from path to a member passes a field, and not only items of arrays or maps.
func (s pathSet) hasFieldBelow(path string) bool { return s.records[path] }

// touches reports whether path is a member, or a member lies inside it.
func (s pathSet) touches(path string) bool { return s.has(path) || s.hasBelow(path) }
