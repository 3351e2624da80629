package confluent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// Confluent's newer serializers can name a schema by a GUID in a Kafka header. A GUID here is not stored: it is
// 12 bytes of a hash of the schema, and then the id. The id finds the schema. The hash makes sure that another
// registry's GUID never finds a wrong one.

const (
	guidLength = 36
	guidIDAt   = guidLength - 8 // where the id begins
)

func guidOf(schema subjects.Schema) string {
	hash := sha256.Sum256([]byte(schema.Resolved))
	return fmt.Sprintf("%x-%x-%x-%x-%x%08x", hash[:4], hash[4:6], hash[6:8], hash[8:10], hash[10:12], schema.ID)
}

// idInGUID returns the id with which a GUID ends. ok is false for a text that cannot be one of ours.
func idInGUID(guid string) (id int, ok bool) {
	if len(guid) != guidLength {
		return 0, false
	}
	number, err := strconv.ParseUint(guid[guidIDAt:], 16, 31)
	return int(number), err == nil
}

// schemaOfGUID returns the schema with the GUID in the path.
func (r *request) schemaOfGUID() (subjects.Schema, error) {
	notFound := subjects.SchemaNotFound.Errorf(
		"no schema has the GUID %s; the GUIDs of other registries are not imported", errcode.Quote(r.guid))
	id, ok := idInGUID(r.guid)
	if !ok {
		return subjects.Schema{}, notFound
	}
	schema, err := r.caller.IdentifiedSchema(r.Context(), id)
	if errors.Is(err, errcode.SchemaNotFound) || (err == nil && guidOf(schema) != r.guid) {
		return subjects.Schema{}, notFound
	}
	return schema, err
}

func getSchemaByGUID(r *request) (any, error) {
	schema, err := r.schemaOfGUID()
	return r.describeSchema(schema), err
}

func listIDsOfGUID(r *request) (any, error) {
	type contextID struct {
		Context string `json:"context"`
		ID      int    `json:"id"`
	}
	schema, err := r.schemaOfGUID()
	return []contextID{{defaultContext, schema.ID}}, err
}
