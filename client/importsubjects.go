package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/statestored/statestored/schemareg"
)

// ImportSubjects copies another registry's subjects with their versions and ids; see
// [schemareg.Registry.ImportSubjects]. It needs the scope admin, or registry for a dry run.
func (r *Registry) ImportSubjects(
	ctx context.Context, foreign schemareg.ForeignSubjects,
) (schemareg.ForeignReport, error) {
	post := jsonRequest(http.MethodPost, "/v1/subjects/import", foreign)
	post.query = url.Values{"dry_run": {strconv.FormatBool(foreign.DryRun)}}
	post.readOnly = foreign.DryRun
	return exchange(ctx, r.client, post, decodeJSON[schemareg.ForeignReport])
}
