package storage

import (
	"strings"

	"github.com/statestored/statestored/topicpath"
)

// MaxShapes is how many shapes a Scan with ViaShapes looks at. If more start as its pattern does,
// filtering the index by topic is taken to be cheaper than merging them.
const MaxShapes = 256

// A ShapePattern is a topic pattern without its ids. It may hold "*", and may end in ">".
// That of Site.*.*.7.Reading is Site.*.Reading.
type ShapePattern string

// ShapePatternOf returns the pattern that the shape of every matching topic fits.
func ShapePatternOf(pattern topicpath.Pattern) ShapePattern {
	var names []string
	for i, segment := range strings.Split(pattern.String(), ".") {
		isID := i%2 == 1
		if !isID || segment == ">" {
			names = append(names, segment)
		}
	}
	return ShapePattern(strings.Join(names, "."))
}

// Prefix returns the text before the first wildcard.
func (p ShapePattern) Prefix() string {
	if i := strings.IndexAny(string(p), "*>"); i >= 0 {
		return string(p[:i])
	}
	return string(p)
}

// IsOneShape reports whether the pattern has no wildcard.
func (p ShapePattern) IsOneShape() bool { return p.Prefix() == string(p) }

// Fits reports whether a shape, such as Site.Sensor.Reading, matches the pattern.
func (p ShapePattern) Fits(shape string) bool {
	wanted, names := strings.Split(string(p), "."), strings.Split(shape, ".")
	for i, name := range wanted {
		switch {
		case i == len(names):
			return false
		case name == ">":
			return true
		case name != "*" && name != names[i]:
			return false
		}
	}
	return len(names) == len(wanted)
}
