package schemareg

import (
	"strconv"
	"strings"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

// A Duration is a time.Duration whose text may also be whole days, such as "90d".
type Duration time.Duration

const (
	day  = Duration(24 * time.Hour)
	year = 365 * day
)

func (d Duration) String() string {
	if d > 0 && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())
}

// MarshalText returns the same as String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText parses text.
func (d *Duration) UnmarshalText(text []byte) error {
	digits, inDays := strings.CutSuffix(string(text), "d")
	if days, ok := parseNumber(digits); inDays && ok && days <= int(200*year/day) {
		*d = Duration(days) * day
		return nil
	}
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return errcode.InvalidRequest.Errorf("%s is no duration; write one like 90s, 15m, 12h or 30d", errcode.Quote(text))
	}
	*d = Duration(parsed)
	return nil
}

// check lets 0 pass, which stands for a default.
func (d Duration) check(what string, longest Duration) error {
	if d < 0 || d > longest || time.Duration(d)%time.Millisecond != 0 {
		return errcode.InvalidRequest.Errorf("%s must be whole milliseconds from 1ms to %s, not %s", what, longest, d)
	}
	return nil
}
