package schemareg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// Each distinct text of a schema has one own id, and any number of imported ids. An own id is not stored: it follows
// from the text and from the ids that earlier records took. So all servers agree on it, and schemas from before
// there were ids have one too.
const (
	firstOwnID = 1 << 30 // Own ids are above the small numbers that other registries count out.
	ownIDCount = 1 << 30
	maxID      = math.MaxInt32
	// maxDisplacement is how far above its hash a given id may be, and still count as the schema's own.
	maxDisplacement = 16
)

// hashedID returns the own id that a text gets if no other text has it.
func hashedID(text string) int {
	sum := sha256.Sum256([]byte(text))
	return firstOwnID + int(binary.BigEndian.Uint32(sum[:])%ownIDCount)
}

// isDisplacedID reports whether id looks like the own id that a text got, after a clash, in another statestored.
func isDisplacedID(text string, id int) bool {
	distance := (id - hashedID(text) + ownIDCount) % ownIDCount
	return id >= firstOwnID && distance > 0 && distance <= maxDisplacement
}

// An identified is a schema's text with its ids.
type identified struct {
	text       string
	codec      *codec.Schema // nil for an imported text that is not valid Avro
	ownID      int
	importedID int // the first that was imported, or 0
	// version has the text, or is the version that the text is a variant of. If it is nil, whyNoType says why.
	version   *Schema
	whyNoType string
	// storedAs is nil, unless the earliest version with the text's fingerprint has another meaning. Then it is that
	// version. Only builds of storage format 1 let the minors of one fingerprint disagree.
	storedAs *Schema
}

// id returns the id that answers carry.
func (e identified) id() int { return cmp.Or(e.importedID, e.ownID) }

// An idTable is the part of a state that knows the ids.
type idTable struct {
	byOwnID   map[int]identified
	ownIDs    map[int]int // by every id, own or imported
	ownIDOf   map[string]int
	forFrames map[fingerprint.Fingerprint]int // the first imported id of a version or variant with the fingerprint
	// adopted has an id in the range of own ids, for which an upstream registry has a schema with the fingerprint.
	adopted map[fingerprint.Fingerprint]int
}

func newIDTable() idTable {
	return idTable{
		byOwnID:   map[int]identified{},
		ownIDs:    map[int]int{},
		ownIDOf:   map[string]int{},
		forFrames: map[fingerprint.Fingerprint]int{},
		adopted:   map[fingerprint.Fingerprint]int{},
	}
}

func (t idTable) clone() idTable {
	return idTable{
		byOwnID:   maps.Clone(t.byOwnID),
		ownIDs:    maps.Clone(t.ownIDs),
		ownIDOf:   maps.Clone(t.ownIDOf),
		forFrames: maps.Clone(t.forFrames),
		adopted:   maps.Clone(t.adopted),
	}
}

func (t idTable) byID(id int) (entry identified, found bool) {
	entry, found = t.byOwnID[t.ownIDs[id]]
	return entry, found
}

func (t idTable) byText(text string) (entry identified, found bool) {
	entry, found = t.byOwnID[t.ownIDOf[text]]
	return entry, found
}

// freeID returns the own id for a new text: its hash, or the next id that is not taken.
func (t idTable) freeID(text string) int {
	id := hashedID(text)
	for t.ownIDs[id] != 0 {
		id = firstOwnID + (id-firstOwnID+1)%ownIDCount
	}
	return id
}

// putIdentified adds an entry to the ids, or replaces the one with the same text.
func (s *state) putIdentified(e identified) {
	if e.version != nil {
		fp := e.version.Fingerprint()
		earliest := s.byFingerprint[fp]
		if e.text != earliest.text && !codec.SameMeaning(e.codec, earliest.codec) {
			e.storedAs = earliest
		} else if e.importedID != 0 && s.ids.forFrames[fp] == 0 {
			s.ids.forFrames[fp] = e.importedID
		}
	}
	s.ids.byOwnID[e.ownID] = e
	s.ids.ownIDs[e.ownID] = e.ownID
	s.ids.ownIDOf[e.text] = e.ownID
}

// identifyVersion gives a newly published schema its id. Versions with equal texts share an id.
func (s *state) identifyVersion(schema *Schema) {
	entry, found := s.ids.byText(schema.text)
	if !found {
		entry = identified{text: schema.text, codec: schema.codec, ownID: s.ids.freeID(schema.text)}
	}
	if entry.version == nil || entry.version.text != schema.text {
		entry.version = schema
		entry.whyNoType = ""
	}
	s.putIdentified(entry)
	schema.ownID = entry.ownID
	schema.id.Store(int64(entry.id()))
}

