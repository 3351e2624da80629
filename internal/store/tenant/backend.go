package tenant

import (
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/storage"
)

// A Backend has the parts of a store that the Go client must not link: the engine, and the compiler of expressions.
// An engine's Open passes one to statestore.New. It embeds the engine because that function's signature is fixed.
type Backend struct {
	storage.Engine
	Compiler expression.Compiler
}
