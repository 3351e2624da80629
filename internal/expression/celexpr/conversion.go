package celexpr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"cel.dev/cel-go/interpreter"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// Stored conversions are compiled under these limits. So a limit may be raised, but never lowered.
const (
	maxFormulas        = 1000
	maxConversionBytes = 64 << 10 // of all the expressions of one conversion together
)

// oldVariable is the name under which a conversion's expressions see the source.
const oldVariable = "old"

// A conversion implements expression.Conversion.
type conversion struct {
	from, to *codec.Schema
	plan     *fieldmap.Plan
	formulas []*formula // by fieldmap.Formula.Index
}

// A formula is the expression for one field of the target.
type formula struct {
	target  fieldmap.Place
	source  *source
	program *program
	trace   *trace

	// records says how to write each record of the source that the expression passes on.
	records map[recordMove]recordPlan
	// roundsToFloat lets a double go to the nearest float, because it was computed from floats and has no more digits.
	roundsToFloat bool
	// If the expression only names a field whose values all fit, rename copies its bytes, and the program is not run.
	rename     *fieldmap.Plan
	renamePath []string
}

// Conversion implements expression.Compiler.
func (*Compiler) Conversion(spec expression.ConversionSpec) (expression.Conversion, []expression.Problem) {
	env, err := newConversionEnvironment(spec)
	if err != nil {
		return nil, []expression.Problem{{Kind: expression.BadExpression, Detail: err.Error()}}
	}

	c := &conversion{from: spec.From, to: spec.To}
	planner := fieldmap.NewPlanner(spec.From, spec.To, spec.Drops)
	for _, path := range slices.Sorted(maps.Keys(spec.Fields)) {
		if target, ok := planner.Target(path); ok {
			c.addFormula(planner, env, target, spec.Fields[path])
		}
	}
	for _, f := range c.formulas {
		if !f.planRename(planner, spec.From.Root) {
			f.checkFit(planner)
		}
	}

	var problems []expression.Problem
	c.plan, problems = planner.Finish()
	if len(problems) > 0 {
		return nil, problems
	}
	return c, nil
}

// newConversionEnvironment applies the limits on a whole conversion, and declares the variable old.
func newConversionEnvironment(spec expression.ConversionSpec) (*environment, error) {
	if len(spec.Fields) > maxFormulas {
		return nil, fmt.Errorf("the conversion has %d expressions and the limit is %d", len(spec.Fields), maxFormulas)
	}
	size := 0
	for _, text := range spec.Fields {
		size += len(text)
	}
	if size > maxConversionBytes {
		return nil, fmt.Errorf("the expressions have %d bytes together and the limit is %d", size, maxConversionBytes)
	}
	return newEnvironment(oldVariable, spec.From)
}

var mentionOfField = regexp.MustCompile(`\b` + oldVariable + `\.([\pL\pN_]+)`)

// addFormula compiles the expression for one field, and tells the planner what the expression reads.
func (c *conversion) addFormula(planner *fieldmap.Planner, env *environment, target fieldmap.Place, text string) {
	f, err := compileFormula(env, text)
	if err != nil {
		planner.Report(expression.BadExpression, target.Path, "%v", err)
		// One mistake is one problem: the field does not count as unset, nor the fields in the text as unused.
		var reads []string
		for _, mention := range mentionOfField.FindAllStringSubmatch(text, -1) {
			reads = append(reads, mention[1])
		}
		planner.AddFormula(&fieldmap.Formula{Target: target, Reads: reads})
		return
	}
	f.target = target
	f.trace = newTrace(planner, f.program.checked, c.from.Root)
	planner.AddFormula(&fieldmap.Formula{Target: target, Reads: f.trace.readPaths(), Index: len(c.formulas)})
	c.formulas = append(c.formulas, f)
}

