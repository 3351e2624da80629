package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// Migrate rewrites some stored values in another major. Call it again with the step's Next as the
// Cursor, until that is ""; see [statestore.Store.Migrate]. It needs the scope admin.
func (c *Client) Migrate(ctx context.Context, opts statestore.MigrateOptions) (statestore.MigrateStep, error) {
	body, err := jsontext.Marshal(wire.MigrateBody{Conversion: opts.Conversion})
	if err != nil {
		return statestore.MigrateStep{}, errcode.InvalidRequest.Errorf("invalid conversion: %w", err)
	}
	post := request{
		method: http.MethodPost,
		path:   typePath(opts.Type) + "/migrate",
		query: url.Values{
			"to":      countParam(opts.To),
			"match":   {opts.Match.String()},
			"limit":   countParam(opts.Limit),
			"cursor":  {opts.Cursor},
			"dry_run": {strconv.FormatBool(opts.DryRun)},
		},
		header:   contentType(wire.JSON),
		body:     body,
		readOnly: opts.DryRun,
	}
	step, err := exchange(ctx, c, post, decodeJSON[wire.MigrateStep])
	return step.Step(), err
}
