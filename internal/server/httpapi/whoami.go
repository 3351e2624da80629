package httpapi

// whoAmI serves GET /v1/whoami.
func whoAmI(r *request) error {
	return r.sendResult(r.caller.WhoAmI(r.Context()))
}
