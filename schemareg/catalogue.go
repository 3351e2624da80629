package schemareg

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/folder/strictyaml"
)

// A catalogue holds the entries of a folder's own YAML files. There is a list for each of
// the four sections:
//
//	topics:
//	  - {name: pumps, pattern: Site.*.Pump, producer: gateway}
//	types:
//	  - {name: Pump, compatibility: backward}
//	files:
//	  - {path: pump.avsc, version: 2}
//	conversions:
//	  - {type: Pump, from: 1, to: 2, fields: {hertz: double(old.rpm) / 60}}
type catalogue struct {
	declarations []declaration
	typeSettings []typeSetting
	fileSettings []fileSetting
	conversions  []declaredConversion
}

// A position is the file and line at which an entry of a catalogue starts.
type position struct {
	path string
	line int
}

// addFault adds the error of the entry at p to faults. It does nothing if err is nil.
func (p position) addFault(faults *folder.Errors, err error) {
	if err != nil {
		faults.Add(p.path, fmt.Errorf("line %d: %w", p.line, err))
	}
}

// A declaration is an entry under topics.
type declaration struct {
	Definition
	position
}

// A typeSetting is an entry under types.
type typeSetting struct {
	name string // full or short
	Config
	position
}

// A fileSetting is an entry under files. It stands in for the file's own directives.
type fileSetting struct {
	file      string // the schema file's path from the top of the folder
	requested versionRequest
	pins      pins
	position
}

// readCatalogueFile reads the given sections of a YAML file. It passes over a file that
// belongs to another tool.
func (c *folderContents) readCatalogueFile(fsys fs.FS, name string, sections []string) error {
	text, documents, err := parseYAMLFile(fsys, name)
	if err != nil {
		if folder.MayHoldSections(text, sections) {
			return errcode.Tag(errcode.InvalidRequest, err)
		}
		c.passOver(name, "it cannot be read as YAML: "+err.Error())
		return nil
	}
	isOurs := func(document *strictyaml.Node) bool { return len(folder.SectionsOf(document)) > 0 }
	if len(documents) > 0 && !slices.ContainsFunc(documents, isOurs) {
		c.passOver(name, "this YAML is not statestored's, which has the lists "+strings.Join(folder.Sections, ", "))
		return nil
	}

	c.catalogueFiles++
	decoder := strictyaml.NewDecoder(len(text))
	for _, document := range documents {
		parser := catalogueParser{yaml: decoder, path: name}
		if err := parser.parseDocument(document, sections); err != nil {
			return errcode.Tag(errcode.InvalidRequest, err)
		}
		// Only a document without faults adds its entries.
		c.declarations = append(c.declarations, parser.declarations...)
		c.typeSettings = append(c.typeSettings, parser.typeSettings...)
		c.fileSettings = append(c.fileSettings, parser.fileSettings...)
		c.conversions = append(c.conversions, parser.conversions...)
	}
	return nil
}

// parseYAMLFile returns a file's text in UTF-8, and its documents. With a syntax error it
// still returns the text.
func parseYAMLFile(fsys fs.FS, name string) (text []byte, documents []*strictyaml.Node, err error) {
	text, err = folder.Read(fsys, name)
	if err != nil {
		return text, nil, err
	}
	text, err = jsontext.ToUTF8(text)
	if err != nil {
		return text, nil, err
	}
	documents, err = strictyaml.Parse(text)
	return text, documents, err
}

// A catalogueParser collects the entries of one YAML document.
type catalogueParser struct {
	catalogue
	yaml *strictyaml.Decoder
	path string // of the YAML file
}

