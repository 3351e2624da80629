package wire

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/statestored/statestored/statestore"
)

// ReadEntry reads the answer to a GET of one value in the format Envelope. [WriteEntryHeader] has set its headers.
func ReadEntry(h http.Header, body []byte) (e statestore.Entry, err error) {
	envelopeErr := e.Envelope.UnmarshalBinary(body)
	versionErr := e.Version.UnmarshalText([]byte(h.Get(versionHeader)))
	e.Type = h.Get(typeHeader)
	e.WrittenBy = h.Get(writtenByHeader)
	var revisionErr, storedErr, expiresErr error
	e.Revision, revisionErr = parseETag(h.Get(etagHeader))
	e.StoredAt, storedErr = parseMillis(h.Get(storedAtHeader))
	if expires := h.Get(expiresHeader); expires != "" {
		e.ExpiresAt, expiresErr = parseMillis(expires)
	}
	return e, errors.Join(envelopeErr, versionErr, revisionErr, storedErr, expiresErr)
}

func parseMillis(text string) (time.Time, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	return time.UnixMilli(millis).UTC(), err
}
