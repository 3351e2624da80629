package celexpr

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// An environment is the variables that an expression may use. One of them is a value of an Avro schema.
type environment struct {
	cel      *cel.Env
	variable string
	schema   *codec.Schema
}

// newEnvironment declares a variable for the value of a schema. more declares any other variables.
func newEnvironment(variable string, schema *codec.Schema, more ...cel.EnvOption) (*environment, error) {
	base := baseEnvironment()
	options := []cel.EnvOption{
		cel.CustomTypeProvider(typeProvider{Provider: base.CELTypeProvider(), schema: schema}),
		cel.Variable(variable, celType(schema.Root)),
	}
	env, err := base.Extend(append(options, more...)...)
	return &environment{cel: env, variable: variable, schema: schema}, err
}

// A program is an expression that is ready to run on the values of one schema.
type program struct {
	// checked has the CEL type of each node. It calls the hidden functions of environment.go.
	checked *ast.AST
	findings
	plan cel.Program
}

// compile checks an expression and plans it. A field or symbol that the schema lacks is not an error, but is in the
// program's unknown. The error matches errcode.InvalidExpression.
func (env *environment) compile(src *source) (*program, error) {
	// CEL's checker changes the tree that it is given, so it gets a copy.
	message, err := cel.AstToParsedExpr(src.parsed)
	if err != nil {
		return nil, errcode.Tag(errcode.InvalidExpression, err)
	}
	checked, issues := env.cel.Check(cel.ParsedExprToAstWithSource(message, src.parsed.Source()))
	if err := firstIssue(issues); err != nil {
		return nil, err
	}
	p := &program{checked: checked.NativeRep()}
	p.findings, err = checkAgainstSchema(src, p.checked, env)
	if err != nil {
		return nil, err
	}
	planner := planner{source: src, meter: newMeter(0)}
	p.plan, err = env.cel.Program(checked, cel.CustomDecoratorV2(planner.replaceCall))
	if err != nil {
		return nil, errcode.Tag(errcode.InvalidExpression, err)
	}
	return p, nil
}

// resultType is the type of the whole expression.
func (p *program) resultType() *types.Type { return p.checked.GetType(p.checked.Expr().ID()) }

// run evaluates the program. vars must give m under [meterName], and its records must charge m.
// The error is errTooCostly, or matches errAbsent, or says what else has no answer.
func (p *program) run(vars interpreter.Activation, m *meter) (ref.Val, error) {
	result, _, err := p.plan.Eval(vars)
	if m.isExhausted() { // The result may be wrong even if it is not an error.
		return nil, errTooCostly
	}
	return result, err
}

// A planner changes CEL's plan of one expression.
type planner struct {
	*source
	meter meter // for the calls that are made at once
}

// replaceCall puts a [call] in the place of CEL's own. A call on constants, such as duration("1h"), is made at once.
func (p *planner) replaceCall(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	original, isCall := step.(interpreter.InterpretableCall)
	if !isCall {
		return step, nil
	}
	name := original.Function()
	c := &call{
		id:        step.ID(),
		args:      original.Args(),
		function:  functionsByName()[name],
		takesNull: slices.Contains(functionsThatTakeNull, name),
	}
	if name == overloads.Matches {
		c.function = p.patterns[c.id].matches
	}
	if c.function == nil { // It is part of a loop or of the logic, and takes constant time.
		return step, nil
	}
	args, areConstant := c.constantOperands()
	if !areConstant {
		return c, nil
	}
	result, err := resultOf(c.apply(&p.meter, args))
	if err != nil {
		return nil, p.errorAt(c.id, "%v", err)
	}
	return interpreter.NewConstValue(c.id, result), nil
}
