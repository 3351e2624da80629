package confluent

import (
	"errors"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/subjects"
)

const (
	avroType       = "AVRO"
	defaultContext = "."
	// maxListedText is how many bytes the schemas in one answer may have together.
	maxListedText = 16 << 20
)

// A schemaBody is a schema as it is sent. It has no schemaType, which stands for Avro.
type schemaBody struct {
	ID         int                  `json:"id"`
	GUID       string               `json:"guid"`
	Schema     string               `json:"schema"`
	References []subjects.Reference `json:"references,omitempty"`
}

func (r *request) describeSchema(schema subjects.Schema) schemaBody {
	body := schemaBody{ID: schema.ID, GUID: guidOf(schema), Schema: schema.Text, References: schema.References}
	if r.resolved {
		body.Schema = schema.Resolved
		body.References = nil
	}
	return body
}

func getSchema(r *request) (any, error) {
	schema, err := r.caller.IdentifiedSchema(r.Context(), r.id)
	return r.describeSchema(schema), err
}

func getSchemaText(r *request) (any, error) {
	schema, err := r.caller.IdentifiedSchema(r.Context(), r.id)
	return schemaText(r.describeSchema(schema).Schema), err
}

func listSubjectsOfID(r *request) (any, error) {
	uses, err := r.caller.UsesOfID(r.Context(), r.id, r.filter)
	var names []string
	for _, v := range uses {
		names = append(names, v.Subject)
	}
	slices.Sort(names)
	return page(slices.Compact(names), r.params), err
}

func listVersionsOfID(r *request) (any, error) {
	type subjectVersion struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	}
	uses, err := r.caller.UsesOfID(r.Context(), r.id, r.filter)
	var versions []subjectVersion
	for _, v := range uses {
		versions = append(versions, subjectVersion{v.Subject, v.Number})
	}
	return page(versions, r.params), err
}

// listSchemas lists the versions of all subjects, with their texts.
func listSchemas(r *request) (any, error) {
	versions, err := r.selectedVersions()
	if err != nil {
		return nil, err
	}
	bodies := []versionBody{}
	size := 0
	for _, v := range page(versions, r.params) {
		size += len(v.Resolved)
		if size > maxListedText {
			return nil, errcode.InvalidRequest.Errorf(
				"these schemas have more than %d bytes together; ask for fewer, with offset and limit", maxListedText)
		}
		bodies = append(bodies, r.describeVersion(v))
	}
	return bodies, caller.ReserveToEncode(r.Context(), &r.caller, size)
}

// selectedVersions returns the versions that the query selects, at least up to the end of its page.
func (r *request) selectedVersions() ([]subjects.Version, error) {
	names, err := r.subjectNames()
	if err != nil {
		return nil, err
	}
	var selected []subjects.Version
	for _, name := range names {
		if r.limit > 0 && len(selected)-r.offset >= r.limit {
			break
		}
		versions, err := r.caller.SubjectVersions(r.Context(), name, r.filter)
		if errors.Is(err, subjects.SubjectNotFound) {
			continue // It has just been deleted.
		}
		if err != nil {
			return nil, err
		}
		if r.latestOnly {
			versions = versions[len(versions)-1:]
		}
		selected = append(selected, versions...)
	}
	return selected, nil
}

func listSchemaTypes(*request) (any, error) { return []string{avroType}, nil }

func listContexts(r *request) (any, error) { return page([]string{defaultContext}, r.params), nil }
