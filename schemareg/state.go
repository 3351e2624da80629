package schemareg

import (
	"cmp"
	"crypto/md5" // The Avro specification names MD5 as an identifier.
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avroname"
	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemas"
)

// An event is one record of the log, in JSON.
type event struct {
	Kind string    `json:"kind"`
	At   time.Time `json:"at"`
	Type string    `json:"type"`

	Version       Version       `json:"version,omitzero"`
	Compatibility Compatibility `json:"compatibility,omitempty"` // the verdict, or the policy
	Schema        string        `json:"schema,omitempty"`
	Respells      bool          `json:"respells,omitempty"` // a string of an earlier minor became bytes
	DefaultMajor  int           `json:"default_major,omitempty"`
}

const (
	schemaPublished = "schema_published"
	typeConfigured  = "type_configured"
)

// A state is the log folded up to some length. Once shared, it never changes.
type state struct {
	length int
	last   []byte

	types         map[string]typeState
	owners        map[string]string // attribute → type
	byFingerprint map[fingerprint.Fingerprint]*Schema
	byDigest      map[string]*Schema // SHA-256 and MD5, in hex
	byHamba       map[uint64]*Schema
}

type typeState struct {
	name, attribute string
	config          Config // as far as it was set
	firstMajor      int
	versions        []version // in order
}

type version struct {
	*Schema
	verdict  Compatibility
	at       time.Time
	respells bool
}

// builtIn are the project's own schemas. They resolve by fingerprint, but are
// no types, so their short names stay free.
var builtIn = func() (all []*Schema) {
	for _, name := range schemas.Names() {
		s := new(Schema)
		if err := s.init(string(codec.MustParse(schemas.Text(name)).Root.Text()), 0); err != nil {
			panic(err)
		}
		all = append(all, s)
	}
	return all
}()

func newState() *state {
	s := &state{
		types: map[string]typeState{}, owners: map[string]string{},
		byFingerprint: map[fingerprint.Fingerprint]*Schema{}, byDigest: map[string]*Schema{}, byHamba: map[uint64]*Schema{},
	}
	for _, schema := range builtIn {
		s.index(schema)
	}
	return s
}

func (s *state) clone() *state {
	return &state{
		s.length, s.last, maps.Clone(s.types), maps.Clone(s.owners),
		maps.Clone(s.byFingerprint), maps.Clone(s.byDigest), maps.Clone(s.byHamba),
	}
}

func (s *state) apply(record []byte) error {
	var e event
	err := json.Unmarshal(record, &e)
	switch {
	case err != nil:
	case e.Kind == schemaPublished:
		err = s.publish(e)
	case e.Kind == typeConfigured:
		t := s.types[e.Type]
		t.config = t.config.with(Config{e.Compatibility, e.DefaultMajor})
		s.types[e.Type] = t
	default:
		err = fmt.Errorf("its kind, %s, is unknown to this build; upgrade statestored", errcode.Quote(e.Kind))
	}
	if err != nil {
		return errcode.Internal.Errorf("record %d of the registry cannot be read: %v", s.length+1, err)
	}
	s.length, s.last = s.length+1, record
	return nil
}

func (c Config) with(change Config) Config {
	return Config{cmp.Or(change.Compatibility, c.Compatibility), cmp.Or(change.DefaultMajor, c.DefaultMajor)}
}

func (s *state) publish(e event) error {
	schema := new(Schema)
	if err := schema.init(e.Schema, e.Version.Minor); err != nil {
		return err
	}
	t, known := s.types[schema.typ]
	if !known {
		t = typeState{name: schema.typ, firstMajor: schema.version.Major}
		if short := avroname.Short(t.name); s.owners[short] == "" {
			s.owners[short], t.attribute = t.name, short
		}
	}
	at, _ := t.search(schema.version)
	t.versions = slices.Insert(slices.Clip(t.versions), at, version{schema, e.Compatibility, e.At, e.Respells})
	s.types[t.name] = t
	s.index(schema)
	return nil
}

// index keeps the earliest version of each fingerprint.
func (s *state) index(schema *Schema) {
	if s.byFingerprint[schema.Fingerprint()] != nil {
		return
	}
	sum := md5.Sum([]byte(schema.codec.Canonical))
	s.byFingerprint[schema.Fingerprint()] = schema
	s.byDigest[schema.sha256()], s.byDigest[hex.EncodeToString(sum[:])] = schema, schema
	s.byHamba[codec.CRC64([]byte(schema.codec.Root.Outline(codec.HambaLogical)))] = schema
}

func (t typeState) search(v Version) (int, bool) {
	return slices.BinarySearchFunc(t.versions, v, func(have version, want Version) int { return have.version.Compare(want) })
}

// minors returns one major's versions, oldest first.
func (t typeState) minors(major int) []version {
	from, _ := t.search(Version{major, 0})
	to, _ := t.search(Version{major + 1, 0})
	return t.versions[from:max(from, to)]
}

func (t typeState) settings() Config { return Config{Full, t.firstMajor}.with(t.config) }

func (t typeState) versionList() string {
	texts := make([]string, len(t.versions))
	for i, v := range t.versions {
		texts[i] = v.version.String()
	}
	return strings.Join(texts, ", ")
}

func (t typeState) describe() Type {
	described := Type{Name: t.name, Attribute: t.attribute, Config: t.settings()}
	for _, v := range t.versions {
		described.Versions = append(described.Versions, v.publication())
	}
	return described
}

func (v version) publication() Publication {
	return Publication{v.typ, v.Name(), v.version, v.Fingerprint(), v.verdict, Active, v.at}
}

// A draft is a state with events that are not yet in the log.
type draft struct {
	*state
	records [][]byte
}

func (d *draft) emit(e event) error {
	e.At = time.Now().UTC().Truncate(time.Millisecond)
	record, err := json.Marshal(e)
	if err != nil {
		return err
	}
	d.records = append(d.records, record)
	return d.apply(record)
}

func (d *draft) configure(typ string, change Config) error {
	if config := d.types[typ].config; config.with(change) == config {
		return nil
	}
	return d.emit(event{Kind: typeConfigured, Type: typ, Compatibility: change.Compatibility, DefaultMajor: change.DefaultMajor})
}
