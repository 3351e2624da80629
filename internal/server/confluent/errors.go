package confluent

import (
	"errors"
	"net/http"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
)

// A code is an error_code of Confluent's API. It is an HTTP status, or a status with two more digits.
type code int

// The codes that only this package gives. Package subjects has those that the registry gives.
const (
	forbidden      code = 40301
	levelNotSet    code = 40408
	modeNotSet     code = 40409
	schemaTooLarge code = 42209
	invalidRuleSet code = 42210
	storeFailed    code = 50001
	timedOut       code = 50002
)

func (c code) Error() string { return http.StatusText(c.status()) }

func (c code) status() int {
	if c < 1000 {
		return int(c)
	}
	return int(c) / 100
}

// errorf returns an error that is sent with the code c.
func (c code) errorf(format string, args ...any) error {
	return errcode.Tag(c, errcode.InvalidRequest.Errorf(format, args...))
}

var errContexts = subjects.NotPermitted.Errorf(
	"schema contexts are not supported; use a tenant, which has subjects and ids of its own")

type errorBody struct {
	Code    code   `json:"error_code"`
	Message string `json:"message"`
}

// sendError answers with an error in Confluent's form.
func (r *request) sendError(err error) {
	problem := r.caller.Problem(r.Context(), err, false)
	errorCode, status := classify(err, problem.Status)
	problem.Status = status
	problem.WriteHeader(r.w.Header())
	_ = r.send(status, errorBody{errorCode, problem.Detail}) // Only a large answer is ever refused.
}

// classify returns the code and the status of an error. ownStatus is its status in statestored's own API.
func classify(err error, ownStatus int) (_ code, status int) {
	if c, ok := errors.AsType[code](err); ok {
		return c, c.status()
	}
	if c, ok := subjects.CodeOf(err); ok {
		return code(c), code(c).status()
	}
	switch errcode.Of(err) {
	case errcode.Forbidden:
		return forbidden, ownStatus
	case errcode.SchemaNotFound:
		return code(subjects.SchemaNotFound.Code), ownStatus
	case errcode.InvalidSchema:
		return code(subjects.InvalidSchema.Code), ownStatus
	case errcode.TooLarge:
		return schemaTooLarge, schemaTooLarge.status()
	case errcode.Unavailable, errcode.Damaged:
		return storeFailed, ownStatus
	case errcode.OutcomeUnknown:
		return timedOut, ownStatus
	}
	return code(ownStatus), ownStatus
}
