package schemareg

import (
	"cmp"
	"fmt"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// A Warning points out something that did not stop a registration, but that the schema's
// author may not have meant.
type Warning struct {
	// Code says what kind of warning it is, such as "ignored_attribute". Codes never change,
	// but later releases may add more. docs/schemas.md lists them.
	Code string `json:"code"`
	// File is the path of the file that the warning is about, if a folder was registered.
	File string `json:"file,omitempty"`
	// Path is the place in the schema, such as location.floor. It is empty if the warning
	// is about the whole type or file.
	Path string `json:"path"`
	// Detail explains the warning to a person.
	Detail string `json:"detail"`
}

// These are the values of Warning.Code.
const (
	warnIgnoredAttribute   = "ignored_attribute"
	warnShortNameTaken     = "short_name_taken"
	warnDefaultNotInForce  = "default_not_in_force"
	warnReferenceNotPinned = "reference_not_pinned"
	warnStrayMinor         = "stray_minor"
	warnSameVersion        = "same_version"
	warnFilePassedOver     = "file_passed_over"
	warnRuleDoesNotFit     = "rule_does_not_fit"
	warnMajorNotRegistered = "major_not_registered"
	warnProducerIsAName    = "producer_is_a_name"
	warnHistoryShortened   = "history_shortened"
	warnMoreWarnings       = "more_warnings"
)

// maxWarnings bounds the warnings of one registration. Loops that collect warnings stop at
// one more, so that limitWarnings can tell that some were left out.
const maxWarnings = 100

// limitWarnings cuts a list to maxWarnings, and then adds a warning that says so.
func limitWarnings(all []Warning) []Warning {
	if len(all) <= maxWarnings {
		return all
	}
	detail := fmt.Sprintf("only the first %d warnings are listed", maxWarnings)
	return append(all[:maxWarnings], Warning{Code: warnMoreWarnings, Detail: detail})
}

// warningsFor returns the warnings about a candidate. Its type must be registered by now.
func (s *state) warningsFor(c *candidate) []Warning {
	var all []Warning
	attribute := attributeOf(c.typ)
	if holder := s.typeByAttribute[attribute]; holder != c.typ {
		detail := fmt.Sprintf(
			"topics that end in %s hold a %s, which had that name first; to store a %s, give its topics a definition, "+
				"as with 'statestored topic define NAME PATTERN --type %[3]s --producer ID'",
			attribute, holder, c.typ)
		all = append(all, Warning{Code: warnShortNameTaken, Detail: detail})
	}
	for ignored := range c.schema.Ignored {
		if len(all) > maxWarnings {
			break
		}
		detail := "in " + c.name() + ", " + ignored.Reason
		all = append(all, Warning{Code: warnIgnoredAttribute, Path: ignored.Path, Detail: detail})
	}
	return all
}

// warningsForKnown is warningsFor for a candidate that is known as a registered version. It
// adds warnings where the author may expect an effect that the registration did not have.
func (s *state) warningsForKnown(c *candidate, known publishedVersion) []Warning {
	t := s.types[c.typ]
	minors := t.minors(known.version.Major)
	latest := newest(minors)
	asNextMinor := adviseVersion(exactVersion(t.nextMinor(known.version.Major)))

	all := s.warningsFor(c)
	for _, d := range codec.Diff(c.schema, latest.codec) {
		if !isAboutDefault(d) || d.From == "" || len(all) > maxWarnings {
			continue
		}
		detail := fmt.Sprintf(
			"this schema is known as %s, but its default %s is not in force: %s has %s; "+
				"to put it in force, register the schema %s",
			known, errcode.Clip(d.From), latest.version, errcode.Clip(cmp.Or(d.To, "none")), asNextMinor)
		all = append(all, Warning{Code: warnDefaultNotInForce, Path: d.Path, Detail: detail})
	}
	if c.ambiguousReference != nil {
		detail := fmt.Sprintf("this schema is known as %s; if it should use a later version of a type: %s",
			known, advisePin(c.ambiguousReference))
		all = append(all, Warning{Code: warnReferenceNotPinned, Detail: detail})
	}
	if endsInStrayRollback(minors) && known.Fingerprint() != latest.Fingerprint() {
		detail := fmt.Sprintf(
			"the newest minor, %s, only repeats %s, so readers of the newest minor miss later fields; "+
				"to move on, register the current schema %s",
			latest, latest.original.version, asNextMinor)
		all = append(all, Warning{Code: warnStrayMinor, Detail: detail})
	}
	return all
}
