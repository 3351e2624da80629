package celexpr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// An orderedMap gives a loop the keys of a map in sorted order. CEL's own order is random, so a conversion that makes a
// list from a map would give another value each time.
type orderedMap struct {
	traits.Mapper
	keys []ref.Val
}

func (m orderedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, m.keys).Iterator()
}

// sortedKeys returns the keys of a map in order, and pays for them. It returns none if the meter ran out.
func (m *meter) sortedKeys(mapper traits.Mapper) []ref.Val {
	var keys []ref.Val
	for all := mapper.Iterator(); all.HasNext() == types.True; {
		key := all.Next()
		if !m.spend(itemCost) || !m.spendOn(key) {
			return nil
		}
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		order, _ := compare(a, b).(types.Int)
		return cmp.Or(cmp.Compare(a.Type().TypeName(), b.Type().TypeName()), int(order))
	})
	return keys
}

// insert adds to the map that a loop is building: either a key and its value, or all the entries of another map.
// A key that is there already is an error.
func insert(m *meter, args operands) ref.Val {
	result := args[0]
	if args[2] != nil {
		return insertEntry(m, result, args[1], args[2])
	}
	entries, isMap := args[1].(traits.Mapper)
	if !isMap {
		return types.NewErr("transformMapEntry needs a map, not a %s", args[1].Type().TypeName())
	}
	for _, key := range m.sortedKeys(entries) {
		result = insertEntry(m, result, key, entries.Get(key))
	}
	return result
}

func insertEntry(m *meter, into, key, value ref.Val) ref.Val {
	mapper, isMap := into.(traits.Mapper)
	if !isMap { // An earlier entry has failed.
		return into
	}
	if !m.spend(itemCost) || !m.spendOn(key) {
		return tooCostly()
	}
	return types.InsertMapKeyValue(mapper, key, value)
}

// checkKeysAreDistinct returns the map that a literal has built. The second operand is the number of entries that the
// literal has. CEL itself would let a later entry replace an earlier one with the same key.
func checkKeysAreDistinct(_ *meter, args operands) ref.Val {
	if types.Int(sizeOf(args[0])) != args[1] {
		return types.NewErr("a map has the same key twice")
	}
	return args[0]
}
