package schemareg

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// A Conversion says how a value of one major becomes a value of another. With it, readers get the values of
// From as values of To. Pass it to [Registry.SetConversion]. Type, From and To are required.
//
// A field of To that is not in Fields is copied from the field of From with the same name, or with a name that is
// among its aliases. If there is no such field, or if copying would lose data, it takes its default.
type Conversion struct {
	// Type is the full or short name of a registered type. A stored conversion always has the full name.
	Type string `json:"type"`
	// From and To are two majors of the type. Either may be the higher one.
	From int `json:"from"`
	To   int `json:"to"`
	// Fields has a CEL expression for some fields of To, such as "old.litres * 1000". The variable old is the
	// value of From. A key may name a nested field, such as location.floor.
	Fields map[string]string `json:"fields,omitempty"`
	// Drops are the fields of From that are left out on purpose.
	Drops []string `json:"drops,omitempty"`
	// OnWrite lets publishers go on writing From after it is retired. Their values are stored in To.
	OnWrite bool `json:"on_write,omitempty"`
	// Examples are run when the conversion is set, and again for each later minor of either major.
	Examples []ConversionExample `json:"examples,omitempty"`
}

// A ConversionExample is a value, and what a [Conversion] must make of it. Both are in [PlainJSON].
type ConversionExample struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// These are the limits of conversions.
const (
	maxConversionsPerType = 100
	maxConversionFields   = 1000 // in Fields, and also in Drops
	maxExamples           = 100
	maxConversionBytes    = 256 << 10 // of all its paths, expressions and examples
)

// SetConversion adds a conversion, or replaces the one between the same two majors. It returns the conversion as
// it is stored, and whether it is new. It is safe to repeat.
//
// The error is a [*ConversionError] if a value of any minor of From could lose a field or leave one unset, or if an
// example fails. From then on, the registry refuses a minor of either major that would cause such a problem.
// To change a schema and its conversions in one step, use [Registry.Sync].
func (r *Registry) SetConversion(ctx context.Context, c Conversion) (stored Conversion, created bool, err error) {
	return r.setConversion(ctx, commit, c)
}

// CheckConversion returns what [Registry.SetConversion] would return, but stores nothing.
func (r *Registry) CheckConversion(ctx context.Context, c Conversion) (stored Conversion, created bool, err error) {
	return r.setConversion(ctx, dryRun, c)
}

func (r *Registry) setConversion(
	ctx context.Context, mode updateMode, c Conversion,
) (stored Conversion, created bool, err error) {
	_, err = r.update(ctx, mode, func(tx *transaction) error {
		t, err := tx.typeNamed(c.Type)
		if err != nil {
			return err
		}
		created = t.conversions.between(c.From, c.To) == nil
		if err := tx.setConversion(t, c); err != nil {
			return err
		}
		stored, err = tx.conversionBetween(t.name, c.From, c.To)
		return err
	})
	if err != nil {
		return Conversion{}, false, err
	}
	return stored, created, nil
}

// setConversion checks a conversion of the type t, and records it unless nothing would change.
func (tx *transaction) setConversion(t typeState, c Conversion) error {
	c.Type = t.name
	c, err := c.normalize()
	if err != nil {
		return err
	}
	for _, major := range []int{c.From, c.To} {
		if !t.hasMajor(major) {
			return errcode.SchemaNotFound.Errorf("%s has no major %d, only %s", t.name, major, t.versionList())
		}
	}
	existing := t.conversions.between(c.From, c.To)
	if existing == nil && len(t.conversions.all()) >= maxConversionsPerType {
		return errcode.TooLarge.Errorf("a type can have %d conversions; remove one first", maxConversionsPerType)
	}

	isUnchanged := existing != nil && existing.equal(c)
	checked := &c
	if isUnchanged {
		checked = existing // It may be compiled already.
	}
	if problems := tx.converterOf(t.name).check(checked); len(problems) > 0 {
		return newConversionError(c.describe()+" is refused", problems, "")
	}
	switch {
	case isUnchanged:
		return nil
	case existing == nil:
		return tx.emit(Event{Kind: ConversionRegistered, Type: t.name, Conversion: c})
	}
	return tx.emit(Event{Kind: ConversionChanged, Type: t.name, Conversion: c})
}

