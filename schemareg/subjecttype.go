package schemareg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// This file makes a version of a type from a schema that arrives by a subject or by an id.

// A refusalPolicy says what becomes of a schema that the rules for types refuse.
type refusalPolicy int

const (
	refuse     refusalPolicy = iota // The schema is new, so its author can still change it.
	giveIDOnly                      // The schema is another registry's history.
)

// admit gives a schema its id and, if it can be one, a version of its type. It returns the id. subject is the
// subject that the schema is for, or "".
func (tx *transaction) admit(d parsedDraft, subject string, policy refusalPolicy) (id int, err error) {
	if d.id != 0 {
		if err := tx.ids.checkID(d.id, d.text); err != nil {
			return 0, err
		}
	}
	entry, known := tx.ids.byText(d.text)
	entry.text = d.text
	if !known && isDisplacedID(d.text, d.id) {
		// Publishing would give the text its hash as its id, which belongs to a schema that is yet to come.
		if err := tx.identify(entry, d.id); err != nil {
			return 0, err
		}
	}
	if entry.version == nil {
		entry.version, entry.whyNoType, err = tx.findOrPublish(d, subject, policy)
		if err != nil {
			return 0, err
		}
	}
	if err := tx.identify(entry, d.id); err != nil {
		return 0, err
	}
	if d.id != 0 {
		return d.id, nil
	}
	entry, _ = tx.ids.byText(d.text)
	return entry.id(), nil
}

// findOrPublish returns the version that a schema stands for, or the reason why it has none.
func (tx *transaction) findOrPublish(
	d parsedDraft, subject string, policy refusalPolicy,
) (version *Schema, whyNoType string, err error) {
	if d.invalid != nil {
		return nil, d.invalid.Error(), nil //nolint:nilerr // An imported text gets its id even so.
	}
	root := d.schema.Root
	if root.Name == "" {
		return nil, fmt.Sprintf("only a record, enum or fixed has the name that a type needs, and this is %s", root), nil
	}
	if isBuiltInType(typeOfName(root.Name)) {
		return nil, root.Name + " is statestored's own type", nil
	}
	version, err = tx.publishDraft(d, subject)
	switch {
	case err == nil || errcode.Of(err) == errcode.Internal:
		return version, "", err
	case policy == giveIDOnly:
		return nil, err.Error(), nil
	}
	return nil, "", asInvalidSchema(err)
}

func isBuiltInType(typ string) bool {
	return slices.ContainsFunc(builtInSchemas, func(builtIn *Schema) bool { return builtIn.typ == typ })
}

// publishDraft registers a named schema in its type. What the type's policy refuses becomes the next major,
// because a subject's clients can neither rename a schema nor ask for a major.
func (tx *transaction) publishDraft(d parsedDraft, subject string) (*Schema, error) {
	file, err := parseSchemaFile(d.schema.Root.Text())
	if err != nil {
		return nil, err
	}
	c, err := tx.newCandidate(file, file.sources[0], nil)
	if err != nil {
		return nil, err
	}
	t, typeExists := tx.types[c.typ]
	if !typeExists && c.policy == "" {
		c.policy = Backward
	}
	if c.requested.isSet() || !typeExists { // The author has chosen the major, or there is no choice.
		return tx.registerVersion(c)
	}

	// A fingerprint has one meaning, so a schema with a known fingerprint can only join that fingerprint's major.
	if twin := tx.byFingerprint[c.fingerprint()]; twin != nil && twin.typ == c.typ {
		c.requested = anyMinorOf(twin.version.Major)
		version, err := tx.registerVersion(c)
		if !errors.Is(err, ErrIncompatibleSchema) {
			return version, err
		}
		if codec.SameMeaning(c.schema, twin.codec) {
			return twin, nil // Its values are those of twin, although it would make a poor reader.
		}
		return nil, changedMeaningError(twin, err)
	}

	for _, major := range tx.majorsToContinue(subject, c.name()) {
		c.requested = anyMinorOf(major)
		version, err := tx.registerVersion(c)
		if !errors.Is(err, ErrIncompatibleSchema) && !errors.Is(err, ErrVersionConflict) {
			return version, err
		}
	}
	c.requested = anyMinorOf(t.highestMajor() + 1)
	return tx.registerVersion(c)
}

// registerVersion is register, but returns the version's schema.
func (tx *transaction) registerVersion(c *candidate) (*Schema, error) {
	registration, err := tx.register(c)
	if err != nil {
		return nil, err
	}
	t := tx.types[c.typ]
	position, _ := t.search(registration.Version)
	return t.versions[position].Schema, nil
}

// majorsToContinue returns the majors in which to try a subject's next schema, in order. A major of 0 leaves the
// choice to the type. So two subjects whose unrelated schemas share a name each continue their own major.
//
// Live versions come first, because soft deletion is how a subject takes back a breaking change. The major of a later,
// deleted version comes second, because an imported history may build on that version.
//
// A schema without a subject was fetched by its id, and can be of any age. So it may continue any major with its name.
func (s *state) majorsToContinue(subject, name string) []int {
	if majors := s.types[typeOfName(name)].majorsNamed(name); subject == "" && len(majors) > 0 {
		return majors
	}
	sub := s.subjects[subject]
	live := s.lastMajor(sub.selected(subjects.Live), name)
	last := s.lastMajor(sub.versions, name)
	if live == 0 || live == last {
		return []int{last}
	}
	return []int{live, last}
}

// lastMajor returns the major of the last of a subject's versions that has a full name, or 0 if none has.
func (s *state) lastMajor(versions []subjectVersion, name string) int {
	for _, v := range slices.Backward(versions) {
		if version := s.entryOf(v).version; version != nil && version.Name() == name {
			return version.version.Major
		}
	}
	return 0
}

// changedMeaningError refuses a schema that differs from twin in meaning, but not in its fingerprint.
func changedMeaningError(twin *Schema, cause error) error {
	reason := cause.Error()
	if incompatible, ok := errors.AsType[*IncompatibleError](cause); ok {
		first := incompatible.Problems[0]
		reason = codec.Mismatch{Path: first.Path, Reason: first.Reason}.String()
	}
	return subjects.Incompatible.Errorf(
		"the schema has the fingerprint of %s but another meaning, so their stored values could not be told apart "+
			"(%s); rename the field or the type", twin, reason)
}
