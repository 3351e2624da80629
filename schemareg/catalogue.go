package schemareg

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/jsontext"
)

// A declaration is a definition in a catalogue, which is a YAML file with a list of them under "topics".
type declaration struct {
	Definition
	path string
	line int
}

func (d declaration) place(err error) error {
	if err == nil {
		return nil
	}
	return &folder.Error{Path: d.path, Err: fmt.Errorf("line %d: %w", d.line, err)}
}

func readCatalogues(fsys fs.FS) (all []declaration, files int, err error) {
	paths, err := folder.Find(fsys, folder.Catalogues)
	if err != nil {
		return nil, 0, err
	}
	for _, path := range paths {
		text, err := folder.Read(fsys, path)
		if err != nil {
			return nil, 0, err
		}
		if all, err = appendCatalogue(all, path, text); err != nil {
			return nil, 0, &folder.Error{Path: path, Err: errcode.Tag(errcode.InvalidRequest, err)}
		}
	}
	first := map[string]declaration{}
	for _, d := range all {
		if other, taken := first[d.Name]; taken && d.Name != "" {
			return nil, 0, d.place(errcode.InvalidRequest.Errorf("the name %s is taken by line %d of %s", errcode.Quote(d.Name), other.line, errcode.Quote(other.path)))
		}
		first[d.Name] = d
	}
	return all, len(paths), nil
}

func appendCatalogue(all []declaration, path string, text []byte) ([]declaration, error) {
	text, err := jsontext.ToUTF8(text)
	if err != nil {
		return nil, err
	}
	r := &catalogueReader{budget: len(text) + 1_000_000}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s (indent with spaces, and quote a text that starts with *, > or {)", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		err := r.read(doc.Content[0], r.fields(map[string]reader{"topics": r.list(func(n *yaml.Node) error {
			all = append(all, declaration{path: path, line: n.Line})
			return r.definition(&all[len(all)-1].Definition)(n)
		})}))
		if err != nil {
			return nil, err
		}
	}
}

// A reader takes one node, which is neither an alias nor null.
type reader func(*yaml.Node) error

// A catalogueReader reads scalars as they are written, so that an id such as 007
// or no stays that text.
type catalogueReader struct {
	budget int // of nodes, as aliases can make a few stand for billions
}

func (r *catalogueReader) definition(d *Definition) reader {
	return r.fields(map[string]reader{
		"name": textInto(&d.Name), "pattern": parseInto(&d.Pattern), "type": textInto(&d.Type), "producer": textInto(&d.Producer),
		"ttl": parseInto(&d.TTL), "dedup_window": parseInto(&d.DedupWindow), "description": textInto(&d.Description),
		"state": textInto(&d.State), "deprecation_window": parseInto(&d.DeprecationWindow),
		"consumers": r.list(func(n *yaml.Node) error {
			d.Consumers = append(d.Consumers, Consumer{})
			c := &d.Consumers[len(d.Consumers)-1]
			return r.fields(map[string]reader{"id": textInto(&c.ID), "majors": r.list(scalar(func(value string) error {
				major, ok := parseNumber(value)
				if c.Majors = append(c.Majors, major); !ok {
					return fmt.Errorf("a major is a whole number such as 1, not %s", errcode.Quote(value))
				}
				return nil
			}))})(n)
		}),
	})
}

func (r *catalogueReader) read(n *yaml.Node, read reader) error {
	if r.budget--; r.budget < 0 {
		return fmt.Errorf("line %d: aliases make the file too large", n.Line)
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.ShortTag() == "!!null" {
		return nil
	}
	return read(n)
}

func (r *catalogueReader) fields(readers map[string]reader) reader {
	return func(n *yaml.Node) error {
		known := func() string { return strings.Join(slices.Sorted(maps.Keys(readers)), ", ") }
		if n.Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: expected the keys %s", n.Line, known())
		}
		var values map[string]yaml.Node
		if err := n.Decode(&values); err != nil { // which merges, and refuses a repeated key
			return errors.New(strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " "))
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			value := values[key]
			if readers[key] == nil {
				return fmt.Errorf("line %d: unknown key %s; the keys here are %s", keyLine(n, key), errcode.Quote(key), known())
			}
			if err := r.read(&value, readers[key]); err != nil {
				return err
			}
		}
		return nil
	}
}

func keyLine(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i].Line
		}
	}
	return mapping.Line
}

func (r *catalogueReader) list(item reader) reader {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.SequenceNode {
			return fmt.Errorf("line %d: expected a list, in [] or with a dash before each element", n.Line)
		}
		for _, element := range n.Content {
			if err := r.read(element, item); err != nil {
				return err
			}
		}
		return nil
	}
}

func scalar(set func(string) error) reader {
	return func(n *yaml.Node) error {
		if n.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: expected a text; quote one that starts with { or [", n.Line)
		}
		if err := set(n.Value); err != nil {
			return fmt.Errorf("line %d: %w", n.Line, err)
		}
		return nil
	}
}

func textInto[T ~string](field *T) reader {
	return scalar(func(value string) error {
		*field = T(value)
		return nil
	})
}

func parseInto(field encoding.TextUnmarshaler) reader {
	return scalar(func(value string) error { return field.UnmarshalText([]byte(value)) })
}
