package schemareg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// A subjectState is one subject within a state. The zero value stands for a subject that nobody has used.
// The state of subjects.Global has only settings.
type subjectState struct {
	versions []subjectVersion // in order of number; shared between states, so never changed in place
	level    subjects.Level   // empty if not set
	mode     subjects.Mode    // empty if not set
}

// A subjectVersion is one numbered schema of a subject.
type subjectVersion struct {
	subject string
	number  int
	id      int
	deleted bool
	// source is the text that uses references. It is empty if there are none.
	source     string
	references []storedReference
}

// A storedReference also has the id of the version that was referred to. After a permanent deletion, that
// version's number can be given to another schema.
type storedReference struct {
	subjects.Reference
	ID int `json:"id"`
}

func (v subjectVersion) String() string {
	return fmt.Sprintf("version %d of the subject %s", v.number, errcode.Quote(v.subject))
}

func (sub subjectState) search(number int) (position int, found bool) {
	return slices.BinarySearchFunc(sub.versions, number, func(v subjectVersion, want int) int {
		return cmp.Compare(v.number, want)
	})
}

// selected returns the versions that a filter selects, lowest first.
func (sub subjectState) selected(filter subjects.Filter) []subjectVersion {
	return slices.DeleteFunc(slices.Clone(sub.versions), func(v subjectVersion) bool {
		return filter == subjects.Live && v.deleted || filter == subjects.DeletedOnly && !v.deleted
	})
}

// nextNumber returns the number for a new version. Soft-deleted versions keep their numbers.
func (sub subjectState) nextNumber() int {
	if len(sub.versions) == 0 {
		return 1
	}
	return sub.versions[len(sub.versions)-1].number + 1
}

// maxSubjectName is the most bytes in the name of a subject.
const maxSubjectName = 512

func checkSubjectName(name string) error {
	if name == "" || len(name) > maxSubjectName || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) {
		return subjects.InvalidSubject.Errorf(
			"invalid subject %s: a name has 1 to %d bytes of UTF-8, and no control characters",
			errcode.Quote(name), maxSubjectName)
	}
	if strings.HasPrefix(name, ":.") || strings.HasPrefix(name, ":*:") {
		return subjects.InvalidSubject.Errorf(
			"invalid subject %s: contexts are not supported; use a tenant for each", errcode.Quote(name))
	}
	return nil
}

func checkVersionNumber(number int) error {
	if number < 1 || number > maxID {
		return subjects.InvalidVersion.Errorf("a version must be from 1 to %d, not %d", maxID, number)
	}
	return nil
}

// applySubjectVersion applies a record that adds, deletes or removes a version of a subject.
func (s *state) applySubjectVersion(r record) error {
	sub := s.subjects[r.Subject]
	position, found := sub.search(r.SubjectVersion)
	if isAddition := r.Kind == SubjectVersionAdded; found == isAddition {
		return fmt.Errorf("version %d does not fit the subject %s", r.SubjectVersion, errcode.Quote(r.Subject))
	}
	versions := slices.Clone(sub.versions)
	switch r.Kind {
	case SubjectVersionAdded:
		_, err := s.identifiedBy(r.ID)
		if err := cmp.Or(err, checkSubjectName(r.Subject), checkVersionNumber(r.SubjectVersion)); err != nil {
			return err
		}
		versions = slices.Insert(versions, position, subjectVersion{
			subject: r.Subject, number: r.SubjectVersion, id: r.ID, source: r.Schema, references: r.References,
		})
	case SubjectVersionDeleted:
		versions[position].deleted = true
	default:
		versions = slices.Delete(versions, position, position+1)
	}
	sub.versions = versions
	s.subjects[r.Subject] = sub
	return nil
}

// applySubjectSetting applies a record that sets or removes a level or a mode.
func (s *state) applySubjectSetting(e Event) (err error) {
	sub := s.subjects[e.Subject]
	switch {
	case e.Kind == SubjectLevelSet && e.Level == "":
		sub.level = ""
	case e.Kind == SubjectLevelSet:
		sub.level, err = subjects.ParseLevel(e.Level)
	case e.Mode == "":
		sub.mode = ""
	default:
		sub.mode, err = subjects.ParseMode(e.Mode)
	}
	s.subjects[e.Subject] = sub
	return err
}

