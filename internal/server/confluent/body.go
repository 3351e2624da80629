package confluent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// The limits on bodies, in bytes. A schema travels as a JSON string, whose escapes make it longer.
const (
	maxSchemaBody   = 4 * codec.MaxSchemaSize
	maxSettingsBody = 64 << 10
)

// readDraft reads the body of a request that carries a schema.
func (r *request) readDraft() (subjects.Draft, error) {
	body, err := r.readBody(maxSchemaBody)
	if err != nil {
		return subjects.Draft{}, err
	}
	return parseDraft(body)
}

func parseDraft(body []byte) (subjects.Draft, error) {
	var sent struct {
		subjects.Draft
		SchemaType string `json:"schemaType"`
	}
	fields := []string{"schema", "schemaType", "references", "id", "version"}
	// Tools that copy a registry post back what they got, with these fields of an answer.
	ignored := []string{"subject", "guid", "ts"}
	if err := decodeBody(body, &sent, fields, ignored); err != nil {
		return subjects.Draft{}, err
	}
	if sent.SchemaType != "" && sent.SchemaType != avroType {
		return subjects.Draft{}, subjects.InvalidSchema.Errorf(
			"the schema type %s is not supported; this registry takes only %s", errcode.Quote(sent.SchemaType), avroType)
	}
	if sent.Text == "" {
		return subjects.Draft{}, subjects.InvalidSchema.Errorf(
			`the body has no schema; send {"schema": "…"}, with the schema's text as a JSON string`)
	}
	draft := sent.Draft
	for i, reference := range draft.References {
		subject, err := parseSubject(reference.Subject)
		if err != nil {
			return subjects.Draft{}, err
		}
		draft.References[i].Subject = subject
	}
	// Java's client writes -1 for "none".
	if draft.ID == -1 {
		draft.ID = 0
	}
	if draft.Version == -1 {
		draft.Version = 0
	}
	return draft, nil
}

// readSetting reads a body that has one string, such as {"mode": "IMPORT"}. The field may have any of the names.
func (r *request) readSetting(names ...string) (string, error) {
	body, err := r.readBody(maxSettingsBody)
	if err != nil {
		return "", err
	}
	return parseSetting(body, names...)
}

func parseSetting(body []byte, names ...string) (string, error) {
	var sent map[string]string
	if err := decodeBody(body, &sent, names, nil); err != nil {
		return "", err
	}
	for _, name := range names {
		if sent[name] != "" {
			return sent[name], nil
		}
	}
	return "", nil
}

// decodeBody decodes the given fields of a JSON object. Any other field must be among the ignored ones, or be
// empty: clients send "ruleSet": null, but a rule set that was dropped in silence would leave a client believing in it.
func decodeBody(body []byte, into any, fields, ignored []string) error {
	var members map[string]json.RawMessage
	if err := jsontext.Unmarshal(body, &members); err != nil {
		return errcode.InvalidRequest.Errorf("invalid body: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if slices.Contains(fields, name) {
			continue
		}
		if !slices.Contains(ignored, name) && !isEmpty(members[name]) {
			return unsupportedField(name, fields)
		}
		delete(members, name)
	}
	kept, err := jsontext.Marshal(members)
	if err != nil {
		return err
	}
	if err := jsontext.Unmarshal(kept, into); err != nil {
		return errcode.InvalidRequest.Errorf("invalid body: %w", err)
	}
	return nil
}

// isEmpty reports whether a JSON value says nothing: it is null, false, "" or [], or an object of only such values.
func isEmpty(text json.RawMessage) bool {
	var value any
	return json.Unmarshal(text, &value) == nil && isEmptyValue(value)
}

func isEmptyValue(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, member := range value {
			if !isEmptyValue(member) {
				return false
			}
		}
		return true
	}
	return value == nil || value == false || value == ""
}

func unsupportedField(name string, fields []string) error {
	switch name {
	case "ruleSet", "defaultRuleSet", "overrideRuleSet":
		return invalidRuleSet.errorf(
			"rule sets are not supported, so %s must be empty; a topic's definition can have rules", name)
	case "metadata", "defaultMetadata", "overrideMetadata":
		return subjects.NotPermitted.Errorf("metadata is not supported, so %s must be empty", name)
	}
	return subjects.NotPermitted.Errorf(
		"the field %s is not supported; this body takes only %v", errcode.Quote(name), fields)
}
