// Package filekind recognises the files that people give to the wrong command, so that an error can say what a file
// is and what to do with it.
package filekind

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// A Kind is a type of file. Kinds can be compared with ==.
type Kind struct{ what, advice string }

// Explain says what a file of this kind is and what to do with it, as the end of an error message.
// It has nothing to say for [Unknown].
func (k Kind) Explain() string { return "this is " + k.what + "; " + k.advice }

const loadWithTopic = "'statestored load FILE --topic Kind.{field}.Type'"

// The kinds that callers tell apart.
var (
	// Unknown is any file that is not recognised, including JSON with a mistake in it.
	Unknown = Kind{}

	Schema = Kind{
		what:   "an Avro schema",
		advice: "register it with 'statestored schema add FILE'",
	}
	IDL = Kind{
		what:   "Avro IDL",
		advice: "convert it with 'java -jar avro-tools.jar idl FILE.avdl FILE.avpr', and register the result",
	}
	Container = Kind{
		what:   "an Avro container file",
		advice: loadWithTopic + " registers its schema and stores its values",
	}
	Message = Kind{
		what:   "a binary Avro message in single-object encoding",
		advice: "'statestored decode FILE' shows it as JSON",
	}
	Values = Kind{
		what:   "data in JSON, without topics",
		advice: "store its values with " + loadWithTopic + ", or one value with 'statestored put TOPIC --file FILE'",
	}
	Entries = Kind{
		what:   "a list of entries, each with its topic and value",
		advice: "store them with 'statestored load FILE', without --topic",
	}
	Export = Kind{
		what:   "a backup from 'statestored export'",
		advice: "restore it with 'statestored import FILE'",
	}
)

// The kinds that are recognised only to explain them.
var (
	compressed = Kind{"a compressed file or an archive", "unpack it first"}
	parquet    = Kind{"a Parquet file", "convert it to an Avro container file or to JSON Lines first"}
	protobuf   = Kind{"a Protocol Buffers definition", "statestored takes only Avro schemas"}
	jsonSchema = Kind{"a JSON Schema", "statestored takes only Avro schemas"}
	table      = Kind{"a table, such as CSV", "convert it to JSON Lines, and store those with " + loadWithTopic}
	binary     = Kind{
		what: "binary data, not JSON text",
		advice: "if it is bare Avro, 'statestored decode FILE --fingerprint HEX' shows it as JSON; " +
			"if it is a Confluent frame, 'statestored put TOPIC --format confluent --file FILE' stores it",
	}
)

// ContainerMagic starts every Avro object container file.
const ContainerMagic = "Obj\x01"

// magicNumbers lists the binary formats by their first bytes.
var magicNumbers = []struct {
	prefix string
	kind   Kind
}{
	{ContainerMagic, Container},
	{"\xC3\x01", Message},
	{"\x1F\x8B", compressed},         // gzip
	{"PK\x03\x04", compressed},       // zip
	{"\x28\xB5\x2F\xFD", compressed}, // zstd
	{"\xFD7zXZ", compressed},         // xz
	{"PAR1", parquet},
}

// afterComments compiles a pattern for the start of a text, which white space and comments may precede.
func afterComments(start string) *regexp.Regexp {
	const (
		lineComment  = `//[^\n]*\n`
		blockComment = `/\*(?:[^*]|\*+[^*/])*\*+/`
	)
	return regexp.MustCompile(`^(?:\s|` + lineComment + `|` + blockComment + `)*(?:` + start + `)`)
}

// The ways in which Avro IDL can start.
const (
	idlAnnotation = `@[\w.-]+\s*\(`                               // @namespace(
	idlBlock      = `(?:protocol|record|enum|error)\s+\S+\s*\{`   // protocol Mail {
	idlStatement  = `(?:namespace|schema|fixed|import)\s[^;\n]+;` // namespace a.b;
)

