package celexpr

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// rewrite.go puts calls of these functions into an expression. No text can spell their names.
const (
	// These stand for ==, != and in. CEL's own refuse to compare a double with an int, or a string with null.
	equalsFunction    = "@equals"
	notEqualsFunction = "@not_equals"
	inFunction        = "@is_in"

	loopFunction  = "@loop"  // wraps the list or map of a loop: see startLoop
	indexFunction = "@index" // wraps an index that is computed: see checkKey
	keyFunction   = "@key"   // wraps a computed key in the literal of a map, and hides its type

	distinctKeysFunction = "@distinct_keys" // wraps the literal of a map: see checkKeysAreDistinct
	anyTypeFunction      = "@any_type"      // hides the type of a value: see allowMixedResults
)

// insertFunction is what CEL's macros transformMap and transformMapEntry call.
const insertFunction = "cel.@mapInsert"

var (
	arithmeticOperators = []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide}
	orderingOperators   = []string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}
)

// baseEnvironment is the language without any variable. The versions of the extensions are fixed, because each
// function that they gain needs a cost in call.go.
var baseEnvironment = sync.OnceValue(func() *cel.Env {
	options := []cel.EnvOption{
		cel.ParserExpressionSizeLimit(maxTextBytes),
		cel.ParserRecursionLimit(maxNesting),
		cel.ParserErrorRecoveryLimit(1),
		cel.EnableIdentifierEscapeSyntax(),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(ext.StringsVersion(0)),
		ext.Math(ext.MathVersion(1)),
		ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)),
	}
	options = append(options, hiddenDeclarations()...)
	options = append(options, numberDeclarations()...)
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // The declarations are constant.
	}
	return env
})

// declare declares one form of a function. It gives no implementation: call.go does.
func declare(name string, result *types.Type, args ...*types.Type) cel.EnvOption {
	return cel.Function(name, cel.Overload(fmt.Sprint(name, args), args, result))
}

func hiddenDeclarations() []cel.EnvOption {
	same := types.NewTypeParamType("T")
	return []cel.EnvOption{
		declare(equalsFunction, types.BoolType, types.DynType, types.DynType),
		declare(notEqualsFunction, types.BoolType, types.DynType, types.DynType),
		declare(inFunction, types.BoolType, types.DynType, types.DynType),
		declare(loopFunction, same, same, types.IntType),
		declare(indexFunction, same, same),
		declare(keyFunction, types.DynType, types.DynType),
		declare(distinctKeysFunction, same, same, types.IntType),
		declare(anyTypeFunction, types.DynType, types.DynType),
	}
}

// numberDeclarations declares decimals, the function float, and the arithmetic of an int with a double.
func numberDeclarations() []cel.EnvOption {
	options := []cel.EnvOption{
		declare(operators.Negate, decimalType, decimalType),
		cel.Function("round", cel.MemberOverload(
			"decimal_round", []*types.Type{decimalType, types.IntType}, decimalType,
			cel.BinaryBinding(func(d, places ref.Val) ref.Val { return d.(decimal).round(places.(types.Int)) }))),
	}
	for _, from := range []*types.Type{types.StringType, types.IntType, types.DoubleType, decimalType} {
		options = append(options, declare(decimalFunction, decimalType, from))
	}
	for _, from := range []*types.Type{types.IntType, types.DoubleType, decimalType} {
		options = append(options, declare(floatFunction, types.DoubleType, from))
	}
	for name, to := range map[string]*types.Type{
		overloads.TypeConvertInt:    types.IntType,
		overloads.TypeConvertDouble: types.DoubleType,
		overloads.TypeConvertString: types.StringType,
	} {
		options = append(options, cel.Function(name, cel.Overload("decimal_to_"+name, []*types.Type{decimalType}, to,
			cel.UnaryBinding(func(d ref.Val) ref.Val { return d.ConvertToType(to) }))))
	}

	withDecimal := [][]*types.Type{
		{decimalType, decimalType},
		{decimalType, types.IntType}, {types.IntType, decimalType},
		{decimalType, types.DoubleType}, {types.DoubleType, decimalType},
	}
	for _, operator := range arithmeticOperators {
		options = append(options,
			declare(operator, types.DoubleType, types.DoubleType, types.IntType),
			declare(operator, types.DoubleType, types.IntType, types.DoubleType))
		for _, pair := range withDecimal {
			options = append(options, declare(operator, decimalType, pair...))
		}
	}
	for _, operator := range orderingOperators {
		for _, pair := range withDecimal {
			options = append(options, declare(operator, types.BoolType, pair...))
		}
	}
	return options
}

const (
	decimalFunction = "decimal"
	floatFunction   = "float"
)