func (p *catalogueParser) parseDocument(document *strictyaml.Node, sections []string) error {
	isWanted := func(section string) bool { return slices.Contains(sections, section) }
	readTopics := p.yaml.List(p.parseDeclaration)
	if !isWanted(folder.TopicsSection) {
		// A fault among the definitions must not stop a caller that wants only the schemas.
		if !slices.ContainsFunc(folder.SectionsOf(document), isWanted) {
			return nil
		}
		readTopics = strictyaml.Ignore
	}
	return p.yaml.Read(document, p.yaml.OrderedFields(folder.Sections, strictyaml.Fields{
		folder.TopicsSection:      readTopics,
		folder.TypesSection:       p.yaml.List(p.parseTypeSetting),
		folder.FilesSection:       p.yaml.List(p.parseFileSetting),
		folder.ConversionsSection: p.yaml.List(p.parseConversion),
	}))
}

func (p *catalogueParser) parseDeclaration(node *strictyaml.Node) error {
	d := declaration{position: position{p.path, node.Line}}
	err := p.yaml.ReadFields(node, strictyaml.Fields{
		"name":               strictyaml.String(&d.Name),
		"pattern":            strictyaml.Text(&d.Pattern),
		"type":               strictyaml.String(&d.Type),
		"producer":           strictyaml.String(&d.Producer),
		"producers":          p.yaml.Strings(&d.Producers),
		"ttl":                strictyaml.Text(&d.TTL),
		"dedup_window":       strictyaml.Text(&d.DedupWindow),
		"rules":              p.yaml.Strings(&d.Rules),
		"history":            strictyaml.Scalar(d.parseHistory),
		"history_for":        strictyaml.Text(&d.HistoryFor),
		"description":        strictyaml.String(&d.Description),
		"state":              strictyaml.String(&d.State),
		"deprecation_window": strictyaml.Text(&d.DeprecationWindow),
		"consumers": p.yaml.List(func(node *strictyaml.Node) error {
			consumer, err := p.parseConsumer(node)
			d.Consumers = append(d.Consumers, consumer)
			return err
		}),
	})
	p.declarations = append(p.declarations, d)
	return err
}

func (p *catalogueParser) parseConsumer(node *strictyaml.Node) (Consumer, error) {
	var consumer Consumer
	err := p.yaml.ReadFields(node, strictyaml.Fields{
		"id": strictyaml.String(&consumer.ID),
		"majors": p.yaml.List(strictyaml.Scalar(func(value string) error {
			major, err := parseMajor(value)
			consumer.Majors = append(consumer.Majors, major)
			return err
		})),
	})
	return consumer, err
}

func (p *catalogueParser) parseTypeSetting(node *strictyaml.Node) error {
	setting := typeSetting{position: position{p.path, node.Line}}
	err := p.yaml.ReadFields(node, strictyaml.Fields{
		"name": strictyaml.String(&setting.name),
		"default_major": strictyaml.Scalar(func(value string) (err error) {
			setting.DefaultMajor, err = parseMajor(value)
			return err
		}),
		"compatibility": strictyaml.Scalar(func(value string) error {
			setting.Compatibility = Compatibility(value)
			return setting.checkPolicy()
		}),
	})
	p.typeSettings = append(p.typeSettings, setting)
	return err
}

func (p *catalogueParser) parseFileSetting(node *strictyaml.Node) error {
	setting := fileSetting{position: position{p.path, node.Line}, pins: pins{}}
	readPin := func(name string) strictyaml.Reader {
		return strictyaml.Scalar(func(value string) (err error) {
			setting.pins[name], err = ParseVersion(value)
			return err
		})
	}
	err := p.yaml.ReadFields(node, strictyaml.Fields{
		"path": strictyaml.Scalar(func(value string) error {
			withSlashes := strings.ReplaceAll(value, `\`, "/")
			setting.file = path.Join(path.Dir(p.path), withSlashes)
			return nil
		}),
		"version": strictyaml.Scalar(func(value string) (err error) {
			setting.requested, err = parseVersionRequest(value)
			return err
		}),
		"references": p.yaml.Map("{fleet.Location: 1.0}", readPin),
	})
	p.fileSettings = append(p.fileSettings, setting)
	return err
}

func parseMajor(text string) (int, error) {
	major, ok := parseNumber(text)
	if !ok {
		return 0, fmt.Errorf("a major is a whole number such as 1, not %s", errcode.Quote(text))
	}
	return major, nil
}
