package wire

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/statestore"
)

// Header names, in net/http's canonical spelling so that they can index an http.Header.
const (
	etagHeader           = "Etag"
	typeHeader           = "Avro-Type"
	versionHeader        = "Avro-Version"
	expiresHeader        = "Envelope-Expires-At"
	storedAtHeader       = "Envelope-Stored-At"
	writtenByHeader      = "Envelope-Written-By"
	ttlHeader            = "Envelope-Ttl"
	attributesHeader     = "Envelope-Attributes"
	causationHeader      = "Envelope-Causation"
	idempotencyKeyHeader = "Idempotency-Key"
	ifMatchHeader        = "If-Match"
	ifNoneMatchHeader    = "If-None-Match"
)

// proxyHeaderRoom is the 4 KiB of an answer's headers that nginx takes by default, less room for the
// status line and for the headers that are set last, such as Content-Type.
const proxyHeaderRoom = 4<<10 - 256

func formatETag(revision int64) string { return `"` + strconv.FormatInt(revision, 10) + `"` }

// parseETag returns the revision in an ETag. It also takes a tag that a proxy has
// weakened (W/"7") or that a shell has unquoted (7).
func parseETag(tag string) (int64, error) {
	tag = strings.TrimSpace(tag)
	tag = strings.TrimPrefix(tag, "W/")
	tag = strings.Trim(tag, `"`)
	return strconv.ParseInt(tag, 10, 64)
}

// WriteRevision sets the ETag to a revision. It does nothing for the revision 0.
func WriteRevision(h http.Header, revision int64) {
	if revision > 0 {
		h[etagHeader] = []string{formatETag(revision)}
	}
}

// WriteEntryHeader sets the headers of the answer to a GET of one value: the
// envelope's fields, the revision, the type, the version, the times and the writer.
//
// If the body is in a format that has the whole envelope, the headers are only a copy. Headers that are too
// large for a proxy then go without the attributes, and if need be without the causation.
func WriteEntryHeader(h http.Header, e *statestore.Entry, body Format) {
	e.Envelope.WriteHeader(h)
	WriteRevision(h, e.Revision)
	h[typeHeader] = []string{e.Type}
	h[versionHeader] = []string{e.Version.String()}
	h[storedAtHeader] = []string{strconv.FormatInt(e.StoredAt.UnixMilli(), 10)}
	if e.WrittenBy != "" {
		h[writtenByHeader] = []string{e.WrittenBy}
	}
	if !e.ExpiresAt.IsZero() {
		h[expiresHeader] = []string{strconv.FormatInt(e.ExpiresAt.UnixMilli(), 10)}
	}
	if body != Envelope && body != Entry {
		return
	}
	for _, name := range []string{attributesHeader, causationHeader} {
		if h[name] != nil && headerSize(h) > proxyHeaderRoom {
			delete(h, name)
		}
	}
}

// headerSize returns the bytes that headers take in HTTP/1.1.
func headerSize(h http.Header) (size int) {
	for name, values := range h {
		for _, value := range values {
			size += len(name) + len(": ") + len(value) + len("\r\n")
		}
	}
	return size
}

// NotModified reports whether the If-None-Match of a GET is * or names the
// revision. A tag that is not a revision matches nothing.
func NotModified(h http.Header, revision int64) bool {
	for _, list := range h[ifNoneMatchHeader] {
		for tag := range strings.SplitSeq(list, ",") {
			if tag == "*" {
				return true
			}
			if tagged, err := parseETag(tag); err == nil && tagged == revision {
				return true
			}
		}
	}
	return false
}

// WriteDeprecation sets the headers Deprecation (RFC 9745) and Sunset (RFC 8594).
// It does nothing if deprecatedAt is zero.
func WriteDeprecation(h http.Header, deprecatedAt, sunsetAt time.Time) {
	if !deprecatedAt.IsZero() {
		h.Set("Deprecation", "@"+strconv.FormatInt(deprecatedAt.Unix(), 10))
		h.Set("Sunset", sunsetAt.UTC().Format(http.TimeFormat))
	}
}

// WriteBearerToken sets the Authorization header. It does nothing if token is "".
func WriteBearerToken(h http.Header, token string) {
	if token != "" {
		h.Set("Authorization", "Bearer "+token)
	}
}

// BearerToken returns the token in the Authorization header, or "" if the header has another scheme.
func BearerToken(h http.Header) string {
	scheme, token, _ := strings.Cut(h.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// WriteHeader sets the headers that go with the problem's status, if it has any.
func (p Problem) WriteHeader(h http.Header) {
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		h.Set("WWW-Authenticate", `Bearer realm="statestored"`)
	}
}
