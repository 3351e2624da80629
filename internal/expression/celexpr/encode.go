package celexpr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// An encoder writes the result of a formula in Avro's binary encoding. It refuses whatever it cannot write exactly.
type encoder struct {
	*formula
	meter *meter
	out   []byte
}

// A recordMove is a record of the source that goes to a type of the target. That type may be a union.
type recordMove struct{ from, to *codec.Node }

// A recordPlan carries out a recordMove.
type recordPlan struct {
	choice int // the position among the target's choices
	plan   *fieldmap.Plan
}

// A fieldError says why a field of the target has no value. It has no code, and hides the code of its reason: a
// stored value that cannot be converted is not the fault of the request that meets it.
type fieldError struct {
	path   string // such as rooms[1].load
	reason string
}

func (e *fieldError) Error() string { return "field " + errcode.Clip(e.path) + ": " + e.reason }

// at puts a step in front of an error's path.
func at(step string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{path: step + inner.path, reason: inner.reason}
	}
	return &fieldError{path: step, reason: err.Error()}
}

func cannotHold(n *codec.Node, what string) error { return fmt.Errorf("%s cannot hold %s", n, what) }

func describeType(name string) string {
	if name == types.NullType.TypeName() {
		return "null"
	}
	return "a value of the type " + plainTypeNames.Replace(name)
}

// plainTypeNames gives CEL's types of time the names that expressions use for them.
var plainTypeNames = strings.NewReplacer(
	"google.protobuf.Timestamp", "timestamp",
	"google.protobuf.Duration", "duration",
)

var errNoKey = errors.New("it has no default, and the expression builds its record without it")

// value writes v as a value of n.
func (e *encoder) value(v ref.Val, n *codec.Node) error {
	if !e.meter.spend(stepCost + len(n.Branches)) {
		return errTooCostly
	}
	switch v := v.(type) {
	case *types.Err:
		return failure(v)
	case *record:
		return e.copyRecord(v, n)
	case traits.Lister:
		return e.list(v, n)
	case traits.Mapper:
		return e.mapping(v, n)
	}
	return e.scalar(v, n)
}

// choose returns one of n's choices. If n is a union, it writes which.
func (e *encoder) choose(n *codec.Node, position int) *codec.Node {
	if n.Kind != codec.Union {
		return n
	}
	e.out = codec.AppendLong(e.out, int64(position))
	return n.Branches[position]
}

// payFor pays for the bytes that were written since e.out had that size.
func (e *encoder) payFor(size int) error {
	if !e.meter.spend((len(e.out) - size) / bytesPerUnit) {
		return errTooCostly
	}
	return nil
}

func (e *encoder) copyRecord(r *record, n *codec.Node) error {
	planned, found := e.records[recordMove{from: r.node, to: n}]
	if !found {
		return cannotHold(n, r.node.String())
	}
	e.choose(n, planned.choice)
	size := len(e.out)
	out, err := e.meter.copy(e.out, planned.plan, r.node, r.data)
	if err != nil {
		return err
	}
	e.out = out
	return e.payFor(size)
}

// copy runs a plan on the value of type n with which c starts. It first pays for going through that value.
func (m *meter) copy(dst []byte, plan *fieldmap.Plan, n *codec.Node, c codec.Cursor) ([]byte, error) {
	rest := c
	if !m.skip(n, &rest) {
		return nil, errTooCostly
	}
	return plan.Append(dst, c, nil)
}

func positionOfKind(n *codec.Node, kind codec.Kind) int {
	return slices.IndexFunc(n.Choices(), func(choice *codec.Node) bool { return choice.Kind == kind })
}

func (e *encoder) list(list traits.Lister, n *codec.Node) error {
	position := positionOfKind(n, codec.Array)
	if position < 0 {
		return cannotHold(n, "a list")
	}
	array := e.choose(n, position)
	count := sizeOf(list)
	e.startItems(count)
	for i := range count {
		if err := e.value(list.Get(types.Int(i)), array.Elem); err != nil {
			return at("["+strconv.Itoa(i)+"]", err)
		}
	}
	e.endItems()
	return nil
}

