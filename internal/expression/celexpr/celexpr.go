// Package celexpr implements package expression with CEL, on Avro's binary encoding.
//
// An expression goes through these steps:
//
//  1. parse.go parses the text, within limits, and rewrite.go adjusts the tree. The result
//     does not depend on any schema.
//  2. program.go has CEL check it against one schema, whose types come from types.go. check.go then finds what
//     CEL's checker cannot, such as a symbol that an enum lacks.
//  3. CEL's interpreter runs it. value.go reads only the fields that it asks for, and call.go stands in for each call
//     of a function, to charge the call's cost beforehand.
//
// A conversion has an expression for some fields, and package fieldmap copies the others. Its expressions take three
// more steps. Before any value is converted, trace.go finds which parts of the source an expression reads and what it
// can give, and fit.go checks that against the target. For each value, encode.go writes the result in binary.
package celexpr

import (
	lru "github.com/hashicorp/golang-lru/v2"
)

// maxCachedConditions is how many conditions a Compiler keeps, so that each page of a listing need not compile again.
const maxCachedConditions = 128

// A Compiler implements expression.Compiler. Get one from [New].
type Compiler struct {
	conditions *lru.Cache[conditionKey, *condition]
}

// New returns a Compiler. It is cheap: CEL is set up when the first expression is compiled.
func New() *Compiler {
	conditions, _ := lru.New[conditionKey, *condition](maxCachedConditions) // It fails only for a size below 1.
	return &Compiler{conditions: conditions}
}