var (
	jsonStart     = afterComments(`[\[{]`)
	protobufStart = afterComments(`(?:syntax|edition)\s*=`)
	idlStart      = afterComments(idlAnnotation + `|` + idlBlock + `|` + idlStatement)

	// tableStart matches a column's name and a separator, and then another separator in the second line.
	tableStart = regexp.MustCompile(`^\s*(?:"[^"\n]*"|[\pL\pN_ .-]+)[,;\t][^\n]*\n[^\n]*[,;\t]`)

	controlByte  = regexp.MustCompile(`[\x00-\x08\x0E-\x1F]`)
	avroTypeName = regexp.MustCompile(
		`^(?:record|error|enum|fixed|array|map|null|boolean|int|long|float|double|bytes|string)$`)
)

// utf16MarkBytes are the two bytes of UTF-16's byte order mark.
const utf16MarkBytes = "\xFF\xFE"

// HeadSize is how many bytes of a file [Of] looks at. It is enough for the largest schema.
const HeadSize = 1 << 20

// Of returns the kind of the file that starts with head. A file of JSON is recognised only if head holds all of the
// file, or if the first line is a whole JSON value, as in JSON Lines.
func Of(head []byte) Kind {
	head = head[:min(len(head), HeadSize)]
	for _, magic := range magicNumbers {
		if bytes.HasPrefix(head, []byte(magic.prefix)) {
			return magic.kind
		}
	}
	text, err := jsontext.ToUTF8(head)
	switch {
	case err != nil && jsonStart.Match(bytes.TrimLeft(head, utf16MarkBytes+"\x00")):
		return Unknown // JSON in damaged UTF-16, which the parser explains better
	case protobufStart.Match(text):
		return protobuf
	case idlStart.Match(text):
		return IDL
	case tableStart.Match(text):
		return table
	case jsonStart.Match(text):
		return ofJSONText(text)
	case hasControlBytes(head), !utf8.Valid(text):
		return binary
	}
	return Unknown
}

// hasControlBytes reports whether head has bytes that no text has. UTF-16 is full of zeros, so a file that starts
// like its byte order mark does not count.
func hasControlBytes(head []byte) bool {
	return controlByte.Match(head) && !bytes.ContainsAny(head[:1], utf16MarkBytes)
}

// ofJSONText returns the kind of a text that starts like JSON.
func ofJSONText(text []byte) Kind {
	if doc, err := jsontext.ParseCommented(text); err == nil {
		return OfJSON(doc)
	}
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	doc, err := jsontext.Parse(firstLine)
	if err != nil {
		return Unknown
	}
	kind := OfJSON(doc)
	if kind == Schema {
		return Unknown // Schemas do not come as JSON Lines, so the text after this one is a mistake.
	}
	return kind
}

// OfJSON returns the kind of a file that holds doc, or of JSON Lines that start with doc.
// An array has the kind of its first element.
func OfJSON(doc jsontext.Value) Kind {
	switch doc.Kind() {
	case jsontext.Object:
		return ofObject(doc)
	case jsontext.Array:
		for first := range doc.Items() {
			return OfJSON(first)
		}
	}
	return Unknown
}

// ofObject recognises a JSON object by its keys.
func ofObject(object jsontext.Value) Kind {
	has := func(key string) bool { return object.Get(key).Kind() != jsontext.Absent }
	typeName := string(object.Get("type").Text())
	switch {
	case has("name") && (has("fields") || has("symbols")),
		has("name") && has("size") && typeName == "fixed",
		has("protocol") && (has("types") || has("messages")):
		return Schema
	case has("statestored_export"):
		return Export
	case has("$schema"), has("properties") && typeName == "object":
		return jsonSchema
	case has("topic") && (has("value") || has("data_ref") || has("op")):
		return Entries
	case avroTypeName.MatchString(typeName), has("fields"):
		return Unknown // perhaps a schema with a mistake
	}
	return Values
}
