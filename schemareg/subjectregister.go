package schemareg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

func (r subjectRegistry) Register(
	ctx context.Context, subject string, draft subjects.Draft,
) (version subjects.Version, added bool, err error) {
	if err := checkSubjectName(subject); err != nil {
		return subjects.Version{}, false, err
	}
	var registered subjectVersion
	after, err := r.registry.update(ctx, commit, func(tx *transaction) error {
		parsed, err := tx.parseDraft(draft, subjects.Live)
		if err != nil {
			return err
		}
		var known bool
		registered, known = tx.findInSubject(subject, parsed, subjects.Live)
		if known && draft.Version != 0 && tx.settingsOf(subject).Mode == subjects.Import {
			// Another registry may have one schema under two numbers, and references name the number.
			numbered, err := tx.subjectVersion(subject, draft.Version, subjects.Live)
			known = err == nil && tx.sameSchema(numbered.id, registered.id)
			registered = numbered
		}
		added = !known
		if added {
			registered, err = tx.registerInSubject(subject, parsed, draft.Version)
		}
		return err
	})
	if err != nil {
		return subjects.Version{}, false, asIncompatible(err)
	}
	return after.describeSubjectVersion(registered), added, nil
}

// asIncompatible gives Confluent's code for an incompatible schema to a refusal by the rules for types.
func asIncompatible(err error) error {
	refusals := []*errcode.Code{
		errcode.IncompatibleSchema, errcode.VersionConflict, errcode.FingerprintCollision,
		errcode.InvalidConversion, errcode.InvalidExpression,
	}
	if _, hasCode := subjects.CodeOf(err); !hasCode && slices.Contains(refusals, errcode.Of(err)) {
		return errcode.Tag(subjects.Incompatible, err)
	}
	return err
}

// registerInSubject adds a schema that no live version of the subject has. number is 0 for the next one.
func (tx *transaction) registerInSubject(subject string, d parsedDraft, number int) (subjectVersion, error) {
	if err := tx.checkWritable(subject); err != nil {
		return subjectVersion{}, err
	}
	sub := tx.subjects[subject]
	if number == 0 {
		number = sub.nextNumber()
	}
	policy := giveIDOnly
	if tx.settingsOf(subject).Mode != subjects.Import {
		policy = refuse
		if err := tx.checkNext(subject, d, number); err != nil {
			return subjectVersion{}, err
		}
	} else if d.id == 0 {
		return subjectVersion{}, subjects.NotPermitted.Errorf(
			"the subject %s is in the mode IMPORT, so a schema needs an id", errcode.Quote(subject))
	}
	id, err := tx.admit(d, subject, policy)
	if err != nil {
		return subjectVersion{}, err
	}

	// A soft-deleted version gives way when its schema is registered again.
	for _, old := range sub.selected(subjects.DeletedOnly) {
		if old.number <= number && tx.sameSchema(old.id, id) {
			if err := tx.emitSubjectVersion(SubjectVersionRemoved, old); err != nil {
				return subjectVersion{}, err
			}
		}
	}
	v := subjectVersion{subject: subject, number: number, id: id, source: d.source, references: d.references}
	return v, tx.addSubjectVersion(v)
}

// checkNext checks a new version of a subject in the mode READWRITE.
func (s *state) checkNext(subject string, d parsedDraft, number int) error {
	if d.id != 0 {
		return subjects.NotPermitted.Errorf(
			"the subject %s is not in the mode IMPORT, so a schema cannot choose its id", errcode.Quote(subject))
	}
	if next := s.subjects[subject].nextNumber(); number != next {
		return subjects.InvalidSchema.Errorf(
			"the next version of the subject %s is %d, not %d", errcode.Quote(subject), next, number)
	}
	problems := s.levelProblems(subject, d, s.versionsToCheck(subject))
	if len(problems) == 0 {
		return nil
	}
	const maxShown = 10
	return subjects.Incompatible.Errorf("the schema is incompatible with the subject %s under the level %s: %s",
		errcode.Quote(subject), s.settingsOf(subject).Level, strings.Join(problems[:min(len(problems), maxShown)], "; "))
}

