package codec

import (
	"slices"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// An encoder turns JSON values into binary.
//
// The methods that take a Node and a JSON value each append that value to out, as that type. Their depth is the number
// of records, arrays and maps around the value. After an error, out may end in part of a value.
type encoder struct {
	form   Form
	limit  int // the most bytes that out may have
	budget budget
	out    []byte

	// numeralMistake is used only for defaults. It explains the first decimal in the current default that is written
	// as a numeral, and is "" if there is none. See default_numeral.go.
	numeralMistake string
}

func wrongType(n *Node, v jsontext.Value) *pathError {
	return errorf("expected %s, found %s", n, v.Describe())
}

func (e *encoder) value(n *Node, v jsontext.Value, depth int) *pathError {
	if err := e.budget.spend(n.cost); err != nil {
		return err
	}
	var err *pathError
	switch {
	case n.Kind == Union:
		return e.union(n, v, depth)
	case !n.isContainer():
		e.out, err = appendScalar(e.out, n, v, e.form)
		if e.form == defaultJSON && e.numeralMistake == "" {
			e.numeralMistake = explainNumeralMistake(n, v)
		}
	case depth >= MaxDepth:
		return tooDeep()
	case n.Kind == Record && v.Kind() == jsontext.Object:
		err = e.record(n, v, depth)
	case n.Kind == Array && v.Kind() == jsontext.Array:
		err = e.arrayItems(n, v, depth)
	case n.Kind == Map && v.Kind() == jsontext.Object:
		err = e.mapEntries(n, v, depth)
	default:
		return wrongType(n, v)
	}
	if err != nil {
		return err
	}
	return e.checkSize()
}

func (e *encoder) checkSize() *pathError {
	if len(e.out) > e.limit {
		return tooLargeErrorf("the value takes more than the limit of %d bytes", e.limit)
	}
	return nil
}

func (e *encoder) record(n *Node, object jsontext.Value, depth int) *pathError {
	// JSON may give the fields in any order, so they are sorted into a slot for each field first.
	const fewFields = 24 // Up to here, the slots need no allocation.
	slots := slices.Grow(make([]jsontext.Value, 0, fewFields), len(n.Fields))
	slots = slots[:len(n.Fields)]
	if err := e.sortIntoSlots(n, object, slots); err != nil {
		return err
	}
	for i, field := range n.Fields {
		var err *pathError
		switch {
		case slots[i].Kind() != jsontext.Absent:
			err = e.value(field.Type, slots[i], depth+1)
		case field.hasDefault():
			err = e.fieldDefault(field, depth+1)
		default:
			err = errorf("it is missing, and has no default")
		}
		if err != nil {
			return err.inField(field.Name)
		}
	}
	return nil
}

// sortIntoSlots stores each member of a JSON object in slots, at the position of the record's field of that name.
func (e *encoder) sortIntoSlots(record *Node, object jsontext.Value, slots []jsontext.Value) *pathError {
	next := 0 // Keys mostly come in the schema's order, so this field is tried before the index.
	for key, value := range object.Members() {
		name := key.Text()
		position := next
		known := next < len(record.Fields) && record.Fields[next].Name == string(name)
		if !known {
			position, known = record.index[string(name)]
		}
		switch {
		case known:
			slots[position] = value
			next = position + 1
		case e.form == defaultJSON:
			// Java ignores an unknown key in a default, so schemas in use have them. Skipping one is still work.
			if err := e.budget.spend(valueCost); err != nil {
				return err
			}
		default:
			return errorf("unknown field %s; %s has %s", errcode.Quote(name), record, record.fieldNames())
		}
	}
	return nil
}

func (e *encoder) arrayItems(n *Node, array jsontext.Value, depth int) *pathError {
	e.startBlock(array.Len())
	position := 0
	for item := range array.Items() {
		if err := e.value(n.Elem, item, depth+1); err != nil {
			return err.inItem(position)
		}
		position++
	}
	e.endCollection()
	return nil
}

func (e *encoder) mapEntries(n *Node, object jsontext.Value, depth int) *pathError {
	e.startBlock(object.Len())
	for key, value := range object.Members() {
		e.out = AppendBytes(e.out, key.Text())
		if err := e.value(n.Elem, value, depth+1); err != nil {
			return err.inKey(key.Text())
		}
	}
	e.endCollection()
	return nil
}

// startBlock starts the one block that holds all the items of an array or map. An empty array or map has no such block.
func (e *encoder) startBlock(count int) {
	if count > 0 {
		e.out = AppendLong(e.out, int64(count))
	}
}

// endCollection writes the block of no items that ends an array or map.
func (e *encoder) endCollection() { e.out = append(e.out, 0) }
