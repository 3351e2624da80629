package schemareg

import (
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/topicpath"
)

// This file has the methods of rules.Snapshot that a filter needs, to find the schemas in which it reads values.

func (snap snapshot) NewestMinors(pattern topicpath.Pattern) []*Schema {
	var schemas []*Schema
	for _, name := range snap.state.typesOfPattern(pattern) {
		versions := snap.state.types[name].versions
		for i, v := range versions {
			isNewest := i == len(versions)-1 || versions[i+1].version.Major != v.version.Major
			if isNewest {
				schemas = append(schemas, v.Schema)
			}
		}
	}
	return schemas
}

// typesOfPattern returns the full names of the types that a pattern's topics can hold, in order.
func (s *state) typesOfPattern(pattern topicpath.Pattern) []string {
	text := pattern.String()
	attribute := text[strings.LastIndexByte(text, '.')+1:]
	if attribute == "*" || attribute == ">" {
		return sortedKeys(s.types)
	}
	names := map[string]bool{}
	if name, ok := s.typeByAttribute[attribute]; ok {
		names[name] = true
	}
	for _, def := range s.definitions {
		if _, overlaps := def.Pattern.Intersect(pattern); overlaps {
			names[def.Type] = true
		}
	}
	return sortedKeys(names)
}

func (snap snapshot) Version(typ, selector string) (*Schema, error) {
	t, err := snap.state.typeNamed(typ)
	if err != nil {
		return nil, err
	}
	versions, err := t.selectVersions(selector)
	if err != nil {
		return nil, err
	}
	return newest(versions).Schema, nil
}

func (snapshot) Codec(schema *Schema) *codec.Schema { return schema.codec }
