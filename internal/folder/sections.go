package folder

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A folder of schemas is often in a repository that has other YAML too, for CI, Docker
// Compose or Helm. This file tells statestored's own YAML files, the catalogues, from those.

// These are the sections of a catalogue. Each is a list under a top-level key.
const (
	TopicsSection = "topics" // topic definitions
	TypesSection  = "types"  // the policies and default majors of types
	FilesSection  = "files"  // the versions and pins of schema files

	ConversionsSection = "conversions" // conversions between the majors of types
)

// Sections lists every section of a catalogue.
var Sections = []string{TopicsSection, TypesSection, FilesSection, ConversionsSection}

// sectionLookalikes match text that looks like each section, in a file that does not parse.
var sectionLookalikes = map[string]*regexp.Regexp{
	TopicsSection: regexp.MustCompile(`(?m)^topics\s*:|\bpattern\s*:(?s:.*)\bproducers?\s*:`),
	TypesSection:  regexp.MustCompile(`(?ms)^types\s*:.*\b(compatibility|default_major)\s*:`),
	FilesSection:  regexp.MustCompile(`(?ms)^files\s*:.*\bpath\s*:.*\.av(sc|pr)\b`),

	ConversionsSection: regexp.MustCompile(`(?ms)^conversions\s*:.*\b(from|to)\s*:\s*\d`),
}

// MayHoldSections guesses whether a YAML file that does not parse was meant to hold one of
// the given sections. If not, as with a Helm template, the file can be passed over.
//
// text is nil if the file could not even be read. That file may hold TopicsSection.
func MayHoldSections(text []byte, sections []string) bool {
	if text == nil {
		return slices.Contains(sections, TopicsSection)
	}
	return slices.ContainsFunc(sections, func(section string) bool { return sectionLookalikes[section].Match(text) })
}

// SectionsOf returns the sections that a YAML document has, or nil if the document belongs
// to another tool. Other tools use the same top-level keys, so the entries under a key decide.
func SectionsOf(document *yaml.Node) []string {
	if document.Kind != yaml.MappingNode {
		return nil
	}
	var found []string
	onlySectionKeys := hasOnlySectionKeys(document)
	for member := range slices.Chunk(document.Content, 2) { // Keys and values alternate.
		key := member[0].Value
		value := member[1]
		switch {
		case key == mergeKey:
			found = append(found, sectionsOfMerged(value)...)
		case anyEntry(value, isDefinition):
			// The key may be anything, so that a misspelt "topics" is reported and not passed over.
			found = append(found, TopicsSection)
		case key == TopicsSection && anyEntry(value, hasPattern):
			found = append(found, TopicsSection)
		case key == TopicsSection && onlySectionKeys && !anyEntry(value, isKafkaTopic):
			found = append(found, TopicsSection)
		case key == TypesSection && anyEntry(value, isTypeSetting):
			found = append(found, TypesSection)
		case key == FilesSection && anyEntry(value, isFileSetting):
			found = append(found, FilesSection)
		case key == ConversionsSection && anyEntry(value, hasMajors):
			found = append(found, ConversionsSection)
		case anyEntry(value, isConversion): // As for definitions, so that a misspelt key is reported.
			found = append(found, ConversionsSection)
		}
	}
	return found
}

// mergeKey brings the members of other mappings into a YAML mapping.
const mergeKey = "<<"

// sectionsOfMerged is SectionsOf for the value of a merge key: a mapping, or a list of them.
func sectionsOfMerged(value *yaml.Node) []string {
	if value.Kind == yaml.MappingNode {
		return SectionsOf(value)
	}
	var found []string
	for _, mapping := range value.Content {
		found = append(found, SectionsOf(mapping)...)
	}
	return found
}

func hasOnlySectionKeys(mapping *yaml.Node) bool {
	for member := range slices.Chunk(mapping.Content, 2) {
		if !slices.Contains(Sections, member[0].Value) {
			return false
		}
	}
	return true
}

// anyEntry reports whether an entry of a list matches. The node itself counts as an entry
// too, in case the author forgot the dash.
func anyEntry(list *yaml.Node, matches func(entry *yaml.Node) bool) bool {
	return matches(list) || slices.ContainsFunc(list.Content, matches)
}

func hasPattern(entry *yaml.Node) bool { return hasKey(entry, "pattern") }

func isDefinition(entry *yaml.Node) bool {
	return hasPattern(entry) && (hasKey(entry, "producer") || hasKey(entry, "producers"))
}

// hasMajors reports whether an entry has a whole number under from or to.
func hasMajors(entry *yaml.Node) bool {
	isNumber := func(node *yaml.Node) bool {
		return node != nil && node.Value != "" && strings.Trim(node.Value, "0123456789") == ""
	}
	return isNumber(valueOf(entry, "from")) || isNumber(valueOf(entry, "to"))
}

func isConversion(entry *yaml.Node) bool {
	hasContent := hasKey(entry, "fields") || hasKey(entry, "drops") || hasKey(entry, "on_write")
	return hasKey(entry, "type") && hasMajors(entry) && hasContent
}

func isKafkaTopic(entry *yaml.Node) bool { return hasKey(entry, "partitions") }

func isTypeSetting(entry *yaml.Node) bool {
	return hasKey(entry, "compatibility") || hasKey(entry, "default_major")
}

func isFileSetting(entry *yaml.Node) bool {
	path := valueOf(entry, "path")
	if path == nil || !Has(path.Value, Schemas) {
		return false
	}
	return hasKey(entry, "version") || hasKey(entry, "references")
}

func hasKey(node *yaml.Node, key string) bool { return valueOf(node, key) != nil }

// valueOf returns the value of a key, or nil unless node is a mapping with that key.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for member := range slices.Chunk(node.Content, 2) {
		if member[0].Value == key {
			return member[1]
		}
	}
	return nil
}
