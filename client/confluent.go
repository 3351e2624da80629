package client

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/framing"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// SchemaByID returns the schema that the id of a Confluent frame stands for; see
// [statestore.Store.SchemaByID]. It fetches each id once, however many goroutines ask, and
// keeps the schema. An id that was not found is asked for again the next time.
func (c *Client) SchemaByID(ctx context.Context, id int) (*schemareg.Schema, error) {
	if cached, ok := c.schemasByID.Load(id); ok {
		return cached.(*schemareg.Schema), nil
	}
	get := request{method: http.MethodGet, path: "/v1/schema-ids/" + strconv.Itoa(id)}
	fetched := c.schemaFetches.DoChan(get.path, func() (any, error) {
		// The fetch serves every caller that is waiting, so the first caller's context must not end it.
		schema, err := exchange(context.WithoutCancel(ctx), c, get, decodeSchema)
		if err == nil {
			c.schemasByID.Store(id, schema)
		}
		return schema, err
	})
	select {
	case result := <-fetched:
		return result.Val.(*schemareg.Schema), result.Err
	case <-ctx.Done():
		return nil, errcode.Unavailable.Errorf("fetching the schema with the id %d: %w", id, ctx.Err())
	}
}

// SchemaID returns the id that Confluent frames of a schema carry; see [statestore.Store.SchemaID].
// It asks the server each time. The id stays valid for ever, so keep it to frame many values.
func (c *Client) SchemaID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	if !fp.IsValid() {
		return 0, errcode.SchemaNotFound.Errorf("the fingerprint is missing")
	}
	get := request{method: http.MethodGet, path: "/v1/schemas/" + fp.String() + "/id"}
	return exchange(ctx, c, get, func(a answer) (int, error) {
		body, err := decodeJSON[wire.SchemaID](a)
		if err == nil && body.Fingerprint != fp {
			err = errors.New("it is not the id of that schema")
		}
		return body.ID, err
	})
}

// unframe replaces a put's Confluent frame with a fingerprint and a payload. The put can then travel
// as any other does: in a batch, in a transaction, and on the persistent connection.
func (c *Client) unframe(ctx context.Context, op *statestore.Op) error {
	if op.Confluent == nil || op.Action != statestore.Put {
		return nil
	}
	if err := op.Validate(); err != nil {
		return err
	}
	err := framing.Open(ctx, c, op.Confluent, &op.Envelope)
	op.Confluent = nil
	return err
}
