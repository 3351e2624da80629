package schemareg

import (
	"github.com/statestored/statestored/internal/errcode"
)

// Errors for errors.Is. Each has the code of the same name in the HTTP API.
var (
	ErrInvalidSchema        error = errcode.InvalidSchema
	ErrIncompatibleSchema   error = errcode.IncompatibleSchema // see IncompatibleError
	ErrVersionConflict      error = errcode.VersionConflict
	ErrFingerprintCollision error = errcode.FingerprintCollision
	ErrSchemaNotFound       error = errcode.SchemaNotFound
	ErrTypeNotFound         error = errcode.TypeNotFound
)

// An IncompatibleError lists every reason why a schema was refused, or why a
// value cannot be read as another version. It matches ErrIncompatibleSchema.
type IncompatibleError struct {
	Detail   string
	Problems []Problem
}

func (e *IncompatibleError) Error() string { return e.Detail }

// Unwrap returns ErrIncompatibleSchema.
func (e *IncompatibleError) Unwrap() error { return ErrIncompatibleSchema }

// A Problem is one incompatibility between a schema and an earlier version.
type Problem struct {
	Path      string    `json:"path"` // such as location.floor or tags[]; empty for the type itself
	Direction Direction `json:"direction"`
	Against   Version   `json:"against"`
	Reason    string    `json:"reason"`
	Fix       string    `json:"fix"`
}

// A Direction says which side cannot read the other's values.
type Direction string

// The directions.
const (
	NewReadsOld Direction = "backward" // the new schema cannot read the earlier version's values
	OldReadsNew Direction = "forward"  // the earlier version cannot read the new schema's values
)
