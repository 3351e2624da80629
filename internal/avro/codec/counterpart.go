package codec

import (
	"slices"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// This file serves conversions between majors. They pair the fields of two schemas by rules of their own, which are
// stricter than Avro's about loss, and laxer about the names of records.

// BinaryDefault returns the field's default in binary, if the field has a default. Callers must not change the bytes.
func (f *Field) BinaryDefault() (encoded []byte, found bool) { return f.defaultBinary, f.hasDefault() }

// FormerNames returns the field's aliases. Callers must not change the slice.
func (f *Field) FormerNames() []string { return f.aliases }

// FormerNames returns the aliases of a named type, as full names. Callers must not change the slice.
func (n *Node) FormerNames() []string { return n.aliases }

// PositionOf returns the position of a record's field, an enum's symbol, or a union's branch with that label.
func (n *Node) PositionOf(name string) (position int, found bool) {
	position, found = n.index[name]
	return position, found
}

// AnnotatedLike reports whether two fields agree in the attributes that state a meaning although Avro does not act on
// them, such as Kafka Connect's connect.name.
func (f *Field) AnnotatedLike(other *Field) bool {
	return slices.Equal(f.annotations, other.annotations)
}

// AnnotatedLike is [Field.AnnotatedLike] for the attributes of two types.
func (n *Node) AnnotatedLike(other *Node) bool { return slices.Equal(n.annotations, other.annotations) }

// PromotesExactly reports whether Avro reads one kind as a different kind, and every value survives that.
func PromotesExactly(from, to Kind) bool { return canPromote(from, to) && !promotionIsLossy(from, to) }

// AppendFromPlainJSON appends a value of n in binary, by the rules of [Schema.FromJSON]. n must hold no other type.
// text is the value in [PlainJSON]. The error has no code, and names no field.
func (n *Node) AppendFromPlainJSON(dst, text []byte) ([]byte, error) {
	v, err := jsontext.Parse(text)
	if err != nil {
		return dst, err
	}
	defer v.Release()

	out, refusal := appendScalar(dst, n, v, PlainJSON)
	if refusal != nil {
		return dst, refusal
	}
	return out, nil
}
