// Package damage has only tests. They damage stored bytes on each engine, and check that the
// damage stays with its topic for the library, the server and the client.
package damage
