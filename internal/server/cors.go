package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rs/cors"
)

// preflightLifetime is how long a browser may remember that a page's request is allowed.
const preflightLifetime = 10 * time.Minute

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// parseOrigins returns the values of --cors-origin as a browser spells them in its Origin header.
func parseOrigins(texts []string) ([]string, error) {
	var origins []string
	for _, text := range texts {
		origin := strings.TrimSuffix(strings.ToLower(text), "/")
		u, err := url.Parse(origin)
		if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return nil, fmt.Errorf(
				"--cors-origin takes one origin with no path or wildcard, such as https://app.example.com, not %q", text)
		}
		origins = append(origins, strings.TrimSuffix(origin, ":"+defaultPorts[u.Scheme]))
	}
	return origins, nil
}

// allowOrigins lets the pages of some origins call a handler and read its answers. Cookies are not allowed,
// so a page has only the rights of the token that it sends.
func allowOrigins(origins []string, next http.Handler) http.Handler {
	if len(origins) == 0 {
		return next // The library would take an empty list to mean every origin.
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"*"},
		MaxAge:         int(preflightLifetime.Seconds()),
	}).Handler(next)
}
