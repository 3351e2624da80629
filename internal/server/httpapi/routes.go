package httpapi

import (
	"net/http"
	"slices"

	"github.com/statestored/statestored/internal/server/caller"
)

// A route is one method on one path. Every route is also in openapi.yaml, and has a probe in
// access_test.go. The tests fail if either is missing.
type route struct {
	method, path string
	handle       func(*request) error
	params       []string // the query parameters that the route takes

	// A route is public, or it needs a permission. The caller's methods check permissions
	// anyway; naming one here refuses a request before its body is read.
	public bool
	needs  permissionFunc

	// writesManyTopics refuses the headers that can guard only one topic.
	writesManyTopics bool
	// carriesValues makes an unknown schema or type a fault of the body (422), not of the URL (404).
	carriesValues bool
	// servesEvents marks a route that a browser's EventSource can follow.
	servesEvents bool
}

// A permissionFunc returns the permission that a request needs. It may look at the path and the query.
type permissionFunc func(*request) caller.Permission

// always returns a permissionFunc for a route whose requests all need the same permission.
func always(permission caller.Permission) permissionFunc {
	return func(*request) caller.Permission { return permission }
}

// changeOrDryRun is the permissionFunc of a change of the registry that takes ?dry_run.
func changeOrDryRun(r *request) caller.Permission {
	dryRun, _ := r.dryRun() // An invalid value counts as false here, and the handler reports it.
	return caller.ProposeChange(dryRun)
}

// Short names, for the tables below.
const (
	get   = http.MethodGet
	put   = http.MethodPut
	post  = http.MethodPost
	del   = http.MethodDelete
	patch = http.MethodPatch
)

func routes() []route {
	return slices.Concat(serverRoutes(), valueRoutes(), schemaRoutes(), definitionRoutes(), subscriptionRoutes())
}

func serverRoutes() []route {
	return []route{
		{method: get, path: "/", handle: consoleFile, public: true},
		{method: get, path: "/console/{file}", handle: consoleFile, public: true},
		{method: get, path: "/console/{folder}/{file}", handle: consoleFile, public: true},
		{method: get, path: "/openapi.yaml", handle: openAPIFile, public: true},
		{method: get, path: "/healthz", handle: health, public: true},
		{method: get, path: "/readyz", handle: ready, public: true},
		{method: get, path: "/metrics", handle: scrapeMetrics, needs: always(caller.ReadMetrics)},
		{method: get, path: "/v1/whoami", handle: whoAmI, needs: always(caller.SeeOwnToken)},
		{method: get, path: "/v1/export", handle: export, needs: always(caller.ExportTenant)},
	}
}

func valueRoutes() []route {
	read := always(caller.ReadValues)
	write := always(caller.WriteValues)
	return []route{
		{method: get, path: "/v1/state/*", handle: getValue, needs: read,
			params: []string{"format", "as", "at"}},
		{method: get, path: "/v1/history/*", handle: getHistory, needs: read,
			params: []string{"since", "limit", "cursor", "as", "format"}},
		{method: put, path: "/v1/state/*", handle: putValue, needs: write,
			params: []string{"format", "version", "ttl", "keep_expiry"}, carriesValues: true},
		{method: patch, path: "/v1/state/*", handle: patchValue, needs: write,
			params: []string{"version", "ttl", "dry_run"}, carriesValues: true},
		{method: del, path: "/v1/state/*", handle: deleteValue, needs: write},
		{method: post, path: "/v1/validate/*", handle: validateValue, needs: write,
			params: []string{"format", "version", "ttl", "keep_expiry"}, carriesValues: true},

		{method: get, path: "/v1/state", handle: listValues, needs: read,
			params: []string{
				"match", "under", "where", "type", "fingerprint", "limit", "cursor", "values", "as", "format",
			}},
		{method: del, path: "/v1/state", handle: deleteValues, needs: write,
			params: []string{"match", "under", "where", "as", "dry_run"}, writesManyTopics: true},
		{method: get, path: "/v1/count", handle: countValues, needs: read,
			params: []string{"match", "under", "where", "type", "as", "cursor"}},
		{method: get, path: "/v1/tree", handle: getTree, needs: read,
			params: []string{"under", "limit", "cursor"}},
		{method: get, path: "/v1/refusals", handle: listRefusals, needs: read},
		{method: get, path: "/v1/watch", handle: watch, needs: read,
			params: []string{"match", "under", "where", "cursor", "as", "format"}, servesEvents: true},

		{method: post, path: "/v1/types/{type}/migrate", handle: migrate, needs: always(caller.MigrateValues),
			params: []string{"to", "match", "under", "limit", "cursor", "dry_run"}, writesManyTopics: true},

		{method: post, path: "/v1/batch/get", handle: batchGet, needs: read,
			params: []string{"format", "as"}},
		{method: post, path: "/v1/batch/put", handle: batchPut, needs: write,
			params: []string{"format"}, writesManyTopics: true, carriesValues: true},
		{method: post, path: "/v1/txn", handle: runTransaction, needs: write,
			params: []string{"format"}, writesManyTopics: true, carriesValues: true},
	}
}

