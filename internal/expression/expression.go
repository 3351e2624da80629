// Package expression is the contract between the store and the language of filters, rules and conversions.
//
// The language is CEL, and package celexpr implements this contract. The two are apart because CEL adds
// megabytes to a program. The Go client imports the store and the registry for their types, so those import
// only this package, and an engine's Open hands them the [Compiler].
package expression

import (
	"time"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/topicpath"
)

// A Compiler checks expressions against schemas, and prepares them to run on Avro's binary encoding.
// It is safe for concurrent use, and so is everything that it returns.
type Compiler interface {
	// Condition compiles a filter or a rule. Its error matches errcode.InvalidExpression, and names the column.
	Condition(text string, scope Scope) (Condition, error)
	// Conversion compiles a conversion. It returns either the conversion or all its problems.
	Conversion(spec ConversionSpec) (Conversion, []Problem)
}

// A Scope is what a condition may refer to.
type Scope struct {
	// Schemas are those that the variable value can have. A field that the condition names must be in at least one.
	Schemas []*codec.Schema
	// HasNow allows the variable now.
	HasNow bool
}

// A Condition is a compiled expression that is true or false for a value.
type Condition interface {
	// Holds runs the condition. It is false, without an error, for a value whose schema the condition does not fit,
	// such as one of another type. An error means that the condition has no answer for this value: it divided by
	// zero, for example, or it was stopped for its cost, in which case the error matches errcode.InvalidExpression.
	Holds(in *Input) (bool, error)
}

// An Input is one value, as a condition sees it.
type Input struct {
	// Schema need not be one of the Scope's, because a watch or a rule outlives the versions that it began with.
	// It is nil for a value that is kept elsewhere. No condition that names a field holds for such a value.
	Schema *codec.Schema
	// Payload must be valid in Schema.
	Payload []byte

	Topic                     topicpath.Topic
	Producer                  string
	ProducedAt, StoredAt, Now time.Time
}
