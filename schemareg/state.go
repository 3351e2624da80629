package schemareg

import (
	"crypto/md5" // The Avro specification names MD5 as an identifier.
	"encoding/hex"
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/patterntree"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemas"
	"github.com/statestored/statestored/topicpath"
)

// A state is the result of applying the log's records in order, up to some length.
//
// A state never changes once other goroutines can see it, so readers need no lock. New
// records are applied to a clone. A clone has its own maps, but shares the values in them.
// Code that applies a record must therefore replace a value, and never change it in place.
type state struct {
	events     []storedEvent
	superseded chan struct{} // closed when there is a newer state
	// compiler is nil in a state that is only compared with another, such as a backup's.
	compiler expression.Compiler

	types map[string]typeState // by full name
	// typeByAttribute gives the full name of the type that a topic's last segment stands
	// for. Of the types with one short name, that is the first that was registered.
	typeByAttribute map[string]string

	// These three maps find the earliest version that has a hash.
	byFingerprint map[fingerprint.Fingerprint]*Schema
	byDigest      map[string]*Schema // by SHA-256 and by MD5, in hex
	byHambaCRC    map[uint64]*Schema // by hamba/avro's variant of the fingerprint, for error hints

	ids      idTable
	subjects map[string]subjectState // by name

	definitions map[string]*storedDefinition // by name
	withdrawn   map[acknowledgement]bool     // true if it was withdrawn and not given again
	dedupWindow Duration                     // for topics whose definition sets none

	subscriptions map[string]rules.Subscription // by name
	removedQueues []string                      // the queue IDs of removed subscriptions, oldest first

	// Applying a record does not update these two trees. indexPatterns rebuilds them.
	definitionsByPattern *patterntree.Tree[*storedDefinition]
	queuesByPattern      *patterntree.Tree[string]
}

// builtInSchemas are statestored's own schemas. They can be found by fingerprint, but
// they are not types, so users can register types with the same short names.
var builtInSchemas = parseBuiltInSchemas()

func parseBuiltInSchemas() []*Schema {
	var all []*Schema
	for _, name := range schemas.Names() {
		text := codec.MustParse(schemas.Text(name)).Root.Text()
		schema := new(Schema)
		if err := schema.init(string(text), Version{Major: 1}); err != nil {
			panic(err)
		}
		all = append(all, schema)
	}
	return all
}

// newState returns the state of an empty log.
func newState() *state {
	s := &state{
		superseded:           make(chan struct{}),
		types:                map[string]typeState{},
		typeByAttribute:      map[string]string{},
		byFingerprint:        map[fingerprint.Fingerprint]*Schema{},
		byDigest:             map[string]*Schema{},
		byHambaCRC:           map[uint64]*Schema{},
		ids:                  newIDTable(),
		subjects:             map[string]subjectState{},
		definitions:          map[string]*storedDefinition{},
		withdrawn:            map[acknowledgement]bool{},
		dedupWindow:          Duration(DefaultDedupWindow),
		subscriptions:        map[string]rules.Subscription{},
		definitionsByPattern: new(patterntree.Tree[*storedDefinition]),
		queuesByPattern:      new(patterntree.Tree[string]),
	}
	for _, schema := range builtInSchemas {
		s.indexSchema(schema)
	}
	return s
}

// clone returns a copy to which records can be applied without changing s.
func (s *state) clone() *state {
	return &state{
		events:               slices.Clip(s.events),
		superseded:           make(chan struct{}),
		compiler:             s.compiler,
		types:                maps.Clone(s.types),
		typeByAttribute:      maps.Clone(s.typeByAttribute),
		byFingerprint:        maps.Clone(s.byFingerprint),
		byDigest:             maps.Clone(s.byDigest),
		byHambaCRC:           maps.Clone(s.byHambaCRC),
		ids:                  s.ids.clone(),
		subjects:             maps.Clone(s.subjects),
		definitions:          maps.Clone(s.definitions),
		withdrawn:            maps.Clone(s.withdrawn),
		dedupWindow:          s.dedupWindow,
		subscriptions:        maps.Clone(s.subscriptions),
		removedQueues:        s.removedQueues,
		definitionsByPattern: s.definitionsByPattern,
		queuesByPattern:      s.queuesByPattern,
	}
}

// withRecords returns the state after more records. It returns s itself if there are none.
func (s *state) withRecords(records [][]byte) (*state, error) {
	if len(records) == 0 {
		return s, nil
	}
	next := s.clone()
	for _, text := range records {
		if err := next.apply(text); err != nil {
			return nil, err
		}
	}
	next.indexPatterns()
	return next, nil
}

// registryHash returns the hash of the log that the state was built from.
func (s *state) registryHash() storage.RegistryHash {
	if len(s.events) == 0 {
		return storage.EmptyRegistry
	}
	return s.events[len(s.events)-1].hash
}

// recordsAfter returns the records that the log with the given hash lacks. It returns nil
// if that log is equal to this state's log, or is not a prefix of it.
func (s *state) recordsAfter(hash storage.RegistryHash) [][]byte {
	if hash == storage.EmptyRegistry {
		return recordsOf(s.events)
	}
	last := slices.IndexFunc(s.events, func(e storedEvent) bool { return e.hash == hash })
	if last < 0 {
		return nil
	}
	return recordsOf(s.events[last+1:])
}

// indexSchema makes a schema findable by its hashes, unless an earlier version has them.
func (s *state) indexSchema(schema *Schema) {
	if s.byFingerprint[schema.Fingerprint()] != nil {
		return
	}
	s.byFingerprint[schema.Fingerprint()] = schema
	s.byDigest[schema.sha256()] = schema

	md5Sum := md5.Sum([]byte(schema.codec.Canonical))
	s.byDigest[hex.EncodeToString(md5Sum[:])] = schema

	hambaForm := schema.codec.Root.Outline(codec.HambaLogical)
	s.byHambaCRC[codec.CRC64([]byte(hambaForm))] = schema
}

// indexPatterns rebuilds the trees that find a topic's definition and queues.
func (s *state) indexPatterns() {
	s.definitionsByPattern = new(patterntree.Tree[*storedDefinition])
	for _, def := range s.definitions {
		s.definitionsByPattern.Add(def.Pattern, def)
	}
	s.queuesByPattern = new(patterntree.Tree[string])
	for _, sub := range s.subscriptions {
		s.queuesByPattern.Add(sub.Pattern, sub.ID)
	}
}

// definitionOf returns the definition whose pattern matches a topic, or nil.
func (s *state) definitionOf(topic topicpath.Topic) *storedDefinition {
	if len(s.definitions) == 0 {
		return nil
	}
	var buffer [1]*storedDefinition // Patterns never overlap, so there is at most one match.
	matches := s.definitionsByPattern.AppendMatches(buffer[:0], topic)
	if len(matches) == 0 {
		return nil
	}
	return matches[0]
}

// attributeOf returns a type's short name as the last segment of a topic spells it.
func attributeOf(typ string) string { return norm.NFC.String(avroname.Short(typ)) }

// sortedKeys returns a map's keys in order, so that events and answers have a fixed order.
func sortedKeys[K string | int, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
