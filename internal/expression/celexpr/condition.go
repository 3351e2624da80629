package celexpr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/expression"
)

type conditionKey struct {
	text   string
	hasNow bool
}

// A condition is a parsed expression, with a program for each schema that it has met.
type condition struct {
	source *source
	hasNow bool

	programs     sync.Map // *codec.Schema → compiled
	programCount atomic.Int64
}

// maxPrograms bounds the programs of one condition. When there are more, all are dropped and compiled again as needed.
const maxPrograms = 256

// compiled is a program, or the reason why the condition does not fit a schema.
type compiled struct {
	program *program
	err     error
}

// noSchema stands in for the schemas of a scope that has none.
var noSchema = sync.OnceValue(func() *codec.Schema {
	return codec.MustParse(`{"type": "record", "name": "value", "fields": []}`)
})

// Condition implements expression.Compiler.
func (c *Compiler) Condition(text string, scope expression.Scope) (expression.Condition, error) {
	key := conditionKey{text: text, hasNow: scope.HasNow}
	cond, isCached := c.conditions.Get(key)
	if !isCached {
		src, err := parse(text)
		if err != nil {
			return nil, err
		}
		cond = &condition{source: src, hasNow: scope.HasNow}
		c.conditions.Add(key, cond)
	}
	schemas := scope.Schemas
	if len(schemas) == 0 {
		schemas = []*codec.Schema{noSchema()}
	}
	if err := cond.checkAgainst(schemas); err != nil {
		return nil, err
	}
	return cond, nil
}

// checkAgainst requires that the condition fits a schema, and that each field and symbol is in a schema that it fits.
func (c *condition) checkAgainst(schemas []*codec.Schema) error {
	var clash error
	var unknown []unknownName
	known := map[int64]bool{}
	for _, schema := range schemas {
		p, err := c.programFor(schema)
		if err != nil {
			clash = cmp.Or(clash, err)
			continue
		}
		if len(p.unknown) == 0 {
			return nil
		}
		unknown = append(unknown, p.unknown...)
		maps.Copy(known, p.known)
	}
	if len(unknown) == 0 {
		return clash
	}
	unknown = slices.DeleteFunc(unknown, func(name unknownName) bool { return known[name.id] })
	switch {
	case len(unknown) == 0:
		return nil
	case clash != nil: // The schema with the clash is likely the one that has the name.
		return clash
	case len(schemas) > 1:
		return fmt.Errorf("%w (and no other schema in question has it)", unknown[0].err)
	}
	return unknown[0].err
}

func (c *condition) programFor(schema *codec.Schema) (*program, error) {
	if cached, ok := c.programs.Load(schema); ok {
		return cached.(compiled).program, cached.(compiled).err
	}
	if c.programCount.Add(1)%maxPrograms == 0 {
		c.programs.Clear()
	}
	p, err := c.compile(schema)
	c.programs.Store(schema, compiled{p, err})
	return p, err
}

func (c *condition) compile(schema *codec.Schema) (*program, error) {
	declarations := []cel.EnvOption{
		cel.Variable("topic", types.StringType),
		cel.Variable("ids", types.NewMapType(types.StringType, types.StringType)),
		cel.Variable("producer", types.StringType),
		cel.Variable("produced_at", types.TimestampType),
		cel.Variable("stored_at", types.TimestampType),
	}
	if c.hasNow {
		declarations = append(declarations, cel.Variable("now", types.TimestampType))
	}
	env, err := newEnvironment("value", schema, declarations...)
	if err != nil {
		return nil, err
	}
	p, err := env.compile(c.source)
	if err != nil {
		return nil, err
	}
	if result := p.resultType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, c.source.errorAt(p.checked.Expr().ID(), "a condition must be true or false, and this is %s", result)
	}
	return p, nil
}

// Holds implements expression.Condition.
func (c *condition) Holds(in *expression.Input) (bool, error) {
	schema := in.Schema
	if schema == nil {
		schema = noSchema()
	}
	p, _ := c.programFor(schema)
	if p == nil { // The condition does not fit the schema.
		return false, nil
	}
	if in.Schema == nil && len(p.unknown) > 0 { // The fields are not null or missing. They cannot be seen.
		return false, nil
	}
	vars := &conditionVariables{input: in, meter: newMeter(len(in.Payload))}
	vars.value = record{node: schema.Root, data: in.Payload, meter: &vars.meter}
	result, err := p.run(vars, &vars.meter)
	switch {
	case err == nil:
		return result == types.True, nil
	case errors.Is(err, errAbsent):
		return false, nil
	case errors.Is(err, errTooCostly):
		return false, err
	}
	return false, failure(err)
}

// conditionVariables gives CEL the variables of one run of a condition. It implements interpreter.Activation.
type conditionVariables struct {
	input *expression.Input
	meter meter
	value record
}

func (v *conditionVariables) Parent() interpreter.Activation { return nil }

func (v *conditionVariables) ResolveName(name string) (any, bool) {
	switch name {
	case meterName:
		return &v.meter, true
	case "value":
		if v.value.node.Kind != codec.Record {
			return v.meter.read(v.value.node, v.value.data), true
		}
		return &v.value, true
	case "topic":
		return types.String(v.input.Topic.String()), true
	case "ids":
		return v.ids(), true
	case "producer":
		return types.String(v.input.Producer), true
	case "produced_at":
		return types.Timestamp{Time: v.input.ProducedAt.UTC()}, true
	case "stored_at":
		return types.Timestamp{Time: v.input.StoredAt.UTC()}, true
	case "now":
		return types.Timestamp{Time: v.input.Now.UTC()}, true
	}
	return nil, false
}

// ids maps each kind in the topic to its id. If a kind comes twice, the inner one counts.
func (v *conditionVariables) ids() ref.Val {
	segments := v.input.Topic.Segments()
	v.meter.spendEach(len(segments), itemCost)
	ids := map[string]string{}
	for i := 0; i+1 < len(segments); i += 2 {
		ids[segments[i]] = segments[i+1]
	}
	return types.NewStringStringMap(types.DefaultTypeAdapter, ids)
}
