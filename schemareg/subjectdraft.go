package schemareg

import (
	"errors"
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// maxReferences is the most references that one schema may have.
const maxReferences = 1000

// A parsedDraft is a schema from one of Confluent's clients, with its references written out.
type parsedDraft struct {
	id     int           // the id that the client asks for, or 0
	text   string        // as a version would store it; equal texts are one schema
	schema *codec.Schema // nil if invalid is set
	// invalid says why a JSON document is not an Avro schema. Only an import goes on with such a draft.
	invalid error

	source     string // the text as it was sent, without white space; empty if there are no references
	references []storedReference
}

// parseDraft is readDraft for a schema that must be valid.
func (s *state) parseDraft(draft subjects.Draft, referable subjects.Filter) (parsedDraft, error) {
	parsed, err := s.readDraft(draft, referable)
	if err != nil {
		return parsedDraft{}, err
	}
	return parsed, parsed.invalid
}

// readDraft resolves a draft's references among the versions that a filter selects.
func (s *state) readDraft(draft subjects.Draft, referable subjects.Filter) (parsedDraft, error) {
	if len(draft.References) > maxReferences {
		return parsedDraft{}, subjects.InvalidSchema.Errorf(
			"invalid schema: it has %d references, and the limit is %d", len(draft.References), maxReferences)
	}
	var references []storedReference
	var referenced []string
	for _, ref := range draft.References {
		target, err := s.subjectVersion(ref.Subject, ref.Version, referable)
		if err != nil {
			return parsedDraft{}, subjects.InvalidSchema.Errorf(
				"invalid schema: the reference %s cannot be resolved: %v", errcode.Quote(ref.Name), err)
		}
		ref.Version = target.number
		references = append(references, storedReference{ref, target.id})
		referenced = append(referenced, s.entryOf(target).text)
	}
	parsed, err := readSchemaText(draft.Text, referenced)
	parsed.id = draft.ID
	parsed.references = references
	return parsed, err
}

// readSchemaText builds a schema that may use the named types which the referenced texts define.
func readSchemaText(text string, referenced []string) (parsedDraft, error) {
	doc, err := codec.ReadDocument([]byte(text))
	if err != nil {
		return parsedDraft{}, asInvalidSchema(err)
	}
	compact := string(doc.AppendSorted(nil))
	parsed := parsedDraft{text: compact}
	if len(referenced) > 0 {
		parsed.source = compact
	}
	definitions, err := definitionsIn(referenced)
	if err != nil {
		return parsedDraft{}, err
	}
	lookup := func(name string) (codec.Source, error) { return definitions[name], nil }
	parsed.schema, err = codec.Build(codec.Source{JSON: doc}, lookup)
	if err != nil {
		parsed.invalid = asInvalidSchema(err)
		return parsed, nil
	}
	parsed.text = string(parsed.schema.Root.Text(directives...))
	if len(parsed.text) > codec.MaxSchemaSize {
		return parsedDraft{}, errcode.TooLarge.Errorf(
			"with its references written out, the schema has %d bytes and the limit is %d",
			len(parsed.text), codec.MaxSchemaSize)
	}
	return parsed, nil
}

// definitionsIn returns the named types that some schemas define, by full name. A schema that is the type
// itself wins over one that only contains it.
func definitionsIn(texts []string) (map[string]codec.Source, error) {
	definitions := map[string]codec.Source{}
	var outermost []codec.Source
	totalSize := 0
	for _, text := range slices.Backward(texts) { // Backward, so that an earlier text overwrites a later one.
		totalSize += len(text)
		if totalSize > maxFileText {
			return nil, errcode.TooLarge.Errorf("the referenced schemas have more than %d bytes", maxFileText)
		}
		file, err := codec.ReadFile([]byte(text))
		if err != nil {
			continue // It defines no types. The parser reports any name that is then missing.
		}
		for name, source := range file.Defined {
			definitions[name] = source
		}
		outermost = append(outermost, file.Types...)
	}
	for _, source := range outermost {
		if name := source.Name(); name != "" {
			definitions[name] = source
		}
	}
	return definitions, nil
}

// asInvalidSchema gives Confluent's code to an error that says a schema is invalid.
func asInvalidSchema(err error) error {
	if errors.Is(err, ErrInvalidSchema) {
		return errcode.Tag(subjects.InvalidSchema, err)
	}
	return err
}