// checkID refuses an id that is out of range, or that belongs to another text.
func (t idTable) checkID(id int, text string) error {
	if id < 1 || id > maxID {
		return subjects.InvalidSchema.Errorf("an id must be from 1 to %d, not %d", maxID, id)
	}
	holder, taken := t.byID(id)
	if !taken || holder.text == text {
		return nil
	}
	name := errcode.Quote(holder.text)
	if holder.version != nil {
		name = holder.version.String()
	}
	return subjects.NotPermitted.Errorf("the id %d already stands for another schema here: %s", id, name)
}

// applyIdentification applies a SchemaIdentified record.
func (s *state) applyIdentification(r record) error {
	if err := s.ids.checkID(r.ID, r.Schema); err != nil {
		return err
	}
	entry, found := s.ids.byText(r.Schema)
	if !found {
		entry = identified{text: r.Schema, ownID: s.ids.freeID(r.Schema)}
		entry.codec, _ = codec.Parse([]byte(r.Schema)) // An imported text need not be valid.
		if isDisplacedID(r.Schema, r.ID) {
			entry.ownID = r.ID
		}
	}
	if r.ID != entry.ownID {
		entry.importedID = cmp.Or(entry.importedID, r.ID)
	}
	if entry.version == nil {
		entry.version = s.byFingerprint[r.Fingerprint]
		entry.whyNoType = r.WhyNoType
		if entry.version != nil && (entry.codec == nil || entry.codec.Canonical != entry.version.codec.Canonical) {
			return fmt.Errorf("its schema does not have the fingerprint %s", r.Fingerprint)
		}
	}
	s.putIdentified(entry)
	s.ids.ownIDs[r.ID] = entry.ownID
	if r.Adopted && entry.version != nil {
		s.ids.adopted[entry.version.Fingerprint()] = r.ID
	}
	return nil
}

// identify records that id stands for the text of want, with want's version, unless the registry knows that already.
// An id of 0 asks for the text's own id.
func (tx *transaction) identify(want identified, id int) error {
	entry, found := tx.ids.byText(want.text)
	if id == 0 {
		id = cmp.Or(entry.ownID, tx.ids.freeID(want.text))
	}
	if err := tx.ids.checkID(id, want.text); err != nil {
		return err
	}
	gainsVersion := entry.version == nil && want.version != nil
	gainsReason := entry.version == nil && entry.whyNoType == "" && want.whyNoType != ""
	if found && tx.ids.ownIDs[id] != 0 && !gainsVersion && !gainsReason {
		return nil
	}
	return tx.emitRecord(want.identification(id))
}

// identification returns the record which says that id stands for e.
func (e identified) identification(id int) record {
	r := record{Event: Event{Kind: SchemaIdentified, ID: id}, Schema: e.text, WhyNoType: e.whyNoType}
	if e.version != nil {
		r.Type = e.version.typ
		r.Version = e.version.version
		r.Fingerprint = e.version.Fingerprint()
	}
	return r
}

// idOf returns the id that answers carry for a version.
func (s *state) idOf(schema *Schema) int { return s.ids.byOwnID[schema.ownID].id() }

// showImportedIDs updates what Schema.ID returns. Schemas are shared between states, so this must wait until s
// is known to be stored: a dry run or a refused change must leave no trace.
func (s *state) showImportedIDs() {
	for _, t := range s.types {
		for _, v := range t.versions {
			v.id.Store(int64(s.idOf(v.Schema)))
		}
	}
}

func (s *state) identifiedBy(id int) (identified, error) {
	entry, found := s.ids.byID(id)
	if !found {
		return identified{}, subjects.SchemaNotFound.Errorf("no schema has the id %d", id)
	}
	return entry, nil
}

// SchemaByID returns the version that an id stands for in Confluent's wire format, or [ErrSchemaNotFound]. It also
// returns that error for an id whose schema is no version of a type, such as "string", or whose values would be read
// with another meaning. Once a process has seen the id, the answer comes from memory.
func (r *Registry) SchemaByID(ctx context.Context, id int) (*Schema, error) {
	return queryCached(ctx, r, func(s *state) (*Schema, error) { return s.schemaByID(id) })
}

func (s *state) schemaByID(id int) (*Schema, error) {
	entry, err := s.identifiedBy(id)
	switch {
	case err != nil:
		return nil, err
	case entry.version == nil:
		return nil, errcode.SchemaNotFound.Errorf(
			"the schema with the id %d is no version of a type, so it can have no values: %s", id, entry.whyNoType)
	case entry.storedAs != nil:
		return nil, errcode.SchemaNotFound.Errorf(
			"the schema with the id %d has the fingerprint of %s but another meaning, so its values would be "+
				"misread; rename the field or the type", id, entry.storedAs)
	}
	return entry.version, nil
}