// startItems starts an array or map that is written as one block. An empty one has no block.
func (e *encoder) startItems(count int) {
	if count > 0 {
		e.out = codec.AppendLong(e.out, int64(count))
	}
}

func (e *encoder) endItems() { e.out = codec.AppendLong(e.out, 0) }

// mapping writes a CEL map as an Avro map, record or duration.
func (e *encoder) mapping(m traits.Mapper, n *codec.Node) error {
	var keys []string
	for _, key := range e.meter.sortedKeys(m) {
		text, isString := key.(types.String)
		if !isString {
			return fmt.Errorf("a key must be a string, and not %s", describeType(key.Type().TypeName()))
		}
		keys = append(keys, string(text))
	}
	position, err := choiceForKeys(n, keys)
	if err != nil {
		return err
	}
	chosen := e.choose(n, position)
	if chosen.Kind == codec.Map {
		return e.mapEntries(m, keys, chosen)
	}
	if err := checkKeysAreFields(chosen, keys); err != nil {
		return err
	}
	if chosen.Kind == codec.Record {
		return e.fields(m, chosen)
	}
	return e.duration(m)
}

// choiceForKeys returns the position of the one among n's choices that takes a CEL map with these keys. That is an Avro
// map if n has one, and otherwise the only record or duration that the keys fit.
func choiceForKeys(n *codec.Node, keys []string) (int, error) {
	if position := positionOfKind(n, codec.Map); position >= 0 {
		return position, nil
	}
	choices := n.Choices()
	var positions []int
	for position, choice := range choices {
		if choice.Kind == codec.Record || isDuration(choice) {
			positions = append(positions, position)
		}
	}
	if len(positions) == 0 {
		return 0, cannotHold(n, "a map")
	}
	if len(positions) > 1 {
		positions = slices.DeleteFunc(positions, func(position int) bool { return !keysFit(choices[position], keys) })
	}
	if len(positions) != 1 {
		return 0, fmt.Errorf("the keys must fit exactly one branch of %s, and they fit %d", n, len(positions))
	}
	return positions[0], nil
}

// keysFit reports whether the keys are fields of n, and include each field that has no default.
func keysFit(n *codec.Node, keys []string) bool {
	isUnset := func(field *codec.Field) bool {
		_, hasDefault := field.BinaryDefault()
		return !hasDefault && !slices.Contains(keys, field.Name)
	}
	return checkKeysAreFields(n, keys) == nil && !slices.ContainsFunc(n.Fields, isUnset)
}

// checkKeysAreFields refuses a key for which a record or a duration has no place.
func checkKeysAreFields(n *codec.Node, keys []string) error {
	for _, key := range keys {
		_, isField := n.PositionOf(key)
		if isDuration(n) {
			isField = slices.Contains(durationParts, key)
		}
		if !isField {
			return fmt.Errorf("%s has no field %s%s", n, errcode.Quote(key), listFields(n))
		}
	}
	return nil
}

func (e *encoder) mapEntries(m traits.Mapper, keys []string, n *codec.Node) error {
	e.startItems(len(keys))
	for _, key := range keys {
		e.out = codec.AppendBytes(e.out, key)
		if err := e.value(m.Get(types.String(key)), n.Elem); err != nil {
			return at("["+errcode.Quote(key)+"]", err)
		}
	}
	e.endItems()
	return nil
}

func (e *encoder) fields(m traits.Mapper, n *codec.Node) error {
	for _, field := range n.Fields {
		if err := e.field(m, field); err != nil {
			return at("."+field.Name, err)
		}
	}
	return nil
}

func (e *encoder) field(m traits.Mapper, field *codec.Field) error {
	if value, isGiven := m.Find(types.String(field.Name)); isGiven {
		return e.value(value, field.Type)
	}
	encoded, hasDefault := field.BinaryDefault()
	if !hasDefault {
		return errNoKey
	}
	if !e.meter.spend(skipCost + len(encoded)/bytesPerUnit) {
		return errTooCostly
	}
	e.out = append(e.out, encoded...)
	return nil
}
