package schemareg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
)

// A compatibilityResult says how an accepted schema relates to the versions before it.
type compatibilityResult struct {
	compatibility     Compatibility
	stringBecameBytes bool // the schema has bytes where an earlier minor has a string
}

// A backwardCheck is the comparison of a candidate, as the reader, with one earlier minor.
type backwardCheck struct {
	earlier publishedVersion
	*codec.Resolver
}

// checkCompatibility compares a candidate with every minor of the major that it would join.
// The newest minor alone is not enough, because values of any minor may still be stored.
// It returns an *IncompatibleError if the policy refuses the candidate.
func (t typeState) checkCompatibility(c *candidate, major int) (compatibilityResult, error) {
	if len(t.versions) == 0 {
		return compatibilityResult{compatibility: Initial}, nil
	}
	minors := t.minors(major)
	if len(minors) == 0 {
		return compatibilityResult{compatibility: Breaking}, nil
	}

	newSchema := codec.Party{Schema: c.schema, Name: "the new schema", Former: map[string][]string{}}
	for _, earlier := range minors {
		earlier.codec.AddAliases(newSchema.Former)
	}
	checks := make([]backwardCheck, len(minors))
	for i, earlier := range minors {
		checks[i] = backwardCheck{earlier, codec.Compare(earlier.party(), newSchema)}
	}

	policy := cmp.Or(c.policy, t.settings().Compatibility)
	result := compatibilityResult{compatibility: Full}
	var problems []Problem
	for _, check := range checks {
		earlier := check.earlier

		// The candidate must read the earlier minor's values, and give them the same meaning.
		if check.StringBecameBytes {
			result.stringBecameBytes = true
		}
		problems = append(problems, toProblems(check.Mismatches, NewReadsOld, earlier.version)...)
		if !c.backupType.hasSameVersion(earlier) {
			problems = append(problems, toProblems(changedMeanings(check, checks), NewReadsOld, earlier.version)...)
		}

		// Under the full policy, the earlier minor must also read the candidate's values.
		if earlier.original != nil {
			continue // The original of a stray minor reads in its place, and has its own turn.
		}
		forward := codec.Compare(newSchema, earlier.party()).Mismatches
		if policy == Full {
			problems = append(problems, toProblems(forward, OldReadsNew, earlier.version)...)
		} else if len(forward) > 0 {
			result.compatibility = Backward
		}
	}
	if len(problems) > 0 {
		summary := fmt.Sprintf("the schema is not compatible with %s under the %s policy", c.name(), policy)
		return result, newIncompatibleError(problems, summary, problems[0].Fix+", or "+t.adviseNewMajor(c))
	}
	return result, nil
}

// changedMeanings returns the places where the candidate's annotations, such as logical
// types, differ from those of one earlier minor. all has the checks against every minor.
//
// Builds of storage format 1 did not compare annotations, so stored minors may disagree with
// each other. If 1.0 has timestamp-millis where 1.1 has timestamp-micros, no candidate can
// agree with both. In such a place, the candidate only has to agree with one of them.
func changedMeanings(check backwardCheck, all []backwardCheck) []codec.Mismatch {
	var changed []codec.Mismatch
	for _, disagreement := range check.Disagreements {
		excused := slices.ContainsFunc(all, func(other backwardCheck) bool {
			if disagreeAt(other.Resolver, disagreement.Path) {
				return false // The candidate disagrees with the other minor too.
			}
			betweenMinors := other.earlier.resolverFrom(check.earlier.Schema)
			return disagreeAt(betweenMinors, disagreement.Path)
		})
		if !excused {
			changed = append(changed, disagreement.Mismatch)
		}
	}
	return changed
}

// disagreeAt reports whether the two schemas of a comparison differ in meaning at a path.
func disagreeAt(comparison *codec.Resolver, path string) bool {
	return slices.ContainsFunc(comparison.Disagreements, func(d codec.Disagreement) bool { return d.Path == path })
}

// adviseNewMajor says how a refused candidate can become the next major.
func (t typeState) adviseNewMajor(c *candidate) string {
	nextMajor := t.highestMajor() + 1
	newName := avroname.WithMajor(t.name, nextMajor)
	nameHasMajor := c.name() != t.name
	fingerprintTaken := indexOfFingerprint(t.versions, c.fingerprint()) >= 0
	if nameHasMajor || fingerprintTaken { // Then only a new name will do.
		return "register it as the new major " + newName
	}
	return "register it as a new major: rename it " + newName +
		", or keep its name and register it " + adviseVersion(anyMinorOf(nextMajor))
}

// adviseOlderMajor ends the refusal of a candidate that asked for no major, and so was judged by the highest major
// with its name. If the candidate fits an older major with that name, the text says so. Otherwise it is empty.
func (t typeState) adviseOlderMajor(c *candidate) string {
	majors := t.majorsNamed(c.name())
	if len(majors) < 2 || indexOfFingerprint(t.versions, c.fingerprint()) >= 0 {
		return "" // A known fingerprint leaves no choice of major.
	}
	for _, major := range majors[1:] {
		if _, err := t.checkCompatibility(c, major); err == nil {
			return fmt.Sprintf("; it does fit the older major %d, so to continue that major, register it %s",
				major, adviseVersion(anyMinorOf(major)))
		}
	}
	return ""
}

// toProblems converts a comparison's mismatches. Each Fix is the one for the newer schema.
func toProblems(mismatches []codec.Mismatch, direction Direction, against Version) []Problem {
	var problems []Problem
	for _, m := range mismatches {
		problem := Problem{Path: m.Path, Direction: direction, Against: against, Reason: m.Reason, Fix: m.FixReader}
		if direction == OldReadsNew {
			problem.Fix = m.FixWriter
		}
		problems = append(problems, problem)
	}
	return problems
}

// newIncompatibleError returns an error whose message is "summary: first problem; advice".
func newIncompatibleError(problems []Problem, summary, advice string) error {
	first := codec.Mismatch{Path: problems[0].Path, Reason: problems[0].Reason}.String()
	if len(problems) > 1 {
		first += fmt.Sprintf(" (one of %d problems)", len(problems))
	}
	return &IncompatibleError{Detail: summary + ": " + first + "; " + advice, Problems: problems}
}
