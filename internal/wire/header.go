package wire

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
)

const (
	etagHeader    = "Etag"
	typeHeader    = "Avro-Type"
	versionHeader = "Avro-Version"
	expiresHeader = "Envelope-Expires-At"
	ifMatch       = "If-Match"
	ifNoneMatch   = "If-None-Match"
)

func etag(revision int64) string { return `"` + strconv.FormatInt(revision, 10) + `"` }

// parseETag also takes a tag that a proxy has weakened or a shell has unquoted.
func parseETag(tag string) (int64, error) {
	return strconv.ParseInt(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), 10, 64)
}

// WriteRevision sets the ETag, if there is a revision.
func WriteRevision(h http.Header, revision int64) {
	if revision > 0 {
		h[etagHeader] = []string{etag(revision)}
	}
}

// WriteEntryHeader sets the headers of a GET.
func WriteEntryHeader(h http.Header, e *statestore.Entry) {
	e.Envelope.WriteHeader(h)
	WriteRevision(h, e.Revision)
	h[typeHeader], h[versionHeader] = []string{e.Type}, []string{e.Version.String()}
	if !e.ExpiresAt.IsZero() {
		h[expiresHeader] = []string{strconv.FormatInt(e.ExpiresAt.UnixMilli(), 10)}
	}
}

// NotModified reports whether a GET's If-None-Match names the revision.
func NotModified(h http.Header, revision int64) bool {
	for _, list := range h[ifNoneMatch] {
		for tag := range strings.SplitSeq(list, ",") {
			if n, _ := parseETag(tag); n == revision || tag == "*" {
				return true
			}
		}
	}
	return false
}

// WriteCondition sets the header that makes a write conditional.
func WriteCondition(h http.Header, c statestore.Condition) {
	switch revision, byRevision := c.Revision(); {
	case c == statestore.IfAbsent():
		h.Set(ifNoneMatch, "*")
	case c == statestore.IfPresent():
		h.Set(ifMatch, "*")
	case byRevision:
		h.Set(ifMatch, etag(revision))
	}
}

// ReadCondition refuses what it cannot honour, rather than write unconditionally.
func ReadCondition(h http.Header) (statestore.Condition, error) {
	match, noneMatch := h[ifMatch], h[ifNoneMatch]
	switch {
	case len(match)+len(noneMatch) == 0:
		return statestore.Condition{}, nil
	case len(match)+len(noneMatch) > 1:
	case len(noneMatch) == 1 && noneMatch[0] == "*":
		return statestore.IfAbsent(), nil
	case len(match) == 1 && match[0] == "*":
		return statestore.IfPresent(), nil
	case len(match) == 1:
		if revision, err := parseETag(match[0]); err == nil {
			return statestore.IfRevision(revision), nil
		}
	}
	return statestore.Condition{}, errcode.InvalidRequest.Errorf(`a write takes one of If-Match: "<revision>", If-Match: * and If-None-Match: *`)
}

// WriteDeprecation sets the headers of RFC 9745 and RFC 8594, unless the times are zero.
func WriteDeprecation(h http.Header, deprecatedAt, sunsetAt time.Time) {
	if !deprecatedAt.IsZero() {
		h.Set("Deprecation", "@"+strconv.FormatInt(deprecatedAt.Unix(), 10))
		h.Set("Sunset", sunsetAt.UTC().Format(http.TimeFormat))
	}
}
