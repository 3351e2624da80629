package gogen

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/avro/codec"
)

// This file puts users' text into comments and strings, where it must stay text.

const commentWidth = 100

// comment prints texts as paragraphs of one comment. It leaves out empty texts.
func (f *file) comment(texts ...string) {
	printed := false
	for _, text := range texts {
		text = strings.ReplaceAll(text, "\r\n", "\n")
		for paragraph := range strings.SplitSeq(text, "\n\n") {
			for i, line := range wrap(paragraph) {
				if i == 0 && printed {
					f.linef("//")
				}
				f.linef("// %s", line)
				printed = true
			}
		}
	}
}

// wrap breaks a paragraph into lines. A character that does not print counts as a space.
func wrap(paragraph string) []string {
	var lines []string
	for word := range strings.FieldsFuncSeq(paragraph, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		last := len(lines) - 1
		switch {
		case last >= 0 && utf8.RuneCountInString(lines[last]+word) < commentWidth:
			lines[last] += " " + word
		case strings.HasPrefix(word, "+build"), strings.HasPrefix(word, "go:build"):
			lines = append(lines, strconv.Quote(word)) // Go's tools would take the line for a build constraint.
		default:
			lines = append(lines, word)
		}
	}
	return lines
}

// maxEscapes is how often a raw string may be interrupted. Go's parser refuses a very long chain of +.
const maxEscapes = 200

// schemaLiteral returns a Go expression for a schema's text. It indents the JSON, unless that makes it too large.
func schemaLiteral(text string) string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil && indented.Len() <= codec.MaxSchemaSize {
		text = indented.String()
	}
	var literal strings.Builder
	escapes := 0
	for _, r := range text {
		fitsRawString := r != '`' && (unicode.IsPrint(r) || r == '\n')
		if fitsRawString {
			literal.WriteRune(r)
		} else {
			literal.WriteString("` + " + strconv.Quote(string(r)) + " + `")
			escapes++
		}
	}
	if escapes > maxEscapes {
		return strconv.Quote(text)
	}
	return "`" + literal.String() + "`"
}
