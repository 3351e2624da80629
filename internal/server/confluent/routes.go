package confluent

import (
	"net/http"

	"github.com/statestored/statestored/internal/server/caller"
)

// A route is one method on one path. Every route has a probe in access_test.go, and a line in docs/confluent.md.
type route struct {
	method, path string
	// handle returns the body of the answer, whose status is always 200.
	handle func(*request) (any, error)
	// needs refuses a request before its body is read. The caller's methods may ask for more.
	needs caller.Permission
}

// Short names, for the table below.
const (
	get  = http.MethodGet
	put  = http.MethodPut
	post = http.MethodPost
	del  = http.MethodDelete
)

// The first segments of the paths in Confluent's API.
var (
	supportedRoots   = []string{"subjects", "schemas", "compatibility", "config", "mode", "contexts"}
	unsupportedRoots = []string{"associations", "exporters", "dek-registry"}
)

var routes = []route{
	{get, "/subjects", listSubjects, caller.ReadRegistry},
	{post, "/subjects/{subject}", lookUp, caller.FetchSchemas},
	{del, "/subjects/{subject}", deleteSubject, caller.ChangeRegistry},
	{get, "/subjects/{subject}/versions", listVersions, caller.FetchSchemas},
	{post, "/subjects/{subject}/versions", register, caller.RegisterKnownSchemas},
	{get, "/subjects/{subject}/versions/{version}", getVersion, caller.FetchSchemas},
	{del, "/subjects/{subject}/versions/{version}", deleteVersion, caller.ChangeRegistry},
	{get, "/subjects/{subject}/versions/{version}/schema", getVersionText, caller.FetchSchemas},
	{get, "/subjects/{subject}/versions/{version}/referencedby", listReferrers, caller.ReadRegistry},
	{get, "/subjects/{subject}/metadata", refuseMetadata, caller.FetchSchemas},
	{post, "/subjects/{subject}/versions/{version}/tags", refuseMetadata, caller.ChangeRegistry},

	{get, "/schemas", listSchemas, caller.ReadRegistry},
	{get, "/schemas/types", listSchemaTypes, caller.FetchSchemas},
	{get, "/schemas/ids/{id}", getSchema, caller.FetchSchemas},
	{get, "/schemas/ids/{id}/schema", getSchemaText, caller.FetchSchemas},
	{get, "/schemas/ids/{id}/subjects", listSubjectsOfID, caller.FetchSchemas},
	{get, "/schemas/ids/{id}/versions", listVersionsOfID, caller.FetchSchemas},
	{get, "/schemas/guids/{guid}", getSchemaByGUID, caller.FetchSchemas},
	{get, "/schemas/guids/{guid}/ids", listIDsOfGUID, caller.FetchSchemas},
	{get, "/contexts", listContexts, caller.FetchSchemas},

	{post, "/compatibility/subjects/{subject}/versions", testAsRegistering, caller.ReadRegistry},
	{post, "/compatibility/subjects/{subject}/versions/{version}", testAgainstVersion, caller.ReadRegistry},

	// Without a subject, these are about the global setting.
	{get, "/config", getLevel, caller.FetchSchemas},
	{put, "/config", setLevel, caller.FetchSchemas},
	{del, "/config", deleteLevel, caller.ChangeRegistry},
	{get, "/config/{subject}", getLevel, caller.FetchSchemas},
	{put, "/config/{subject}", setLevel, caller.FetchSchemas},
	{del, "/config/{subject}", deleteLevel, caller.ChangeRegistry},
	{get, "/mode", getMode, caller.FetchSchemas},
	{put, "/mode", setMode, caller.ChangeRegistry},
	{del, "/mode", deleteMode, caller.ChangeRegistry},
	{get, "/mode/{subject}", getMode, caller.FetchSchemas},
	{put, "/mode/{subject}", setMode, caller.ChangeRegistry},
	{del, "/mode/{subject}", deleteMode, caller.ChangeRegistry},
}
