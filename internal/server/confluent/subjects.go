package confluent

import (
	"errors"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/subjects"
)

// A versionBody is one version of a subject, as it is sent.
type versionBody struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	schemaBody
	Deleted bool `json:"deleted,omitempty"`
}

func (r *request) describeVersion(v subjects.Version) versionBody {
	return versionBody{Subject: v.Subject, Version: v.Number, schemaBody: r.describeSchema(v.Schema), Deleted: v.Deleted}
}

// subjectNames returns the subjects that the query's filter and prefix select.
func (r *request) subjectNames() ([]string, error) {
	names, err := r.caller.SubjectNames(r.Context(), r.filter)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, r.subjectPrefix) }), err
}

func listSubjects(r *request) (any, error) {
	names, err := r.subjectNames()
	return page(names, r.params), err
}

func listVersions(r *request) (any, error) {
	versions, err := r.caller.SubjectVersions(r.Context(), r.subject, r.filter)
	if errors.Is(err, subjects.SubjectNotFound) && r.filter == subjects.DeletedOnly {
		// A subject that has only live versions gives an empty list.
		_, err = r.caller.SubjectVersions(r.Context(), r.subject, subjects.Live)
	}
	var numbers []int
	for _, v := range versions {
		numbers = append(numbers, v.Number)
	}
	return page(numbers, r.params), err
}

func getVersion(r *request) (any, error) {
	v, err := r.caller.SubjectVersion(r.Context(), r.subject, r.version, r.filter)
	return r.describeVersion(v), err
}

func getVersionText(r *request) (any, error) {
	v, err := r.caller.SubjectVersion(r.Context(), r.subject, r.version, r.filter)
	return schemaText(r.describeSchema(v.Schema).Schema), err
}

func listReferrers(r *request) (any, error) {
	ids, err := r.caller.ReferencedBy(r.Context(), r.subject, r.version)
	return page(ids, r.params), err
}

func lookUp(r *request) (any, error) {
	draft, err := r.readDraft()
	if err != nil {
		return nil, err
	}
	v, err := r.caller.LookupInSubject(r.Context(), r.subject, draft, r.filter)
	return r.describeVersion(v), err
}

func register(r *request) (any, error) {
	draft, err := r.readDraft()
	if err != nil {
		return nil, err
	}
	v, err := r.caller.RegisterInSubject(r.Context(), r.subject, draft)
	return struct {
		ID      int    `json:"id"`
		GUID    string `json:"guid"`
		Version int    `json:"version"`
	}{v.ID, guidOf(v.Schema), v.Number}, err
}

func deleteSubject(r *request) (any, error) {
	return r.caller.DeleteSubject(r.Context(), r.subject, r.permanent)
}

func deleteVersion(r *request) (any, error) {
	return r.caller.DeleteSubjectVersion(r.Context(), r.subject, r.version, r.permanent)
}

func refuseMetadata(*request) (any, error) {
	return nil, subjects.NotPermitted.Errorf("metadata and tags of schemas are not supported")
}

func testAgainstVersion(r *request) (any, error) { return testCompatibility(r, r.version) }

func testAsRegistering(r *request) (any, error) { return testCompatibility(r, subjects.AsRegistering) }

func testCompatibility(r *request, version int) (any, error) {
	draft, err := r.readDraft()
	if err != nil {
		return nil, err
	}
	messages, err := r.caller.TestInSubject(r.Context(), r.subject, version, draft)
	if r.verbose && errors.Is(err, subjects.InvalidSchema) {
		// Confluent's registry then counts an invalid schema as an incompatible one.
		messages, err = []string{err.Error()}, nil
	}
	verdict := struct {
		IsCompatible bool     `json:"is_compatible"`
		Messages     []string `json:"messages,omitzero"`
	}{IsCompatible: len(messages) == 0}
	if r.verbose {
		verdict.Messages = append([]string{}, messages...)
	}
	return verdict, err
}
