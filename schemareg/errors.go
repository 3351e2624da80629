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
	ErrDefinitionNotFound   error = errcode.DefinitionNotFound
	// ErrDefinitionConflict means that patterns overlap, or that a definition's
	// state does not allow a change.
	ErrDefinitionConflict error = errcode.DefinitionConflict
	// ErrInUse means that values or consumers still need a major.
	ErrInUse error = errcode.InUse
	// ErrNotActive is what a NotActiveError matches.
	ErrNotActive error = errcode.NotActive
)

// A NotActiveError refuses a write to a topic whose definition is a draft, retired
// or missing, or a write in a major that is pending or retired.
type NotActiveError struct {
	Detail string
	// WaitingFor are the consumers that have yet to acknowledge a pending major.
	WaitingFor []string
}

func (e *NotActiveError) Error() string { return e.Detail }

// Unwrap returns ErrNotActive.
func (e *NotActiveError) Unwrap() error { return ErrNotActive }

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
