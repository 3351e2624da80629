package jsontext

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Unmarshal is like json.Unmarshal, but takes exactly the texts that [Parse] takes, and refuses unknown keys.
// Its errors speak of JSON and not of Go types, because the author of the text reads them.
func Unmarshal(text []byte, into any) error {
	v, err := Parse(text)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(v.Source()))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return rewordError(err, v)
	}
	return nil
}

// embeddedStructs matches the Go names that encoding/json puts before a key of an embedded struct.
// No key of ours starts with a capital.
var embeddedStructs = regexp.MustCompile(`^([A-Z]\w*\.)+`)

// rewordError rewords an error that encoding/json returned for doc.
func rewordError(err error, doc Value) error {
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := embeddedStructs.ReplaceAllString(mistyped.Field, "")
		switch {
		case field == "":
			return fmt.Errorf("expected an object, found %s", doc.Describe())
		case isReadFromString(mistyped.Type):
			return fmt.Errorf("%s must be a string, not the %s given", field, mistyped.Value)
		default:
			return fmt.Errorf("%s cannot be the %s given", field, mistyped.Value)
		}
	}
	if message, ok := strings.CutPrefix(err.Error(), "json: "); ok {
		return errors.New(message)
	}
	return err
}

// isReadFromString reports whether encoding/json reads a value of type t with its UnmarshalText method.
func isReadFromString(t reflect.Type) bool {
	unmarshaler := reflect.TypeFor[encoding.TextUnmarshaler]()
	return t.Implements(unmarshaler) || reflect.PointerTo(t).Implements(unmarshaler)
}

// Marshal is like json.Marshal, but does not escape <, > and &. So a pattern such as Site.1.> stays readable.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
