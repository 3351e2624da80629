package fieldmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
)

// Placeholder stands in a [Draft] wherever only the author can know the expression. It does not compile, so a draft
// that is not finished cannot be registered by mistake.
const Placeholder = "TODO"

// A Draft is a conversion for its author to finish. It is empty if the schemas need neither expressions nor drops.
type Draft struct {
	Fields []DraftField // in the order of the target's fields
	Drops  []DraftDrop  // in the order of the source's fields
}

// A DraftField is a field of the target that needs an expression.
type DraftField struct {
	Path       string
	Expression string // may hold [Placeholder]
	Note       string // why the field needs an expression, in one line
}

// A DraftDrop is a field of the source that is lost unless the author uses it in an expression.
type DraftDrop struct {
	Path string
	Note string // the field's type, in one line
}

// NewDraft returns the conversion to start from for two record schemas.
//
// It takes a field to be renamed or moved only if an alias says so, or if the names differ in nothing but case and
// underscores. Equal types are not enough: copying litres to millilitres would give wrong values.
func NewDraft(from, to *codec.Schema) Draft {
	if from.Root.Kind != codec.Record || to.Root.Kind != codec.Record {
		return Draft{}
	}
	d := drafter{Planner: NewPlanner(from, to, nil), strays: map[string][]sourceField{}, claims: map[string]int{}}
	_, problems := NewPlanner(from, to, nil).Finish()
	for _, path := range unusedPaths(problems) {
		d.addStrayAt(path)
	}
	d.record(Place{Type: from.Root}, Place{Type: to.Root}, "old")

	var draft Draft
	for _, entry := range d.entries {
		draft.Fields = append(draft.Fields, d.write(entry))
	}
	_, problems = d.Finish()
	for _, path := range unusedPaths(problems) {
		note := find(from.Root, path)[0].Type.String() + ", which has no place in the target"
		draft.Drops = append(draft.Drops, DraftDrop{Path: path, Note: note})
	}
	return draft
}

func unusedPaths(problems []expression.Problem) []string {
	var paths []string
	for _, problem := range problems {
		if problem.Kind == expression.UnusedField {
			paths = append(paths, problem.Path)
		}
	}
	return paths
}

// A drafter writes a Draft. In its methods, value is the expression for the source's value at from.
type drafter struct {
	*Planner
	entries   []draftEntry
	open      []*codec.Node // the target's records that are being drafted, outermost first
	mentioned []string      // the source's paths that the expression being written reads

	// strays are the source's fields that the target takes neither by name nor by an alias. The key is looseName.
	strays map[string][]sourceField
	claims map[string]int // how many new fields of the target have each looseName
}

// A sourceField is a field of the source, with the expression that reads it.
type sourceField struct {
	place Place
	field *codec.Field
	value string
}

// A draftEntry is a field of the target that needs an expression. source is nil if the field is new.
type draftEntry struct {
	target Place
	field  *codec.Field
	source *sourceField
}

// looseName makes batteryLevel and battery_level the same name.
func looseName(field *codec.Field) string {
	return strings.ToLower(strings.ReplaceAll(field.Name, "_", ""))
}

// addStrayAt adds the field at a path, unless it lies inside an array, a map or a union.
func (d *drafter) addStrayAt(path string) {
	found := sourceField{place: Place{Type: d.from}, value: "old"}
	for name := range strings.SplitSeq(path, ".") {
		position, exists := found.place.Type.PositionOf(name)
		if !exists || found.place.Type.Kind != codec.Record {
			return
		}
		found = found.inner(found.place.Type.Fields[position])
	}
	d.addStray(found)
	for _, field := range found.place.Type.Fields { // The target may have flattened the record.
		d.addStray(found.inner(field))
	}
}

func (d *drafter) addStray(s sourceField) {
	if d.Spend(s.place.Path) {
		d.strays[looseName(s.field)] = append(d.strays[looseName(s.field)], s)
	}
}

