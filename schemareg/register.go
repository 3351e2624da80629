package schemareg

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
)

// A Registration is the outcome of registering a schema.
type Registration struct {
	// Publication is the schema's version. For an array or a protocol, it is the version of
	// the last type.
	Publication
	// New is true if that version was added, and false if the schema was already known.
	New bool `json:"-"`
	// Added lists the new versions of the other types in an array or a protocol.
	Added []Publication `json:"added,omitempty"`
	// Warnings did not stop the registration, but a person should read them.
	Warnings []Warning `json:"warnings,omitempty"`
}

// RegisterOptions say how to register. The zero value is ready to use.
type RegisterOptions struct {
	// Version asks for a major such as "2", or for an exact version such as "1.2".
	//
	// A major lets a schema whose name has no _vN start or continue that major. An exact
	// version registers the schema even if it is already known as another version.
	Version string
	// Check makes the call answer as usual, but store nothing.
	Check bool
}

// Register adds the text of an Avro schema as the next version of its type. If the schema
// is not compatible with the earlier minors, the error is an [*IncompatibleError]. A minor is
// also refused if it would break a [Conversion] or one of the [Definition.Rules].
//
// If the schema is already known, Register adds no version and returns the existing one. A
// schema is known if it equals a registered schema, is a code generator's copy of one, or
// differs from an older minor only in docs, defaults or aliases.
//
// The text may use registered types by name. It may also be an array of named types or a
// protocol. Then either all its types are registered, or none.
func (r *Registry) Register(ctx context.Context, text string) (Registration, error) {
	return r.RegisterWith(ctx, text, RegisterOptions{})
}

// Check returns what [Registry.Register] would return, but stores nothing.
func (r *Registry) Check(ctx context.Context, text string) (Registration, error) {
	return r.RegisterWith(ctx, text, RegisterOptions{Check: true})
}

// RegisterWith is [Registry.Register] with options.
func (r *Registry) RegisterWith(ctx context.Context, text string, opts RegisterOptions) (Registration, error) {
	file, err := parseSchemaFile([]byte(text))
	if err != nil {
		return Registration{}, err
	}
	if opts.Version != "" {
		file.requested, err = parseVersionRequest(opts.Version)
		if err != nil {
			return Registration{}, err
		}
	}
	var results []Registration
	after, err := r.update(ctx, modeFor(opts.Check), func(tx *transaction) (err error) {
		results, err = tx.registerFile(file, nil)
		return err
	})
	if err != nil {
		return Registration{}, err
	}
	return after.combineRegistrations(results), nil
}

// combineRegistrations makes one answer from the registrations of a file's types.
func (s *state) combineRegistrations(results []Registration) Registration {
	last := len(results) - 1
	answer := Registration{Publication: s.withMajorStatus(results[last].Publication), New: results[last].New}
	for i, result := range results {
		if result.New && i < last {
			answer.Added = append(answer.Added, s.withMajorStatus(result.Publication))
		}
		answer.Warnings = append(answer.Warnings, result.Warnings...)
	}
	answer.Warnings = limitWarnings(answer.Warnings)
	return answer
}

// maxFileText bounds the total size of one file's types, with their references written out.
const maxFileText = 16 << 20

// registerFile registers a file's types in order. inFolder is nil unless the file is part
// of a folder. With an error, it also returns the registrations that came before the error.
func (tx *transaction) registerFile(file *schemaFile, inFolder folderLookup) ([]Registration, error) {
	var results []Registration
	totalSize := 0
	unusedPins := maps.Clone(file.pins)
	for i, src := range file.sources {
		c, err := tx.newCandidate(file, src, inFolder)
		if err != nil {
			return results, file.wrapError(src, err)
		}
		totalSize += len(c.text)
		if totalSize > maxFileText {
			return results, errcode.TooLarge.Errorf(
				"with their references written out, the file's types have more than %d bytes; split the file",
				maxFileText)
		}
		maps.DeleteFunc(unusedPins, func(name string, _ Version) bool { return c.schema.Named(name) != nil })

		var result Registration
		if i < len(file.sources)-1 {
			result, err = tx.registerEarlierType(c, file.requested)
		} else {
			result, err = tx.registerLastType(c, file.requested, results)
		}
		if err != nil {
			return results, file.wrapError(src, err)
		}
		results = append(results, result)
	}
	if len(unusedPins) > 0 {
		return results, errcode.InvalidSchema.Errorf(
			"invalid schema: %s is pinned, but the schema uses no type with that full name",
			quoteList(sortedKeys(unusedPins)))
	}
	return results, nil
}

// registerEarlierType registers a type that is not the last of its file. The type moves to
// the major that was requested for the file only if it has changed incompatibly.
func (tx *transaction) registerEarlierType(c *candidate, forFile versionRequest) (Registration, error) {
	result, err := tx.register(c)
	if errors.Is(err, ErrIncompatibleSchema) && forFile.isSet() && !c.requested.isSet() {
		c.requested = anyMinorOf(forFile.Major)
		return tx.register(c)
	}
	return result, err
}