func schemaRoutes() []route {
	const (
		major           = "/v1/types/{type}/majors/{major}"
		acknowledgement = major + "/acknowledgements/{consumer}"
		conversion      = "/v1/types/{type}/conversions/{from}/{to}"
	)
	read := always(caller.ReadRegistry)
	change := always(caller.ChangeRegistry)
	consumerInPath := func(r *request) caller.Permission { return caller.ActAsConsumer(r.param("consumer")) }
	return []route{
		{method: post, path: "/v1/schemas", handle: registerSchema, needs: always(caller.RegisterKnownSchemas),
			params: []string{"version", "dry_run"}},
		{method: get, path: "/v1/schemas/{hash}", handle: getSchema, needs: always(caller.FetchSchemas)},
		{method: get, path: "/v1/schemas/{hash}/id", handle: getSchemaID, needs: always(caller.FetchSchemas)},
		{method: get, path: "/v1/schema-ids/{id}", handle: getSchemaByID, needs: always(caller.FetchSchemas)},
		{method: post, path: "/v1/subjects/import", handle: importSubjects, needs: changeOrDryRun,
			params: []string{"dry_run"}},

		{method: get, path: "/v1/types", handle: listTypes, needs: read},
		{method: get, path: "/v1/types/{type}", handle: getType, needs: read},
		{method: get, path: "/v1/types/{type}/versions/{version}", handle: getVersion, needs: read},
		{method: get, path: "/v1/types/{type}/usage", handle: getUsage, needs: read},
		{method: get, path: "/v1/types/{type}/diff", handle: diffVersions, needs: read,
			params: []string{"from", "to"}},
		{method: put, path: "/v1/types/{type}/config", handle: configureType, needs: change},

		{method: put, path: major + "/status", handle: setStatus, needs: change},
		{method: put, path: acknowledgement, handle: acknowledge, needs: consumerInPath},
		{method: del, path: acknowledgement, handle: withdraw, needs: consumerInPath},

		{method: get, path: "/v1/types/{type}/conversions", handle: listConversions, needs: read},
		{method: get, path: conversion, handle: getConversion, needs: read},
		{method: put, path: conversion, handle: setConversion, needs: changeOrDryRun,
			params: []string{"dry_run"}},
		{method: del, path: conversion, handle: removeConversion, needs: change},
	}
}

func definitionRoutes() []route {
	read := always(caller.ReadRegistry)
	change := always(caller.ChangeRegistry)
	return []route{
		{method: get, path: "/v1/topics", handle: listDefinitions, needs: read,
			params: []string{"producer", "consumer", "type", "state"}},
		{method: get, path: "/v1/topics/{name}", handle: getDefinition, needs: read},
		{method: put, path: "/v1/topics/{name}", handle: define, needs: change},
		{method: del, path: "/v1/topics/{name}", handle: removeDefinition, needs: change},
		{method: put, path: "/v1/topics/{name}/state", handle: setState, needs: change},
		{method: get, path: "/v1/resolve/*", handle: resolveTopic, needs: read},

		{method: post, path: "/v1/sync", handle: syncFolder, needs: changeOrDryRun,
			params: []string{"dry_run", "type", "definition"}},
		{method: get, path: "/v1/events", handle: listEvents, needs: read,
			params: []string{"after", "limit", "wait", "format"}, servesEvents: true},
		{method: get, path: "/v1/envelope-profiles", handle: listProfiles, needs: read},
	}
}

func subscriptionRoutes() []route {
	const subscription = "/v1/subscriptions/{name}"
	see := always(caller.SeeSubscriptions)
	manage := always(caller.ManageSubscriptions)
	work := always(caller.WorkSubscriptions)
	return []route{
		{method: get, path: "/v1/subscriptions", handle: listSubscriptions, needs: see},
		{method: get, path: subscription, handle: getSubscription, needs: see},
		{method: put, path: subscription, handle: subscribe, needs: manage},
		{method: del, path: subscription, handle: unsubscribe, needs: manage},

		{method: post, path: subscription + "/receive", handle: receive, needs: work,
			params: []string{"max", "wait", "as", "format"}},
		{method: post, path: subscription + "/settle", handle: settle, needs: work},
		{method: post, path: subscription + "/republish", handle: republish, needs: work, carriesValues: true},

		{method: get, path: subscription + "/dead-letters", handle: listDeadLetters, needs: work,
			params: []string{"limit", "cursor", "format"}},
		{method: post, path: subscription + "/dead-letters/replay", handle: replayAllDeadLetters, needs: work},
		{method: del, path: subscription + "/dead-letters", handle: dropAllDeadLetters, needs: work},
		{method: post, path: subscription + "/dead-letters/{topic}/replay", handle: replayDeadLetter, needs: work},
		{method: del, path: subscription + "/dead-letters/{topic}", handle: dropDeadLetter, needs: work},
	}
}
