package schemareg

import (
	"strings"

	"github.com/statestored/statestored/internal/errcode"
)

// These errors are for use with errors.Is. Each has the code of the same name in the HTTP API.
var (
	// ErrInvalidConversion is what a [ConversionError] matches.
	ErrInvalidConversion error = errcode.InvalidConversion
	// ErrConversionNotFound means that no conversion was set between two majors.
	ErrConversionNotFound error = errcode.ConversionNotFound
)

// A ConversionError lists every reason why a conversion was refused, or why a new minor would break one.
// It matches [ErrInvalidConversion].
type ConversionError struct {
	// Detail is the whole message. It has a line for each problem.
	Detail string
	// Problems has the problems that were found, up to 1,000.
	Problems []ConversionProblem
}

// Error returns Detail.
func (e *ConversionError) Error() string { return e.Detail }

// Unwrap returns [ErrInvalidConversion].
func (e *ConversionError) Unwrap() error { return ErrInvalidConversion }

// A ConversionProblem is one reason why a conversion could lose data, or could give a wrong value.
type ConversionProblem struct {
	// Kind is "unset_field", "unused_field", "unknown_field", "type_clash", "invalid_expression" or
	// "failed_example". Later releases may add kinds.
	Kind string `json:"kind"`
	// Path is a field such as location.floor, or an example such as examples[0]. It is empty for the type itself.
	Path string `json:"path"`
	// Detail says what is wrong, and what to do about it.
	Detail string `json:"detail"`
}

// failedExample is the only Kind that is not an expression.ProblemKind.
const failedExample = "failed_example"

const maxConversionProblems = 1000

// newConversionError returns an error whose message has the summary, a line for each problem, and any advice.
func newConversionError(summary string, problems []ConversionProblem, advice string) error {
	lines := []string{summary + ":"}
	for _, p := range problems {
		lines = append(lines, "  "+strings.TrimPrefix(p.Path+": "+p.Detail, ": "))
	}
	if advice != "" {
		lines = append(lines, advice)
	}
	return &ConversionError{Detail: strings.Join(lines, "\n"), Problems: problems}
}
