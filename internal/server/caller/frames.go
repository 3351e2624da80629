package caller

import (
	"context"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/schemareg"
)

// FrameSchema is [statestore.Store.SchemaByID]. It needs [FetchSchemas].
func (c *Caller) FrameSchema(ctx context.Context, id int) (*schemareg.Schema, error) {
	store, err := c.forReading(ctx, FetchSchemas)
	if err != nil {
		return nil, err
	}
	return store.SchemaByID(ctx, id)
}

// FrameID is [statestore.Store.SchemaID]. It needs [FetchSchemas].
func (c *Caller) FrameID(ctx context.Context, fp fingerprint.Fingerprint) (int, error) {
	store, err := c.forReading(ctx, FetchSchemas)
	if err != nil {
		return 0, err
	}
	return store.SchemaID(ctx, fp)
}
