package httpapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// parseQuery sets r.query. It refuses whatever a handler would ignore, because a mistyped ttl
// must not store a value for good. known are the parameters that the route takes.
func (r *request) parseQuery(known []string) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errcode.InvalidRequest.Errorf("invalid query: %w", err)
	}
	for name, values := range query {
		switch {
		case !slices.Contains(known, name):
			return errcode.InvalidRequest.Errorf("unknown query parameter %s; this route takes %s",
				errcode.Quote(name), cmp.Or(strings.Join(known, ", "), "none"))
		case len(values) > 1:
			return errcode.InvalidRequest.Errorf("the query parameter %s is repeated", name)
		case values[0] == "" && (name == "ttl" || name == "version"):
			// This comes from a shell variable that is not set, and would change what is stored.
			return errcode.InvalidRequest.Errorf("the query parameter %s is empty", name)
		}
	}
	r.query = query
	return nil
}

// boolParam returns a query parameter that is true or false. A name without a value is true.
func (r *request) boolParam(name string, ifAbsent bool) (bool, error) {
	if !r.query.Has(name) {
		return ifAbsent, nil
	}
	text := r.query.Get(name)
	if text == "" {
		return true, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errcode.InvalidRequest.Errorf("%s must be true or false, not %s", name, errcode.Quote(text))
	}
	return value, nil
}

// countParam returns a query parameter that is a whole number from 1, or 0 if it is absent.
func (r *request) countParam(name string) (int, error) {
	text := r.query.Get(name)
	if text == "" {
		return 0, nil
	}
	// Atoi returns 0 for what is not a number, and the largest int for a number beyond that.
	// The store refuses a number that is too large, and names its own limit.
	count, _ := strconv.Atoi(text)
	if count < 1 {
		return 0, errcode.InvalidRequest.Errorf("%s must be a whole number from 1, not %s", name, errcode.Quote(text))
	}
	return count, nil
}

// listParam returns the elements of a query parameter that has commas or spaces between them.
func (r *request) listParam(name string) []string {
	return strings.FieldsFunc(r.query.Get(name), func(c rune) bool { return c == ',' || c == ' ' })
}

// dryRun reads ?dry_run=, which is false if it is absent.
func (r *request) dryRun() (bool, error) { return r.boolParam("dry_run", false) }

// wait reads ?wait=, which is 0 if it is absent.
func (r *request) wait() (time.Duration, error) {
	text := r.query.Get("wait")
	if text == "" {
		return 0, nil
	}
	var wait schemareg.Duration
	if err := wait.UnmarshalText([]byte(text)); err != nil {
		return 0, fmt.Errorf("wait: %w", err)
	}
	return time.Duration(wait), nil
}

// pattern reads ?match= or ?under=. It returns the zero Pattern if the query has neither.
func (r *request) pattern() (topicpath.Pattern, error) {
	match := r.query.Get("match")
	under := r.query.Get("under")
	switch {
	case match != "" && under != "":
		return topicpath.Pattern{}, errcode.InvalidRequest.Errorf("give match or under, not both")
	case match != "":
		return topicpath.ParsePattern(match)
	case under != "":
		return topicpath.Under(under)
	}
	return topicpath.Pattern{}, nil
}

// as reads the reader's schema from ?as=, or else from the header Accept-Majors. It is "" without either.
func (r *request) as() string { return wire.ReadAs(r.query, r.Header) }

// resolver returns the resolver for ?as=. If that is absent, the resolver leaves entries as they are.
func (r *request) resolver() (*statestore.Resolver, error) {
	return r.caller.Resolver(r.Context(), r.query.Get("as"))
}
