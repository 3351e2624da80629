package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// The exit codes. Scripts rely on them, and docs/cli.md lists them.
const (
	exitOK             = 0
	exitFailure        = 1 // any failure that has no code below
	exitUsage          = 2
	exitCheckFailed    = 3 // a check has found drift, an incompatible schema or an invalid conversion
	exitNotFound       = 4
	exitConflict       = 5
	exitUnavailable    = 6
	exitOutcomeUnknown = 7 // the write may have been applied
)

var errUsage = errors.New("the command line is not understood")

// usageErrorf formats an error that ends the program with exitUsage.
func usageErrorf(format string, args ...any) error {
	return errcode.Tag(errUsage, fmt.Errorf(format, args...))
}

// exitCodeOf returns the exit code for the error that a command ended with.
func exitCodeOf(err error) int {
	code := errcode.Of(err)
	switch {
	case errors.Is(err, errUsage):
		return exitUsage
	case errors.Is(err, errDrift), code == errcode.IncompatibleSchema, code == errcode.InvalidConversion:
		return exitCheckFailed
	case code.Status == http.StatusNotFound:
		return exitNotFound
	case code.Status == http.StatusConflict, code == errcode.RevisionMismatch:
		return exitConflict
	case code == errcode.Unavailable, code == errcode.Overloaded:
		return exitUnavailable
	case code == errcode.OutcomeUnknown:
		return exitOutcomeUnknown
	}
	return exitFailure
}

// reportFailure prints an escaped message to standard error, and returns exitCode.
func reportFailure(cmd *cobra.Command, exitCode int, message string) int {
	cmd.PrintErrf("statestored: %s\n", message)
	if exitCode == exitUsage {
		cmd.PrintErrf("Try '%s --help'.\n", cmd.CommandPath())
	}
	return exitCode
}

// hints say what to try next, after a server's error.
var hints = map[*errcode.Code]string{
	errcode.TopicNotFound: "'statestored tree' and 'statestored list' show what there is.",
	errcode.TypeNotFound: "'statestored schema list' shows the types, " +
		"and 'statestored schema add' registers one.",
	errcode.SchemaNotFound:       "'statestored schema list' shows the versions and their fingerprints.",
	errcode.DefinitionNotFound:   "'statestored topic list' shows the definitions.",
	errcode.ConversionNotFound:   "'statestored conversion list' shows the conversions.",
	errcode.SubscriptionNotFound: "'statestored subscription list' shows the subscriptions.",
	errcode.InvalidPayload:       "'statestored schema show' shows what a type holds.",
	errcode.MajorMismatch:        "--version names the major to write in.",
	errcode.Unavailable:          "Check that the server runs, and that --server or STATESTORED_SERVER names it.",
	errcode.OutcomeUnknown:       "Read it again to find out.",
}

// errNeedsNoHint matches the error of a command that has said by itself what to try next.
var errNeedsNoHint = errors.New("needs no hint")

// withHint adds a line to err that says what to try next, if its code has a hint.
func withHint(err error) error {
	hint, ok := hints[errcode.Of(err)]
	if !ok || errors.Is(err, wire.ErrReportedByServer) || errors.Is(err, errNeedsNoHint) {
		return err
	}
	return fmt.Errorf("%w\n%s", err, hint)
}

// withProblems adds a line to an incompatible schema's error for each of its problems,
// if there are several. It returns any other error as it is.
func withProblems(err error) error {
	incompatible, ok := errors.AsType[*schemareg.IncompatibleError](err)
	if !ok || len(incompatible.Problems) <= 1 {
		return err
	}
	if strings.Contains(err.Error(), "\n") {
		return err // The error lists several files, and the problems are only those of the first.
	}
	var lines strings.Builder
	for _, p := range incompatible.Problems {
		line := fmt.Sprintf("%s (%s, against %s): %s; %s", p.Path, p.Direction, p.Against, p.Reason, p.Fix)
		lines.WriteString("\n  " + escape(line))
	}
	return fmt.Errorf("%w%s", err, lines.String())
}