// inner returns a field of the record s.
func (s sourceField) inner(field *codec.Field) sourceField {
	return sourceField{place: s.place.Field(field), field: field, value: selectField(s.value, field.Name)}
}

// record adds an entry for each field of a record that needs an expression.
func (d *drafter) record(from, to Place, value string) {
	d.open = append(d.open, to.Type)
	defer d.closeRecord()

	for i, position := range d.pairFields(from.Type, to.Type) {
		field := to.Type.Fields[i]
		target := to.Field(field)
		if !d.Spend(target.Path) {
			return
		}
		if position == noSource {
			d.newField(target, field)
			continue
		}
		source := sourceField{place: from, value: value}.inner(from.Type.Fields[position])
		isPlain := source.field.Name == field.Name && meanTheSame(source.field, field)
		switch {
		case isPlain && d.TryCopy(source.place, target) != nil:
		case isPlain && d.canOpen(source.place.Type, target.Type):
			d.record(source.place, target, source.value)
		default:
			d.entries = append(d.entries, draftEntry{target: target, field: field, source: &source})
		}
	}
}

func meanTheSame(a, b *codec.Field) bool { return a.AnnotatedLike(b) && a.Type.AnnotatedLike(b.Type) }

// newField adds the entries for a field that the source lacks.
func (d *drafter) newField(target Place, field *codec.Field) {
	hasStray := func(field *codec.Field) bool { return len(d.strays[looseName(field)]) > 0 }
	_, hasDefault := field.BinaryDefault()
	switch {
	case !d.Spend(target.Path):
	case !hasStray(field) && slices.ContainsFunc(target.Type.Fields, hasStray): // The new record gathers old fields.
		for _, inner := range target.Type.Fields {
			d.newField(target.Field(inner), inner)
		}
	case hasStray(field) || !hasDefault:
		d.claims[looseName(field)]++
		d.entries = append(d.entries, draftEntry{target: target, field: field})
	}
}

func (d *drafter) closeRecord() { d.open = d.open[:len(d.open)-1] }

// canOpen reports whether two types are records that can be drafted field by field, without endless recursion.
func (d *drafter) canOpen(source, target *codec.Node) bool {
	return source.Kind == codec.Record && target.Kind == codec.Record && !slices.Contains(d.open, target)
}

// write returns the expression for an entry, and tells the Planner what it reads.
func (d *drafter) write(entry draftEntry) DraftField {
	d.mentioned = nil
	text, note := d.expressionFor(entry)
	d.AddFormula(&Formula{Target: entry.target, Reads: d.mentioned})
	return DraftField{Path: entry.target.Path, Expression: text, Note: note}
}

func (d *drafter) expressionFor(entry draftEntry) (text, note string) {
	source, target := entry.source, entry.target
	name := looseName(entry.field)
	switch {
	case source == nil && len(d.strays[name]) == 0:
		return Placeholder, fmt.Sprintf("%s, which is new and has no default", target.Type)
	case source == nil && (len(d.strays[name]) > 1 || d.claims[name] > 1):
		return Placeholder, fmt.Sprintf("%s, which may come from %s", target.Type, d.strays[name][0].place.Path)
	case source == nil:
		source = &d.strays[name][0]
		note = "taken for a rename, because the names are alike"
	case source.field.Name != entry.field.Name:
		note = "renamed, as an alias says"
	case source.place.Type.String() == target.Type.String():
		note = fmt.Sprintf("%s, whose content has changed", target.Type)
	default:
		note = fmt.Sprintf("%s, and %s in the source", target.Type, source.place.Type)
	}
	if !meanTheSame(source.field, entry.field) {
		note = fmt.Sprintf("%s, whose attributes state another meaning than those of %s", target.Type, source.value)
		return d.reading(source.place, Placeholder), note
	}
	return d.sketch(source.place, target, source.value), note
}
