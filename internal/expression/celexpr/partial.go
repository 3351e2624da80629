package celexpr

import "github.com/statestored/statestored/internal/expression"

// NewPartial is [New] for as long as Compiler has no method Conversion. That method takes over once it exists.
func NewPartial() expression.Compiler { return partial{Compiler: New()} }

type partial struct {
	*Compiler
	fallback
}

// fallback puts its method one level below those of Compiler.
type fallback struct{ noConversions }

type noConversions struct{}

func (noConversions) Conversion(expression.ConversionSpec) (expression.Conversion, []expression.Problem) {
	return nil, []expression.Problem{{Kind: expression.BadExpression, Detail: "this build has no conversions"}}
}
