// Package schemas holds the Avro schemas of statestored's own messages. Every
// server also serves them by fingerprint, so a reader in any language can start
// from the bytes alone.
//
// The examples folder beside them is a small fleet's schemas, for
// "statestored serve --schemas schemas/examples".
package schemas

import _ "embed"

//go:embed Envelope_v1.avsc
var envelope string

//go:embed Page_v1.avsc
var page string

// Envelope returns the schema of the envelope that carries every value.
func Envelope() string { return envelope }

// Page returns the schema of a listing's binary form.
func Page() string { return page }
