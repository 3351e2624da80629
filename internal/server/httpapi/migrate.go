package httpapi

import (
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// maxMigrateBody is the limit of a migration's body, in bytes. It has room for the largest conversion.
const maxMigrateBody = 1 << 20

// migrate serves POST /v1/types/{type}/migrate.
func migrate(r *request) (err error) {
	opts := statestore.MigrateOptions{Type: r.param("type"), Cursor: r.query.Get("cursor")}
	opts.To, err = r.countParam("to")
	if err != nil {
		return err
	}
	opts.Match, err = r.pattern()
	if err != nil {
		return err
	}
	opts.Limit, err = r.countParam("limit")
	if err != nil {
		return err
	}
	opts.DryRun, err = r.dryRun()
	if err != nil {
		return err
	}
	if r.ContentLength != 0 {
		body, err := readJSON[wire.MigrateBody](r, maxMigrateBody)
		if err != nil {
			return err
		}
		opts.Conversion = body.Conversion
	}
	step, err := r.caller.Migrate(r.Context(), opts)
	return r.sendResult(wire.MigrateStepOf(step), err)
}
