package httpapi

import "github.com/statestored/statestored/statestore"

// countValues serves GET /v1/count.
func countValues(r *request) error {
	pattern, err := r.pattern()
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Count(r.Context(), statestore.CountOptions{
		Match:  pattern,
		Type:   r.query.Get("type"),
		Where:  r.query.Get("where"),
		As:     r.query.Get("as"),
		Cursor: r.query.Get("cursor"),
		Paged:  true,
	}))
}
