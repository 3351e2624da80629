package celexpr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// checkFit reports whatever the formula can give that its field cannot hold, as far as types and literals show that.
// What depends on the value, such as the range of an int, is left to the encoder. checkFit also fills f.records.
func (f *formula) checkFit(planner *fieldmap.Planner) {
	f.roundsToFloat = f.trace.computesInFloats()
	fit := fitter{formula: f, Planner: planner}
	fit.shapes(f.trace.results, f.target)
}

// A fitter checks the shapes of one formula against the target. The methods that return an error leave it to their
// caller to report it.
type fitter struct {
	*formula
	*fieldmap.Planner
}

func (f *fitter) shapes(shapes []*shape, to fieldmap.Place) {
	for _, s := range shapes {
		if !f.Spend(to.Path) {
			return
		}
		var err error
		switch {
		case s.part.Type != nil:
			f.part(s.part, to)
		case s.computed != nil:
			err = f.computed(s.computed, to)
		case s.entries != nil:
			err = f.entries(s, to)
		default:
			err = f.items(s, to)
		}
		f.reportClash(to, err)
	}
}

func (f *fitter) reportClash(to fieldmap.Place, err error) {
	if err != nil {
		f.Report(expression.TypeClash, to.Path, "%v", err)
	}
}

// items checks a built list, or a built map that does not stand for a record.
func (f *fitter) items(s *shape, to fieldmap.Place) error {
	elems := to.Elems(s.built)
	if len(elems) == 0 && s.built == codec.Array {
		return cannotHold(to.Type, "a list")
	}
	if len(elems) == 0 {
		return cannotHold(to.Type, "a map whose keys are not all strings in quotes")
	}
	f.shapes(s.items, elems[0])
	return nil
}

// entries checks a built map whose keys are known.
func (f *fitter) entries(s *shape, to fieldmap.Place) error {
	keys := slices.Sorted(maps.Keys(s.entries))
	position, err := choiceForKeys(to.Type, keys)
	if err != nil {
		return err
	}
	chosen := to.Choices()[position]
	if chosen.Type.Kind == codec.Map {
		return f.items(s, to)
	}
	if err := checkKeysAreFields(chosen.Type, keys); err != nil {
		f.Report(expression.UnknownField, to.Path, "%v", err)
	}
	if chosen.Type.Kind != codec.Record { // It is a duration.
		f.shapes(s.items, fieldmap.Place{Path: to.Path, Type: durationPart})
	}
	for _, field := range chosen.Type.Fields {
		target := chosen.Field(field)
		if !f.Spend(target.Path) {
			break
		}
		values, isGiven := s.entries[field.Name]
		if _, hasDefault := field.BinaryDefault(); !isGiven && !hasDefault {
			f.Report(expression.UnsetField, target.Path, "%v", errNoKey)
		}
		f.shapes(values, target)
	}
	return nil
}

// part checks a part of the source. If the expression tests the part, it is enough that one of its branches fits.
func (f *fitter) part(from, to fieldmap.Place) {
	isTested := f.trace.tested[from.Path]
	var clashes []error
	fitting := 0
	for _, branch := range from.Choices() {
		if !f.Spend(from.Path) || (isTested && branch.Type.Kind == codec.Null) {
			continue
		}
		if err := f.branch(from.Type, branch, to); err != nil {
			clashes = append(clashes, fmt.Errorf("the source's %s can be %s: %w", from.Path, branch.Type, err))
		} else {
			fitting++
		}
	}
	if isTested && fitting > 0 {
		return
	}
	for _, err := range clashes {
		f.reportClash(to, err)
	}
}

// branch checks one of the types that a part can have. declared is the part's own type, which may be a union.
func (f *fitter) branch(declared *codec.Node, from, to fieldmap.Place) error {
	source := from.Type
	switch {
	case source.Kind == codec.Record:
		return f.record(declared, from, to)
	case source.Elem != nil:
		elems := to.Elems(source.Kind)
		if len(elems) == 0 {
			return cannotHold(to.Type, "it")
		}
		f.part(from.Elem(), elems[0])
		return nil
	case source.Logical.Meaning == codec.Duration && slices.ContainsFunc(to.Type.Choices(), isDuration):
		return nil
	}

	// This is reported even if the expression tests the part, because the encoder would not notice it.
	f.reportClash(to, checkKeepsBranch(declared, from, to.Type))

	err := f.celType(celType(source), to)
	takers := choicesFor(celType(source), to.Type)
	switch {
	case err != nil && source.Kind == codec.Null:
		return fmt.Errorf("%w; give another value in its place, as in has(old.a) ? old.a : 0", err)
	case err != nil || len(takers) != 1:
		return err
	}
	target := to.Type.Choices()[takers[0]]
	if source.Kind == codec.Double && target.Kind == codec.Float {
		return fmt.Errorf("%s has fewer digits; round it with float()", target)
	}
	if source.Kind == codec.Enum && target.Kind == codec.Enum && !f.trace.tested[from.Path] {
		if missing := fieldmap.MissingSymbols(source, target); missing != "" {
			return fmt.Errorf("%s lacks %s; use ?: to choose another symbol", target, missing)
		}
	}
	return nil
}

