package foreign

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// A schema is a registry's answer for an id, or for a version of a subject.
type schema struct {
	ID         int                  `json:"id"` // only in the answer for a version
	Text       string               `json:"schema"`
	Type       string               `json:"schemaType"` // may be "" for Avro
	References []subjects.Reference `json:"references"`
	// Only the presence of these matters.
	RuleSet  map[string]any `json:"ruleSet"`
	Metadata map[string]any `json:"metadata"`
}

// whyUnsupported says why statestored cannot take the schema, in words that follow its name. It is "" if it can.
func (s *schema) whyUnsupported() string {
	switch {
	case s.Type != "" && !strings.EqualFold(s.Type, "AVRO"):
		return fmt.Sprintf("has the schema type %s, and only Avro is supported", errcode.Quote(s.Type))
	case hasContent(s.RuleSet):
		return "has a rule set, and rule sets are not supported"
	}
	return ""
}

// hasContent reports whether a JSON object has a member that is not null or empty.
func hasContent(object map[string]any) bool {
	for _, member := range object {
		list, isList := member.([]any)
		inner, isObject := member.(map[string]any)
		isEmpty := member == nil || isList && len(list) == 0 || isObject && len(inner) == 0
		if !isEmpty {
			return true
		}
	}
	return false
}

func (c *Client) schemaAt(ctx context.Context, path string) (schema, error) {
	s, err := get[schema](ctx, c, path)
	if err == nil && s.Text == "" {
		err = c.badAnswer(path, "JSON that has no schema")
	}
	return s, err
}

func (c *Client) schemaByID(ctx context.Context, id int) (schema, error) {
	return c.schemaAt(ctx, fmt.Sprintf("/schemas/ids/%d", id))
}

// version returns a version of a subject, also if it is soft-deleted.
func (c *Client) version(ctx context.Context, subject string, number int) (schema, error) {
	return c.schemaAt(ctx, fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(subject), number))
}

// The limits of what one schema refers to, directly or not.
const (
	maxReferenced      = 1000
	maxReferencedBytes = 16 << 20
)

// A versionKey names a version of a subject.
type versionKey struct {
	subject string
	number  int
}

// referencedTexts returns the schemas that the references lead to, directly or not, the nearest first.
func (c *Client) referencedTexts(ctx context.Context, references []subjects.Reference) ([]string, error) {
	var texts []string
	size := 0
	seen := map[versionKey]bool{}
	for ; len(references) > 0; references = references[1:] {
		key := versionKey{references[0].Subject, references[0].Version}
		if seen[key] {
			continue
		}
		seen[key] = true
		referenced, err := c.version(ctx, key.subject, key.number)
		if err != nil {
			return nil, err
		}
		texts = append(texts, referenced.Text)
		size += len(referenced.Text)
		if len(texts) > maxReferenced || size > maxReferencedBytes {
			return nil, errcode.TooLarge.Errorf(
				"it refers to more than %d schemas or %d bytes", maxReferenced, maxReferencedBytes)
		}
		references = append(references, referenced.References...)
	}
	return texts, nil
}
