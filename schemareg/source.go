package schemareg

import (
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/jsontext"
)

// The top-level attributes that instruct the registry. They are no part of the
// stored schema.
const (
	xVersion       = "x-version"
	xCompatibility = "x-compatibility"
	xReferences    = "x-references"
)

var directives = []string{xVersion, xCompatibility, xReferences}

// A source is a schema as its author wrote it, with references unresolved.
type source struct {
	doc     jsontext.Value
	version Version            // zero if not given
	policy  Compatibility      // empty if not given
	pins    map[string]Version // by full name
}

func badDirective(name string, v jsontext.Value, want string) error {
	return errcode.InvalidSchema.Errorf("invalid schema: %s must be %s, not %s (%s)", name, want, v.Describe(), v.Place())
}

func readVersion(name string, v jsontext.Value) (Version, error) {
	version, err := ParseVersion(string(v.Text()))
	if err != nil || v.Kind() != jsontext.String {
		return version, badDirective(name, v, `a string such as "1.2"`)
	}
	return version, nil
}

func readSource(text []byte) (*source, error) {
	doc, err := codec.ReadDocument(text)
	if err != nil {
		return nil, err
	}
	src := &source{doc: doc, pins: map[string]Version{}}
	if v := doc.Get(xVersion); v.Kind() != jsontext.Absent {
		if src.version, err = readVersion(xVersion, v); err != nil {
			return nil, err
		}
	}
	if v := doc.Get(xCompatibility); v.Kind() != jsontext.Absent {
		if src.policy = Compatibility(v.Text()); !src.policy.isPolicy() {
			return nil, badDirective(xCompatibility, v, `"full" or "backward"`)
		}
	}
	switch v := doc.Get(xReferences); v.Kind() {
	case jsontext.Absent:
	case jsontext.Object:
		for name, version := range v.Members() {
			if src.pins[string(name.Text())], err = readVersion("each version in "+xReferences, version); err != nil {
				return nil, err
			}
		}
	default:
		return nil, badDirective(xReferences, v, `an object such as {"fleet.Location_v1": "1.0"}`)
	}
	return src, nil
}

// build parses a source, and writes out the registered types that it refers to.
// unpinned is one of those that has several fingerprints and no pin.
func (d *draft) build(src *source, prepare func(name string, pin Version) error) (parsed *codec.Schema, unpinned *Schema, err error) {
	referenced := func(name string) (*Schema, error) {
		if prepare != nil {
			if err := prepare(name, src.pins[name]); err != nil {
				return nil, err
			}
		}
		schema, err := d.referenced(name, src.pins[name])
		if _, pinned := src.pins[name]; schema != nil && !pinned && slices.ContainsFunc(d.types[schema.typ].minors(schema.version.Major),
			func(v version) bool { return v.Fingerprint() != schema.Fingerprint() }) {
			unpinned = schema
		}
		return schema, err
	}
	parsed, err = codec.Build(src.doc, func(name string) ([]byte, error) {
		schema, err := referenced(name)
		if schema == nil {
			return nil, err
		}
		return []byte(schema.text), nil
	})
	if err == nil {
		err = src.checkPins(parsed, referenced)
	}
	return parsed, unpinned, err
}

func (s *Schema) needsPin() error {
	return errcode.InvalidSchema.Errorf(`invalid schema: %s has several fingerprints, so say which version is meant, as in "%s": {"%[1]s": "%[3]s"}`,
		s.Name(), xReferences, s.version)
}

// checkPins is needed as a name is not looked up if it came in earlier, inside another reference.
func (src *source) checkPins(parsed *codec.Schema, referenced func(name string) (*Schema, error)) error {
	for _, name := range slices.Sorted(maps.Keys(src.pins)) {
		used := parsed.Named(name)
		if used == nil {
			return errcode.InvalidSchema.Errorf("invalid schema: %s pins %s, but the schema uses no type with that full name", xReferences, errcode.Quote(name))
		}
		pinned, err := referenced(name)
		if err != nil {
			return err
		}
		if pinned == nil || used.Outline(codec.HambaLogical) != pinned.codec.Root.Outline(codec.HambaLogical) {
			return errcode.InvalidSchema.Errorf("invalid schema: %s pins %s to %s, but the schema already holds another definition of it; "+
				"a schema can hold only one", xReferences, name, src.pins[name])
		}
	}
	return nil
}

// referenced returns the version that a name stands for, or nil if it is not
// registered. Without a pin that is the earliest, so that a reference does not
// move when docs or defaults change.
func (d *draft) referenced(name string, pin Version) (*Schema, error) {
	typ, major, _ := SplitName(name)
	t := d.types[typ]
	minors := t.minors(major)
	if len(minors) == 0 {
		return nil, nil // The parser says where the unknown name is used.
	}
	if pin != (Version{}) {
		if i, found := t.search(pin); found && pin.Major == major {
			return t.versions[i].Schema, nil
		}
		return nil, errcode.InvalidSchema.Errorf("invalid schema: %s pins %s to %s, which is not one of its versions; %s has %s", xReferences, name, pin, typ, t.versionList())
	}
	return minors[0].Schema, nil
}
