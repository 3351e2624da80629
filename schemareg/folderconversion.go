package schemareg

import (
	"errors"
	"fmt"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder/strictyaml"
)

// A declaredConversion is an entry under conversions, in a folder's YAML.
type declaredConversion struct {
	Conversion
	position
}

// A conversionKey identifies a conversion. typ is a full name.
type conversionKey struct {
	typ      string
	from, to int
}

func (p *catalogueParser) parseConversion(node *strictyaml.Node) error {
	c := declaredConversion{position: position{p.path, node.Line}}
	c.Fields = map[string]string{}
	readMajor := func(major *int) strictyaml.Reader {
		return strictyaml.Scalar(func(value string) (err error) {
			*major, err = parseMajor(value)
			return err
		})
	}
	readExpression := func(path string) strictyaml.Reader {
		c.Fields[path] = "null" // A Reader is not called for YAML's null, which is also an expression.
		return strictyaml.Scalar(func(text string) error {
			c.Fields[path] = text
			return nil
		})
	}
	err := p.yaml.ReadFields(node, strictyaml.Fields{
		"type":     strictyaml.String(&c.Type),
		"from":     readMajor(&c.From),
		"to":       readMajor(&c.To),
		"fields":   p.yaml.Map("{millilitres: old.litres * 1000}", readExpression),
		"drops":    p.yaml.Strings(&c.Drops),
		"on_write": strictyaml.Bool(&c.OnWrite),
		"examples": p.yaml.List(func(node *strictyaml.Node) error {
			var example ConversionExample
			err := p.yaml.ReadFields(node, strictyaml.Fields{
				"from": p.yaml.JSON(&example.From),
				"to":   p.yaml.JSON(&example.To),
			})
			c.Examples = append(c.Examples, example)
			return err
		}),
	})
	if err == nil && c.Type == "" {
		return fmt.Errorf("line %d: a conversion needs a type", node.Line)
	}
	p.conversions = append(p.conversions, c)
	return err
}

// setConversions applies the folder's conversions, and adds their errors to l.faults. The schemas must be loaded.
func (l *folderLoad) setConversions() {
	for _, declared := range l.contents.conversions {
		declared.addFault(&l.faults, l.setConversion(declared))
	}
}

func (l *folderLoad) setConversion(declared declaredConversion) error {
	t, err := l.findType(declared.Type)
	if errors.Is(err, errFaultyDependency) {
		return nil // That file's own error says what to fix.
	}
	if err != nil {
		return err
	}
	key := conversionKey{t.name, declared.From, declared.To}
	if other, taken := l.conversions[key]; taken {
		return errcode.InvalidRequest.Errorf(
			"%s is also on line %d of %s", declared.describe(), other.line, errcode.Quote(other.path))
	}
	l.conversions[key] = declared.position
	return l.tx.setConversion(t, declared.Conversion)
}

// undeclaredConversions returns the conversions that the registry has and the folder lacks.
func (l *folderLoad) undeclaredConversions() []Undeclared {
	var found []Undeclared
	for _, typ := range sortedKeys(l.tx.types) {
		for _, c := range l.tx.types[typ].conversions.all() {
			if _, isDeclared := l.conversions[conversionKey{typ, c.From, c.To}]; !isDeclared {
				found = append(found, Undeclared{Type: typ, From: c.From, To: c.To})
			}
		}
	}
	return found
}
