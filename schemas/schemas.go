// Package schemas holds the Avro schemas of statestored's own messages. Every
// server also serves them by fingerprint, so a reader in any language can start
// from the bytes alone.
//
// The examples folder beside them is a small fleet's schemas, for
// "statestored serve --schemas schemas/examples".
package schemas

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed *.avsc
var files embed.FS

// Text returns a schema by its name, such as "Envelope_v1", or "" if there is none.
func Text(name string) string {
	text, _ := files.ReadFile(name + ".avsc")
	return string(text)
}

// Names returns the names of all the schemas.
func Names() []string {
	names, _ := fs.Glob(files, "*.avsc") // The pattern is valid.
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".avsc")
	}
	return names
}

//go:embed examples
var examples embed.FS

// Examples returns a small fleet's schemas and topic definitions.
func Examples() fs.FS {
	sub, _ := fs.Sub(examples, "examples") // The name is valid.
	return sub
}
