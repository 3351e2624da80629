// Package avroname holds Avro's rules for names, which schemas and topics share.
package avroname

import "strings"

// Rule describes a valid name, for messages.
const Rule = "a name starts with an ASCII letter or _ and goes on with letters, digits and _"

// Valid reports whether s is a simple name, one without a namespace.
func Valid(s string) bool {
	for i := range len(s) {
		c := s[i]
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return s != ""
}

// Split cuts a full name into its namespace and its simple name.
func Split(full string) (namespace, name string) {
	i := strings.LastIndexByte(full, '.')
	return full[:max(i, 0)], full[i+1:]
}

// Short returns a full name without its namespace.
func Short(full string) string {
	_, name := Split(full)
	return name
}
