package httpapi

import (
	"cmp"
	_ "embed"
	"net/http"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/console"
)

//go:embed openapi.yaml
var openAPI []byte

// openAPIFile serves GET /openapi.yaml.
func openAPIFile(r *request) error {
	r.send(http.StatusOK, "application/yaml", openAPI)
	return nil
}

// consoleFile serves the web console: its page at /, and its other files below /console/.
func consoleFile(r *request) error {
	name := cmp.Or(r.param("file"), "index.html")
	if folder := r.param("folder"); folder != "" {
		name = folder + "/" + name
	}
	content, mediaType, ok := console.File(name)
	if !ok {
		return errcode.RouteNotFound.Errorf("the console has no file %s", errcode.Quote(name))
	}
	header := r.w.Header()
	header.Set("Content-Security-Policy", console.Policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	r.send(http.StatusOK, mediaType, content)
	return nil
}
