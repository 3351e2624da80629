package schemareg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
)

// SyncOptions say how to sync. The zero value applies the whole folder.
type SyncOptions struct {
	// Check reports what would change, but changes nothing.
	Check bool
	// Only limits the report of a Check to part of the registry, so that one team's check
	// does not count other teams' types and definitions as drift. It needs Check.
	Only *Selection
}

// A SyncReport says how a folder and the registry differed. They were equal if Changes and
// Undeclared are both empty.
type SyncReport struct {
	// Changes are the events that the folder caused, or with Check, would cause.
	Changes []Event `json:"changes"`
	// Undeclared lists what the registry has and the folder lacks. Sync leaves it in place.
	Undeclared []Undeclared `json:"undeclared"`
	// Warnings are about the folder's schemas and definitions, and about the files that were passed over.
	Warnings []Warning `json:"warnings,omitempty"`
}

// An Undeclared is one thing that the registry has and a folder lacks. Type is always set.
// The other fields that are set say what the thing is:
//
//   - Version: a version of the type.
//   - From and To: the conversion between those majors.
//   - Definition: a whole definition.
//   - Definition and Consumer: a consumer of that definition.
//   - Definition, Consumer and Major: that consumer's acknowledgement of the major, or its
//     withdrawal if Withdrawn is true.
type Undeclared struct {
	Type       string  `json:"type"`
	Version    Version `json:"version,omitzero"`
	Definition string  `json:"definition,omitempty"`
	Consumer   string  `json:"consumer,omitempty"`
	Major      int     `json:"major,omitempty"`
	Withdrawn  bool    `json:"withdrawn,omitempty"`
	From       int     `json:"from,omitempty"`
	To         int     `json:"to,omitempty"`
}

// Sync applies a file tree to the registry. It registers the schemas and conversions as
// [Registry.RegisterFS] does, and the definitions in the .yaml and .yml files as
// [Registry.Define] does. If any file has a fault, it applies nothing, and its error names
// every faulty file. It is safe to repeat, and it removes nothing.
//
// An outdated folder cannot undo what consumers have done. Sync keeps each consumer that the
// folder lacks, each withdrawal, and each acknowledgement of a major above those that the
// folder lists for that consumer. A definition that is deprecated in the folder, and has
// since retired, stays retired.
func (r *Registry) Sync(ctx context.Context, fsys fs.FS, opts SyncOptions) (SyncReport, error) {
	if opts.Only != nil && !opts.Check {
		return SyncReport{}, errcode.InvalidRequest.Errorf(
			"only a check can be limited to some types or definitions; a folder is applied whole")
	}
	contents, err := readFolder(fsys, folder.Sections...)
	if err != nil {
		return SyncReport{}, err
	}
	if len(contents.files) == 0 && contents.catalogueFiles == 0 && len(contents.faults) == 0 {
		return SyncReport{}, contents.emptyError(".avsc, .avpr, .yaml or .yml file for statestored")
	}

	var registered []Registration
	var kept []Undeclared
	after, err := r.updateDefinitions(ctx, modeFor(opts.Check), func(tx *transaction) error {
		load := loadFolder(tx, contents)
		registered = load.results
		kept = append(load.undeclaredConversions(), load.defineAll()...)
		return load.faults.Err()
	})
	if err != nil {
		return SyncReport{}, err
	}

	report := SyncReport{
		Changes:    copyEvents(after.events[after.firstRequested:]),
		Undeclared: append(after.findUndeclared(registered, contents.declarations), kept...),
	}
	for _, registration := range registered {
		report.Warnings = append(report.Warnings, registration.Warnings...)
	}
	report.Warnings = append(report.Warnings, after.warningsForDeclarations(contents.declarations)...)
	report.Warnings = append(report.Warnings, contents.passedOver...)
	if opts.Check {
		for i := range report.Changes {
			report.Changes[i].Sequence = 0 // The events were never stored.
		}
	}
	if opts.Only != nil {
		return opts.Only.filter(report, after.state)
	}
	return report, nil
}

