package httpapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/jsontext"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

func (a *api) register(r *request) error {
	dryRun, err := r.flag("dry_run", false)
	if err != nil {
		return err
	}
	text, err := r.body("schema", codec.MaxSchemaSize)
	if err != nil {
		return err
	}
	register := a.store.Registry().Register
	if dryRun {
		register = a.store.Registry().Check
	}
	result, err := register(r.Context(), string(text))
	if err != nil {
		return err
	}
	if result.New && !dryRun {
		a.log.Info("schema registered", "type", result.Type, "version", result.Version, "fingerprint", result.Fingerprint)
		r.w.Header().Set("Location", "/v1/types/"+result.Type+"/versions/"+result.Version.String())
	}
	return r.sendJSON(createdOrOK(result.New), result)
}

func (a *api) schema(r *request) error {
	schema, err := a.store.Registry().SchemaByHash(r.Context(), r.param("hash"))
	if err != nil {
		r.w.Header().Set("Cache-Control", "no-store") // it may be registered any moment
		return err
	}
	r.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	return r.sendJSON(http.StatusOK, schema)
}

func (a *api) types(r *request) error {
	types, err := a.store.Registry().Types(r.Context())
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, wire.Types{Types: types})
}

func (a *api) oneType(r *request) error {
	t, err := a.store.Registry().Type(r.Context(), r.param("type"))
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, t)
}

// version answers with a schema's own fields and those of its publication.
func (a *api) version(r *request) error {
	schema, err := a.store.Registry().Version(r.Context(), r.param("type"), r.param("version"))
	if err != nil {
		return err
	}
	t, err := a.store.Registry().Type(r.Context(), schema.Type())
	if err != nil {
		return err
	}
	p := t.Versions[slices.IndexFunc(t.Versions, func(p schemareg.Publication) bool { return p.Version == schema.Version() })]
	first, err := schema.MarshalJSON()
	if err != nil {
		return err
	}
	second, err := jsontext.Marshal(struct {
		Compatibility schemareg.Compatibility `json:"compatibility"`
		Status        schemareg.Status        `json:"status"`
		PublishedAt   time.Time               `json:"published_at"`
	}{p.Compatibility, p.Status, p.PublishedAt})
	if err == nil {
		r.send(http.StatusOK, wire.JSON.MediaType, slices.Concat(first[:len(first)-1], []byte(","), second[1:], []byte("\n")))
	}
	return err
}

func (a *api) configure(r *request) error {
	var config schemareg.Config
	if err := r.readJSON(4<<10, &config); err != nil {
		return err
	}
	t, err := a.store.Registry().Configure(r.Context(), r.param("type"), config)
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, t)
}