// registerLastType registers the only or last type of a file, with the version that was
// requested for the file. There is one exception: if an earlier type of the file has the
// requested major, and the last type is unchanged, then the last type keeps its version.
func (tx *transaction) registerLastType(
	c *candidate, forFile versionRequest, earlier []Registration,
) (Registration, error) {
	usedEarlier := slices.ContainsFunc(earlier, func(r Registration) bool { return r.Version.Major == forFile.Major })
	if usedEarlier {
		known, isKnown := tx.types[c.typ].findKnown(c)
		if isKnown && known.version.Major != forFile.Major {
			return tx.register(c)
		}
	}
	requested, ok := c.requested.combine(forFile)
	if !ok {
		return Registration{}, errcode.InvalidSchema.Errorf(
			"invalid schema: the version %s was given, but by its name or its %s, %s is %s",
			forFile, xVersion, c.name(), c.requested)
	}
	c.requested = requested
	result, err := tx.register(c)
	if incompatible, ok := errors.AsType[*IncompatibleError](err); ok && !requested.isSet() {
		incompatible.Detail += tx.types[c.typ].adviseOlderMajor(c)
	}
	return result, err
}

// register adds one schema, unless it is known. A refused schema leaves tx unchanged.
func (tx *transaction) register(c *candidate) (Registration, error) {
	t := tx.types[c.typ]
	if known, isKnown := t.findKnown(c); isKnown {
		return tx.registerKnown(c, known)
	}

	// These two checks are only for new schemas, so that a stored schema is never refused.
	if err := c.schema.CheckDefaults(); err != nil {
		return Registration{}, err
	}
	if c.ambiguousReference != nil {
		return Registration{}, errcode.InvalidSchema.Errorf("invalid schema: %s", advisePin(c.ambiguousReference))
	}

	version, err := t.chooseVersion(c)
	if err != nil {
		return Registration{}, err
	}
	c.stray = !c.requested.exact && t.dropsDefault(c)
	if err := tx.publish(c, version); err != nil {
		return Registration{}, err
	}
	if !t.hasMajor(version.Major) {
		tx.newMajors[majorKey{c.typ, version.Major}] = true
	}
	if err := tx.configure(c.typ, Config{Compatibility: c.policy}); err != nil {
		return Registration{}, err
	}
	published := newest(tx.types[c.typ].minors(version.Major))
	warnings := tx.warningsFor(c)
	if !t.hasMajor(version.Major) {
		warnings = append(warnings, tx.ruleWarnings(published.Schema)...)
	}
	return Registration{Publication: published.publication(), New: true, Warnings: warnings}, nil
}

// registerKnown answers for a schema that is already registered as known.
func (tx *transaction) registerKnown(c *candidate, known publishedVersion) (Registration, error) {
	// The file's policy counts only if none was ever set. An old file must not undo a
	// later choice.
	if tx.types[c.typ].config.Compatibility == "" {
		if err := tx.configure(c.typ, Config{Compatibility: c.policy}); err != nil {
			return Registration{}, err
		}
	}
	return Registration{Publication: known.publication(), Warnings: tx.warningsForKnown(c, known)}, nil
}

// publish checks a candidate's fingerprint and compatibility, and records it as version v.
// The caller has made sure that v is free.
func (tx *transaction) publish(c *candidate, v Version) error {
	sameFingerprint := tx.byFingerprint[c.fingerprint()]
	if sameFingerprint != nil {
		if err := checkSharedFingerprint(c, v, sameFingerprint); err != nil {
			return err
		}
	}
	result, err := tx.types[c.typ].checkCompatibility(c, v.Major)
	if err != nil {
		return err
	}
	tx.noteNewMinor(tx.types[c.typ], v.Major)
	return tx.emitRecord(record{
		Event: Event{
			Kind:          SchemaPublished,
			Type:          c.typ,
			Version:       v,
			Fingerprint:   c.fingerprint(),
			Compatibility: result.compatibility,
		},
		Schema:            c.text,
		StringBecameBytes: result.stringBecameBytes,
		Deliberate:        sameFingerprint != nil && !c.stray,
	})
}

// checkSharedFingerprint lets a candidate have the fingerprint of an existing schema only
// if the two have the same canonical form and the same major.
func checkSharedFingerprint(c *candidate, v Version, existing *Schema) error {
	if existing.codec.Canonical != c.schema.Canonical {
		return errcode.FingerprintCollision.Errorf(
			"this schema differs from %s but has the same fingerprint, %s; change a name in it",
			existing, existing.Fingerprint())
	}
	if existing.version.Major != v.Major {
		return errcode.VersionConflict.Errorf(
			"this schema has the canonical form of %s, and so its fingerprint; one fingerprint has one meaning, "+
				"so major %d needs another name, such as %s",
			existing, v.Major, avroname.WithMajor(c.typ, v.Major))
	}
	return nil
}
