package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// maxSettingsBody is the limit of a JSON body that holds a setting or two, in bytes.
const maxSettingsBody = 4 << 10

// registerSchema serves POST /v1/schemas.
func registerSchema(r *request) error {
	dryRun, err := r.dryRun()
	if err != nil {
		return err
	}
	text, err := r.readBody("schema", codec.MaxSchemaSize)
	if err != nil {
		return err
	}
	opts := schemareg.RegisterOptions{Version: r.query.Get("version"), Check: dryRun}
	registration, err := r.caller.Register(r.Context(), string(text), opts)
	if err != nil {
		return err
	}
	if registration.New && !dryRun {
		location := "/v1/types/" + url.PathEscape(registration.Type) + "/versions/" + registration.Version.String()
		r.w.Header().Set("Location", location)
	}
	return r.sendJSON(createdOrOK(registration.New), registration)
}

// getSchema serves GET /v1/schemas/{hash}. A schema never changes, so clients may cache it.
func getSchema(r *request) error {
	header := r.w.Header()
	schema, err := r.caller.SchemaByHash(r.Context(), r.param("hash"))
	if err != nil {
		header.Set("Cache-Control", "no-store") // The schema may be registered at any moment.
		return err
	}
	header.Set("Cache-Control", "max-age=31536000, immutable")
	if r.api.gateway.NeedsToken() {
		header.Add("Vary", "Authorization") // Each tenant has its own schemas.
	}
	return r.sendJSON(http.StatusOK, schema)
}

// listTypes serves GET /v1/types.
func listTypes(r *request) error {
	types, err := r.caller.Types(r.Context())
	return r.sendResult(wire.Types{Types: types}, err)
}

// getType serves GET /v1/types/{type}.
func getType(r *request) error {
	return r.sendResult(r.caller.Type(r.Context(), r.param("type")))
}

// getVersion serves GET /v1/types/{type}/versions/{version}. The answer is one object with the
// fields of the schema and those of its publication.
func getVersion(r *request) error {
	schema, err := r.caller.Version(r.Context(), r.param("type"), r.param("version"))
	if err != nil {
		return err
	}
	typ, err := r.caller.Type(r.Context(), schema.Type())
	if err != nil {
		return err
	}
	index := slices.IndexFunc(typ.Versions, func(p schemareg.Publication) bool { return p.Version == schema.Version() })
	publication := typ.Versions[index] // A version is never removed.

	schemaJSON, err := schema.MarshalJSON()
	if err != nil {
		return err
	}
	publicationJSON, err := jsontext.Marshal(publicationFields{
		Compatibility:   publication.Compatibility,
		PublishedAt:     publication.PublishedAt,
		Status:          publication.Status,
		StatusChangedAt: publication.StatusChangedAt,
		WaitingFor:      publication.WaitingFor,
	})
	if err != nil {
		return err
	}
	r.send(http.StatusOK, wire.JSON.MediaType, append(joinObjects(schemaJSON, publicationJSON), '\n'))
	return nil
}

// publicationFields are the fields of a publication that a schema's own JSON lacks.
type publicationFields struct {
	Compatibility   schemareg.Compatibility `json:"compatibility"`
	PublishedAt     time.Time               `json:"published_at"`
	Status          schemareg.Status        `json:"status"`
	StatusChangedAt time.Time               `json:"status_changed_at"`
	WaitingFor      []string                `json:"waiting_for,omitempty"`
}

// joinObjects makes one JSON object of two that are not empty: {"a":1} and {"b":2} give {"a":1,"b":2}.
func joinObjects(first, second []byte) []byte {
	return slices.Concat(first[:len(first)-1], []byte(","), second[1:])
}

// configureType serves PUT /v1/types/{type}/config.
func configureType(r *request) error {
	config, err := readJSON[schemareg.Config](r, maxSettingsBody)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Configure(r.Context(), r.param("type"), config))
}

// diffVersions serves GET /v1/types/{type}/diff.
func diffVersions(r *request) error {
	if r.query.Get("from") == "" {
		return errcode.InvalidRequest.Errorf("from is missing; give the version to compare with, as in ?from=1.0")
	}
	from, err := r.caller.Version(r.Context(), r.param("type"), r.query.Get("from"))
	if err != nil {
		return fmt.Errorf("from: %w", err)
	}
	to, err := r.caller.Version(r.Context(), r.param("type"), cmp.Or(r.query.Get("to"), "latest"))
	if err != nil {
		return fmt.Errorf("to: %w", err)
	}
	diff := wire.Diff{From: from.Version(), To: to.Version(), Differences: from.Diff(to)}
	diff.Conversion, diff.ConversionNotes = from.DraftConversion(to)
	return r.sendJSON(http.StatusOK, diff)
}

// getUsage serves GET /v1/types/{type}/usage.
func getUsage(r *request) error {
	return r.sendResult(r.caller.Usage(r.Context(), r.param("type")))
}

// setStatus serves PUT /v1/types/{type}/majors/{major}/status.
func setStatus(r *request) error {
	major, err := r.majorParam("major")
	if err != nil {
		return err
	}
	change, err := readJSON[schemareg.StatusChange](r, maxSettingsBody)
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.SetStatus(r.Context(), r.param("type"), major, change))
}

// acknowledge serves PUT /v1/types/{type}/majors/{major}/acknowledgements/{consumer}.
func acknowledge(r *request) error {
	major, err := r.majorParam("major")
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Acknowledge(r.Context(), r.param("type"), major, r.param("consumer")))
}

// withdraw serves DELETE /v1/types/{type}/majors/{major}/acknowledgements/{consumer}.
func withdraw(r *request) error {
	major, err := r.majorParam("major")
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Withdraw(r.Context(), r.param("type"), major, r.param("consumer")))
}

// majorParam returns a part of the path that is a major.
func (r *request) majorParam(name string) (int, error) {
	text := r.param(name)
	major, err := strconv.Atoi(text)
	if err != nil {
		return 0, errcode.InvalidRequest.Errorf("a major is a whole number such as 2, not %s", errcode.Quote(text))
	}
	return major, nil
}