func (s *state) settingsOf(subject string) subjects.Settings {
	own := s.subjects[subject]
	global := s.subjects[subjects.Global]
	settings := subjects.Settings{
		Level:    cmp.Or(own.level, global.level, subjects.Backward),
		Mode:     cmp.Or(own.mode, global.mode, subjects.ReadWrite),
		OwnLevel: own.level,
		OwnMode:  own.mode,
	}
	if global.mode == subjects.ReadOnlyOverride {
		settings.Mode = global.mode
	}
	return settings
}

// subjectVersions returns the versions of a subject that a filter selects. Without an error, there is at least one.
func (s *state) subjectVersions(subject string, filter subjects.Filter) ([]subjectVersion, error) {
	versions := s.subjects[subject].selected(filter)
	if len(versions) == 0 {
		return nil, subjects.SubjectNotFound.Errorf("the subject %s was not found", errcode.Quote(subject))
	}
	return versions, nil
}

// subjectVersion returns one of the versions that a filter selects. number may be subjects.Latest.
func (s *state) subjectVersion(subject string, number int, filter subjects.Filter) (subjectVersion, error) {
	if err := checkVersionNumber(number); err != nil && number != subjects.Latest {
		return subjectVersion{}, err
	}
	versions, err := s.subjectVersions(subject, filter)
	if err != nil {
		return subjectVersion{}, err
	}
	for _, v := range slices.Backward(versions) {
		if number == subjects.Latest || v.number == number {
			return v, nil
		}
	}
	return subjectVersion{}, subjects.VersionNotFound.Errorf(
		"the subject %s has no version %d", errcode.Quote(subject), number)
}

// findSubjectVersions returns the versions of all subjects that match, in order of subject and number.
func (s *state) findSubjectVersions(matches func(subjectVersion) bool) []subjectVersion {
	var found []subjectVersion
	for _, sub := range s.subjects {
		for _, v := range sub.versions {
			if matches(v) {
				found = append(found, v)
			}
		}
	}
	slices.SortFunc(found, func(a, b subjectVersion) int {
		return cmp.Or(cmp.Compare(a.subject, b.subject), cmp.Compare(a.number, b.number))
	})
	return found
}

// referrersOf returns the live versions that refer to target.
func (s *state) referrersOf(target subjectVersion) []subjectVersion {
	isTarget := func(ref storedReference) bool {
		return ref.Subject == target.subject && ref.Version == target.number && s.sameSchema(ref.ID, target.id)
	}
	return s.findSubjectVersions(func(v subjectVersion) bool {
		return !v.deleted && slices.ContainsFunc(v.references, isTarget)
	})
}

// sameSchema reports whether two known ids stand for one text.
func (s *state) sameSchema(a, b int) bool { return s.ids.ownIDs[a] == s.ids.ownIDs[b] }

// entryOf returns the schema of a subject's version.
func (s *state) entryOf(v subjectVersion) identified {
	entry, _ := s.ids.byID(v.id)
	return entry
}

// answeredID returns the id that answers carry for a version: an own id gives way to an imported one.
func (s *state) answeredID(v subjectVersion) int {
	if entry := s.entryOf(v); v.id == entry.ownID {
		return entry.id()
	}
	return v.id
}

// describe returns the schema with its references written out.
func (e identified) describe(id int) subjects.Schema {
	schema := subjects.Schema{ID: id, Text: e.text, Resolved: e.text, WhyNoType: e.whyNoType}
	if e.version != nil {
		schema.Fingerprint = e.version.Fingerprint()
	}
	return schema
}

func (s *state) describeSubjectVersion(v subjectVersion) subjects.Version {
	schema := s.entryOf(v).describe(s.answeredID(v))
	if len(v.references) > 0 && s.canFetchReferences(v) {
		schema.Text = v.source
		for _, ref := range v.references {
			schema.References = append(schema.References, ref.Reference)
		}
	}
	return subjects.Version{Subject: v.subject, Number: v.number, Deleted: v.deleted, Schema: schema}
}

func (s *state) describeSubjectVersions(versions []subjectVersion) []subjects.Version {
	described := make([]subjects.Version, len(versions))
	for i, v := range versions {
		described[i] = s.describeSubjectVersion(v)
	}
	return described
}

// canFetchReferences reports whether a client that follows a version's references gets the schemas that were meant.
func (s *state) canFetchReferences(v subjectVersion) bool {
	for _, ref := range v.references {
		target, err := s.subjectVersion(ref.Subject, ref.Version, subjects.LiveAndDeleted)
		if err != nil || !s.sameSchema(target.id, ref.ID) || target.deleted && !v.deleted {
			return false
		}
	}
	return true
}
