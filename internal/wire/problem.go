package wire

import (
	"errors"
	"net/http"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// A Problem is an error as it travels: the JSON object of RFC 9457, with the
// project's own members. [ProblemOf] makes one and [Problem.Err] turns it back.
type Problem struct {
	Title  string `json:"title"` // the text of Status
	Status int    `json:"status"`
	Code   string `json:"code"` // the name of an errcode.Code
	Detail string `json:"detail"`

	// Field is the part of an invalid payload that is wrong.
	Field string `json:"field,omitempty"`
	// Problems says why a schema is incompatible.
	Problems []schemareg.Problem `json:"problems,omitempty"`
	// ConversionProblems says why a conversion, or a minor that would break one, is refused.
	ConversionProblems []schemareg.ConversionProblem `json:"conversion_problems,omitempty"`
	// HighWater is the producer's highest sequence, if a write's sequence was stale.
	HighWater int64 `json:"high_water,omitempty"`
	// WaitingFor names the consumers that have yet to acknowledge a major.
	WaitingFor []string `json:"waiting_for,omitempty"`
	// Op is the index of the operation that stopped a transaction.
	Op *int `json:"op,omitempty"`
}

// ProblemOf describes an error. Set write if the request carried values. A schema
// or type that is not found is then a fault of the body (422), not of the URL (404).
func ProblemOf(err error, write bool) Problem {
	code := errcode.Of(err)
	p := Problem{Status: code.Status, Code: code.Name, Detail: err.Error()}
	if write && (code == errcode.SchemaNotFound || code == errcode.TypeNotFound) {
		p.Status = http.StatusUnprocessableEntity
	}
	p.Title = http.StatusText(p.Status)
	if code == errcode.InvalidPayload {
		p.Field = codec.FieldOf(err)
	}
	if e, ok := errors.AsType[*schemareg.IncompatibleError](err); ok {
		p.Problems = e.Problems
	}
	if e, ok := errors.AsType[*schemareg.ConversionError](err); ok {
		p.ConversionProblems = e.Problems
	}
	if e, ok := errors.AsType[*statestore.StaleSequenceError](err); ok {
		p.HighWater = e.HighWater
	}
	if e, ok := errors.AsType[*schemareg.NotActiveError](err); ok {
		p.WaitingFor = e.WaitingFor
	}
	if e, ok := errors.AsType[*statestore.TxnError](err); ok {
		p.Op = &e.Op
	}
	return p
}

// ErrReportedByServer matches an error with the code errcode.Unavailable that a server has answered with.
// So the server was reached, and what is unavailable is behind it, such as its storage or its upstream registry.
var ErrReportedByServer = errors.New("reported by the server")

// Err returns an error with the text, the code and the public error type of the
// error that p describes. A code that this build does not know is kept by name.
func (p Problem) Err() error {
	if p.Op != nil {
		cause := p
		cause.Op = nil
		_, cause.Detail, _ = strings.Cut(p.Detail, ": ") // The TxnError adds "ops[3]: " again.
		return &statestore.TxnError{Op: *p.Op, Err: cause.Err()}
	}
	code, known := errcode.Named(p.Code)
	if !known {
		code = &errcode.Code{Name: p.Code, Status: p.Status}
	}
	switch code {
	case errcode.IncompatibleSchema:
		return &schemareg.IncompatibleError{Detail: p.Detail, Problems: p.Problems}
	case errcode.InvalidConversion:
		return &schemareg.ConversionError{Detail: p.Detail, Problems: p.ConversionProblems}
	case errcode.NotActive:
		return &schemareg.NotActiveError{Detail: p.Detail, WaitingFor: p.WaitingFor}
	case errcode.Unavailable:
		return errcode.Tag(ErrReportedByServer, code.Errorf("%s", p.Detail))
	case errcode.StaleSequence:
		return &statestore.StaleSequenceError{Detail: p.Detail, HighWater: p.HighWater}
	}
	return code.Errorf("%s", p.Detail)
}

// appendProblem appends the record Problem of the binary messages, which has fewer fields than the JSON.
func appendProblem(dst []byte, p Problem) []byte {
	dst = codec.AppendLong(dst, int64(p.Status))
	dst = codec.AppendBytes(dst, p.Code)
	dst = codec.AppendBytes(dst, strings.ToValidUTF8(p.Detail, "?"))
	dst = codec.AppendLong(dst, p.HighWater)
	dst = startArray(dst, len(p.WaitingFor))
	for _, consumer := range p.WaitingFor {
		dst = codec.AppendBytes(dst, consumer)
	}
	return endArray(dst)
}

func readProblem(c *codec.Cursor) (p Problem) {
	p.Status = int(c.Long())
	p.Code = readString(c)
	p.Detail = readString(c)
	p.HighWater = c.Long()
	for range c.Items {
		p.WaitingFor = append(p.WaitingFor, readString(c))
	}
	return p
}
