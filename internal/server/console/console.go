// Package console holds the web console: static files that use the HTTP API like any other client.
//
// The files in static are served as they are, with no build step. app.js lists the pages, and the folders are:
//
//	shell     what all pages share: the router, the API client, signing in, and helpers that build elements
//	styles    the shared style sheets
//	fleet     the overview, the live table, the tree and search
//	value     one value's page and its editor
//	registry  types, definitions, subscriptions and events
//
// The scripts carry their types in JSDoc comments. .ci/lint-js checks them.
package console

import (
	"embed"
	"path"
)

// Policy is the Content-Security-Policy to send with the console's files. It lets a page load only from its own
// server, and forbids turning text into markup or code, so a stored value cannot run as a script.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed static
var files embed.FS

// mediaTypes is used instead of package mime, because the operating system's table may have these types wrong.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// File returns the content and media type of one of the console's files, such as "index.html".
// If there is no file of that name, ok is false.
func File(name string) (content []byte, mediaType string, ok bool) {
	content, err := files.ReadFile("static/" + name)
	return content, mediaTypes[path.Ext(name)], err == nil
}