func compileFormula(env *environment, text string) (*formula, error) {
	src, err := parse(text, (*rewriter).allowMixedResults)
	if err != nil {
		return nil, err
	}
	p, err := env.compile(src)
	if err != nil {
		return nil, err
	}
	if len(p.unknown) > 0 {
		return nil, p.unknown[0].err
	}
	return &formula{source: src, program: p, records: map[recordMove]recordPlan{}}, nil
}

// planRename reports whether the formula only names a field, such as old.location.floor, that can be copied.
// A copy is faster than CEL. It also keeps what CEL's values cannot, such as a time beyond the year 9999.
func (f *formula) planRename(planner *fieldmap.Planner, root *codec.Node) bool {
	names, isPath := selectedNames(f.program.checked.Expr())
	if !isPath {
		return false
	}
	from := fieldmap.Place{Type: root}
	for _, name := range names {
		fields := from.FieldsNamed(name)
		if len(fields) != 1 || len(nonNullBranches(from.Type)) != 1 {
			return false
		}
		from = fields[0]
	}
	f.rename = planner.TryCopy(from, f.target)
	f.renamePath = names
	return f.rename != nil
}

// Convert implements expression.Conversion.
func (c *conversion) Convert(payload []byte) ([]byte, error) {
	run := &conversionRun{conversion: c, meter: newMeter(len(payload))}
	run.meter.left += len(c.formulas) * budgetPerFormula
	run.old = record{node: c.from.Root, data: payload, meter: &run.meter}

	const roomToGrow = 32
	converted, err := c.plan.Append(make([]byte, 0, len(payload)+roomToGrow), payload, run.compute)
	if err != nil {
		return nil, err
	}
	if err := c.to.Validate(converted); err != nil {
		// The error's code is dropped, because it would blame the caller's payload.
		return nil, errors.New("the converted value is an " + err.Error())
	}
	return converted, nil
}

// A conversionRun is the conversion of one value. It implements interpreter.Activation.
type conversionRun struct {
	*conversion
	meter meter // shared by all the formulas
	old   record
}

func (r *conversionRun) Parent() interpreter.Activation { return nil }

func (r *conversionRun) ResolveName(name string) (any, bool) {
	switch name {
	case meterName:
		return &r.meter, true
	case oldVariable:
		return &r.old, true
	}
	return nil, false
}

// compute implements fieldmap.Compute.
func (r *conversionRun) compute(dst []byte, planned *fieldmap.Formula) ([]byte, error) {
	f := r.formulas[planned.Index]
	out, err := r.appendResult(dst, f)
	if r.meter.isExhausted() {
		err = errTooCostly
	}
	if err != nil {
		return nil, at(f.target.Path, err)
	}
	return out, nil
}

var errNullOperand = errors.New("the expression needs a field that is null; test the field with has() first")

func (r *conversionRun) appendResult(dst []byte, f *formula) ([]byte, error) {
	if f.rename != nil {
		return r.appendRenamed(dst, f)
	}
	result, err := f.program.run(r, &r.meter)
	if errors.Is(err, errAbsent) {
		return nil, errNullOperand
	}
	if err != nil {
		return nil, failure(err)
	}
	e := encoder{formula: f, meter: &r.meter, out: dst}
	err = e.value(result, f.target.Type)
	return e.out, err
}

func (r *conversionRun) appendRenamed(dst []byte, f *formula) ([]byte, error) {
	n, c := r.old.node, r.old.data
	for _, name := range f.renamePath {
		if n.Kind == codec.Union {
			n = n.Branches[c.Long()]
		}
		owner := record{node: n, data: c, meter: &r.meter}
		n, c = owner.seek(name)
		if n == nil {
			return nil, errNullOperand
		}
	}
	return r.meter.copy(dst, f.rename, n, c)
}

// failure reports an error of a running expression. It quotes CEL's message, which may repeat any amount of the value.
func failure(err error) error {
	return fmt.Errorf("the expression failed: %s", errcode.Quote(err.Error()))
}
