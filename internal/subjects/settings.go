package subjects

import (
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
)

// Settings are the level and the mode of a subject, or of Global.
type Settings struct {
	// Level and Mode are in force. They are never empty.
	Level Level
	Mode  Mode
	// OwnLevel and OwnMode were set for this very subject. They are empty if they were not.
	OwnLevel Level
	OwnMode  Mode
}

// A Level says which schemas a subject accepts.
type Level string

// The levels. A transitive level compares a schema with all live versions, and the others with the latest.
const (
	None               Level = "NONE"
	Backward           Level = "BACKWARD" // the new schema reads old values; the default
	BackwardTransitive Level = "BACKWARD_TRANSITIVE"
	Forward            Level = "FORWARD" // old schemas read new values
	ForwardTransitive  Level = "FORWARD_TRANSITIVE"
	Full               Level = "FULL" // both
	FullTransitive     Level = "FULL_TRANSITIVE"
)

var levels = []Level{None, Backward, BackwardTransitive, Forward, ForwardTransitive, Full, FullTransitive}

// ParseLevel reads a level in upper or lower case.
func ParseLevel(text string) (Level, error) {
	level := Level(strings.ToUpper(text))
	if !slices.Contains(levels, level) {
		return "", InvalidLevel.Errorf("invalid compatibility level %s: use one of %v", errcode.Quote(text), levels)
	}
	return level, nil
}

// NewReadsOld reports whether a new schema must read the values of earlier versions.
func (l Level) NewReadsOld() bool { return l != None && l != Forward && l != ForwardTransitive }

// OldReadsNew reports whether earlier versions must read the values of a new schema.
func (l Level) OldReadsNew() bool { return l != None && l != Backward && l != BackwardTransitive }

// IsTransitive reports whether all live versions count, and not only the latest.
func (l Level) IsTransitive() bool { return strings.HasSuffix(string(l), "_TRANSITIVE") }

// A Mode says which changes a subject takes.
type Mode string

// The modes.
const (
	ReadWrite        Mode = "READWRITE"         // the default
	ReadOnly         Mode = "READONLY"          // no changes, except of the mode
	ReadOnlyOverride Mode = "READONLY_OVERRIDE" // as the global mode, it overrules those of subjects
	Import           Mode = "IMPORT"            // clients give the ids, and levels are not checked
)

var modes = []Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import}

// ParseMode reads a mode in upper or lower case.
func ParseMode(text string) (Mode, error) {
	mode := Mode(strings.ToUpper(text))
	if !slices.Contains(modes, mode) {
		return "", InvalidMode.Errorf("invalid mode %s: use one of %v", errcode.Quote(text), modes)
	}
	return mode, nil
}
