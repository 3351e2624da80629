package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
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