// addSubjectVersion records a version, whose id must be known.
func (tx *transaction) addSubjectVersion(v subjectVersion) error {
	if err := checkVersionNumber(v.number); err != nil {
		return err
	}
	if _, taken := tx.subjects[v.subject].search(v.number); taken {
		return subjects.NotPermitted.Errorf("%s already exists here, with another schema or id", v)
	}
	added := record{Event: tx.subjectEvent(SubjectVersionAdded, v), Schema: v.source, References: v.references}
	if err := tx.emitRecord(added); err != nil || !v.deleted {
		return err
	}
	return tx.emitSubjectVersion(SubjectVersionDeleted, v)
}

func (tx *transaction) emitSubjectVersion(kind EventKind, v subjectVersion) error {
	return tx.emit(tx.subjectEvent(kind, v))
}

func (s *state) subjectEvent(kind EventKind, v subjectVersion) Event {
	e := Event{Kind: kind, Subject: v.subject, SubjectVersion: v.number, ID: v.id}
	if version := s.entryOf(v).version; version != nil {
		e.Type = version.typ
		e.Version = version.version
	}
	return e
}

// versionsToCheck returns the versions with which a subject's level compares a new schema.
// Soft-deleted versions never count.
func (s *state) versionsToCheck(subject string) []subjectVersion {
	live := s.subjects[subject].selected(subjects.Live)
	if len(live) == 0 || s.settingsOf(subject).Level.IsTransitive() {
		return live
	}
	return live[len(live)-1:]
}

// levelProblems returns what a subject's level has against a schema, compared with some versions.
//
// A level asks only whether Avro can read the values, as Confluent's registry does. A lossy promotion or another
// logical type passes here, and is then a matter for the type's policy.
func (s *state) levelProblems(subject string, d parsedDraft, against []subjectVersion) []string {
	level := s.settingsOf(subject).Level
	var problems []string
	compare := func(writer, reader codec.Party) {
		for _, mismatch := range codec.Compare(writer, reader).Mismatches {
			if !mismatch.Lossy {
				problems = append(problems, mismatch.String())
			}
		}
	}
	newSchema := codec.Party{Schema: withoutLogicalTypes(d.schema), Name: "the new schema"}
	for _, v := range slices.Backward(against) {
		schema := s.entryOf(v).codec
		if schema == nil {
			continue // An imported text that is not valid Avro reads and writes nothing.
		}
		earlier := codec.Party{Schema: withoutLogicalTypes(schema), Name: fmt.Sprintf("version %d", v.number)}
		if level.NewReadsOld() {
			compare(earlier, newSchema)
		}
		if level.OldReadsNew() {
			compare(newSchema, earlier)
		}
	}
	return problems
}

func withoutLogicalTypes(schema *codec.Schema) *codec.Schema {
	plain, err := codec.Parse(schema.Root.Text("logicalType"))
	if err != nil {
		return schema // A default is valid only for its logical type. The comparison is then the stricter one.
	}
	return plain
}

func (r subjectRegistry) Test(
	ctx context.Context, subject string, number int, draft subjects.Draft,
) (messages []string, err error) {
	_, err = r.registry.update(ctx, dryRun, func(tx *transaction) error {
		against, err := tx.versionsToTest(subject, number)
		if err != nil {
			return err
		}
		parsed, err := tx.parseDraft(subjects.Draft{Text: draft.Text, References: draft.References}, subjects.Live)
		if err != nil {
			return err
		}
		messages = tx.levelProblems(subject, parsed, against)
		if len(messages) == 0 { // A test must not pass what the rules for types would refuse.
			_, err = tx.admit(parsed, subject, refuse)
		}
		return err
	})
	if err != nil && errors.Is(asIncompatible(err), subjects.Incompatible) {
		return []string{err.Error()}, nil
	}
	return messages, err
}

// versionsToTest returns the versions that a compatibility test names. A subject without versions accepts any
// schema, so it is not an error to test against its latest.
func (s *state) versionsToTest(subject string, number int) ([]subjectVersion, error) {
	if number == subjects.AsRegistering {
		return s.versionsToCheck(subject), nil
	}
	v, err := s.subjectVersion(subject, number, subjects.Live)
	switch {
	case err == nil:
		return []subjectVersion{v}, nil
	case number == subjects.Latest:
		return nil, nil
	case errors.Is(err, subjects.SubjectNotFound):
		return nil, subjects.VersionNotFound.Errorf("%v", err)
	}
	return nil, err
}
