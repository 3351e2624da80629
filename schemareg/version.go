package schemareg

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/avroname"
	"github.com/statestored/statestored/internal/errcode"
)

// A Version is a major, from 1, and a minor, from 0. Its zero value is invalid.
// In JSON it is a string such as "1.2".
type Version struct{ Major, Minor int }

// ParseVersion reads text such as "1.2".
func ParseVersion(s string) (Version, error) {
	majorText, minorText, _ := strings.Cut(s, ".")
	major, _ := parseNumber(majorText)
	minor, ok := parseNumber(minorText)
	if !ok || major < 1 {
		return Version{}, errcode.InvalidRequest.Errorf("invalid version %s: write major.minor, such as 1.2", errcode.Quote(s))
	}
	return Version{major, minor}, nil
}

const maxNumber = 999_999_999

// parseNumber accepts only the plain spelling, so that each number has one.
func parseNumber(s string) (int, bool) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 0 || n > maxNumber || strconv.Itoa(n) != s {
		return 0, false
	}
	return n, true
}

func (v Version) String() string { return strconv.Itoa(v.Major) + "." + strconv.Itoa(v.Minor) }

// Compare orders versions by major, then minor.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor))
}

// MarshalText returns the same as String.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText parses text.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// SplitName splits a schema's name, such as fleet.Reading_v2, into its type and
// major. A name without them is ErrInvalidSchema.
func SplitName(name string) (typ string, major int, err error) {
	if name == "" {
		return "", 0, errcode.InvalidSchema.Errorf("invalid schema: only a record, enum or fixed has the <Type>_v<major> name that a version needs")
	}
	if i := strings.LastIndex(name, "_v"); i > 0 && avroname.Short(name[:i]) != "" {
		if major, _ := parseNumber(name[i+2:]); major > 0 {
			return name[:i], major, nil
		}
	}
	stem := avroname.Short(name)
	if i := strings.LastIndex(strings.ToLower(stem), "_v"); i > 0 && strings.Trim(stem[i+2:], "0123456789") == "" {
		stem = stem[:i]
	}
	return "", 0, errcode.InvalidSchema.Errorf("invalid schema: the name %s must end in _v and a major version from 1; call it %s",
		errcode.Quote(name), errcode.Quote(stem+"_v1"))
}

func joinName(typ string, major int) string { return fmt.Sprintf("%s_v%d", typ, major) }
