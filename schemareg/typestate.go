package schemareg

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
)

// A typeState is one type within a state. A registered type has at least one version.
// The zero value stands for a type that is not registered yet.
type typeState struct {
	name       string             // the full name, without any _vN
	attribute  string             // the short name, or "" if another type had that first
	config     Config             // only the settings that were set; see settings
	firstMajor int                // the major that was registered first
	versions   []publishedVersion // in order of version
	majors     map[int]majorState // shared between states, so never changed in place

	conversions *conversionSet // nil if the type never had a conversion
}

// A publishedVersion is a schema together with what was recorded when it was registered.
type publishedVersion struct {
	*Schema
	compatibility     Compatibility // how it relates to the earlier versions
	publishedAt       time.Time
	stringBecameBytes bool // it has bytes where an earlier minor has a string
}

// A majorState is a major's status, and when the major got that status.
type majorState struct {
	status Status
	since  time.Time
}

// settings returns the type's settings, with defaults for those that were never set.
func (t typeState) settings() Config {
	return Config{Compatibility: Full, DefaultMajor: t.firstMajor}.overriddenBy(t.config)
}

func (t typeState) hasMajor(major int) bool {
	_, found := t.majors[major]
	return found
}

// status returns a major's status, or "" if the type has no such major.
func (t typeState) status(major int) Status { return t.majors[major].status }

// withStatus returns a copy of t in which a major has had a status since the given time.
func (t typeState) withStatus(major int, status Status, since time.Time) typeState {
	majors := map[int]majorState{}
	maps.Copy(majors, t.majors)
	majors[major] = majorState{status: status, since: since}
	t.majors = majors
	t.conversions = t.conversions.withEmptyCaches() // The routes on write depend on the statuses.
	return t
}

// search returns the position at which a version is, or would be, in t.versions.
func (t typeState) search(v Version) (position int, found bool) {
	return slices.BinarySearchFunc(t.versions, v, func(have publishedVersion, want Version) int {
		return have.version.Compare(want)
	})
}

// minors returns the versions of one major, oldest first.
func (t typeState) minors(major int) []publishedVersion {
	start, _ := t.search(Version{Major: major})
	end, _ := t.search(Version{Major: major + 1})
	return t.versions[start:max(start, end)] // major+1 overflows for the largest int.
}

// highestMajor returns the highest major of a registered type.
func (t typeState) highestMajor() int { return newest(t.versions).version.Major }

// versionsNamed returns the versions whose schemas have exactly that full name, oldest
// first. So fleet.Truck does not find the schemas called fleet.Truck_v2.
func (t typeState) versionsNamed(name string) []publishedVersion {
	return slices.DeleteFunc(slices.Clone(t.versions), func(v publishedVersion) bool { return v.Name() != name })
}

// versionsNamed is typeState.versionsNamed, in the type that the name belongs to.
func (s *state) versionsNamed(name string) []publishedVersion {
	return s.types[typeOfName(name)].versionsNamed(name)
}

// majorsNamed returns the majors that have a schema with exactly that full name, highest first.
func (t typeState) majorsNamed(name string) []int {
	var majors []int
	for _, v := range slices.Backward(t.versionsNamed(name)) {
		majors = append(majors, v.version.Major)
	}
	return slices.Compact(majors)
}

// selectVersions returns the versions that a selector stands for, oldest first. The
// selector is a version such as "1.2", a major such as "1", or "latest" for the highest
// major. Without an error, the result has at least one version.
func (t typeState) selectVersions(selector string) ([]publishedVersion, error) {
	var versions []publishedVersion
	major, isMajor := parseNumber(selector)
	switch {
	case selector == "latest":
		versions = t.minors(t.highestMajor())
	case isMajor:
		versions = t.minors(major)
	default:
		v, err := ParseVersion(selector)
		if err != nil {
			return nil, errcode.InvalidRequest.Errorf(
				"invalid version %s: write major.minor such as 1.2, a major such as 1, or latest",
				errcode.Quote(selector))
		}
		if i, found := t.search(v); found {
			versions = t.versions[i : i+1]
		}
	}
	if len(versions) == 0 {
		return nil, errcode.SchemaNotFound.Errorf("%s has no version %s, only %s", t.name, selector, t.versionList())
	}
	return versions, nil
}

// versionList returns the versions as text for a message, such as "1.0, 1.1, 2.0".
func (t typeState) versionList() string {
	texts := make([]string, len(t.versions))
	for i, v := range t.versions {
		texts[i] = v.version.String()
	}
	return strings.Join(texts, ", ")
}

// newest returns the last of some versions. There must be at least one.
func newest(versions []publishedVersion) publishedVersion { return versions[len(versions)-1] }

// indexOfFingerprint returns the position of the first version with a fingerprint, or -1.
func indexOfFingerprint(versions []publishedVersion, fp fingerprint.Fingerprint) int {
	return slices.IndexFunc(versions, func(v publishedVersion) bool { return v.Fingerprint() == fp })
}

// typeOfName returns the type that a schema's name belongs to: the name without any _vN.
func typeOfName(name string) string {
	typ, _ := avroname.CutMajor(name)
	return typ
}
