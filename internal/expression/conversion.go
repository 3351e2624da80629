package expression

import "github.com/statestored/statestored/internal/avro/codec"

// A ConversionSpec says how a value of one record schema becomes a value of another.
type ConversionSpec struct {
	From, To *codec.Schema
	// Fields has an expression for some fields of To. An expression sees the value of From as old.
	Fields map[string]string
	// Drops are the fields of From that are left out on purpose.
	Drops []string
}

// A Conversion is a compiled [ConversionSpec].
type Conversion interface {
	// Convert takes a valid payload of From, and returns a valid payload of To. It never rounds, cuts or guesses:
	// a result that To cannot hold is an error, which names the field.
	Convert(payload []byte) ([]byte, error)
}

// A Problem is one reason why a conversion could lose data, or could not give a valid value.
type Problem struct {
	Kind ProblemKind
	// Path is the field, such as location.floor. It is one of From for UnusedField, and otherwise one of To.
	Path string
	// Detail says what is wrong, and what to do about it.
	Detail string
}

// A ProblemKind is a class of [Problem].
type ProblemKind string

// The kinds of problem.
const (
	UnsetField    ProblemKind = "unset_field"        // a target field has no expression, source or default
	UnusedField   ProblemKind = "unused_field"       // a source field is neither used nor dropped
	UnknownField  ProblemKind = "unknown_field"      // Fields or Drops names a field that does not exist
	TypeClash     ProblemKind = "type_clash"         // a target field cannot hold what it is given
	BadExpression ProblemKind = "invalid_expression" // an expression does not compile
)
