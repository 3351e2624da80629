package httpapi

import "github.com/statestored/statestored/internal/server/caller"

// listRefusals serves GET /v1/refusals.
func listRefusals(r *request) error {
	refusals, err := r.caller.Refusals(r.Context())
	return r.sendResult(map[string][]caller.Refusal{"refusals": refusals}, err)
}
