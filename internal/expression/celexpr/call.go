package celexpr

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// operands are the arguments of a call, and nil after the last. They are an array so that a call allocates nothing.
type operands [4]ref.Val

// A function computes a call, and charges the meter for it. No operand is an error.
type function func(m *meter, args operands) ref.Val

// meterName is the name under which every activation gives its *meter.
const meterName = "@meter"

// A call takes the place of a call in CEL's plan of an expression.
type call struct {
	id        int64
	args      []interpreter.InterpretableV2
	function  function
	takesNull bool // otherwise a null operand gives errAbsent
}

// functionsThatTakeNull are those for which null is a value like any other.
var functionsThatTakeNull = []string{
	equalsFunction, notEqualsFunction, inFunction, overloads.TypeConvertDyn, overloads.TypeConvertType,
	anyTypeFunction, insertFunction,
}

// These methods implement interpreter.InterpretableV2.

func (c *call) ID() int64 { return c.id }

func (c *call) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *call) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var args operands
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsError(args[i]) {
			return args[i]
		}
	}
	m, _ := frame.ResolveName(meterName)
	return c.apply(m.(*meter), args)
}

func (c *call) apply(m *meter, args operands) ref.Val {
	if m.isExhausted() {
		return tooCostly()
	}
	for _, arg := range args[:len(c.args)] {
		if _, isNull := arg.(types.Null); isNull && !c.takesNull {
			return absent()
		}
	}
	return c.function(m, args)
}

// constantOperands returns the operands of a call if all are constants.
func (c *call) constantOperands() (args operands, ok bool) {
	for i, arg := range c.args {
		constant, ok := arg.(interpreter.InterpretableConst)
		if !ok {
			return args, false
		}
		args[i] = constant.Value()
	}
	return args, true
}

// functionsByName has every function that a call stands in for, except matches, which is made for each pattern.
var functionsByName = sync.OnceValue(func() map[string]function {
	all := map[string]function{}
	for name, declaration := range baseEnvironment().Functions() {
		bindings, _ := declaration.Bindings() // cel.NewEnv has checked them.
		for _, binding := range bindings {
			// The binding with the function's own name chooses among its overloads.
			if binding.Operator == name && !binding.NonStrict {
				all[name] = standardFunction(binding)
			}
		}
	}
	for _, operator := range arithmeticOperators {
		all[operator] = arithmetic(operator, all[operator])
	}
	for _, name := range []string{"math.round", "math.floor", "math.ceil", "math.trunc"} {
		all[name] = takingInts(all[name], func(whole ref.Val) ref.Val { return whole })
	}
	for name, answer := range map[string]types.Bool{"math.isNaN": false, "math.isInf": false, "math.isFinite": true} {
		all[name] = takingInts(all[name], func(ref.Val) ref.Val { return answer })
	}
	negate := all[operators.Negate]
	all[operators.Negate] = func(m *meter, args operands) ref.Val {
		if _, isDecimal := args[0].(decimal); isDecimal {
			return all[operators.Subtract](m, operands{types.IntZero, args[0]})
		}
		return negate(m, args)
	}
	all[decimalFunction] = func(m *meter, args operands) ref.Val {
		result := toDecimal(args[0])
		m.spendOn(args[0])
		m.spendOn(result)
		return result
	}
	all[operators.Less] = ordering(func(order types.Int) bool { return order < 0 })
	all[operators.LessEquals] = ordering(func(order types.Int) bool { return order <= 0 })
	all[operators.Greater] = ordering(func(order types.Int) bool { return order > 0 })
	all[operators.GreaterEquals] = ordering(func(order types.Int) bool { return order >= 0 })
	all[equalsFunction] = equals
	all[notEqualsFunction] = notEquals
	all[inFunction] = isIn
	all[loopFunction] = startLoop
	all[indexFunction] = checkKey
	all[keyFunction] = checkKey
	all[distinctKeysFunction] = checkKeysAreDistinct
	all[anyTypeFunction] = func(_ *meter, args operands) ref.Val { return args[0] }
	all[insertFunction] = insert
	all[floatFunction] = toFloat
	return all
})

// takingInts extends one of CEL's functions of a double to ints, which it meets in a union such as ["int", "double"].
func takingInts(standard function, ofInt func(ref.Val) ref.Val) function {
	return func(m *meter, args operands) ref.Val {
		if _, isInt := args[0].(types.Int); isInt {
			return ofInt(args[0])
		}
		return standard(m, args)
	}
}

// standardFunction returns one of CEL's own functions, with a cost.
func standardFunction(binding *functions.Overload) function {
	return func(m *meter, args operands) ref.Val {
		if !m.spendOnCall(binding.Operator, args) {
			return tooCostly()
		}
		switch {
		case binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait):
			return types.NewErr("%s does not take a %s", binding.Operator, args[0].Type().TypeName())
		case args[1] == nil && binding.Unary != nil:
			return binding.Unary(args[0])
		case args[2] == nil && binding.Binary != nil:
			return binding.Binary(args[0], args[1])
		}
		var given []ref.Val
		for _, arg := range args {
			if arg != nil {
				given = append(given, arg)
			}
		}
		return binding.Function(given...)
	}
}

// spendOnCall pays for the most that one of CEL's own functions can do with these operands.
func (m *meter) spendOnCall(name string, args operands) bool {
	first, second := args[0], args[1]
	_, isList := first.(traits.Lister)
	_, isMap := first.(traits.Mapper)
	switch name {
	case overloads.TypeConvertDyn, overloads.TypeConvertType:
		return true
	case overloads.Size:
		if isList || isMap {
			return true
		}
	case operators.Add:
		if _, isResultOfLoop := first.(traits.MutableLister); isResultOfLoop { // It grows in place.
			return m.spendEach(sizeOf(second), itemCost)
		}
		if isList {
			return m.spendEach(sizeOf(first)+sizeOf(second), itemCost)
		}
	case "indexOf", "lastIndexOf", "join":
		m.spendEach(sizeOf(first), 1+sizeOf(second))
	case "split":
		m.spendEach(occurrences(first, second), itemCost)
	case "replace":
		m.spendEach(occurrences(first, second), 1+sizeOf(args[2]))
	case "charAt", "substring", "lowerAscii", "upperAscii": // These copy the text as four bytes for each character.
		m.spendEach(sizeOf(first), 4/bytesPerUnit)
	case "round":
		places, _ := second.(types.Int)
		m.spendEach(int(min(max(places, 0), maxDecimalDigits)), itemCost)
	}
	if slices.Contains(timeZoneFunctions, name) && second != nil {
		m.spend(timeZoneCost)
	}
	for _, arg := range args {
		m.spendOn(arg)
	}
	return !m.isExhausted()
}

// timeZoneFunctions are the methods of a timestamp that take the name of a time zone.
var timeZoneFunctions = []string{
	overloads.TimeGetFullYear, overloads.TimeGetMonth, overloads.TimeGetDayOfYear, overloads.TimeGetDate,
	overloads.TimeGetDayOfMonth, overloads.TimeGetDayOfWeek, overloads.TimeGetHours, overloads.TimeGetMinutes,
	overloads.TimeGetSeconds, overloads.TimeGetMilliseconds,
}

func occurrences(text, part ref.Val) int {
	whole, _ := text.(types.String)
	sought, _ := part.(types.String)
	return strings.Count(string(whole), string(sought))
}
