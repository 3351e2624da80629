package schemareg

import (
	"context"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

func (r subjectRegistry) DeleteSubject(ctx context.Context, subject string, permanent bool) ([]int, error) {
	var versions []subjectVersion
	_, err := r.registry.update(ctx, commit, func(tx *transaction) (err error) {
		versions, err = tx.subjectVersions(subject, subjects.LiveAndDeleted)
		if err != nil {
			return err
		}
		live := tx.subjects[subject].selected(subjects.Live)
		switch {
		case permanent && len(live) > 0:
			return subjects.SubjectNotSoftDeleted.Errorf(
				"the subject %s must be soft-deleted before it is deleted permanently", errcode.Quote(subject))
		case !permanent && len(live) == 0:
			return subjects.SubjectSoftDeleted.Errorf(
				"the subject %s is soft-deleted; set permanent=true to delete it permanently", errcode.Quote(subject))
		case !permanent:
			versions = live
		}
		return tx.deleteVersions(subject, versions, permanent)
	})
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(versions))
	for i, v := range versions {
		numbers[i] = v.number
	}
	return numbers, nil
}

func (r subjectRegistry) DeleteVersion(ctx context.Context, subject string, number int, permanent bool) (int, error) {
	filter := subjects.LiveAndDeleted
	if number == subjects.Latest && !permanent {
		filter = subjects.Live
	}
	var v subjectVersion
	_, err := r.registry.update(ctx, commit, func(tx *transaction) (err error) {
		v, err = tx.subjectVersion(subject, number, filter)
		switch {
		case err != nil:
			return err
		case permanent && !v.deleted:
			return subjects.VersionNotSoftDeleted.Errorf("%s must be soft-deleted before it is deleted permanently", v)
		case !permanent && v.deleted:
			return subjects.VersionSoftDeleted.Errorf("%s is soft-deleted; set permanent=true to delete it permanently", v)
		}
		return tx.deleteVersions(subject, []subjectVersion{v}, permanent)
	})
	return v.number, err
}

// deleteVersions deletes some versions of one subject. With its last live version, a subject loses its settings.
func (tx *transaction) deleteVersions(subject string, versions []subjectVersion, permanent bool) error {
	if err := tx.checkWritable(subject); err != nil {
		return err
	}
	kind := SubjectVersionDeleted
	if permanent {
		kind = SubjectVersionRemoved
	}
	for _, v := range versions {
		if err := tx.emitSubjectVersion(kind, v); err != nil {
			return err
		}
	}
	// References are checked last, so that those among the deleted versions do not count.
	for _, v := range versions {
		if referrers := tx.referrersOf(v); len(referrers) > 0 {
			return subjects.ReferenceExists.Errorf("%s cannot be deleted, because %s refers to it", v, referrers[0])
		}
	}
	if permanent || len(tx.subjects[subject].selected(subjects.Live)) > 0 {
		return nil
	}
	if err := tx.setLevel(subject, ""); err != nil {
		return err
	}
	return tx.setMode(subject, "")
}
