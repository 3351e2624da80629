package schemareg

import (
	"context"
	"fmt"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// A Registration is the outcome of registering a schema.
type Registration struct {
	Publication
	// New is false if the same schema was already registered.
	New bool `json:"-"`
}

// Register publishes a schema's text as the next version of its type, unless
// the same schema is already registered. The text may use registered types by
// name. A refusal for compatibility is an [*IncompatibleError].
func (r *Registry) Register(ctx context.Context, text string) (Registration, error) {
	return r.register(ctx, text, false)
}

// Check answers as Register would, and stores nothing.
func (r *Registry) Check(ctx context.Context, text string) (Registration, error) {
	return r.register(ctx, text, true)
}

func (r *Registry) register(ctx context.Context, text string, dryRun bool) (Registration, error) {
	src, err := readSource([]byte(text))
	if err != nil {
		return Registration{}, err
	}
	var result Registration
	after, err := r.change(ctx, dryRun, func(d *draft) (err error) {
		result, err = d.register(src, nil)
		return err
	})
	if err != nil {
		return Registration{}, err
	}
	after.addStatus(&result.Publication)
	return result, nil
}

// register adds a schema to the draft. prepare, if given, runs before each
// referenced name is looked up.
func (d *draft) register(src *source, prepare func(name string, pin Version) error) (Registration, error) {
	parsed, unpinned, err := d.build(src, prepare)
	if err != nil {
		return Registration{}, err
	}
	typ, major, err := SplitName(parsed.Root.Name)
	if err != nil {
		return Registration{}, err
	}
	for _, own := range builtIn {
		if own.typ == typ {
			return Registration{}, errcode.InvalidSchema.Errorf("invalid schema: %s is statestored's own type, which needs no registering", typ)
		}
	}
	if src.version != (Version{}) && src.version.Major != major {
		return Registration{}, errcode.InvalidSchema.Errorf("invalid schema: x-version is %s, but the name %s has the major %d", src.version, parsed.Root.Name, major)
	}
	text, t := string(parsed.Root.Text(directives...)), d.types[typ]
	if len(text) > codec.MaxSchemaSize {
		return Registration{}, errcode.TooLarge.Errorf("with its references written out, the schema has %d bytes and the limit is %d", len(text), codec.MaxSchemaSize)
	}
	for _, v := range t.minors(major) {
		if v.text == text && (src.version == Version{} || src.version == v.version) {
			// An old file must not undo a later choice of policy.
			if t.config.Compatibility == "" {
				err = d.configure(typ, Config{Compatibility: src.policy})
			}
			return Registration{Publication: v.publication()}, err
		}
	}
	if unpinned != nil { // only now, as it was clear when a known schema was registered
		return Registration{}, unpinned.needsPin()
	}
	next, err := t.nextVersion(major, src.version)
	if err != nil {
		return Registration{}, err
	}
	if err := d.publishAs(parsed, text, next, t.settings().with(Config{Compatibility: src.policy}).Compatibility); err != nil {
		return Registration{}, err
	}
	minors := d.types[typ].minors(major)
	if len(minors) == 1 {
		d.started[parsed.Root.Name] = true
	}
	return Registration{minors[len(minors)-1].publication(), true}, d.configure(typ, Config{Compatibility: src.policy})
}

// publishAs takes a version that is free.
func (d *draft) publishAs(schema *codec.Schema, text string, v Version, policy Compatibility) error {
	typ, _, _ := SplitName(schema.Root.Name)
	published, err := d.types[typ].judge(schema, v.Major, policy)
	if err != nil {
		return err
	}
	published.Kind, published.Type, published.Version, published.Schema = SchemaPublished, typ, v, text
	published.Fingerprint = fingerprint.FromUint64(schema.CRC64)
	if other := d.byFingerprint[published.Fingerprint]; other != nil && other.codec.Canonical != schema.Canonical {
		return errcode.FingerprintCollision.Errorf("this schema differs from %s but has the same fingerprint, %s; change a name in it", other, other.Fingerprint())
	}
	return d.emitRecord(published)
}

// nextVersion returns the wanted version, if it is not zero, or the next minor.
func (t typeState) nextVersion(major int, wanted Version) (Version, error) {
	next := Version{major, 0}
	if minors := t.minors(major); len(minors) > 0 {
		next.Minor = minors[len(minors)-1].version.Minor + 1
	}
	_, taken := t.search(wanted)
	switch {
	case next.Minor > maxNumber:
		return next, errcode.VersionConflict.Errorf("%s has used its last minor; start a new major", joinName(t.name, major))
	case wanted == Version{}:
		return next, nil
	case taken:
		return next, errcode.VersionConflict.Errorf("%s %s is already registered, with other content; set x-version to %s or higher", t.name, wanted, next)
	case wanted.Minor < next.Minor:
		return next, errcode.VersionConflict.Errorf("%s already has versions after %s, and minors only grow; set x-version to %s or higher", t.name, wanted, next)
	}
	return wanted, nil
}

// judge compares a schema with every minor of its major, since a stored value
// never ages out. It returns its findings as the start of a record.
func (t typeState) judge(schema *codec.Schema, major int, policy Compatibility) (record, error) {
	minors := t.minors(major)
	switch {
	case len(t.versions) == 0:
		return record{Event: Event{Compatibility: Initial}}, nil
	case len(minors) == 0:
		return record{Event: Event{Compatibility: Breaking}}, nil
	}
	candidate, verdict := codec.Party{Schema: schema, Name: "the new schema", Former: map[string][]string{}}, record{Event: Event{Compatibility: Full}}
	for _, earlier := range minors {
		earlier.codec.AddAliases(candidate.Former)
	}
	var refused []Problem
	for _, earlier := range minors {
		backward := codec.Compare(earlier.party(), candidate)
		refused, verdict.Respells = append(refused, problems(backward, NewReadsOld, earlier.version)...), verdict.Respells || backward.Respells
		if forward := problems(codec.Compare(candidate, earlier.party()), OldReadsNew, earlier.version); policy == Full {
			refused = append(refused, forward...)
		} else if forward != nil {
			verdict.Compatibility = Backward
		}
	}
	if refused == nil {
		return verdict, nil
	}
	wayOut := "or register it as the new major " + joinName(t.name, t.versions[len(t.versions)-1].version.Major+1)
	return verdict, incompatible(refused,
		fmt.Sprintf("the schema is not compatible with %s under the %s policy", schema.Root.Name, policy), refused[0].Fix+", "+wayOut)
}

// problems words a comparison's mismatches for the author of the newer side.
func problems(r *codec.Resolver, direction Direction, against Version) (all []Problem) {
	for _, m := range r.Mismatches {
		fix := m.FixReader
		if direction == OldReadsNew {
			fix = m.FixWriter
		}
		all = append(all, Problem{Path: m.Path, Direction: direction, Against: against, Reason: m.Reason, Fix: fix})
	}
	return all
}

func incompatible(all []Problem, what, wayOut string) error {
	first := codec.Mismatch{Path: all[0].Path, Reason: all[0].Reason}.String()
	if len(all) > 1 {
		first += fmt.Sprintf(" (one of %d problems)", len(all))
	}
	return &IncompatibleError{Detail: what + ": " + first + "; " + wayOut, Problems: all}
}
