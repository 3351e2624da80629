// Package caller is the store as one client may use it. Front ends, such as the HTTP
// API, reach the store and the registry through this package alone.
//
// A server has one [Gateway], which all its front ends share. For each request, a
// front end gets a [Caller] from the gateway:
//
//	c := gateway.Begin(ctx, route, "PUT", path) // admits and counts the request
//	defer func() { c.End(status) }()
//	err := c.Authenticate(ctx, token, webRequest) // finds the tenant and the scopes
//	err = c.Require(ctx, caller.WriteValues)      // optional: refuses before the body is read
//	body, err := c.ReadBody(reader, length, w)    // charges the memory budget
//	result, err := c.Apply(ctx, op)               // checks the scope itself
//	problem := c.Problem(ctx, err, true)          // logs a failure, and hides a bug's text
//
// A protocol with long-lived connections keeps the token, and begins a Caller for each
// message. A token that expires or is revoked then stops working at the next message.
// Calls that wait, such as a watch, are methods of [Stream].
//
// Access is checked at two levels. Every method first asks for a [Permission], which
// allows or refuses the call as a whole. The store then asks the caller's [Grant] about
// each topic, pattern and subscription that the call touches.
//
// Nothing here returns the store or the registry. Calls that reach beyond one tenant's
// ordinary use are not offered at all: opening or listing tenants, exporting all of them,
// importing and verifying.
package caller