// defineAll applies the folder's definitions, and adds their errors to l.faults. It returns
// the consumers, acknowledgements and withdrawals that it kept although the folder lacks them.
func (l *folderLoad) defineAll() (kept []Undeclared) {
	before := maps.Clone(l.tx.definitions)
	positions := map[string]position{} // by the name of the definition
	for _, declared := range l.contents.declarations {
		if other, taken := positions[declared.Name]; taken && declared.Name != "" {
			declared.addFault(&l.faults, errcode.InvalidRequest.Errorf("the name %s is taken by line %d of %s",
				errcode.Quote(declared.Name), other.line, errcode.Quote(other.path)))
			continue
		}
		positions[declared.Name] = declared.position

		def := declared.clone()
		kept = append(kept, l.tx.keepLiveChanges(&def)...)
		err := l.tx.define(def)
		if errors.Is(err, ErrTypeNotFound) && l.typeHasFaultyFile(def.typeName()) {
			continue // That file's own error says what to fix.
		}
		declared.addFault(&l.faults, err)
	}

	// Overlaps are checked only at the end, because two definitions may swap their patterns.
	l.tx.indexPatterns()
	for _, def := range bindingsOnlyIn(l.tx.definitions, before) {
		positions[def.Name].addFault(&l.faults, l.tx.checkNoOverlap(def))
	}
	return kept
}

func (l *folderLoad) typeHasFaultyFile(name string) bool {
	_, err := l.findType(name)
	return errors.Is(err, errFaultyDependency)
}

// keepLiveChanges edits a definition from a folder, so that applying it does not undo what
// has happened to the live definition since the folder was written. It returns the
// consumers, acknowledgements and withdrawals that it kept.
func (s *state) keepLiveChanges(def *Definition) (kept []Undeclared) {
	live := s.definitions[def.Name]
	if live == nil {
		return nil
	}
	if def.State == StateDeprecated && live.State == StateRetired {
		def.State = StateRetired
	}
	if !live.DeprecatedAt.IsZero() {
		def.DeprecationWindow = cmp.Or(def.DeprecationWindow, live.DeprecationWindow)
	}

	t, err := s.typeNamed(def.typeName())
	if err != nil || t.name != live.Type {
		return nil // The live consumers' majors belong to another type.
	}
	for _, liveConsumer := range live.Consumers {
		entry := Undeclared{Type: live.Type, Definition: def.Name, Consumer: liveConsumer.ID}
		declared := def.consumer(liveConsumer.ID)
		if declared == nil {
			def.Consumers = append(def.Consumers, liveConsumer)
			kept = append(kept, entry)
			continue
		}
		acknowledged, withdrawn := s.keepLiveMajors(live.Type, declared, liveConsumer)
		for _, major := range acknowledged {
			entry.Major = major
			kept = append(kept, entry)
		}
		for _, major := range withdrawn {
			entry.Major = major
			entry.Withdrawn = true
			kept = append(kept, entry)
		}
	}
	return kept
}

// keepLiveMajors edits the majors of a consumer from a folder. It adds the higher majors that
// the live consumer has acknowledged, and removes those that it has withdrawn. It returns both.
//
// For example, the folder lists [1, 2]. The consumer has since acknowledged 3 and withdrawn 2.
// The result is [1, 3]. A live major below the folder's highest is not added, because the
// folder's author may have dropped it on purpose.
func (s *state) keepLiveMajors(typ string, declared *Consumer, live Consumer) (acknowledged, withdrawn []int) {
	if len(declared.Majors) == 0 {
		return nil, nil // define will refuse the consumer.
	}
	highestDeclared := slices.Max(declared.Majors)
	for _, major := range live.Majors {
		if major > highestDeclared {
			acknowledged = append(acknowledged, major)
		}
	}
	for _, major := range declared.Majors {
		if s.withdrawn[acknowledgement{typ, live.ID, major}] && !live.reads(major) {
			withdrawn = append(withdrawn, major)
		}
	}

	declared.Majors = append(declared.Majors, acknowledged...)
	for _, major := range withdrawn {
		declared.removeMajor(major)
	}
	if len(declared.Majors) == 0 { // A consumer needs at least one major.
		declared.Majors = live.Majors
	}
	return acknowledged, withdrawn
}

// findUndeclared returns the versions and definitions that s has and a folder lacks.
func (s *state) findUndeclared(registered []Registration, declared []declaration) []Undeclared {
	versionInFolder := map[versionKey]bool{}
	for _, r := range registered {
		versionInFolder[versionKey{r.Type, r.Version}] = true
	}
	definitionInFolder := map[string]bool{}
	for _, d := range declared {
		definitionInFolder[d.Name] = true
	}

	found := []Undeclared{}
	for _, typ := range sortedKeys(s.types) {
		for _, v := range s.types[typ].versions {
			if !versionInFolder[versionKey{typ, v.version}] {
				found = append(found, Undeclared{Type: typ, Version: v.version})
			}
		}
	}
	for _, name := range sortedKeys(s.definitions) {
		if !definitionInFolder[name] {
			found = append(found, Undeclared{Type: s.definitions[name].Type, Definition: name})
		}
	}
	return found
}
