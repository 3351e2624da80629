// Package jsontext reads JSON as people save it, and loses nothing.
//
// encoding/json silently replaces invalid text with U+FFFD, silently lets the last of two equal keys win, and cannot
// say where a value stood. [Parse] refuses invalid text and repeated keys, keeps numbers as they were written, and
// remembers the line and column of every [Value].
//
// The package is also the one place where a file's bytes become text: see [ToUTF8] and [NewReader].
package jsontext

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/errcode"
)

const (
	maxDepth  = 1000    // more than any schema or value within its own limits needs
	maxTokens = 4 << 20 // bounds the tokens of one document at 64 MiB

	// usualTokens is the most tokens that a document reserves in advance, or keeps when it is released.
	usualTokens = 1024
)

// A document is a parsed text: a flat list of tokens in source order, so that parsing does not allocate for each
// value. The children of an array or object follow it directly, and next skips over them.
// For example, {"a": [1, 2], "b": null} is:
//
//	index  0       1       2      3       4       5       6
//	kind   Object  String  Array  Number  Number  String  Null
//	next   7       2       5      4       5       6       7
type document struct {
	text   []byte
	tokens []token
}

// documents holds the documents that have been released.
var documents = sync.Pool{New: func() any { return new(document) }}

// Release lets a later [Parse] reuse the memory of v's document. Afterwards no Value of that document may be used.
// Calling it is optional, and is worthwhile only on a hot path.
func (v Value) Release() {
	if cap(v.doc.tokens) <= usualTokens {
		*v.doc = document{tokens: v.doc.tokens[:0]}
		documents.Put(v.doc)
	}
}

// A token is one value, or one key of an object.
type token struct {
	kind       Kind
	escaped    bool   // whether it is a string that has a backslash
	start, end uint32 // its place in the text; for a string, without the quotes
	next       uint32 // the index of the first token after this value and its children
}

// A parser fills a document by recursive descent.
type parser struct {
	*document
	pos           int // the offset in the text of the next byte to read
	allowComments bool
}

// Parse reads exactly one JSON value, in any encoding that [ToUTF8] takes. An error names the line and column.
// The result refers to text, which must not change afterwards.
func Parse(text []byte) (Value, error) {
	var p parser
	return p.parse(text)
}

// ParseCommented is like [Parse], but also skips // and /* */ comments, as Apache Avro does in schemas.
func ParseCommented(text []byte) (Value, error) {
	p := parser{allowComments: true}
	return p.parse(text)
}

func (p *parser) parse(text []byte) (Value, error) {
	text, err := ToUTF8(text)
	if err != nil {
		return Value{}, err
	}
	expectedTokens := min(len(text)/8+4, usualTokens)
	p.document = documents.Get().(*document)
	p.text = text
	p.tokens = slices.Grow(p.tokens, expectedTokens)
	if err := p.value(0); err != nil {
		return Value{}, err
	}
	p.peek() // skips the space after the value
	if p.pos < len(text) {
		return Value{}, p.unexpected("the end of the text")
	}
	return Value{doc: p.document}, nil
}

// place returns the line and column of an offset in text, both counted from 1. Columns count characters.
func place(text []byte, offset int) string {
	before := text[:offset]
	line := bytes.Count(before, []byte{'\n'}) + 1
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	column := utf8.RuneCount(before[lineStart:]) + 1
	return fmt.Sprintf("line %d, column %d", line, column)
}

// errorf returns an error at the parser's position.
func (p *parser) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", place(p.text, p.pos), fmt.Sprintf(format, args...))
}

// unexpected returns an error that says what stands at the parser's position instead of want.
func (p *parser) unexpected(want string) error {
	if p.pos >= len(p.text) {
		return p.errorf("expected %s, but the text ends", want)
	}
	r, size := utf8.DecodeRune(p.text[p.pos:])
	if r == utf8.RuneError && size == 1 {
		return p.errorf("expected %s, found the byte 0x%02X, so this is not UTF-8 text", want, p.text[p.pos])
	}
	return p.errorf("expected %s, found %q", want, r)
}

// peek skips white space, and comments if they are allowed. It returns the next byte, or 0 at the end of the text.
func (p *parser) peek() byte {
	for p.pos < len(p.text) {
		c := p.text[p.pos]
		switch {
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
			p.pos++
		case c == '/' && p.allowComments:
			size := commentSize(p.text[p.pos:])
			if size == 0 {
				return c
			}
			p.pos += size
		default:
			return c
		}
	}
	return 0
}

// commentSize returns the size of the comment that text starts with. It is 0 if there is none, or if a /* is never
// closed.
func commentSize(text []byte) int {
	if bytes.HasPrefix(text, []byte("//")) {
		if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
			return end
		}
		return len(text)
	}
	if body, ok := bytes.CutPrefix(text, []byte("/*")); ok {
		if end := bytes.Index(body, []byte("*/")); end >= 0 {
			return len("/*") + end + len("*/")
		}
	}
	return 0
}

