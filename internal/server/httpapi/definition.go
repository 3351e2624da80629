package httpapi

import (
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// maxDefinitionBody is the limit of a definition's JSON, in bytes.
const maxDefinitionBody = 1 << 20

// listDefinitions serves GET /v1/topics.
func listDefinitions(r *request) error {
	definitions, err := r.caller.Definitions(r.Context(), schemareg.DefinitionFilter{
		Producer: r.query.Get("producer"),
		Consumer: r.query.Get("consumer"),
		Type:     r.query.Get("type"),
		State:    schemareg.State(r.query.Get("state")),
	})
	return r.sendResult(wire.Definitions{Topics: definitions}, err)
}

// getDefinition serves GET /v1/topics/{name}.
func getDefinition(r *request) error {
	return r.sendResult(r.caller.Definition(r.Context(), r.param("name")))
}

// define serves PUT /v1/topics/{name}. The body may have the warnings of an earlier answer, so that
// the answer can be edited and put back.
func define(r *request) error {
	given, err := readJSON[schemareg.DefineReport](r, maxDefinitionBody)
	if err != nil {
		return err
	}
	if err := wire.Agree("name", &given.Name, r.param("name")); err != nil {
		return err
	}
	report, err := r.caller.Define(r.Context(), given.Definition)
	if err != nil {
		return err
	}
	return r.sendJSON(createdOrOK(report.Created), report)
}

// removeDefinition serves DELETE /v1/topics/{name}.
func removeDefinition(r *request) error {
	return r.sendNoContent(r.caller.RemoveDefinition(r.Context(), r.param("name")))
}

// setState serves PUT /v1/topics/{name}/state.
func setState(r *request) error {
	change, err := readJSON[schemareg.StateChange](r, maxSettingsBody)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.SetState(r.Context(), r.param("name"), change))
}

// resolveTopic serves GET /v1/resolve/{topic}.
func resolveTopic(r *request) error {
	topic, err := r.topic()
	if err != nil {
		return err
	}
	resolution, err := r.caller.Resolve(r.Context(), topic)
	wire.WriteDeprecation(r.w.Header(), resolution.Definition.DeprecatedAt, resolution.Definition.SunsetAt)
	return r.sendResult(resolution, err)
}

// syncFolder serves POST /v1/sync, whose body is a folder as a zip archive.
func syncFolder(r *request) error {
	dryRun, err := r.dryRun()
	if err != nil {
		return err
	}
	opts := schemareg.SyncOptions{Check: dryRun}
	if r.query.Has("type") || r.query.Has("definition") {
		opts.Only = &schemareg.Selection{Types: r.listParam("type"), Definitions: r.listParam("definition")}
	}
	archive, err := r.readBody("archive", folder.MaxSize)
	if err != nil {
		return err
	}
	files, err := folder.Unpack(archive)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Sync(r.Context(), files, opts))
}

// listProfiles serves GET /v1/envelope-profiles.
func listProfiles(r *request) error {
	profiles, err := r.caller.EnvelopeProfiles(r.Context())
	return r.sendResult(wire.Profiles{Profiles: profiles}, err)
}
