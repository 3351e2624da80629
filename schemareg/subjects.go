package schemareg

import (
	"cmp"
	"context"
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// Subjects returns the registry as Confluent's API sees it. It is for statestored's own server: the type of its
// result is internal to this module, and may change in any release.
func (r *Registry) Subjects() subjects.Registry { return subjectRegistry{r} }

// A subjectRegistry implements [subjects.Registry], which documents its methods. This file has those that only read.
type subjectRegistry struct{ registry *Registry }

func (r subjectRegistry) SchemaByID(ctx context.Context, id int) (subjects.Schema, error) {
	return queryCached(ctx, r.registry, func(s *state) (subjects.Schema, error) {
		entry, err := s.identifiedBy(id)
		if err != nil {
			return subjects.Schema{}, err
		}
		withReferences := s.findSubjectVersions(func(v subjectVersion) bool {
			return v.id == id && !v.deleted && len(v.references) > 0
		})
		if len(withReferences) == 0 {
			return entry.describe(id), nil
		}
		schema := s.describeSubjectVersion(withReferences[0]).Schema
		schema.ID = id
		return schema, nil
	})
}

func (r subjectRegistry) FrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	return queryCached(ctx, r.registry, func(s *state) (int, error) {
		schema, err := s.schemaByFingerprint(fp)
		if err != nil {
			return 0, err
		}
		return cmp.Or(s.ids.forFrames[fp], schema.ownID), nil
	})
}

func (r subjectRegistry) ForeignFrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	return queryCached(ctx, r.registry, func(s *state) (int, error) {
		if id := s.ids.forFrames[fp]; id != 0 && id < firstOwnID {
			return id, nil
		}
		return s.ids.adopted[fp], nil
	})
}

func (r subjectRegistry) Names(ctx context.Context, filter subjects.Filter) ([]string, error) {
	return queryLatest(ctx, r.registry, func(s *state) ([]string, error) {
		names := []string{}
		for _, name := range sortedKeys(s.subjects) {
			if len(s.subjects[name].selected(filter)) > 0 {
				names = append(names, name)
			}
		}
		return names, nil
	})
}

func (r subjectRegistry) Versions(
	ctx context.Context, subject string, filter subjects.Filter,
) ([]subjects.Version, error) {
	return queryLatest(ctx, r.registry, func(s *state) ([]subjects.Version, error) {
		versions, err := s.subjectVersions(subject, filter)
		return s.describeSubjectVersions(versions), err
	})
}

func (r subjectRegistry) Version(
	ctx context.Context, subject string, number int, filter subjects.Filter,
) (subjects.Version, error) {
	return queryLatest(ctx, r.registry, func(s *state) (subjects.Version, error) {
		v, err := s.subjectVersion(subject, number, filter)
		if err != nil {
			return subjects.Version{}, err
		}
		return s.describeSubjectVersion(v), nil
	})
}

func (r subjectRegistry) Uses(ctx context.Context, id int, filter subjects.Filter) ([]subjects.Version, error) {
	return queryLatest(ctx, r.registry, func(s *state) ([]subjects.Version, error) {
		if _, err := s.identifiedBy(id); err != nil {
			return nil, err
		}
		uses := s.findSubjectVersions(func(v subjectVersion) bool { return s.sameSchema(v.id, id) })
		return s.describeSubjectVersions(subjectState{versions: uses}.selected(filter)), nil
	})
}

func (r subjectRegistry) ReferencedBy(ctx context.Context, subject string, number int) ([]int, error) {
	return queryLatest(ctx, r.registry, func(s *state) ([]int, error) {
		filter := subjects.LiveAndDeleted
		if number == subjects.Latest {
			filter = subjects.Live
		}
		target, err := s.subjectVersion(subject, number, filter)
		if err != nil {
			return nil, err
		}
		ids := []int{}
		for _, v := range s.referrersOf(target) {
			ids = append(ids, s.answeredID(v))
		}
		slices.Sort(ids)
		return slices.Compact(ids), nil
	})
}

func (r subjectRegistry) Lookup(
	ctx context.Context, subject string, draft subjects.Draft, filter subjects.Filter,
) (subjects.Version, error) {
	return queryLatest(ctx, r.registry, func(s *state) (subjects.Version, error) {
		if _, err := s.subjectVersions(subject, filter); err != nil {
			return subjects.Version{}, err
		}
		parsed, err := s.parseDraft(draft, subjects.LiveAndDeleted)
		if err != nil {
			return subjects.Version{}, err
		}
		v, found := s.findInSubject(subject, parsed, filter)
		if !found {
			return subjects.Version{}, subjects.SchemaNotFound.Errorf(
				"the schema was not found in the subject %s", errcode.Quote(subject))
		}
		return s.describeSubjectVersion(v), nil
	})
}

// findInSubject returns the highest version of a subject that has a schema, and the id that the draft asks for.
func (s *state) findInSubject(subject string, d parsedDraft, filter subjects.Filter) (v subjectVersion, found bool) {
	entry, _ := s.ids.byText(d.text)
	for _, v := range slices.Backward(s.subjects[subject].selected(filter)) {
		hasID := d.id == 0 || d.id == v.id || d.id == s.answeredID(v)
		if hasID && s.sameSchema(v.id, entry.ownID) {
			return v, true
		}
	}
	return subjectVersion{}, false
}

func (r subjectRegistry) Settings(ctx context.Context, subject string) (subjects.Settings, error) {
	return queryLatest(ctx, r.registry, func(s *state) (subjects.Settings, error) { return s.settingsOf(subject), nil })
}
