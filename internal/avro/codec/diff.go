package codec

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// A Difference is one way in which two schemas differ, worded for people.
type Difference struct {
	// Path is the place, such as location.floor or tags[]. It is empty for the outermost type.
	Path string
	// What is one of "field", "name", "type", "default", "meaning", "doc", "aliases", "symbols", "default symbol" and
	// "order". "meaning" stands for annotations, and "order" for the order of a record's fields.
	What string
	// From is the text in the first schema, or "" for something that was added.
	From string
	// To is the text in the second schema, or "" for something that was removed.
	To string
}

// Diff lists how two schemas differ, field by field, or returns nil if it finds no difference. It does not judge
// whether a difference is safe; [Compare] does. A named type that is used in several places is reported at the first.
func Diff(from, to *Schema) []Difference {
	d := differ{seen: map[nodePair]bool{}}
	d.diffTypes("", from.Root, to.Root)
	return d.found
}

// A differ follows two schemas side by side and collects their differences.
type differ struct {
	seen  map[nodePair]bool // the pairs already compared, which also ends the recursion in a recursive schema
	found []Difference
}

// noteIfDifferent records a Difference unless the two texts are equal.
func (d *differ) noteIfDifferent(path, what, from, to string) {
	if from != to {
		d.found = append(d.found, Difference{Path: strings.TrimPrefix(path, "."), What: what, From: from, To: to})
	}
}

func (d *differ) diffTypes(path string, from, to *Node) {
	d.noteIfDifferent(path, "type", from.diffText(), to.diffText())
	d.diffDetails(path, from, to)
}

// diffDetails compares what Node.diffText does not show: annotations, and the definitions of named types.
func (d *differ) diffDetails(path string, from, to *Node) {
	pair := nodePair{from, to}
	if d.seen[pair] {
		return
	}
	d.seen[pair] = true

	if from.Kind == Union || to.Kind == Union {
		d.diffBranches(path, from, to)
		return
	}
	d.noteIfDifferent(path, "meaning", from.annotations.diffText(), to.annotations.diffText())
	if from.Kind != to.Kind {
		return
	}
	if from.Elem != nil {
		d.diffDetails(path+elemStep(from.Kind), from.Elem, to.Elem)
	} else if from.Name != "" {
		d.diffDefinitions(path, from, to)
	}
}

// diffBranches compares the branches that have the same label on both sides. A side that is not a union counts as a
// union of one branch, so a record that became nullable is still compared with itself.
func (d *differ) diffBranches(path string, from, to *Node) {
	toBranches := to.Choices()
	for _, branch := range from.Choices() {
		i := slices.IndexFunc(toBranches, func(other *Node) bool { return other.Label() == branch.Label() })
		if i >= 0 {
			d.diffDetails(path, branch, toBranches[i])
		}
	}
}

// diffDefinitions compares two named types of the same kind.
func (d *differ) diffDefinitions(path string, from, to *Node) {
	d.noteIfDifferent(path, "doc", docOf(from.source), docOf(to.source))
	d.noteIfDifferent(path, "aliases", joinNames(from.aliases), joinNames(to.aliases))
	d.noteIfDifferent(path, "symbols", joinNames(from.Symbols), joinNames(to.Symbols))
	d.noteIfDifferent(path, "default symbol",
		normalizedJSON(from.source.Get("default")), normalizedJSON(to.source.Get("default")))
	d.diffFields(path, from, to)
}

// diffFields reports the added and changed fields of a record, then the removed ones, and then a change of order.
func (d *differ) diffFields(path string, from, to *Node) {
	kept := make([]bool, len(from.Fields))
	reordered := false
	previous := 0 // the old position of the last field that was kept
	for _, field := range to.Fields {
		fieldPath := path + "." + field.Name
		position := oldPosition(field, from, to)
		if position == notFound {
			d.noteIfDifferent(fieldPath, "field", "", field.diffText())
			continue
		}
		kept[position] = true
		if position < previous {
			reordered = true
		}
		previous = position
		d.diffField(fieldPath, from.Fields[position], field)
	}

	for i, field := range from.Fields {
		if !kept[i] {
			d.noteIfDifferent(path+"."+field.Name, "field", field.diffText(), "")
		}
	}
	if reordered {
		d.noteIfDifferent(path, "order", from.fieldNames(), to.fieldNames())
	}
}

// oldPosition returns the position that a field of newRecord had in oldRecord, under its name or else under one of its
// aliases. It returns notFound for a field that was added.
func oldPosition(field *Field, oldRecord, newRecord *Node) int {
	if position, found := oldRecord.index[field.Name]; found {
		return position
	}
	for _, alias := range field.aliases {
		position, found := oldRecord.index[alias]
		_, stillInUse := newRecord.index[alias]
		if found && !stillInUse {
			return position
		}
	}
	return notFound
}

func (d *differ) diffField(path string, from, to *Field) {
	d.noteIfDifferent(path, "name", from.Name, to.Name)
	if !defaultsAreSameNumber(from, to) {
		d.noteIfDifferent(path, "default", normalizedJSON(from.defaultValue), normalizedJSON(to.defaultValue))
	}
	d.noteIfDifferent(path, "meaning", from.annotations.diffText(), to.annotations.diffText())
	d.noteIfDifferent(path, "doc", docOf(from.source), docOf(to.source))
	d.noteIfDifferent(path, "aliases", joinNames(from.aliases), joinNames(to.aliases))
	d.diffTypes(path, from.Type, to.Type)
}

// defaultsAreSameNumber reports whether the defaults of two fields of one type are spellings of the same number, such
// as 1 and the 1.0 that Java makes of it.
func defaultsAreSameNumber(a, b *Field) bool {
	if a.defaultValue.Kind() != jsontext.Number || b.defaultValue.Kind() != jsontext.Number {
		return false
	}
	return a.Type.diffText() == b.Type.diffText() && bytes.Equal(a.defaultBinary, b.defaultBinary)
}

func docOf(object jsontext.Value) string { return string(object.Get("doc").Text()) }

func joinNames(names []string) string { return strings.Join(names, ", ") }

// diffText writes a type briefly, as in "array<[null, geo.Spot]>" or "int (date)". A named type shows only its name,
// and a fixed also its size.
func (n *Node) diffText() string {
	text := n.Label()
	switch n.Kind {
	case Array, Map:
		return text + "<" + n.Elem.diffText() + ">"
	case Union:
		branches := make([]string, len(n.Branches))
		for i, branch := range n.Branches {
			branches[i] = branch.diffText()
		}
		return "[" + joinNames(branches) + "]"
	case Fixed:
		text += "(" + strconv.Itoa(n.Size) + ")"
	}
	if n.Logical.Name != "" {
		text += " (" + n.Logical.String() + ")"
	}
	return text
}

// diffText writes a field's type and its default, as in "int = 0".
func (f *Field) diffText() string {
	if f.hasDefault() {
		return f.Type.diffText() + " = " + normalizedJSON(f.defaultValue)
	}
	return f.Type.diffText()
}

// diffText lists all the annotations in full. It returns "" if there are none.
func (all annotations) diffText() string {
	texts := make([]string, len(all))
	for i, a := range all {
		texts[i] = a.String()
	}
	return joinNames(texts)
}
