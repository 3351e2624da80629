package jsontext

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	shortEscapeSize = len(`\n`)
	hexEscapeSize   = len(`\u0000`)
	asciiDelete     = 0x7F
	wordSize        = 8 // how many bytes specialBytes tests at once
)

// decodeEscape returns the character of the escape that s starts with, and the escape's size in bytes. The size is 0
// if the escape is invalid. JSON writes a character above U+FFFF as a surrogate pair of two escapes, which are read
// together. A surrogate without its other half is returned as it is.
func decodeEscape(s []byte) (r rune, size int) {
	const (
		letters    = `"\/bfnrt`
		characters = "\"\\/\b\f\n\r\t" // what each of the letters stands for
	)
	if len(s) >= shortEscapeSize {
		if i := strings.IndexByte(letters, s[1]); i >= 0 {
			return rune(characters[i]), shortEscapeSize
		}
	}
	r, ok := decodeHexEscape(s)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := decodeHexEscape(s[hexEscapeSize:]) // If no escape follows, low is 0, which completes no pair.
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * hexEscapeSize
		}
	}
	return r, hexEscapeSize
}

// decodeHexEscape reads the \uXXXX that s starts with.
func decodeHexEscape(s []byte) (r rune, ok bool) {
	if len(s) < hexEscapeSize || s[0] != '\\' || s[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(s[len(`\u`):hexEscapeSize]), 16, 16)
	return rune(n), err == nil
}

// unescape decodes the content of a string that the parser has accepted.
func unescape(s []byte) []byte {
	out := make([]byte, 0, len(s))
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(out, s...)
		}
		r, size := decodeEscape(s[i:])
		out = append(out, s[:i]...)
		out = utf8.AppendRune(out, r)
		s = s[i+size:]
	}
}

// mustEscape marks the bytes that we escape in a string. JSON allows DEL, but a terminal should not receive it.
var mustEscape = func() (table [256]bool) {
	for c := range ' ' {
		table[c] = true
	}
	table['"'] = true
	table['\\'] = true
	table[asciiDelete] = true
	return table
}()

// PlainASCII reports whether s is ASCII that needs no escape in a JSON string. Most text is, and can then be copied
// between quotes with no further check.
func PlainASCII(s []byte) bool {
	if len(s) < wordSize {
		for _, c := range s {
			if mustEscape[c] || c >= utf8.RuneSelf {
				return false
			}
		}
		return true
	}
	// The last word is tested first. It may overlap the one before it, so no odd bytes are left over.
	found := specialBytes(s[len(s)-wordSize:])
	for ; len(s) > wordSize; s = s[wordSize:] {
		found |= specialBytes(s)
	}
	return found == 0
}

// plainPrefixSize returns how many bytes at the start of s are plain ASCII. It may leave out the last seven bytes of s.
func plainPrefixSize(s []byte) int {
	size := 0
	for ; size+wordSize <= len(s); size += wordSize {
		if found := specialBytes(s[size:]); found != 0 {
			return size + bits.TrailingZeros64(found)/8
		}
	}
	return size
}

// specialBytes tests the first eight bytes of s at once. The result is zero only if they are all plain ASCII.
//
// Each term sets the top bit of a byte that is special. For example, subtracting a space from 0x0A wraps around to
// 0xEA. A carry or borrow can mark later bytes too, but the first byte that is marked is always special.
func specialBytes(s []byte) uint64 {
	const (
		eachByte = 0x0101010101010101
		topBits  = 0x8080808080808080
	)
	word := binary.LittleEndian.Uint64(s)
	return topBits & (word | // not ASCII
		(word + eachByte) | // DEL
		(word - eachByte*' ') | // a control character
		((word ^ eachByte*'"') - eachByte) | // a quote
		((word ^ eachByte*'\\') - eachByte)) // a backslash
}

// AppendString appends s, which must be valid UTF-8, as a JSON string.
func AppendString(dst, s []byte) []byte {
	dst = append(dst, '"')
	copied := 0
	for i, c := range s {
		if mustEscape[c] {
			dst = append(dst, s[copied:i]...)
			dst = appendEscape(dst, c)
			copied = i + 1
		}
	}
	dst = append(dst, s[copied:]...)
	return append(dst, '"')
}

// AppendLatin1 appends a JSON string with one character, U+0000 to U+00FF, for each byte of s.
// That is how Avro's JSON encoding writes bytes.
func AppendLatin1(dst, s []byte) []byte {
	dst = append(dst, '"')
	for _, c := range s {
		if mustEscape[c] || c >= utf8.RuneSelf {
			dst = appendEscape(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func appendEscape(dst []byte, c byte) []byte {
	const (
		characters = "\"\\\n\r\t"
		letters    = `"\nrt` // the short escape of each of the characters
		hexDigits  = "0123456789abcdef"
	)
	if i := strings.IndexByte(characters, c); i >= 0 {
		return append(dst, '\\', letters[i])
	}
	return append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xF])
}
