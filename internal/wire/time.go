package wire

import (
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// ParseTime reads a time that a user gives, as in ?at= or --since. That is an RFC 3339 time,
// milliseconds since 1970, or a duration such as 90m or 7d for that long before now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	const maxMillis = 253402300799999 // the end of the year 9999. A revision is larger.
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && -maxMillis <= millis && millis <= maxMillis {
		return time.UnixMilli(millis).UTC(), nil
	}
	// In a URL's query, the + of an offset that was not escaped arrives as a space.
	for _, spelling := range []string{text, strings.ReplaceAll(text, " ", "+")} {
		if t, ok := codec.ParseTime(codec.Timestamp, spelling); ok {
			return t, nil
		}
	}
	var ago schemareg.Duration
	if ago.UnmarshalText([]byte(text)) == nil && ago >= 0 {
		return now.Add(-time.Duration(ago)), nil
	}
	return time.Time{}, errcode.InvalidRequest.Errorf(
		"%s is no time; give one like 2026-01-05T09:00:00Z, milliseconds since 1970, or how long ago, like 90m or 7d",
		errcode.Quote(text))
}

// FormatTime returns a time as [ParseTime] reads it, to the millisecond.
func FormatTime(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }
