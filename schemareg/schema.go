package schemareg

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// A Schema is one registered version of a type. It validates and converts payloads, which
// are values in Avro's binary encoding. Get one from [Registry.Schema] or [Registry.Version].
// A Schema is safe for concurrent use. It never changes, except that it can gain an imported [Schema.ID].
type Schema struct {
	typ       string
	version   Version
	text      string
	codec     *codec.Schema
	resolvers sync.Map // a cache: a writer's *Schema → *codec.Resolver

	ownID int          // the key of its text in idTable; 0 outside a registry
	id    atomic.Int64 // what ID returns; see state.showImportedIDs

	// original is nil unless this schema is a stray minor. Then it is the earliest version
	// with the same fingerprint.
	//
	// A stray minor has an earlier minor's fingerprint, and was not asked for by its exact
	// version. It may lack defaults, as a code generator's copy of a schema does. Those
	// missing defaults must not make later minors incompatible, so the original stands in
	// for the stray as a reader. Builds of storage format 1 made a minor of every variant
	// of a schema, so all such minors of theirs count as strays.
	original *Schema
}

// init parses text into a new Schema.
func (s *Schema) init(text string, v Version) error {
	parsed, err := codec.Parse([]byte(text))
	if err != nil {
		return err
	}
	s.codec = parsed
	s.text = text
	s.version = v
	s.typ = typeOfName(s.Name())
	return nil
}

// Type returns the full name without any _vN, such as fleet.Reading.
func (s *Schema) Type() string { return s.typ }

// Name returns the full name as the schema has it, such as fleet.Reading_v1 or fleet.Reading.
func (s *Schema) Name() string { return s.codec.Root.Name }

// Version returns the version that the registry gave the schema.
func (s *Schema) Version() Version { return s.version }

// Fingerprint returns the CRC-64-AVRO of the schema's canonical form. Minors that differ only
// in docs, defaults or aliases have the same fingerprint.
func (s *Schema) Fingerprint() fingerprint.Fingerprint { return fingerprint.FromUint64(s.codec.CRC64) }

// ID returns the number that stands for the schema in Confluent's API and wire format. It comes from a hash
// of the text, so it is the same in every registry, unless another registry's id was imported for the schema.
// It is 0 for statestored's own schemas, and in the answers of servers that have no ids.
func (s *Schema) ID() int { return int(s.id.Load()) }

// Text returns the schema as JSON. The types that it refers to are written out, so any Avro
// library can parse the text on its own.
func (s *Schema) Text() string { return s.text }

// String returns the type and version, such as "fleet.Reading 1.2".
func (s *Schema) String() string { return s.typ + " " + s.version.String() }

// sha256 returns the SHA-256 of the canonical form, in hex.
func (s *Schema) sha256() string {
	sum := sha256.Sum256([]byte(s.codec.Canonical))
	return hex.EncodeToString(sum[:])
}

// Validate returns an error unless payload is exactly one well-formed value of s.
func (s *Schema) Validate(payload []byte) error { return s.codec.Validate(payload) }

// Digest validates a payload of s, and returns a hash of the value rather than of its bytes.
// For example, two payloads that list a map's entries in different orders have one digest.
func (s *Schema) Digest(payload []byte) ([sha256.Size]byte, error) { return s.codec.Digest(payload) }

// A JSONForm is a way to write an Avro value as JSON.
type JSONForm int

const (
	// PlainJSON is JSON as people write it: unions without a wrapping object, times in
	// RFC 3339, exact decimals, and bytes in base64.
	PlainJSON JSONForm = iota
	// AvroJSON is the Avro specification's JSON encoding.
	AvroJSON
)

func (f JSONForm) codecForm() codec.Form {
	if f == AvroJSON {
		return codec.AvroJSON
	}
	return codec.PlainJSON
}

// AppendJSON validates a payload of s, appends its value to dst as JSON, and returns the
// extended slice.
func (s *Schema) AppendJSON(dst, payload []byte, form JSONForm) ([]byte, error) {
	return s.codec.AppendJSON(dst, payload, form.codecForm())
}

// maxFromJSON bounds the result of FromJSON. It is above the largest envelope that a store
// can be configured to take.
const maxFromJSON = 16 << 20

