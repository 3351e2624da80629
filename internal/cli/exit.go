package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/statestored/statestored/internal/errcode"
)

// Exit codes.
const (
	exitOK = iota
	exitFailure
	exitUsage
	exitDiffers // a check has found drift, or an incompatible schema
	exitNotFound
	exitConflict
	exitUnavailable
	exitUnknown
)

var errUsage = errors.New("the command line is not understood")

func usageErrorf(format string, args ...any) error {
	return errcode.Tag(errUsage, fmt.Errorf(format, args...))
}

func exitCodeOf(err error) int {
	switch code := errcode.Of(err); {
	case errors.Is(err, errUsage):
		return exitUsage
	case errors.Is(err, errDrift), code == errcode.IncompatibleSchema:
		return exitDiffers
	case code.Status == http.StatusNotFound:
		return exitNotFound
	case code.Status == http.StatusConflict, code == errcode.RevisionMismatch:
		return exitConflict
	case code == errcode.Unavailable, code == errcode.Overloaded:
		return exitUnavailable
	case code == errcode.OutcomeUnknown:
		return exitUnknown
	}
	return exitFailure
}

// hints say what to try next, after a server's error.
var hints = map[*errcode.Code]string{
	errcode.TopicNotFound:        "'statestored tree' and 'statestored list' show what there is.",
	errcode.TypeNotFound:         "'statestored schema list' shows the types, and 'statestored schema add' registers one.",
	errcode.SchemaNotFound:       "'statestored schema list' shows the versions and their fingerprints.",
	errcode.DefinitionNotFound:   "'statestored topic list' shows the definitions.",
	errcode.SubscriptionNotFound: "'statestored subscription list' shows the subscriptions.",
	errcode.InvalidPayload:       "'statestored schema show' shows what a type holds.",
	errcode.MajorMismatch:        "--version names the major to write in.",
	errcode.Unavailable:          "Check that the server runs, and that --server or STATESTORED_SERVER names it.",
	errcode.OutcomeUnknown:       "Read it again to find out.",
}
