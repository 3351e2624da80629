package schemareg

import (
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

// An Undeclared is a version of a Type, a Definition, or a Major that a Consumer
// of a Definition has acknowledged.
type Undeclared struct {
	Type       string  `json:"type"`
	Version    Version `json:"version,omitzero"`
	Definition string  `json:"definition,omitempty"`
	Consumer   string  `json:"consumer,omitempty"`
	Major      int     `json:"major,omitempty"`
}

// Sync registers a tree's .avsc files as RegisterFS does, and the definitions in
// its .yaml and .yml files as Define does: all of them, or none if one fails. It
// is safe to repeat, and removes nothing.
//
// A folder that is behind undoes no progress: a consumer keeps the majors that it
// has acknowledged above those in the folder, and a definition that is deprecated
// there may have retired.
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
	after, err := r.redefine(ctx, opts.Check, func(d *draft) (err error) {
		registered, err = d.registerAll(files)
		for i := 0; i < len(declared) && err == nil; i++ {
			err = declared[i].place(d.define(d.withProgress(declared[i].Definition)))
		}
		return err
	})
	if err != nil {
		return SyncReport{}, err
	}
	report := SyncReport{copies(after.events[after.planned:]), after.undeclared(registered, declared)}
	for i := 0; i < len(report.Changes) && opts.Check; i++ {
		report.Changes[i].Sequence = 0
	}
	return report, nil
}

// withProgress adds to a declared definition what has since happened to the live one.
func (s *state) withProgress(def Definition) Definition {
	live := s.definitions[def.Name]
	if live == nil {
		return def
	}
	if def = def.clone(); def.State == StateDeprecated && live.State == StateRetired {
		def.State = StateRetired
	}
	if t, _ := s.typeNamed(def.typeName()); t.name != live.Type {
		return def
	}
	for i := range def.Consumers {
		c := &def.Consumers[i]
		c.Majors = append(c.Majors, live.majorsAbove(*c)...)
	}
	return def
}

// majorsAbove returns those that the definition's consumer reads above all of c's.
func (d *definition) majorsAbove(c Consumer) []int {
	live := d.consumer(c.ID)
	if live == nil || len(c.Majors) == 0 {
		return nil
	}
	from, _ := slices.BinarySearch(live.Majors, slices.Max(c.Majors)+1)
	return live.Majors[from:]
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
		def := s.definitions[name]
		i := slices.IndexFunc(declared, func(d declaration) bool { return d.Name == name })
		if i < 0 {
			found = append(found, Undeclared{Type: def.Type, Definition: name})
			continue
		}
		for _, c := range declared[i].Consumers {
			for _, major := range def.majorsAbove(c) {
				found = append(found, Undeclared{Type: def.Type, Definition: name, Consumer: c.ID, Major: major})
			}
		}
	}
	return found
}
