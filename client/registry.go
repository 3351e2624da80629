package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// Schema returns the earliest version that has a fingerprint. It fetches each
// once, however many goroutines ask. One that is unknown is asked for again.
func (c *Client) Schema(ctx context.Context, fp fingerprint.Fingerprint) (*schemareg.Schema, error) {
	if schema := c.knownSchema(fp); schema != nil {
		return schema, nil
	}
	if !fp.IsValid() {
		return nil, errcode.SchemaNotFound.Errorf("the fingerprint is missing")
	}
	// The fetch belongs to all who wait, so the first one's context must not end it.
	fetch := c.fetches.DoChan(fp.String(), func() (any, error) { return nil, c.fetchSchema(context.WithoutCancel(ctx), fp) })
	select {
	case result := <-fetch:
		return c.knownSchema(fp), result.Err
	case <-ctx.Done():
		return nil, errcode.Unavailable.Errorf("fetching the schema %s: %w", fp, ctx.Err())
	}
}

func (c *Client) knownSchema(fp fingerprint.Fingerprint) *schemareg.Schema {
	known, _ := c.schemas.Load(fp)
	schema, _ := known.(*schemareg.Schema)
	return schema
}

func (c *Client) fetchSchema(ctx context.Context, fp fingerprint.Fingerprint) error {
	if c.knownSchema(fp) != nil { // another fetch has just ended
		return nil
	}
	schema, err := exchange(ctx, c, call{method: http.MethodGet, path: "/v1/schemas/" + fp.String()}, func(a answer) (*schemareg.Schema, error) {
		schema, err := readSchema(a)
		if err == nil && schema.Fingerprint() != fp {
			err = fmt.Errorf("it is the schema %s, not %s", schema.Fingerprint(), fp)
		}
		return schema, err
	})
	if err == nil {
		c.schemas.Store(fp, schema)
	}
	return err
}

func readSchema(a answer) (*schemareg.Schema, error) {
	schema := new(schemareg.Schema)
	return schema, schema.UnmarshalJSON(a.body)
}

// A Registry is the server's schemas. Its methods are those of [schemareg.Registry].
type Registry struct{ c *Client }

// Registry returns the server's schemas.
func (c *Client) Registry() *Registry { return &Registry{c} }

// Register publishes a schema's text, unless the same schema is already registered.
func (r *Registry) Register(ctx context.Context, text string) (schemareg.Registration, error) {
	return r.register(ctx, call{body: []byte(text)})
}

// Check answers as Register would, and stores nothing.
func (r *Registry) Check(ctx context.Context, text string) (schemareg.Registration, error) {
	return r.register(ctx, call{body: []byte(text), query: url.Values{"dry_run": {"true"}}, readOnly: true})
}

func (r *Registry) register(ctx context.Context, post call) (schemareg.Registration, error) {
	post.method, post.path, post.header = http.MethodPost, "/v1/schemas", contentType(wire.JSON)
	return exchange(ctx, r.c, post, func(a answer) (schemareg.Registration, error) {
		p, err := fromJSON[schemareg.Publication](a)
		return schemareg.Registration{Publication: p, New: a.status == http.StatusCreated}, err
	})
}

// Types returns every type, in order of name.
func (r *Registry) Types(ctx context.Context) ([]schemareg.Type, error) {
	all, err := exchange(ctx, r.c, call{method: http.MethodGet, path: "/v1/types"}, fromJSON[wire.Types])
	return all.Types, err
}

func typePath(name string) string { return "/v1/types/" + url.PathEscape(name) }

// Type returns a type by its full or short name.
func (r *Registry) Type(ctx context.Context, name string) (schemareg.Type, error) {
	return exchange(ctx, r.c, call{method: http.MethodGet, path: typePath(name)}, fromJSON[schemareg.Type])
}

// Version returns one version of a type: "1.2", "1" for that major's newest
// minor, or "latest".
func (r *Registry) Version(ctx context.Context, typ, selector string) (*schemareg.Schema, error) {
	return exchange(ctx, r.c, call{method: http.MethodGet, path: typePath(typ) + "/versions/" + url.PathEscape(selector)}, readSchema)
}

// Configure changes a type's settings.
func (r *Registry) Configure(ctx context.Context, name string, config schemareg.Config) (schemareg.Type, error) {
	body, err := json.Marshal(config)
	if err != nil {
		return schemareg.Type{}, err
	}
	put := call{method: http.MethodPut, path: typePath(name) + "/config", header: contentType(wire.JSON), body: body}
	return exchange(ctx, r.c, put, fromJSON[schemareg.Type])
}
