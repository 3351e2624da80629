// Package errcode is the one table of error codes. The public packages export
// these values as their sentinel errors, the server sends their names, and the
// client turns the names back into the same values.
package errcode

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Code is a kind of failure. A *Code is a sentinel error: make an error of that kind with [Code.Errorf], and test
// for it with errors.Is.
type Code struct {
	Name   string // the "code" of an HTTP error response, such as "topic_not_found"
	Status int    // the usual HTTP status
}

var byName = map[string]*Code{}

// define makes a code and lists it for Named.
func define(name string, status int) *Code {
	code := &Code{Name: name, Status: status}
	byName[name] = code
	return code
}

// The codes. Their names are part of the HTTP API, so they never change. docs/http.md says what each one means.
var (
	InvalidTopic         = define("invalid_topic", 400)
	InvalidRequest       = define("invalid_request", 400)
	InvalidExpression    = define("invalid_expression", 400)
	Unauthenticated      = define("unauthenticated", 401)
	Forbidden            = define("forbidden", 403)
	TopicNotFound        = define("topic_not_found", 404)
	SchemaNotFound       = define("schema_not_found", 404)
	TypeNotFound         = define("type_not_found", 404)
	DefinitionNotFound   = define("definition_not_found", 404)
	SubscriptionNotFound = define("subscription_not_found", 404)
	ConversionNotFound   = define("conversion_not_found", 404)
	HistoryNotKept       = define("history_not_kept", 404)
	RouteNotFound        = define("route_not_found", 404)
	MethodNotAllowed     = define("method_not_allowed", 405)
	IncompatibleSchema   = define("incompatible_schema", 409)
	VersionConflict      = define("version_conflict", 409)
	FingerprintCollision = define("fingerprint_collision", 409)
	TypeMismatch         = define("type_mismatch", 409)
	MajorMismatch        = define("major_mismatch", 409)
	IDReused             = define("id_reused", 409)
	StaleSequence        = define("stale_sequence", 409)
	NotActive            = define("not_active", 409)
	DefinitionConflict   = define("definition_conflict", 409)
	InUse                = define("in_use", 409)
	SubscriptionConflict = define("subscription_conflict", 409)
	InvalidReceipt       = define("invalid_receipt", 409)
	RevisionMismatch     = define("revision_mismatch", 412)
	TooLarge             = define("too_large", 413)
	UnsupportedFormat    = define("unsupported_format", 415)
	InvalidSchema        = define("invalid_schema", 422)
	InvalidPayload       = define("invalid_payload", 422)
	InvalidConversion    = define("invalid_conversion", 422)
	RuleViolated         = define("rule_violated", 422)
	Overloaded           = define("overloaded", 429)
	Internal             = define("internal", 500)
	Damaged              = define("damaged", 500)
	Unavailable          = define("unavailable", 503)
	OutcomeUnknown       = define("outcome_unknown", 504)
)

// Error returns the code's name as words, such as "topic not found".
func (c *Code) Error() string { return strings.ReplaceAll(c.Name, "_", " ") }

// Errorf is like fmt.Errorf, but the error also matches c in errors.Is. The code's name is not added to the message.
func (c *Code) Errorf(format string, args ...any) error {
	return Tag(c, fmt.Errorf(format, args...))
}

// Tag returns an error with the message of err, which matches both sentinel and err in errors.Is.
// Neither may be nil.
func Tag(sentinel, err error) error { return &tagged{sentinel, err} }

type tagged struct{ sentinel, err error }

func (t *tagged) Error() string   { return t.err.Error() }
func (t *tagged) Unwrap() []error { return []error{t.sentinel, t.err} }

// Of returns the code of err. If err wraps several, the outermost wins. If it has none, or is nil, Of returns
// [Internal].
func Of(err error) *Code {
	if c, ok := errors.AsType[*Code](err); ok {
		return c
	}
	return Internal
}

// Named returns the code with the given name. A newer server may send a name that this build does not know, and ok is
// then false.
func Named(name string) (code *Code, ok bool) {
	code, ok = byName[name]
	return code, ok
}

// Quote renders a user's text for an error message. It quotes the text as %q does, so that control characters cannot
// act on a terminal or forge a log line. Text beyond 120 bytes is replaced by an ellipsis.
func Quote[T string | []byte](text T) string {
	const maxLen = 120
	if len(text) <= maxLen {
		return fmt.Sprintf("%q", text)
	}
	// Step back to the start of a character. Invalid UTF-8 may have none nearby.
	end := maxLen
	for end > maxLen-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%q…", text[:end])
}

// Clip shortens text for an error message: text beyond 200 bytes is replaced by an ellipsis. It escapes nothing, so
// use it for text that is already known to be printable, such as a valid name. Use [Quote] for any other.
func Clip(text string) string {
	const maxLen = 200
	return ClipTo(text, maxLen)
}

// ClipTo is [Clip] with another limit, in bytes.
func ClipTo(text string, maxLen int) string {
	if len(text) <= maxLen {
		return text
	}
	return strings.ToValidUTF8(text[:maxLen], "") + "…"
}
