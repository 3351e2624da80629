package strictyaml

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// Bool returns a Reader for true or false.
func Bool(target *bool) Reader {
	return Scalar(func(text string) error {
		*target = strings.EqualFold(text, "true")
		if !*target && !strings.EqualFold(text, "false") {
			return fmt.Errorf("expected true or false, not %s", errcode.Quote(text))
		}
		return nil
	})
}

// Strings returns a Reader for a list of scalars, which appends their texts to target.
func (d *Decoder) Strings(target *[]string) Reader {
	return d.List(Scalar(func(text string) error {
		*target = append(*target, text)
		return nil
	}))
}

// maxJSONDepth bounds the nesting of a value. An alias inside its own anchor would nest without end.
const maxJSONDepth = 200

// JSON returns a Reader that stores any node as JSON. A number keeps its digits. A scalar that JSON would not take
// for a number, a boolean or null is a string, so 007 and 2026-01-05 stay as they were written.
func (d *Decoder) JSON(target *json.RawMessage) Reader {
	return func(node *Node) error {
		w := jsonWriter{decoder: d}
		err := w.write(node, 0)
		*target = w.text
		return err
	}
}

type jsonWriter struct {
	decoder *Decoder
	text    []byte
}

func (w *jsonWriter) write(node *Node, depth int) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	w.decoder.nodesLeft -= 1 + len(node.Value)
	if w.decoder.nodesLeft < 0 || depth > maxJSONDepth {
		return fmt.Errorf("line %d: the value is nested too deeply, or aliases make it too large", node.Line)
	}
	switch node.Kind {
	case yaml.MappingNode:
		return w.writeMapping(node, depth)
	case yaml.SequenceNode:
		return w.writeList(node, depth)
	default:
		w.writeScalar(node)
		return nil
	}
}

func (w *jsonWriter) writeMapping(node *Node, depth int) error {
	w.text = append(w.text, '{')
	err := eachMember(node, func(key string, value *Node) error {
		w.decoder.nodesLeft -= len(key)
		w.text = jsontext.AppendString(jsontext.Comma(w.text), []byte(key))
		w.text = append(w.text, ':')
		return w.write(value, depth+1)
	})
	w.text = append(w.text, '}')
	return err
}

func (w *jsonWriter) writeList(node *Node, depth int) error {
	w.text = append(w.text, '[')
	for _, element := range node.Content {
		w.text = jsontext.Comma(w.text)
		if err := w.write(element, depth+1); err != nil {
			return err
		}
	}
	w.text = append(w.text, ']')
	return nil
}

func (w *jsonWriter) writeScalar(node *Node) {
	tag := node.ShortTag()
	lowerCase := strings.ToLower(node.Value)
	switch {
	case isNull(node):
		w.text = append(w.text, "null"...)
	case tag == "!!bool" && (lowerCase == "true" || lowerCase == "false"):
		w.text = append(w.text, lowerCase...)
	case (tag == "!!int" || tag == "!!float") && jsontext.IsNumber([]byte(node.Value)):
		w.text = append(w.text, node.Value...)
	default:
		w.text = jsontext.AppendString(w.text, []byte(node.Value))
	}
}
