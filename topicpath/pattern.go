package topicpath

import "strings"

// A Pattern selects topics. It is written as a topic in which * stands for any
// one segment and a final > for one or more.
type Pattern struct{ text string }

// ParsePattern reads a pattern's text.
func ParsePattern(s string) (Pattern, error) {
	text, err := canonical(patternForm, s)
	return Pattern{text}, err
}

// MustParsePattern is ParsePattern for text known to be valid. It panics on an
// error.
func MustParsePattern(s string) Pattern { return must(ParsePattern(s)) }

// Under returns the pattern for everything below a place, which is the start
// of a topic: Under("Site.1") is Site.1.>, and Under("") matches every topic.
func Under(place string) (Pattern, error) {
	if place == "" {
		return Pattern{">"}, nil
	}
	text, err := canonical(placeForm, place)
	if err != nil {
		return Pattern{}, err
	}
	return ParsePattern(text + ".>")
}

// IsValid reports whether p is a pattern rather than the zero value.
func (p Pattern) IsValid() bool { return p.text != "" }

// String returns the canonical text, or "" for the zero value.
func (p Pattern) String() string { return p.text }

// Match reports whether p selects t. Zero values match nothing.
func (p Pattern) Match(t Topic) bool {
	pattern, topic := p.text, t.text
	for pattern != "" && topic != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, ".")
		got, topic, _ = strings.Cut(topic, ".")
		if want != got && want != "*" {
			return want == ">"
		}
	}
	return pattern == "" && topic == "" && p.IsValid()
}

// MarshalText returns the canonical text.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText parses text. Empty text gives the zero value.
func (p *Pattern) UnmarshalText(text []byte) error { return unmarshal(&p.text, patternForm, text) }

// Intersect returns the pattern of the topics that both p and q match, if there are any.
func (p Pattern) Intersect(q Pattern) (common Pattern, ok bool) {
	var segments []string
	for a, b := p.text, q.text; a != "" && b != ""; {
		if a == ">" {
			a, b = b, a
		}
		if b == ">" {
			return Pattern{strings.Join(append(segments, a), ".")}, true
		}
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if x == "*" {
			x = y
		} else if y != "*" && y != x {
			break
		}
		if segments = append(segments, x); a == "" && b == "" {
			return Pattern{strings.Join(segments, ".")}, true
		}
	}
	return Pattern{}, false
}