// FromJSON encodes a JSON value as a payload of s. A missing field takes its default.
// Anything that would have to be dropped, rounded or guessed is an error.
func (s *Schema) FromJSON(text []byte, form JSONForm) ([]byte, error) {
	return s.codec.FromJSON(text, form.codecForm(), maxFromJSON)
}

// Resolve rewrites a payload of writer as a payload of s. The two schemas must be minors of
// the same major.
//
// It returns an [*IncompatibleError] if s cannot read every possible value of writer without
// loss. That happens when s is the older minor and the type's policy is [Backward].
func (s *Schema) Resolve(writer *Schema, payload []byte) ([]byte, error) {
	if s.typ != writer.typ || s.version.Major != writer.version.Major {
		code := errcode.MajorMismatch
		if s.typ != writer.typ {
			code = errcode.TypeMismatch
		}
		return nil, code.Errorf(
			"the value is a %s, which cannot be read as %s; only minors of one major resolve", writer, s)
	}
	resolver := s.resolverFrom(writer)
	if len(resolver.Mismatches) > 0 && s.original != nil {
		resolver = s.original.resolverFrom(writer) // The original may have defaults that s lacks.
	}
	if len(resolver.Mismatches) > 0 {
		return nil, s.cannotReadError(writer, resolver.Mismatches)
	}
	return resolver.Resolve(payload)
}

// cannotReadError explains why s cannot read the values of writer.
func (s *Schema) cannotReadError(writer *Schema, mismatches []codec.Mismatch) error {
	var problems []Problem
	if s.version.Compare(writer.version) < 0 {
		problems = toProblems(mismatches, OldReadsNew, s.version)
	} else {
		problems = toProblems(mismatches, NewReadsOld, writer.version)
	}
	summary := fmt.Sprintf("the value is a %s, which cannot be read as %s", writer, s.version)
	return newIncompatibleError(problems, summary, "read it as its own version or a later one")
}

// resolverFrom compares writer with s as the reader, once for each writer.
func (s *Schema) resolverFrom(writer *Schema) *codec.Resolver {
	cached, ok := s.resolvers.Load(writer)
	if !ok {
		cached, _ = s.resolvers.LoadOrStore(writer, codec.Compare(writer.party(), s.party()))
	}
	return cached.(*codec.Resolver) // Nothing else is stored.
}

// party returns s as one side of a comparison. Messages call it by its version.
func (s *Schema) party() codec.Party { return codec.Party{Schema: s.codec, Name: s.version.String()} }

// schemaJSON is the JSON form of a Schema.
type schemaJSON struct {
	Fingerprint fingerprint.Fingerprint `json:"fingerprint"`
	SHA256      string                  `json:"sha256"`
	Type        string                  `json:"type"`
	Name        string                  `json:"name"`
	Version     Version                 `json:"version"`
	ID          int                     `json:"id,omitempty"`
	Canonical   string                  `json:"canonical"`
	Schema      json.RawMessage         `json:"schema"`
}

// MarshalJSON returns the schema with its names, version and hashes, as the answer to
// GET /v1/schemas/{fingerprint} has them. For the Avro schema alone, use [Schema.Text].
func (s *Schema) MarshalJSON() ([]byte, error) {
	return jsontext.Marshal(schemaJSON{
		Fingerprint: s.Fingerprint(),
		SHA256:      s.sha256(),
		Type:        s.typ,
		Name:        s.Name(),
		Version:     s.version,
		ID:          s.ID(),
		Canonical:   s.codec.Canonical,
		Schema:      json.RawMessage(s.text),
	})
}

// UnmarshalJSON reads the output of [Schema.MarshalJSON] into s, which must be a new Schema.
// It returns [ErrInvalidSchema] if the fingerprint is not that of the schema's text.
func (s *Schema) UnmarshalJSON(text []byte) error {
	var decoded schemaJSON
	if err := json.Unmarshal(text, &decoded); err != nil {
		return err
	}
	if err := s.init(string(decoded.Schema), decoded.Version); err != nil {
		return err
	}
	s.id.Store(int64(decoded.ID))
	if s.Fingerprint() != decoded.Fingerprint {
		return errcode.InvalidSchema.Errorf(
			"the schema given for the fingerprint %s has the fingerprint %s", decoded.Fingerprint, s.Fingerprint())
	}
	return nil
}
