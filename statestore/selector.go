package statestore

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// This file parses the texts that name a reader's schema. Store.As lists them.

// versionSelector tells a version from a fingerprint. A fingerprint may be all digits and
// may drop its leading zeros, but is very unlikely to have as few as nine digits left.
var versionSelector = regexp.MustCompile(`^([0-9]{1,9}(\.[0-9]+)?|latest)$`)

// isExactSelector reports whether a version selector always stands for the same schema.
// The empty selector does, because it goes with a fingerprint.
func isExactSelector(selector string) bool { return selector == "" || strings.Contains(selector, ".") }

// selectsMajor reports whether a version selector can stand for a schema of a major.
func selectsMajor(selector string, major int) bool {
	text, _, _ := strings.Cut(selector, ".")
	selected, err := strconv.Atoi(text)
	isLatest := err != nil
	return isLatest || selected == major
}

const maxListedMajors = 32

// A majorList is a text such as "Reading_v2,Battery_v1", parsed.
type majorList []listedMajor

type listedMajor struct {
	typ   string // a full or a short name
	major int
}

func parseMajorList(text string) (list majorList, ok bool) {
	for name := range strings.SplitSeq(text, ",") {
		typ, major := avroname.CutMajor(name)
		if major == 0 || !avroname.ValidFull(typ) || len(list) == maxListedMajors {
			return nil, false
		}
		list = append(list, listedMajor{typ: typ, major: major})
	}
	return list, true
}

func (m listedMajor) isOfType(fullName string) bool {
	return m.typ == fullName || m.typ == avroname.Short(fullName)
}

func (l majorList) has(typ string, major int) bool {
	return slices.ContainsFunc(l, func(m listedMajor) bool { return m.major == major && m.isOfType(typ) })
}

// checkFilterable fails for a value that is left in an unlisted major of a listed type. A filter was written
// for the listed majors, so its answer for that value would mean nothing, and could hide the value.
func (l majorList) checkFilterable(typ string, version schemareg.Version) error {
	isListed := slices.ContainsFunc(l, func(m listedMajor) bool { return m.isOfType(typ) })
	if !isListed || l.has(typ, version.Major) {
		return nil
	}
	return errcode.Tag(errConversionFailed, errcode.MajorMismatch.Errorf(
		"the value is of major %d of %s, and no conversion leads to a major that the filter reads", version.Major, typ))
}
