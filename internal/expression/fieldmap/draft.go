package fieldmap

import (
	"fmt"
	"slices"
	"strconv"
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

// NewDraft returns the conversion to start from for two record schemas. It never guesses that a field was renamed:
// litres and millilitres look alike, but copying one to the other would give wrong values.
func NewDraft(from, to *codec.Schema) Draft {
	d := drafter{Planner: NewPlanner(from, to, nil)}
	if from.Root.Kind != codec.Record || to.Root.Kind != codec.Record {
		return Draft{}
	}
	d.record(Place{Type: from.Root}, Place{Type: to.Root}, "old")

	_, problems := NewPlanner(from, to, nil).Finish()
	for _, problem := range problems {
		if problem.Kind == expression.UnusedField {
			note := find(from.Root, problem.Path)[0].Type.String() + ", which has no place in the target"
			d.draft.Drops = append(d.draft.Drops, DraftDrop{Path: problem.Path, Note: note})
		}
	}
	return d.draft
}

// Spec returns the draft as a conversion that can be compiled.
func (d Draft) Spec(from, to *codec.Schema) expression.ConversionSpec {
	spec := expression.ConversionSpec{From: from, To: to, Fields: map[string]string{}}
	for _, field := range d.Fields {
		spec.Fields[field.Path] = field.Expression
	}
	for _, drop := range d.Drops {
		spec.Drops = append(spec.Drops, drop.Path)
	}
	return spec
}

// A drafter writes a Draft. In its methods, value is the expression for the source's value at from.
type drafter struct {
	*Planner
	draft Draft
	open  []*codec.Node // the target's records that are being drafted, outermost first
}

// record adds an entry for each field of a record that needs an expression.
func (d *drafter) record(from, to Place, value string) {
	d.open = append(d.open, to.Type)
	defer d.closeRecord()

	for i, position := range d.pairFields(from.Type, to.Type) {
		field := to.Type.Fields[i]
		target := to.Field(field)
		if position == noSource {
			if _, hasDefault := field.BinaryDefault(); !hasDefault {
				d.add(target, Placeholder, "%s, which is new and has no default", field.Type)
			}
			continue
		}

		sourceField := from.Type.Fields[position]
		source := from.Field(sourceField)
		sourceValue := selectField(value, sourceField.Name)
		switch {
		case !sourceField.AnnotatedLike(field) || !source.Type.AnnotatedLike(target.Type):
			d.add(target, Placeholder, "%s, whose attributes state another meaning than in the source", field.Type)
		case d.TryCopy(source, target) != nil:
		case d.canOpen(source.Type, target.Type):
			d.record(source, target, sourceValue)
		case source.Type.String() == target.Type.String():
			d.add(target, d.sketch(source, target, sourceValue), "%s, whose content has changed", field.Type)
		default:
			d.add(target, d.sketch(source, target, sourceValue), "%s, and %s in the source", field.Type, source.Type)
		}
	}
}

func (d *drafter) closeRecord() { d.open = d.open[:len(d.open)-1] }

// canOpen reports whether two types are records that can be drafted field by field, without endless recursion.
func (d *drafter) canOpen(source, target *codec.Node) bool {
	return source.Kind == codec.Record && target.Kind == codec.Record && !slices.Contains(d.open, target)
}

func (d *drafter) add(target Place, text, noteFormat string, args ...any) {
	field := DraftField{Path: target.Path, Expression: text, Note: fmt.Sprintf(noteFormat, args...)}
	d.draft.Fields = append(d.draft.Fields, field)
}

// sketch returns an expression that turns the value at from into one for to, as far as the types tell how.
func (d *drafter) sketch(from, to Place, value string) string {
	if d.TryCopy(from, to) != nil {
		return value
	}
	source, sourceIsOptional := withoutNull(from)
	target, targetIsOptional := withoutNull(to)
	if source.Type == nil || target.Type == nil || !d.Spend(value) {
		return Placeholder
	}
	text := d.sketchPresent(source, target, value)
	switch {
	case !sourceIsOptional || text == Placeholder:
		return text
	case !targetIsOptional:
		return value + " == null ? " + Placeholder + " : " + text
	case text == value:
		return value
	}
	return value + " == null ? null : " + text
}

// withoutNull returns the only choice of a place that is not null. Its Type is nil if there are several, or none.
func withoutNull(place Place) (present Place, isOptional bool) {
	choices := matching(place.Type.Choices(), func(n *codec.Node) bool { return n.Kind != codec.Null })
	if len(choices) != 1 {
		return Place{}, false
	}
	return Place{Path: place.Path, Type: choices[0]}, len(place.Type.Choices()) > 1
}

// sketchPresent is sketch for two types that are not unions.
func (d *drafter) sketchPresent(from, to Place, value string) string {
	source, target := from.Type, to.Type
	item := "item"
	if depth := strings.Count(to.Path, "[") + strings.Count(to.Path, "{"); depth > 0 {
		item += strconv.Itoa(depth + 1)
	}
	switch {
	case d.TryCopy(from, to) != nil || convertsAsItIs(source, target):
		return value
	case d.canOpen(source, target):
		return d.sketchRecord(from, to, value)
	case source.Kind != target.Kind:
		return Placeholder
	case source.Kind == codec.Array:
		return fmt.Sprintf("%s.map(%s, %s)", value, item, d.sketch(from.Elem(), to.Elem(), item))
	case source.Kind == codec.Map:
		return fmt.Sprintf("%s.transformMap(key, %s, %s)", value, item, d.sketch(from.Elem(), to.Elem(), item))
	case source.Kind == codec.Enum:
		var text strings.Builder
		for _, symbol := range source.Symbols {
			if _, found := target.PositionOf(symbol); !found {
				fmt.Fprintf(&text, "%s == %q ? %s : ", value, symbol, Placeholder)
			}
		}
		return text.String() + value
	}
	return Placeholder
}

// convertsAsItIs reports whether each value of source either means the same in target, or is refused when it is
// converted. That holds for a narrower integer, another unit of time, and another scale of a decimal.
func convertsAsItIs(source, target *codec.Node) bool {
	if !source.AnnotatedLike(target) || source.Logical.Meaning != target.Logical.Meaning {
		return false
	}
	if source.Logical.Meaning != codec.None {
		return true
	}
	isInteger := source.Kind == codec.Int || source.Kind == codec.Long
	isNumber := slices.Contains([]codec.Kind{codec.Int, codec.Float, codec.Double}, target.Kind)
	return isInteger && isNumber && source.Logical == target.Logical
}

func (d *drafter) sketchRecord(from, to Place, value string) string {
	d.open = append(d.open, to.Type)
	defer d.closeRecord()

	var entries []string
	for i, position := range d.pairFields(from.Type, to.Type) {
		field := to.Type.Fields[i]
		text := Placeholder
		if position == noSource {
			if _, hasDefault := field.BinaryDefault(); hasDefault {
				continue
			}
		} else if source := from.Type.Fields[position]; source.AnnotatedLike(field) {
			text = d.sketch(from.Field(source), to.Field(field), selectField(value, source.Name))
		}
		entries = append(entries, strconv.Quote(field.Name)+": "+text)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// selectField returns the expression for a field of a record. A name that is a keyword needs backquotes.
func selectField(record, name string) string {
	if slices.Contains([]string{"in", "null", "true", "false"}, name) {
		return record + ".`" + name + "`"
	}
	return record + "." + name
}
