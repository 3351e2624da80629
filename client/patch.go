package client

import (
	"context"
	"net/http"

	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// Patch changes a part of a topic's value, atomically; see [statestore.Store.Patch]. It stamps the
// client's Producer as Apply does. Each patch is a request of its own.
func (c *Client) Patch(ctx context.Context, patch statestore.Patch) (statestore.Result, error) {
	// A patch travels as a put of JSON does, but for its method and its media type.
	op := statestore.Op{Envelope: patch.Envelope, JSON: patch.JSON, If: patch.If, Version: patch.Version}
	if op.JSON == nil {
		op.JSON = []byte{} // The server refuses it as text that is not JSON.
	}
	return c.stamper.runOne(ctx, op, func(ctx context.Context, stamped statestore.Op) (statestore.Result, error) {
		r, err := putRequest(http.MethodPatch, statePrefix, stamped)
		if err != nil {
			return statestore.Result{}, err
		}
		r.header.Set("Content-Type", wire.MergePatch.MediaType)
		if patch.DryRun {
			r.query.Set("dry_run", "true")
			r.readOnly = true
		}
		return exchange(ctx, c, r, decodeResult)
	})
}
