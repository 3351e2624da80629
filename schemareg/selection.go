package schemareg

import (
	"path"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
)

// A Selection names part of a registry, for [SyncOptions.Only]. In each name, * stands for
// any text, as in shop.*. A name that matches nothing is an error, so that a typing mistake
// cannot make a check pass.
type Selection struct {
	// Types are full or short names. They select the versions, settings and conversions of those types.
	// If Definitions is empty, they also select the definitions that hold those types.
	Types []string
	// Definitions are the names of definitions.
	Definitions []string
}

// filter returns the part of a report that is about the selection. s is the state with the
// folder applied, so it has the names of both the folder and the registry.
func (sel *Selection) filter(report SyncReport, s *state) (SyncReport, error) {
	if len(sel.Types) == 0 && len(sel.Definitions) == 0 {
		return SyncReport{}, errcode.InvalidRequest.Errorf("the selection names no type and no definition")
	}
	types, unmatched := matchNames(sel.Types, sortedKeys(s.types), s.typeByAttribute)
	if len(unmatched) > 0 {
		return SyncReport{}, errcode.TypeNotFound.Errorf(
			"no type in the folder or on the server matches %s", quoteList(unmatched))
	}
	definitions, unmatched := matchNames(sel.Definitions, sortedKeys(s.definitions), nil)
	if len(unmatched) > 0 {
		return SyncReport{}, errcode.DefinitionNotFound.Errorf(
			"no definition in the folder or on the server matches %s", quoteList(unmatched))
	}

	isSelected := func(typ, definition string) bool {
		if definition != "" && len(sel.Definitions) > 0 {
			return definitions[definition]
		}
		return types[typ]
	}
	report.Changes = slices.DeleteFunc(report.Changes, func(e Event) bool {
		return !isSelected(e.Type, e.Definition.Name)
	})
	report.Undeclared = slices.DeleteFunc(report.Undeclared, func(u Undeclared) bool {
		return !isSelected(u.Type, u.Definition)
	})
	return report, nil
}

// matchNames returns the set of names that some glob matches, and the globs that match no
// name. A glob also matches a name if it is exactly that name's key in byShortName.
func matchNames(globs, names []string, byShortName map[string]string) (matched map[string]bool, unmatched []string) {
	matched = map[string]bool{}
	for _, glob := range globs {
		found := false
		for _, name := range names {
			matchesFullName, _ := path.Match(glob, name) // A malformed glob matches nothing.
			if matchesFullName || byShortName[glob] == name {
				matched[name] = true
				found = true
			}
		}
		if !found {
			unmatched = append(unmatched, glob)
		}
	}
	return matched, unmatched
}
