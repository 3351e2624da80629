package fieldmap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/statestored/statestored/internal/avro/codec"
)

// reading returns text, and notes that it reads the value at from. A [Placeholder] reads the value that its author
// is to convert, so that the draft does not drop that value.
func (d *drafter) reading(from Place, text string) string {
	d.mentioned = append(d.mentioned, from.Path)
	return text
}

// sketch returns an expression that turns the value at from into one for to, as far as the types tell how.
func (d *drafter) sketch(from, to Place, value string) string {
	if d.TryCopy(from, to) != nil {
		return d.reading(from, value)
	}
	source, sourceIsOptional := withoutNull(from)
	target, targetIsOptional := withoutNull(to)
	if source.Type == nil || target.Type == nil || !d.Spend(value) {
		return d.reading(from, Placeholder)
	}
	text := d.sketchPresent(source, target, value)
	switch {
	case !sourceIsOptional || text == Placeholder:
		return text
	case !targetIsOptional:
		return d.reading(from, value+" == null ? "+Placeholder+" : "+text)
	case text == value:
		return text
	}
	return d.reading(from, value+" == null ? null : "+text)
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
	isCopied := d.TryCopy(from, to) != nil
	if !isCopied && d.canOpen(source, target) {
		return d.sketchRecord(from, to, value)
	}
	d.mentioned = append(d.mentioned, from.Path)
	switch {
	case isCopied || convertsAsItIs(source, target):
		return value
	case source.Kind != target.Kind:
		return Placeholder
	case source.Kind == codec.Array:
		return fmt.Sprintf("%s.map(%s, %s)", value, item, d.sketch(from.Elem(), to.Elem(), item))
	case source.Kind == codec.Map:
		return fmt.Sprintf("%s.transformMap(key, %s, %s)", value, item, d.sketch(from.Elem(), to.Elem(), item))
	case source.Kind == codec.Enum:
		var text strings.Builder
		for _, symbol := range source.Symbols {
			if _, found := target.PositionOf(symbol); !found && d.Spend(value) {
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
		if !d.Spend(to.Path) {
			break
		}
		text := Placeholder
		if position == noSource {
			if _, hasDefault := field.BinaryDefault(); hasDefault {
				continue
			}
		} else if source := from.Type.Fields[position]; meanTheSame(source, field) {
			text = d.sketch(from.Field(source), to.Field(field), selectField(value, source.Name))
		} else {
			text = d.reading(from.Field(source), Placeholder)
		}
		entries = append(entries, strconv.Quote(field.Name)+": "+text)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// selectField returns the expression for a field of a record. A name that is a keyword needs backquotes, and one with
// letters beyond ASCII needs brackets.
func selectField(record, name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "dyn(" + record + ")[" + strconv.Quote(name) + "]"
	}
	if slices.Contains([]string{"in", "null", "true", "false"}, name) {
		return record + ".`" + name + "`"
	}
	return record + "." + name
}
