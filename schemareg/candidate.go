package schemareg

import (
	"fmt"
	"maps"
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// A candidate is a schema that is being registered, with its references written out.
type candidate struct {
	schema    *codec.Schema
	text      string // as it would be stored
	typ       string // its full name without any _vN
	requested versionRequest
	policy    Compatibility // the policy to check it by; empty for its type's own

	// ambiguousReference is set if the schema refers, without a pin, to a name that has
	// several fingerprints. It is the version that was used: the earliest.
	ambiguousReference *Schema
	// matchTextOnly makes the candidate known only if a version has exactly its text.
	// folderLoad.mustBeOwnMinor says why that is needed.
	matchTextOnly bool
	// stray says that the candidate would be a stray minor. See Schema.original.
	stray bool
	// backupType is set during an import, and is the candidate's type in the backup. The
	// candidate's meaning is not compared again with that of the versions there.
	backupType typeState
}

func (c *candidate) name() string { return c.schema.Root.Name }

func (c *candidate) fingerprint() fingerprint.Fingerprint {
	return fingerprint.FromUint64(c.schema.CRC64)
}

// newCandidate builds one of a file's types. inFolder is nil unless the file is in a folder.
func (tx *transaction) newCandidate(file *schemaFile, src *typeSource, inFolder folderLookup) (*candidate, error) {
	refs := &referenceResolver{tx: tx, file: file, inFolder: inFolder, pins: maps.Clone(file.pins)}
	maps.Copy(refs.pins, src.pins)
	schema, err := codec.Build(src.Source, refs.lookup)
	if err != nil {
		return nil, err
	}
	if err := refs.checkPins(schema); err != nil {
		return nil, err
	}

	name := schema.Root.Name
	if name == "" {
		return nil, errcode.InvalidSchema.Errorf(
			"invalid schema: only a record, enum or fixed has the name that a type needs; wrap this %s in a record",
			schema.Root.Kind)
	}
	typ, majorInName := avroname.CutMajor(name)
	if isBuiltInType(typ) {
		return nil, errcode.InvalidSchema.Errorf(
			"invalid schema: %s is statestored's own type, which needs no registering", typ)
	}
	requested, ok := src.requested.combine(anyMinorOf(majorInName))
	if !ok {
		return nil, errcode.InvalidSchema.Errorf(
			"invalid schema: %s is %s, but the name %s has the major %d", xVersion, src.requested, name, majorInName)
	}
	text := string(schema.Root.Text(directives...))
	if len(text) > codec.MaxSchemaSize {
		return nil, errcode.TooLarge.Errorf(
			"with its references written out, the schema has %d bytes and the limit is %d",
			len(text), codec.MaxSchemaSize)
	}
	return &candidate{
		schema:             schema,
		text:               text,
		typ:                typ,
		requested:          requested,
		policy:             src.policy,
		ambiguousReference: refs.ambiguous,
		matchTextOnly:      file.matchTextOnly,
	}, nil
}

// A folderLookup first registers the files of a folder that define a name. It then returns
// the file whose definition the name stands for, or nil if the registry should decide.
// pin is zero if the name is not pinned.
type folderLookup func(name string, pin Version) (*schemaFile, error)

// A referenceResolver finds the types that one schema uses by name. It looks in the
// schema's own file, then in its folder, and then in the registry.
type referenceResolver struct {
	tx        *transaction
	file      *schemaFile
	inFolder  folderLookup // nil outside a folder
	pins      pins
	ambiguous *Schema // see candidate.ambiguousReference
}

// lookup returns the definition of a name. For an unknown name it returns the zero Source
// and no error, so that the schema parser can report where the name is used.
func (r *referenceResolver) lookup(name string) (codec.Source, error) {
	if sibling := r.file.Sibling(name); !sibling.IsZero() {
		return sibling, nil
	}
	if r.inFolder != nil {
		other, err := r.inFolder(name, r.pins[name])
		if err != nil {
			return codec.Source{}, err
		}
		if other != nil {
			r.pins.addMissing(other.pins) // The other file's definition has references too.
			return other.Defined[name], nil
		}
	}
	registered, err := r.findRegistered(name)
	if err != nil || registered == nil {
		return codec.Source{}, err
	}
	return registered.codec.Source(), nil
}

// findRegistered returns the registered version that a name stands for, or nil if there is
// none. Without a pin that is the earliest version, so that a reference does not move when
// docs or defaults change.
func (r *referenceResolver) findRegistered(name string) (*Schema, error) {
	versions := r.tx.versionsNamed(name)
	if len(versions) == 0 {
		return nil, nil
	}
	earliest := versions[0].Schema
	pin, pinned := r.pins[name]
	if !pinned {
		differs := func(v publishedVersion) bool { return v.Fingerprint() != earliest.Fingerprint() }
		if slices.ContainsFunc(versions, differs) {
			r.ambiguous = earliest
		}
		return earliest, nil
	}
	for _, v := range versions {
		if v.version == pin {
			return v.Schema, nil
		}
	}
	return nil, errcode.InvalidSchema.Errorf(
		"invalid schema: %s pins %s to %s, which is not one of its versions; %s has %s",
		xReferences, name, pin, earliest.typ, r.tx.types[earliest.typ].versionList())
}

// checkPins makes sure that the built schema holds the pinned version of each name. lookup
// cannot ensure that alone: if A pins C, but first uses B, which contains another version
// of C, then C is already defined and is never looked up.
func (r *referenceResolver) checkPins(schema *codec.Schema) error {
	for _, name := range sortedKeys(r.file.pins) {
		used := schema.Named(name)
		if used == nil {
			continue // The pin may be for another type of the file.
		}
		if r.inFolder != nil {
			// The pinned version may be in a file that is not registered yet.
			if _, err := r.inFolder(name, r.pins[name]); err != nil {
				return err
			}
		}
		pinned, err := r.findRegistered(name)
		if err != nil {
			return err
		}
		if pinned == nil || used.Outline(codec.HambaLogical) != pinned.codec.Root.Outline(codec.HambaLogical) {
			return errcode.InvalidSchema.Errorf(
				"invalid schema: %s pins %s to %s, but the schema already holds another definition of it; "+
					"a schema can hold only one",
				xReferences, name, r.pins[name])
		}
	}
	return nil
}

// advisePin tells an author how to pin an ambiguous reference.
func advisePin(referenced *Schema) string {
	return fmt.Sprintf(
		`%s has several fingerprints, so say which version is meant, as in "%s": {"%[1]s": "%[3]s"}, `+
			"or in a folder's YAML",
		referenced.Name(), xReferences, referenced.version)
}
