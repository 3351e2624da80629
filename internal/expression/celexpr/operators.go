package celexpr

import (
	"cmp"
	"math"
	"math/big"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func isNumber(v ref.Val) bool {
	switch v.(type) {
	case types.Int, types.Uint, types.Double, decimal:
		return true
	}
	return false
}

// needDecimals reports whether a and b are numbers, and one or both are decimals.
func needDecimals(a, b ref.Val) bool {
	_, isFirst := a.(decimal)
	_, isSecond := b.(decimal)
	return (isFirst || isSecond) && isNumber(a) && isNumber(b)
}

// compare returns -1, 0 or 1. Values that have no order, as two branches of a union may, give errAbsent.
func compare(a, b ref.Val) ref.Val {
	if order, ok := compareWithDouble(a, b); ok {
		return types.Int(order)
	}
	if order, ok := compareWithDouble(b, a); ok {
		return types.Int(-order)
	}
	if needDecimals(a, b) {
		return withDecimals(a, b, func(x, y *big.Rat) ref.Val { return types.Int(x.Cmp(y)) })
	}
	if comparer, ok := a.(traits.Comparer); ok {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return order
		}
	}
	return absent()
}

// compareWithDouble orders an int and a double, or a decimal and an infinity. For other pairs, ok is false.
// CEL's own comparison rounds the int to a double, and so takes 2^53+1 for 2^53.
func compareWithDouble(a, b ref.Val) (order int, ok bool) {
	double, isDouble := b.(types.Double)
	x := float64(double)
	if !isDouble || math.IsNaN(x) {
		return 0, false
	}
	switch a := a.(type) {
	case decimal:
		return cmp.Compare(0, x), math.IsInf(x, 0)
	case types.Int:
		if x >= 1<<63 { // No int is that large.
			return -1, true
		}
		if float64(a) != x {
			return cmp.Compare(float64(a), x), true
		}
		return cmp.Compare(int64(a), int64(x)), true
	}
	return 0, false
}

// ordering returns the function for one of < <= > and >=.
func ordering(holds func(order types.Int) bool) function {
	return func(m *meter, args operands) ref.Val {
		if !m.spendOn(args[0]) || !m.spendOn(args[1]) {
			return tooCostly()
		}
		result := compare(args[0], args[1])
		if order, ok := result.(types.Int); ok {
			return types.Bool(holds(order))
		}
		return result
	}
}

// arithmetic returns the function for one of + - * and /. It adds decimals and mixed numbers to CEL's own.
func arithmetic(operator string, standard function) function {
	return func(m *meter, args operands) ref.Val {
		a, b := args[0], args[1]
		if needDecimals(a, b) {
			if !m.spendOn(a) || !m.spendOn(b) {
				return tooCostly()
			}
			result := withDecimals(a, b, func(x, y *big.Rat) ref.Val { return decimalArithmetic(operator, x, y) })
			m.spendOn(result)
			return result
		}
		if a.Type() == types.DoubleType || b.Type() == types.DoubleType {
			for i, arg := range args[:2] {
				whole, isInt := arg.(types.Int)
				if !isInt {
					continue
				}
				if !fitsDouble(whole) {
					return types.NewErr("no double is exactly %d; round it with double()", whole)
				}
				args[i] = types.Double(whole)
			}
		}
		return standard(m, args)
	}
}

func fitsDouble(n types.Int) bool {
	_, accuracy := big.NewInt(int64(n)).Float64()
	return accuracy == big.Exact
}

// equal is ==. Numbers are equal by their value, whatever their types, and records by their fields.
func (m *meter) equal(a, b ref.Val) ref.Val {
	if !m.spend(stepCost) {
		return tooCostly()
	}
	if types.IsError(a) {
		return a
	}
	if types.IsError(b) {
		return b
	}
	switch a := a.(type) {
	case *record:
		return m.equalRecords(a, b)
	case traits.Lister:
		return m.equalLists(a, b)
	case traits.Mapper:
		return m.equalMaps(a, b)
	}
	if !m.spendOn(a) {
		return tooCostly()
	}
	if needDecimals(a, b) {
		m.spendOn(b)
	}
	if isNumber(a) && isNumber(b) {
		return types.Bool(compare(a, b) == types.IntZero)
	}
	return types.Bool(types.Equal(a, b) == types.True)
}

func (m *meter) equalRecords(a *record, other ref.Val) ref.Val {
	b, ok := other.(*record)
	if !ok || a.node != b.node {
		return types.False
	}
	restOfA, restOfB := a.data, b.data
	for _, field := range a.node.Fields {
		result := m.equal(m.readItem(field.Type, &restOfA), m.readItem(field.Type, &restOfB))
		if result != types.True {
			return result
		}
	}
	return types.True
}

func (m *meter) equalLists(a traits.Lister, other ref.Val) ref.Val {
	b, ok := other.(traits.Lister)
	if !ok || sizeOf(a) != sizeOf(b) {
		return types.False
	}
	for i := range types.Int(sizeOf(a)) {
		if result := m.equal(a.Get(i), b.Get(i)); result != types.True {
			return result
		}
	}
	return types.True
}

func (m *meter) equalMaps(a traits.Mapper, other ref.Val) ref.Val {
	b, ok := other.(traits.Mapper)
	if !ok || sizeOf(a) != sizeOf(b) {
		return types.False
	}
	if !m.spendEach(sizeOf(a), itemCost) {
		return tooCostly()
	}
	for keys := a.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		m.spendOn(key)
		value, found := b.Find(key)
		if !found {
			return types.False
		}
		if result := m.equal(a.Get(key), value); result != types.True {
			return result
		}
	}
	return types.True
}

func equals(m *meter, args operands) ref.Val { return m.equal(args[0], args[1]) }

func notEquals(m *meter, args operands) ref.Val {
	result := m.equal(args[0], args[1])
	if isEqual, ok := result.(types.Bool); ok {
		return !isEqual
	}
	return result
}

// isIn is the operator in: whether a list has an item, or a map has a key.
func isIn(m *meter, args operands) ref.Val {
	sought := args[0]
	switch collection := args[1].(type) {
	case traits.Lister:
		for i := range types.Int(sizeOf(collection)) {
			if result := m.equal(sought, collection.Get(i)); result != types.False {
				return result
			}
		}
		return types.False
	case traits.Mapper:
		if key := checkKey(m, operands{sought}); types.IsError(key) {
			return key
		}
		return collection.Contains(sought)
	}
	return absent()
}

// checkKey pays for hashing the key of a map, and returns the key.
func checkKey(m *meter, args operands) ref.Val {
	key := args[0]
	switch key.(type) {
	case types.String, types.Int, types.Uint, types.Double, types.Bool:
		m.spendOn(key)
		return key
	case types.Null:
		return absent()
	}
	return types.NewErr("a %s cannot be a key or an index", key.Type().TypeName())
}

// startLoop pays for every round of a loop, and returns the list or map that the loop goes through.
// The second operand is the number of nodes in the loop's body.
func startLoop(m *meter, args operands) ref.Val {
	nodes, _ := args[1].(types.Int)
	if !m.spendEach(sizeOf(args[0]), int(nodes)*stepCost) {
		return tooCostly()
	}
	if mapper, isMap := args[0].(traits.Mapper); isMap {
		return orderedMap{Mapper: mapper, keys: m.sortedKeys(mapper)}
	}
	return args[0]
}
