package schemareg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// This file takes over the schemas and ids of another registry.

func (r subjectRegistry) Adopt(ctx context.Context, foreign subjects.Foreign) (subjects.Schema, error) {
	parsed, err := readSchemaText(foreign.Text, foreign.Referenced)
	if err != nil {
		return subjects.Schema{}, err
	}
	parsed.id = foreign.ID
	after, err := r.registry.update(ctx, commit, func(tx *transaction) error {
		if err := tx.ids.checkID(parsed.id, parsed.text); err != nil {
			return err
		}
		if _, err := tx.admit(parsed, "", giveIDOnly); err != nil {
			return err
		}
		return tx.noteAdoption(parsed.id)
	})
	if err != nil {
		return subjects.Schema{}, err
	}
	entry, err := after.identifiedBy(foreign.ID)
	return entry.describe(foreign.ID), err
}

// noteAdoption records that another registry has given an id which could also be an own id. Frames can then
// carry the id while that registry is down.
func (tx *transaction) noteAdoption(id int) error {
	entry, _ := tx.ids.byID(id)
	hasValues := entry.version != nil && entry.storedAs == nil
	if id < firstOwnID || !hasValues || tx.ids.adopted[entry.version.Fingerprint()] != 0 {
		return nil
	}
	r := entry.identification(id)
	r.Adopted = true
	return tx.emitRecord(r)
}

// maxImportedVersions is the most versions that one import takes.
const maxImportedVersions = 100_000

func (r subjectRegistry) Import(ctx context.Context, batch subjects.Batch, check bool) (subjects.Report, error) {
	if len(batch.Versions) > maxImportedVersions {
		return subjects.Report{}, errcode.TooLarge.Errorf(
			"the import has %d versions, and the limit is %d", len(batch.Versions), maxImportedVersions)
	}
	var report subjects.Report
	_, err := r.registry.update(ctx, modeFor(check), func(tx *transaction) error {
		load := subjectImport{tx: tx, waiting: map[string][]subjects.ImportedVersion{}}
		if err := load.addAll(ctx, batch.Versions); err != nil {
			return err
		}
		report = load.report
		return tx.importLevels(batch.Levels)
	})
	if err != nil {
		return subjects.Report{}, err
	}
	return report, nil
}

// A subjectImport adds the versions of a batch in an order in which they could have been registered: each after
// the lower versions of its subject, and after the versions that it refers to.
type subjectImport struct {
	tx      *transaction
	waiting map[string][]subjects.ImportedVersion // by subject, lowest first
	report  subjects.Report
}

func (l *subjectImport) addAll(ctx context.Context, versions []subjects.ImportedVersion) error {
	for _, v := range versions {
		l.waiting[v.Subject] = append(l.waiting[v.Subject], v)
	}
	for _, ofSubject := range l.waiting {
		slices.SortStableFunc(ofSubject, func(a, b subjects.ImportedVersion) int {
			return cmp.Compare(a.Version, b.Version)
		})
	}
	l.report.Subjects = len(l.waiting)
	for _, v := range versions {
		if err := l.addUpTo(ctx, v.Subject, v.Version); err != nil {
			return err
		}
	}
	return nil
}

// addUpTo adds the waiting versions of a subject, up to and including a number.
func (l *subjectImport) addUpTo(ctx context.Context, subject string, number int) error {
	for len(l.waiting[subject]) > 0 && l.waiting[subject][0].Version <= number {
		v := l.waiting[subject][0]
		l.waiting[subject] = l.waiting[subject][1:] // Taken off first, so that a cycle of references ends.
		for _, ref := range v.References {
			if err := l.addUpTo(ctx, ref.Subject, ref.Version); err != nil {
				return err
			}
		}
		// Each version is compared with all earlier minors, so a long history can take hours.
		if ctx.Err() != nil {
			return errcode.Unavailable.Errorf("the import was given up, and has stored nothing: %w", context.Cause(ctx))
		}
		if err := l.add(v); err != nil {
			return fmt.Errorf("importing version %d of the subject %s: %w", v.Version, errcode.Quote(subject), err)
		}
	}
	return nil
}

func (l *subjectImport) add(imported subjects.ImportedVersion) error {
	tx := l.tx
	if err := cmp.Or(checkSubjectName(imported.Subject), checkVersionNumber(imported.Version)); err != nil {
		return err
	}
	d, err := tx.readDraft(imported.Draft, subjects.LiveAndDeleted)
	if err != nil {
		return err
	}
	if err := tx.ids.checkID(d.id, d.text); err != nil {
		return err
	}
	eventsBefore := len(tx.events)
	if _, err := tx.admit(d, imported.Subject, giveIDOnly); err != nil {
		return err
	}
	v := subjectVersion{
		subject: imported.Subject, number: imported.Version, id: d.id, deleted: imported.Deleted,
		source: d.source, references: d.references,
	}
	if tx.hasSubjectVersion(v) {
		l.report.Known++
	} else {
		l.report.Added++
		if err := tx.addSubjectVersion(v); err != nil {
			return err
		}
	}
	if entry := tx.entryOf(v); entry.version == nil {
		idOnly := subjects.IDOnly{Subject: v.subject, Version: v.number, ID: v.id, Reason: entry.whyNoType}
		l.report.IDOnly = append(l.report.IDOnly, idOnly)
	}
	if len(tx.events) == eventsBefore {
		return nil
	}
	return tx.checkWritable(v.subject)
}

// hasSubjectVersion reports whether v's subject has v's schema under v's number, even if it is soft-deleted.
func (s *state) hasSubjectVersion(v subjectVersion) bool {
	sub := s.subjects[v.subject]
	position, found := sub.search(v.number)
	return found && s.sameSchema(sub.versions[position].id, v.id)
}

// importLevels sets levels where none is set, so that a repeated import does not undo a later choice.
func (tx *transaction) importLevels(levels map[string]subjects.Level) error {
	for _, subject := range sortedKeys(levels) {
		if err := checkSubjectName(subject); err != nil && subject != subjects.Global {
			return err
		}
		if tx.subjects[subject].level != "" {
			continue
		}
		if err := cmp.Or(tx.checkWritable(subject), tx.setLevel(subject, levels[subject])); err != nil {
			return err
		}
	}
	return nil
}
