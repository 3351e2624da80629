package confluent

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// params are what a request's path and query say. Each route uses some of them.
//
// Other query parameters are ignored, as in Confluent's registry, because its own clients send some that it
// does not know. normalize is among them: schemas are always compared without regard to their layout.
type params struct {
	// From the path.
	subject string // subjects.Global if the path has none
	version int    // may be subjects.Latest
	id      int
	guid    string

	// From the query.
	filter        subjects.Filter
	subjectPrefix string
	offset, limit int  // a limit below 1 means none
	resolved      bool // write a schema's references out
	permanent     bool
	force         bool
	verbose       bool
	latestOnly    bool
	orGlobal      bool // answer with the global setting if the subject has none
}

// parseParams reads the named parts of a path, which still have their escapes, and the query.
func parseParams(path chi.RouteParams, rawQuery string) (params, error) {
	var p params
	for i, name := range path.Keys {
		if err := p.setFromPath(name, path.Values[i]); err != nil {
			return params{}, err
		}
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return params{}, errcode.InvalidRequest.Errorf("invalid query: %w", err)
	}
	if err := p.setFromQuery(query); err != nil {
		return params{}, err
	}
	return p, nil
}

func (p *params) setFromPath(name, escaped string) error {
	text, err := url.PathUnescape(escaped)
	if err != nil {
		return errcode.InvalidRequest.Errorf("invalid path: %w", err)
	}
	switch name {
	case "subject":
		p.subject, err = parseSubject(text)
	case "version":
		p.version, err = parseVersion(text)
	case "id":
		p.id, err = parseID(text)
	case "guid":
		p.guid = strings.ToLower(text)
	}
	return err
}

func (p *params) setFromQuery(query url.Values) (err error) {
	var deleted, deletedOnly, fetchMaxID bool
	flags := []struct {
		name string
		into *bool
	}{
		{"deleted", &deleted}, {"deletedOnly", &deletedOnly}, {"fetchMaxId", &fetchMaxID},
		{"permanent", &p.permanent}, {"force", &p.force}, {"verbose", &p.verbose},
		{"latestOnly", &p.latestOnly}, {"defaultToGlobal", &p.orGlobal},
	}
	for _, flag := range flags {
		if *flag.into, err = parseFlag(query, flag.name); err != nil {
			return err
		}
	}
	switch {
	case deletedOnly:
		p.filter = subjects.DeletedOnly
	case deleted:
		p.filter = subjects.LiveAndDeleted
	}
	if fetchMaxID {
		return subjects.NotPermitted.Errorf("fetchMaxId is not supported, because ids are hashes and have no order")
	}
	p.resolved = strings.EqualFold(query.Get("format"), "resolved") // The other formats are for Protobuf.

	if p.offset, err = parseNumber(query, "offset"); err != nil {
		return err
	}
	if p.offset < 0 {
		return errcode.InvalidRequest.Errorf("offset cannot be negative")
	}
	if p.limit, err = parseNumber(query, "limit"); err != nil {
		return err
	}

	// Beside an id, the parameter subject only chooses the context in which to look.
	if _, err := parseSubject(query.Get("subject")); err != nil {
		return err
	}
	const everyContext = ":*:"
	p.subjectPrefix, err = parseSubject(strings.TrimPrefix(query.Get("subjectPrefix"), everyContext))
	return err
}

// parseSubject reads a subject. Confluent writes one in a context as :.context:subject, and the default context
// is the only one here.
func parseSubject(text string) (string, error) {
	subject := strings.TrimPrefix(text, ":"+defaultContext+":")
	if strings.HasPrefix(subject, ":.") || strings.HasPrefix(subject, ":*:") {
		return "", errContexts
	}
	return subject, nil
}

func parseVersion(text string) (int, error) {
	if text == "-1" || strings.EqualFold(text, "latest") {
		return subjects.Latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 {
		return 0, subjects.InvalidVersion.Errorf(
			"invalid version %s: use a number from 1 to 2147483647, or latest", errcode.Quote(text))
	}
	return int(number), nil
}

func parseID(text string) (int, error) {
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, subjects.SchemaNotFound.Errorf("%s is no id: an id is a number of 32 bits", errcode.Quote(text))
	}
	return int(id), nil
}

// parseFlag takes either case, because Python's client sends False.
func parseFlag(query url.Values, name string) (bool, error) {
	switch text := query.Get(name); strings.ToLower(text) {
	case "true":
		return true, nil
	case "false", "":
		return false, nil
	default:
		return false, errcode.InvalidRequest.Errorf("%s must be true or false, not %s", name, errcode.Quote(text))
	}
}

// parseNumber returns 0 for a parameter that is absent.
func parseNumber(query url.Values, name string) (int, error) {
	text := query.Get(name)
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errcode.InvalidRequest.Errorf("%s must be a number of 32 bits, not %s", name, errcode.Quote(text))
	}
	return int(number), nil
}

// page returns the items that offset and limit select. The result is never nil, so it is an array in JSON.
func page[T any](items []T, p params) []T {
	items = items[min(p.offset, len(items)):]
	if p.limit > 0 {
		items = items[:min(p.limit, len(items))]
	}
	return append([]T{}, items...)
}
