package schemareg

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
)

// SyncOptions say how to sync.
type SyncOptions struct {
	// Check only reports what would change.
	Check bool
}

// A SyncReport is how a folder and the registry differed.
type SyncReport struct {
	// Changes are what the folder brought, or would bring, to the registry.
	Changes []Event `json:"changes"`
	// Undeclared is what the registry has and the folder lacks. It stays.
	Undeclared []Undeclared `json:"undeclared"`
}

// An Undeclared is a version of a Type, a Definition, a Consumer of one, or a
// Major that it has acknowledged or withdrawn.
type Undeclared struct {
	Type       string  `json:"type"`
	Version    Version `json:"version,omitzero"`
	Definition string  `json:"definition,omitempty"`
	Consumer   string  `json:"consumer,omitempty"`
	Major      int     `json:"major,omitempty"`
	Withdrawn  bool    `json:"withdrawn,omitempty"`
}

// Sync registers a tree's .avsc files as RegisterFS does, and the definitions in
// its .yaml and .yml files as Define does: all of them, or none if one fails. It
// is safe to repeat, and removes nothing.
//
// A folder that is behind speaks for no consumer: each keeps its place, its
// withdrawals, and its acknowledgements above those in the folder. A definition
// that is deprecated in the folder may have retired.
func (r *Registry) Sync(ctx context.Context, fsys fs.FS, opts SyncOptions) (SyncReport, error) {
	files, err := readSchemas(fsys)
	if err != nil {
		return SyncReport{}, err
	}
	declared, catalogues, err := readCatalogues(fsys)
	if err != nil {
		return SyncReport{}, err
	}
	if len(files)+catalogues == 0 {
		return SyncReport{}, errcode.InvalidRequest.Errorf("the folder holds no .avsc, .yaml or .yml file")
	}
	var registered []Registration
	var kept []Undeclared
	after, err := r.redefine(ctx, opts.Check, func(d *draft) (err error) {
		registered, err = d.registerAll(files)
		kept = nil
		for i := 0; i < len(declared) && err == nil; i++ {
			def := declared[i].clone()
			kept = append(kept, d.addProgress(&def)...)
			err = declared[i].place(d.define(def))
		}
		return err
	})
	if err != nil {
		return SyncReport{}, err
	}
	report := SyncReport{copies(after.events[after.planned:]), append(after.undeclared(registered, declared), kept...)}
	for i := 0; i < len(report.Changes) && opts.Check; i++ {
		report.Changes[i].Sequence = 0
	}
	return report, nil
}

// addProgress adds to a declared definition what has since happened to the live
// one, and returns what of that concerns its consumers.
func (s *state) addProgress(def *Definition) (kept []Undeclared) {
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
	if t, _ := s.typeNamed(def.typeName()); t.name != live.Type {
		return nil
	}
	for _, now := range live.Consumers {
		keep := func(major int, withdrawn bool) {
			kept = append(kept, Undeclared{Type: live.Type, Definition: def.Name, Consumer: now.ID, Major: major, Withdrawn: withdrawn})
		}
		c := def.consumer(now.ID)
		if c == nil {
			def.Consumers = append(def.Consumers, now)
			keep(0, false)
			continue
		}
		declared := slices.Clone(c.Majors)
		for _, major := range now.Majors {
			if len(declared) > 0 && major > slices.Max(declared) {
				c.Majors = append(c.Majors, major)
				keep(major, false)
			}
		}
		for _, major := range declared {
			if s.withdrawn[reading{live.Type, c.ID, major}] && !slices.Contains(now.Majors, major) {
				c.Majors = slices.DeleteFunc(c.Majors, func(m int) bool { return m == major })
				keep(major, true)
			}
		}
		if len(c.Majors) == 0 && len(declared) > 0 {
			c.Majors = now.Majors
		}
	}
	return kept
}

func (s *state) undeclared(registered []Registration, declared []declaration) []Undeclared {
	inFolder := map[Undeclared]bool{}
	for _, r := range registered {
		inFolder[Undeclared{Type: r.Type, Version: r.Version}] = true
	}
	found := []Undeclared{}
	for _, typ := range slices.Sorted(maps.Keys(s.types)) {
		for _, v := range s.types[typ].versions {
			if u := (Undeclared{Type: typ, Version: v.version}); !inFolder[u] {
				found = append(found, u)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.definitions)) {
		if !slices.ContainsFunc(declared, func(d declaration) bool { return d.Name == name }) {
			found = append(found, Undeclared{Type: s.definitions[name].Type, Definition: name})
		}
	}
	return found
}
