package client

import (
	"context"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// A Registry is a server's schemas and topic definitions. Each of its methods has the
// signature and the errors of the method of [schemareg.Registry] with the same name,
// except that an empty name is always [statestore.ErrInvalidRequest].
// To find a schema by its fingerprint, use [Client.Schema].
type Registry struct{ client *Client }

// Registry returns the server's registry. It makes no request.
func (c *Client) Registry() *Registry { return &Registry{client: c} }

const (
	typesPrefix       = "/v1/types/"
	definitionsPrefix = "/v1/topics/"
)

func typePath(name string) string { return typesPrefix + url.PathEscape(name) }

func majorPath(typ string, major int) string { return typePath(typ) + "/majors/" + strconv.Itoa(major) }

func definitionPath(name string) string { return definitionsPrefix + url.PathEscape(name) }

// Register adds a schema, given as its text, and returns its version and fingerprint.
// It is safe to repeat. Any token may register a schema that is already known; a new
// schema needs the scope admin.
func (r *Registry) Register(ctx context.Context, text string) (schemareg.Registration, error) {
	return r.RegisterWith(ctx, text, schemareg.RegisterOptions{})
}

// Check answers as Register would, and stores nothing.
func (r *Registry) Check(ctx context.Context, text string) (schemareg.Registration, error) {
	return r.RegisterWith(ctx, text, schemareg.RegisterOptions{Check: true})
}

// RegisterWith is Register with options, such as the version that the schema must get.
func (r *Registry) RegisterWith(
	ctx context.Context, text string, opts schemareg.RegisterOptions,
) (schemareg.Registration, error) {
	post := request{
		method:   http.MethodPost,
		path:     "/v1/schemas",
		query:    url.Values{"version": {opts.Version}},
		header:   contentType(wire.JSON),
		body:     []byte(text),
		readOnly: opts.Check,
	}
	if opts.Check {
		post.query.Set("dry_run", "true")
	}
	return exchange(ctx, r.client, post, func(a answer) (schemareg.Registration, error) {
		registration, err := decodeJSON[schemareg.Registration](a)
		registration.New = a.created()
		return registration, err
	})
}

// Types returns every type, in order of name.
func (r *Registry) Types(ctx context.Context) ([]schemareg.Type, error) {
	body, err := getJSON[wire.Types](ctx, r.client, "/v1/types", nil)
	return body.Types, err
}

// Type returns a type by its full or short name, or [schemareg.ErrTypeNotFound].
func (r *Registry) Type(ctx context.Context, name string) (schemareg.Type, error) {
	return getJSON[schemareg.Type](ctx, r.client, typePath(name), nil)
}

// Version returns one version of a type. The selector is a version such as "1.2", a
// major such as "1" for that major's newest minor, or "latest".
func (r *Registry) Version(ctx context.Context, typ, selector string) (*schemareg.Schema, error) {
	get := request{method: http.MethodGet, path: typePath(typ) + "/versions/" + url.PathEscape(selector)}
	return exchange(ctx, r.client, get, decodeSchema)
}

// Configure changes a type's settings, and returns the type as it then is.
func (r *Registry) Configure(ctx context.Context, name string, config schemareg.Config) (schemareg.Type, error) {
	put := jsonRequest(http.MethodPut, typePath(name)+"/config", config)
	return exchange(ctx, r.client, put, decodeJSON[schemareg.Type])
}

// Usage counts the stored values of each version of a type.
func (r *Registry) Usage(ctx context.Context, typ string) (schemareg.Usage, error) {
	return getJSON[schemareg.Usage](ctx, r.client, typePath(typ)+"/usage", nil)
}

func acknowledgementPath(typ string, major int, consumer string) string {
	return majorPath(typ, major) + "/acknowledgements/" + url.PathEscape(consumer)
}

// Acknowledge records that a consumer can read a major, and returns the major as it then is.
func (r *Registry) Acknowledge(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error) {
	put := request{method: http.MethodPut, path: acknowledgementPath(typ, major, consumer)}
	return exchange(ctx, r.client, put, decodeJSON[schemareg.Major])
}

// Withdraw removes a consumer's acknowledgement of a major, and returns the major as it then is.
func (r *Registry) Withdraw(ctx context.Context, typ string, major int, consumer string) (schemareg.Major, error) {
	del := request{method: http.MethodDelete, path: acknowledgementPath(typ, major, consumer)}
	return exchange(ctx, r.client, del, decodeJSON[schemareg.Major])
}

// SetStatus retires or reactivates a major, and returns the major as it then is.
func (r *Registry) SetStatus(
	ctx context.Context, typ string, major int, change schemareg.StatusChange,
) (schemareg.Major, error) {
	put := jsonRequest(http.MethodPut, majorPath(typ, major)+"/status", change)
	return exchange(ctx, r.client, put, decodeJSON[schemareg.Major])
}

// Define adds a topic definition, or replaces the one with the same name, and reports
// which it did. It ignores DeprecatedAt and SunsetAt, which only SetState sets.
func (r *Registry) Define(
	ctx context.Context, def schemareg.Definition,
) (stored schemareg.Definition, created bool, err error) {
	report, err := r.DefineWithReport(ctx, def)
	return report.Definition, report.Created, err
}

// DefineWithReport is Define that also returns the server's warnings.
func (r *Registry) DefineWithReport(ctx context.Context, def schemareg.Definition) (schemareg.DefineReport, error) {
	def.DeprecatedAt = time.Time{}
	def.SunsetAt = time.Time{}
	put := jsonRequest(http.MethodPut, definitionPath(def.Name), def)
	return exchange(ctx, r.client, put, func(a answer) (schemareg.DefineReport, error) {
		report, err := decodeJSON[schemareg.DefineReport](a)
		report.Created = a.created()
		return report, err
	})
}

// Definition returns a topic definition by its name, or [schemareg.ErrDefinitionNotFound].
func (r *Registry) Definition(ctx context.Context, name string) (schemareg.Definition, error) {
	return getJSON[schemareg.Definition](ctx, r.client, definitionPath(name), nil)
}

// Definitions returns the topic definitions that pass a filter, in order of name. The
// zero filter passes them all.
func (r *Registry) Definitions(
	ctx context.Context, filter schemareg.DefinitionFilter,
) ([]schemareg.Definition, error) {
	body, err := getJSON[wire.Definitions](ctx, r.client, "/v1/topics", url.Values{
		"producer": {filter.Producer},
		"consumer": {filter.Consumer},
		"type":     {filter.Type},
		"state":    {string(filter.State)},
	})
	return body.Topics, err
}

// SetState moves a topic definition to its next state, and returns the definition as it then is.
func (r *Registry) SetState(
	ctx context.Context, name string, change schemareg.StateChange,
) (schemareg.Definition, error) {
	put := jsonRequest(http.MethodPut, definitionPath(name)+"/state", change)
	return exchange(ctx, r.client, put, decodeJSON[schemareg.Definition])
}

// RemoveDefinition removes a topic definition, which must be a draft or retired.
func (r *Registry) RemoveDefinition(ctx context.Context, name string) error {
	return r.client.do(ctx, request{method: http.MethodDelete, path: definitionPath(name)})
}

// Resolve finds the definition that governs a topic; see [schemareg.Registry.Resolve].
func (r *Registry) Resolve(ctx context.Context, topic topicpath.Topic) (schemareg.Resolution, error) {
	return getJSON[schemareg.Resolution](ctx, r.client, "/v1/resolve/"+url.PathEscape(topic.String()), nil)
}

// Sync uploads a folder of schemas and catalogues, which the server applies
// completely or not at all; see [schemareg.Registry.Sync].
func (r *Registry) Sync(ctx context.Context, fsys fs.FS, opts schemareg.SyncOptions) (schemareg.SyncReport, error) {
	archive, err := folder.Pack(fsys)
	if err != nil {
		return schemareg.SyncReport{}, err
	}
	query := url.Values{"dry_run": {strconv.FormatBool(opts.Check)}}
	if opts.Only != nil {
		types := strings.Join(opts.Only.Types, ",")
		definitions := strings.Join(opts.Only.Definitions, ",")
		if types == "" && definitions == "" { // Without these parameters, the server would sync everything.
			return schemareg.SyncReport{}, errcode.InvalidRequest.Errorf(
				"the selection names no type and no definition")
		}
		query.Set("type", types)
		query.Set("definition", definitions)
	}
	post := request{
		method:   http.MethodPost,
		path:     "/v1/sync",
		query:    query,
		header:   http.Header{"Content-Type": {"application/zip"}},
		body:     archive,
		readOnly: opts.Check,
	}
	return exchange(ctx, r.client, post, decodeJSON[schemareg.SyncReport])
}

// Events returns a page of the registry's history. If there is no event after
// opts.After yet, it waits up to opts.Wait for one.
func (r *Registry) Events(ctx context.Context, opts schemareg.EventOptions) (schemareg.EventPage, error) {
	get := request{
		method: http.MethodGet,
		path:   "/v1/events",
		query: url.Values{
			"after": {strconv.FormatInt(opts.After, 10)},
			"limit": countParam(opts.Limit),
			"wait":  {opts.Wait.String()},
		},
		wait: opts.Wait,
	}
	return exchange(ctx, r.client, get, decodeJSON[schemareg.EventPage])
}

// EnvelopeProfiles describes each encoding in which an envelope can travel, for
// authors of clients in other languages.
func (r *Registry) EnvelopeProfiles(ctx context.Context) ([]schemareg.EnvelopeProfile, error) {
	body, err := getJSON[wire.Profiles](ctx, r.client, "/v1/envelope-profiles", nil)
	return body.Profiles, err
}
