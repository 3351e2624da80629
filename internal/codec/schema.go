// Package codec parses Avro schemas and checks, converts and resolves their
// values, with bounded work on any input.
//
// A guard reads each schema into a graph of [Node] values before twmb/avro
// parses and canonicalises it. Everything that touches a value walks that
// graph. docs/architecture.md says why the libraries do not do it all.
package codec

import (
	"github.com/twmb/avro"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/jsontext"
)

// Limits. Stored schemas and values are read under them, so they may only grow.
const (
	MaxSchemaSize = 1 << 20
	MaxDepth      = 200     // records, arrays and maps inside one another
	maxNodes      = 200_000 // types in a schema, with each reference written out
	maxEmptyItems = 4096    // items of one array that take no bytes
)

// A Schema is a parsed Avro schema. It is immutable and safe for concurrent use.
type Schema struct {
	Root      *Node
	Canonical string // the Parsing Canonical Form
	CRC64     uint64 // CRC-64-AVRO of Canonical

	named map[string]*Node
}

// A Lookup returns the self-contained text of a named type that a schema uses
// but does not define, or nil if there is none.
type Lookup func(fullName string) ([]byte, error)

// Parse reads a self-contained schema.
func Parse(text []byte) (*Schema, error) {
	doc, err := ReadDocument(text)
	if err != nil {
		return nil, err
	}
	return Build(doc, nil)
}

// MustParse is Parse for the project's own schemas.
func MustParse(text string) *Schema {
	s, err := Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return s
}

// ReadDocument reads a schema's JSON, which may hold comments, as Java allows.
func ReadDocument(text []byte) (jsontext.Value, error) {
	if len(text) > MaxSchemaSize {
		return jsontext.Value{}, errcode.TooLarge.Errorf("the schema has %d bytes and the limit is %d", len(text), MaxSchemaSize)
	}
	doc, err := jsontext.ParseCommented(append([]byte(nil), text...))
	if err != nil {
		return doc, errcode.InvalidSchema.Errorf("invalid schema: %w", err)
	}
	return doc, nil
}

// Build makes a schema from its document. A nil lookup knows no types.
func Build(doc jsontext.Value, lookup Lookup) (*Schema, error) {
	g := guard{lookup: lookup, named: map[string]*Node{}}
	root, err := g.schema(doc)
	if g.lookupErr != nil {
		return nil, g.lookupErr
	}
	if err != nil {
		return nil, errcode.InvalidSchema.Errorf("invalid schema: %w", err)
	}
	// twmb gets no defaults or logical types: the canonical form drops them, and
	// its reading of them differs from the specification's.
	parsed, err := avro.Parse(root.Outline(func(*Node) Logical { return Logical{} }))
	if err != nil {
		return nil, errcode.InvalidSchema.Errorf("invalid schema: %w", err)
	}
	canonical := parsed.Canonical()
	return &Schema{Root: root, Canonical: string(canonical), CRC64: CRC64(canonical), named: g.named}, nil
}

// Named returns the record, enum or fixed with that full name, or nil.
func (s *Schema) Named(fullName string) *Node { return s.named[fullName] }

// CRC64 returns the CRC-64-AVRO of text.
func CRC64(text []byte) uint64 {
	h := avro.NewRabin()
	_, _ = h.Write(text) // a hash never fails
	return h.Sum64()
}
