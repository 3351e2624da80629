package topicpath

import (
	"unicode/utf8"

	"github.com/statestored/statestored/internal/avro/avroname"
)

// A position says where in a topic a byte stands. Positions are bits, so that they can form a set.
type position byte

const (
	atNameStart position = 1 << iota // the first byte of a kind or an attribute
	inName                           // any later byte of a kind or an attribute
	inID                             // any byte of an id
)

// allowedAt holds, for each byte, the positions at which the byte is valid and canonical as it is.
// The set is empty for bytes outside ASCII.
var allowedAt = func() (table [256]position) {
	for c := range byte(utf8.RuneSelf) {
		if avroname.Valid(string(c)) {
			table[c] |= atNameStart
		}
		if avroname.Valid("a" + string(c)) {
			table[c] |= inName
		}
		if isUnreserved(c) {
			table[c] |= inID
		}
	}
	return table
}()

// isPlainTopic reports, in one pass, whether s is a valid topic in ASCII without escapes, and so is canonical already.
// Nearly all topics are, and every read and write parses its topic several times.
// If the result is false, s may still be valid, and the full parser decides.
func isPlainTopic(s string) bool {
	if len(s) > MaxLen {
		return false
	}
	i := 0
	for isFirstName := true; ; isFirstName = false {
		if i == len(s) || allowedAt[s[i]]&atNameStart == 0 {
			return false
		}
		i = skipAllowed(s, i+1, inName)
		if i == len(s) { // The name was the attribute, which needs an entity before it.
			return !isFirstName
		}
		if s[i] != '.' {
			return false
		}
		idStart := i + 1
		i = skipAllowed(s, idStart, inID)
		if i == idStart || i == len(s) || s[i] != '.' {
			return false
		}
		i++
	}
}

// skipAllowed returns the offset of the first byte of s from start on that is not allowed at a position, or len(s).
func skipAllowed(s string, start int, at position) int {
	i := start
	for i < len(s) && allowedAt[s[i]]&at != 0 {
		i++
	}
	return i
}
