package subjects

import (
	"errors"
	"fmt"

	"github.com/statestored/statestored/internal/errcode"
)

// A Failure is a kind of error that has a code in Confluent's API. It is a sentinel for errors.Is.
type Failure struct {
	Code   int           // Confluent's error_code, whose first three digits are the HTTP status
	native *errcode.Code // the code of the same error in statestored's own API
}

// The failures.
var (
	SubjectNotFound       = &Failure{40401, errcode.SchemaNotFound}
	VersionNotFound       = &Failure{40402, errcode.SchemaNotFound}
	SchemaNotFound        = &Failure{40403, errcode.SchemaNotFound}
	SubjectSoftDeleted    = &Failure{40404, errcode.SchemaNotFound}
	SubjectNotSoftDeleted = &Failure{40405, errcode.InvalidRequest}
	VersionSoftDeleted    = &Failure{40406, errcode.SchemaNotFound}
	VersionNotSoftDeleted = &Failure{40407, errcode.InvalidRequest}
	Incompatible          = &Failure{409, errcode.IncompatibleSchema}
	InvalidSchema         = &Failure{42201, errcode.InvalidSchema}
	InvalidVersion        = &Failure{42202, errcode.InvalidRequest}
	InvalidLevel          = &Failure{42203, errcode.InvalidRequest}
	InvalidMode           = &Failure{42204, errcode.InvalidRequest}
	NotPermitted          = &Failure{42205, errcode.VersionConflict} // by the mode, or the id or version is taken
	ReferenceExists       = &Failure{42206, errcode.InUse}
	InvalidSubject        = &Failure{42208, errcode.InvalidRequest}
)

func (f *Failure) Error() string { return fmt.Sprintf("error code %d", f.Code) }

// Errorf is like fmt.Errorf, but the error also matches f and one of the codes of package errcode.
func (f *Failure) Errorf(format string, args ...any) error {
	return errcode.Tag(f, f.native.Errorf(format, args...))
}

// CodeOf returns Confluent's code for an error. ok is false for an error that is not particular to subjects, such
// as a refused token or an outage. Such an error has only a code of package errcode.
func CodeOf(err error) (code int, ok bool) {
	if failure, found := errors.AsType[*Failure](err); found {
		return failure.Code, true
	}
	return 0, false
}