// checkKeepsBranch refuses a scalar of the source that the encoder would write to the wrong branch of a union.
// A running expression has only the value: it cannot tell the symbol LOW of one enum from the LOW of another.
func checkKeepsBranch(declared *codec.Node, from fieldmap.Place, target *codec.Node) error {
	source, choices := from.Type, target.Choices()
	takers := slices.DeleteFunc(choicesFor(celType(source), target), func(position int) bool {
		return !lookAlike(source, choices[position])
	})
	if len(takers) < 2 {
		return nil
	}
	first := choices[takers[0]]
	own, hasOwn := fieldmap.Counterpart(declared, source, target)
	isMisplaced := hasOwn && own != takers[0]
	isInDoubt := !hasOwn && source.Name != ""
	// A number or a time of day means the same in each unnamed branch that holds it.
	meaningChanges := source.Name != "" || first.Name != "" || source.Logical.Meaning == codec.Date
	if !meaningChanges || (!isMisplaced && !isInDoubt) {
		return nil
	}
	return fmt.Errorf("the source's %s can be %s, which an expression would turn into %s; "+
		"let the field be copied by its name or an alias, or give it an expression that only names the source's field",
		from.Path, source, first)
}

// lookAlike reports whether an expression can get the same value from two scalar types.
func lookAlike(a, b *codec.Node) bool {
	switch {
	case celType(a).TypeName() != celType(b).TypeName():
		return false
	case a.Kind == codec.Enum && b.Kind == codec.Enum:
		return slices.ContainsFunc(a.Symbols, func(symbol string) bool {
			_, isShared := b.PositionOf(symbol)
			return isShared
		})
	case a.Kind == codec.Fixed && b.Kind == codec.Fixed && celType(a) == types.BytesType:
		return a.Size == b.Size
	}
	return true
}

// record plans how a record of the source is copied. The planner reports the fields that would be lost or left unset.
func (f *fitter) record(declared *codec.Node, from, to fieldmap.Place) error {
	position, found := fieldmap.Counterpart(declared, from.Type, to.Type)
	if !found {
		return cannotHold(to.Type, "it")
	}
	planned := recordPlan{choice: position, plan: f.Copy(from, to.Choices()[position])}

	// A running expression knows a record's type, but not where in the source the record was.
	move := recordMove{from: from.Type, to: to.Type}
	if earlier, isPlanned := f.records[move]; isPlanned && !earlier.plan.Equal(planned.plan) {
		f.Report(expression.TypeClash, to.Path,
			"the expression takes %s from several places, whose drops differ; build it field by field", from.Type)
	}
	f.records[move] = planned
	return nil
}

func (f *fitter) computed(e ast.Expr, to fieldmap.Place) error {
	t := f.program.checked.GetType(e.ID())
	takers := choicesFor(t, to.Type)
	var best *codec.Node
	if len(takers) > 0 {
		best = to.Type.Choices()[takers[0]]
	}

	if e.Kind() == ast.LiteralKind {
		if best != nil && celType(best) == decimalType {
			if err := f.source.checkDigitsOf(e); err != nil {
				return err
			}
		}
		m := newMeter(0)
		trial := encoder{formula: f.formula, meter: &m}
		return trial.value(e.AsLiteral(), to.Type)
	}
	if best != nil && !isInteger(best) && f.dividesIntegers(e) {
		return fmt.Errorf("a division of two integers drops the remainder, which %s could hold; "+
			"divide by a double such as 1000.0 or by a decimal, or write int(a / b)", best)
	}
	return f.celType(t, to)
}

// dividesIntegers reports whether e is arithmetic that has a division of two integers in it.
func (f *fitter) dividesIntegers(e ast.Expr) bool {
	name := e.AsCall().FunctionName()
	if name == operators.Divide && f.program.checked.GetType(e.ID()).Kind() == types.IntKind {
		return true
	}
	isArithmetic := name == operators.Negate || slices.Contains(arithmeticOperators, name)
	return isArithmetic && slices.ContainsFunc(e.AsCall().Args(), f.dividesIntegers)
}

// celType checks a value of which only the CEL type is known.
func (f *fitter) celType(t *types.Type, to fieldmap.Place) error {
	var elems []fieldmap.Place
	switch t.Kind() {
	case types.DynKind:
		return nil
	case types.ListKind:
		elems = to.Elems(codec.Array)
	case types.MapKind:
		elems = to.Elems(codec.Map)
	}
	if len(elems) > 0 {
		parameters := t.Parameters()
		return f.celType(parameters[len(parameters)-1], elems[0])
	}

	takers := choicesFor(t, to.Type)
	if len(takers) == 0 {
		return cannotHold(to.Type, describeType(errcode.Clip(t.String())))
	}
	takesFractions := func(position int) bool { return !isInteger(to.Type.Choices()[position]) }
	if t.Kind() == types.DoubleKind && !slices.ContainsFunc(takers, takesFractions) {
		return fmt.Errorf("%w; round it, as in int(math.round(x))", cannotHold(to.Type, "a double"))
	}
	return nil
}
