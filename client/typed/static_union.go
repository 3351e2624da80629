package typed

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/statestored/statestored/internal/avro/codec"
)

// A unionCoder keeps each branch but null in a slot: a pointer, slice or map that is nil unless the value is
// of that branch. The slots are the fields of a struct. A union of null and one other type needs no struct.
type unionCoder struct {
	node     *codec.Node
	null     int // the position of null among the branches, or -1
	inStruct bool
	slots    []unionSlot
}

type unionSlot struct {
	*coder
	branch int // the position among the union's branches
}

func (known coders) union(n *codec.Node, t reflect.Type) (coder, error) {
	u := &unionCoder{node: n, null: -1, inStruct: t.Kind() == reflect.Struct}
	var labels []string
	for i, branch := range n.Branches {
		if branch.Kind == codec.Null {
			u.null = i
			continue
		}
		u.slots = append(u.slots, unionSlot{branch: i})
		labels = append(labels, branch.Label())
	}
	if u.inStruct {
		if err := checkTags(t, labels); err != nil {
			return coder{}, err
		}
	} else if len(u.slots) != 1 {
		return coder{}, fmt.Errorf("%s needs a struct with a field for each branch, not %s", n, t)
	}

	for i := range u.slots {
		slotType := u.slot(reflect.Zero(t), i).Type()
		if !slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, slotType.Kind()) {
			return coder{}, fmt.Errorf("the branch %s needs a type that can be nil, not %s", labels[i], slotType)
		}
		var err error
		u.slots[i].coder, err = known.of(n.Branches[u.slots[i].branch], slotType)
		if err != nil {
			return coder{}, err
		}
	}
	return coder{write: u.write, read: u.read}, nil
}

// slot returns the part of a union's Go value that is slot i.
func (u *unionCoder) slot(v reflect.Value, i int) reflect.Value {
	if u.inStruct {
		return v.Field(i)
	}
	return v
}

func (u *unionCoder) write(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	chosen := -1
	for i := range u.slots {
		if u.slot(v, i).IsNil() {
			continue
		}
		if chosen >= 0 {
			return nil, fmt.Errorf("both %s and %s are set, and a union holds one value",
				v.Type().Field(chosen).Name, v.Type().Field(i).Name)
		}
		chosen = i
	}
	switch {
	case chosen >= 0:
		dst = codec.AppendLong(dst, int64(u.slots[chosen].branch))
		return u.slots[chosen].write(dst, u.slot(v, chosen), depth)
	case u.null >= 0:
		return codec.AppendLong(dst, int64(u.null)), nil
	}
	return nil, fmt.Errorf("no branch is set, and %s has no null", u.node)
}

func (u *unionCoder) read(in *codec.Cursor, v reflect.Value) error {
	branch := int(in.Long())
	for i, slot := range u.slots {
		if slot.branch == branch {
			return slot.read(in, u.slot(v, i))
		}
	}
	return nil // The value is null.
}
