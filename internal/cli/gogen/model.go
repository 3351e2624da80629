package gogen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
)

// A major is the newest minor of one major of a type.
type major struct {
	typeName string // the full name without _vN
	number   int
	text     string
	root     *codec.Node

	// needsStatedMajor is true if a reader could take the schema for an earlier major until it is registered.
	// It is never true of major 1, which is only what a folder gives a schema that has no version.
	needsStatedMajor bool
	// declarations starts with the root. The others are the named types that no earlier major has.
	declarations []*declaration
}

// A declaration is the Go type of a record, enum or fixed.
type declaration struct {
	node *codec.Node
	name string
}

// A model holds the Go types to declare, with their names.
//
// An Avro name does not identify a Go type: two majors may each have their own fleet.Unit. Named types
// share a declaration if they have the same full name and the same definition, apart from docs.
type model struct {
	names  scope // of the package
	byNode map[*codec.Node]*declaration
	byText map[string]*declaration
}

func newModel(majors []*major) *model {
	m := &model{names: scope{}, byNode: map[*codec.Node]*declaration{}, byText: map[string]*declaration{}}

	// The majors come first, so that they get the best names, and so that references to them find them.
	var choices [][]string
	for _, major := range majors {
		m.declare(major, major.root, definitionText(major.root))
		choices = append(choices, qualifiedNames("", major.typeName, "V"+strconv.Itoa(major.number)))
	}
	for i, name := range m.names.takeAll(choices) {
		majors[i].declarations[0].name = name
	}

	for _, major := range majors {
		m.collectInside(major, major.root)
	}
	m.nameNested(majors)
	return m
}

// nameNested names the types inside the majors. If an Avro name has several definitions,
// each Go name starts with that of the first major that uses it, as ReadingV2Unit does.
func (m *model) nameNested(majors []*major) {
	definitions := map[string]int{} // by full name
	for _, d := range m.byText {
		definitions[d.node.Name]++
	}
	var nested []*declaration
	var choices [][]string
	for _, major := range majors {
		for _, d := range major.declarations[1:] {
			var prefix, suffix string
			if definitions[d.node.Name] > 1 {
				prefix = major.declarations[0].name
			}
			typeName, number := avroname.CutMajor(d.node.Name)
			if number > 0 {
				suffix = "V" + strconv.Itoa(number)
			}
			choices = append(choices, qualifiedNames(prefix, typeName, suffix))
			nested = append(nested, d)
		}
	}
	for i, name := range m.names.takeAll(choices) {
		nested[i].name = name
	}
}

func definitionText(n *codec.Node) string { return string(n.Text("doc")) }

func (m *model) declare(owner *major, n *codec.Node, text string) {
	d := &declaration{node: n}
	m.byNode[n] = d
	m.byText[text] = d
	owner.declarations = append(owner.declarations, d)
}

// collectInside declares the named types inside n that have no declaration yet.
func (m *model) collectInside(owner *major, n *codec.Node) {
	for _, child := range children(n) {
		if child.Name != "" {
			if m.byNode[child] != nil || child.Logical.IsComputable() {
				continue
			}
			text := definitionText(child)
			if same := m.byText[text]; same != nil {
				m.byNode[child] = same
				continue
			}
			m.declare(owner, child, text)
		}
		m.collectInside(owner, child)
	}
}

func children(n *codec.Node) []*codec.Node {
	if n.Elem != nil {
		return []*codec.Node{n.Elem}
	}
	nodes := slices.Clone(n.Branches)
	for _, field := range n.Fields {
		nodes = append(nodes, field.Type)
	}
	return nodes
}

// qualifiedNames returns four Go names for a full name: without its namespace, with the namespace's last part,
// with all of it, and spelled out. For org.geo.Spot they are Spot, GeoSpot, OrgGeoSpot and X_org_dot_geo_dot_Spot.
func qualifiedNames(prefix, fullName, suffix string) []string {
	parts := strings.Split(fullName, ".")
	lastParts := func(count int) string {
		return prefix + exported(strings.Join(parts[max(0, len(parts)-count):], ".")) + suffix
	}
	return []string{lastParts(1), lastParts(2), lastParts(len(parts)), prefix + spelledOut(fullName) + suffix}
}

// embeds reports whether the record n is target, or has it in a field with no union, array or map
// in between. Go allows such a circle only through a pointer.
func embeds(n, target *codec.Node, visited map[*codec.Node]bool) bool {
	if n == target {
		return true
	}
	if visited[n] {
		return false
	}
	visited[n] = true
	return slices.ContainsFunc(n.Fields, func(field *codec.Field) bool { return embeds(field.Type, target, visited) })
}