// RemoveConversion removes the conversion between two majors. typ is a full or short name. The error is
// [ErrConversionNotFound] if there is no such conversion.
func (r *Registry) RemoveConversion(ctx context.Context, typ string, from, to int) error {
	_, err := r.update(ctx, commit, func(tx *transaction) error {
		c, err := tx.conversionBetween(typ, from, to)
		if err != nil {
			return err
		}
		return tx.emit(Event{Kind: ConversionRemoved, Type: c.Type, Conversion: c})
	})
	return err
}

// Conversion returns the conversion that was set between two majors, or [ErrConversionNotFound].
// typ is a full or short name.
func (r *Registry) Conversion(ctx context.Context, typ string, from, to int) (Conversion, error) {
	return queryLatest(ctx, r, func(s *state) (Conversion, error) { return s.conversionBetween(typ, from, to) })
}

// Conversions returns the conversions of the type with a full or short name, in order of From and then of To.
func (r *Registry) Conversions(ctx context.Context, typ string) ([]Conversion, error) {
	return queryLatest(ctx, r, func(s *state) ([]Conversion, error) {
		t, err := s.typeNamed(typ)
		if err != nil {
			return nil, err
		}
		found := []Conversion{}
		for _, c := range t.conversions.all() {
			found = append(found, c.clone())
		}
		return found, nil
	})
}

// conversionBetween returns a copy of a conversion, which the caller may change.
func (s *state) conversionBetween(typ string, from, to int) (Conversion, error) {
	t, err := s.typeNamed(typ)
	if err != nil {
		return Conversion{}, err
	}
	c := t.conversions.between(from, to)
	if c == nil {
		return Conversion{}, errcode.ConversionNotFound.Errorf(
			"%s has no conversion from major %d to major %d", t.name, from, to)
	}
	return c.clone(), nil
}

// describe names the conversion in a message.
func (c Conversion) describe() string {
	return fmt.Sprintf("the conversion of %s from major %d to %d", c.Type, c.From, c.To)
}

// clone returns a deep copy.
func (c Conversion) clone() Conversion {
	c.Fields = maps.Clone(c.Fields)
	c.Drops = slices.Clone(c.Drops)
	c.Examples = slices.Clone(c.Examples)
	for i, example := range c.Examples {
		c.Examples[i] = ConversionExample{From: bytes.Clone(example.From), To: bytes.Clone(example.To)}
	}
	return c
}

// normalize makes the checks that need no schema. It returns a copy whose drops are sorted, without repeats.
func (c Conversion) normalize() (Conversion, error) {
	switch {
	case c.From < 1 || c.To < 1 || c.From == c.To:
		return c, errcode.InvalidRequest.Errorf(
			"a conversion needs two different majors, such as from 1 to 2, not from %d to %d", c.From, c.To)
	case len(c.Fields) > maxConversionFields || len(c.Drops) > maxConversionFields || len(c.Examples) > maxExamples:
		return c, errcode.TooLarge.Errorf(
			"a conversion can have %d fields, %[1]d drops and %d examples", maxConversionFields, maxExamples)
	case c.size() > maxConversionBytes:
		return c, errcode.TooLarge.Errorf(
			"a conversion can have %d bytes of fields, drops and examples, not %d", maxConversionBytes, c.size())
	}
	for i, example := range c.Examples {
		if !json.Valid(example.From) || !json.Valid(example.To) {
			return c, errcode.InvalidRequest.Errorf("examples[%d] needs two JSON values, from and to", i)
		}
	}
	c = c.clone()
	slices.Sort(c.Drops)
	c.Drops = slices.Compact(c.Drops)
	return c, nil
}

func (c Conversion) size() int {
	size := 0
	for path, text := range c.Fields {
		size += len(path) + len(text)
	}
	for _, path := range c.Drops {
		size += len(path)
	}
	for _, example := range c.Examples {
		size += len(example.From) + len(example.To)
	}
	return size
}

// equal compares two normalized conversions between the same majors.
func (c Conversion) equal(other Conversion) bool {
	sameExample := func(a, b ConversionExample) bool { return sameJSON(a.From, b.From) && sameJSON(a.To, b.To) }
	return c.OnWrite == other.OnWrite &&
		maps.Equal(c.Fields, other.Fields) &&
		slices.Equal(c.Drops, other.Drops) &&
		slices.EqualFunc(c.Examples, other.Examples, sameExample)
}

// sameJSON reports whether two texts have the same value, whatever their spacing and the order of their keys.
func sameJSON(a, b []byte) bool {
	first, errFirst := jsontext.Parse(a)
	second, errSecond := jsontext.Parse(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first.AppendSorted(nil), second.AppendSorted(nil))
}