// addToken adds a token without children, which reaches from start to the parser's position.
func (p *parser) addToken(kind Kind, start int) *token {
	// The fields are set in place, which is much faster than copying a whole token.
	p.tokens = append(p.tokens, token{})
	added := &p.tokens[len(p.tokens)-1]
	added.kind = kind
	added.start = uint32(start)
	added.end = uint32(p.pos)
	added.next = uint32(len(p.tokens))
	return added
}

// value reads any value. Its depth is the number of arrays and objects around it.
func (p *parser) value(depth int) error {
	if len(p.tokens) >= maxTokens {
		return p.errorf("more than %d keys and values", maxTokens)
	}
	c := p.peek()
	switch {
	case c == '{':
		return p.container(Object, '}', depth)
	case c == '[':
		return p.container(Array, ']', depth)
	case c == '"':
		return p.string()
	case c == '-' || isDigit(c):
		return p.number()
	case c == 'n':
		return p.literal("null", Null)
	case c == 't':
		return p.literal("true", Bool)
	case c == 'f':
		return p.literal("false", Bool)
	}
	return p.unexpected("a JSON value")
}

func (p *parser) number() error {
	start := p.pos
	end, ok := scanNumber(p.text, start)
	p.pos = end
	if !ok {
		return p.unexpected("a digit")
	}
	p.addToken(Number, start)
	return nil
}

func (p *parser) literal(word string, kind Kind) error {
	start := p.pos
	end := start + len(word)
	if end > len(p.text) || string(p.text[start:end]) != word {
		return p.unexpected("a JSON value")
	}
	p.pos = end
	p.addToken(kind, start)
	return nil
}

// container reads an array or an object, from its opening bracket to closer.
func (p *parser) container(kind Kind, closer byte, depth int) error {
	if depth >= maxDepth {
		return p.errorf("nested deeper than %d levels", maxDepth)
	}
	index := len(p.tokens)
	p.addToken(kind, p.pos)
	p.pos++ // the opening bracket

	count := 0
	for p.peek() != closer {
		if count > 0 {
			if p.peek() != ',' {
				return p.unexpected(fmt.Sprintf("',' or '%c'", closer))
			}
			p.pos++
		}
		if kind == Object {
			if err := p.key(); err != nil {
				return err
			}
		}
		if err := p.value(depth + 1); err != nil {
			return err
		}
		count++
	}
	p.pos++ // the closing bracket

	p.tokens[index].end = uint32(p.pos)
	p.tokens[index].next = uint32(len(p.tokens))
	if kind == Object && count > 1 {
		return checkUniqueKeys(Value{p.document, uint32(index)}, count)
	}
	return nil
}

// key reads an object's key and the colon after it.
func (p *parser) key() error {
	if p.peek() != '"' {
		return p.unexpected("a key in double quotes")
	}
	if err := p.string(); err != nil {
		return err
	}
	if p.peek() != ':' {
		return p.unexpected("':'")
	}
	p.pos++
	return nil
}

// checkUniqueKeys refuses an object in which a key is repeated. The object has count members.
func checkUniqueKeys(object Value, count int) error {
	const fewKeys = 24 // Up to here, comparing all pairs is faster than hashing, and does not allocate.
	if count > fewKeys {
		seen := make(map[string]bool, count)
		for key := range object.Members() {
			text := string(key.Text())
			if seen[text] {
				return repeatedKey(key)
			}
			seen[text] = true
		}
		return nil
	}

	var seen [fewKeys][]byte
	n := 0
	for key := range object.Members() {
		text := key.Text()
		for _, earlier := range seen[:n] {
			if bytes.Equal(earlier, text) {
				return repeatedKey(key)
			}
		}
		seen[n] = text
		n++
	}
	return nil
}

func repeatedKey(key Value) error {
	return fmt.Errorf("%s: the key %s is repeated", key.Place(), errcode.Quote(key.Text()))
}

// skipPlainASCII skips the characters of a string that need no check.
func (p *parser) skipPlainASCII() { p.pos += plainPrefixSize(p.text[p.pos:]) }

// string reads a string, from its opening quote. It checks the escapes, and leaves decoding them to [Value.Text].
func (p *parser) string() error {
	p.pos++ // the opening quote
	start := p.pos
	escaped := false
	for p.skipPlainASCII(); p.pos < len(p.text); p.skipPlainASCII() {
		c := p.text[p.pos]
		switch {
		case c == '"':
			added := p.addToken(String, start)
			added.escaped = escaped
			p.pos++
			return nil
		case c == '\\':
			r, size := decodeEscape(p.text[p.pos:])
			if size == 0 {
				return p.errorf(`invalid escape; a backslash itself is written \\`)
			}
			if utf16.IsSurrogate(r) {
				return p.errorf(`\u%04x is half of a surrogate pair, not a character`, r)
			}
			p.pos += size
			escaped = true
		case c < ' ':
			return p.errorf("the control character %U in a string must be escaped, or a quote is missing", c)
		case c < utf8.RuneSelf:
			p.pos++
		default:
			r, size := utf8.DecodeRune(p.text[p.pos:])
			if r == utf8.RuneError && size == 1 {
				return p.errorf("invalid UTF-8 (the byte 0x%02X); save the text as UTF-8", c)
			}
			p.pos += size
		}
	}
	return p.unexpected("a closing quote")
}
