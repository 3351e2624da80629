package codec

import (
	"slices"

	"github.com/statestored/statestored/internal/errcode"
)

// HasPath reports whether any value of s can have something at a path. Each step of the path is the name of a record's
// field or a map's key. A union has a path if any of its branches has it. Every schema has the empty path.
func (s *Schema) HasPath(path []string) bool {
	reached := []*Node{s.Root}
	for _, step := range path {
		var next []*Node
		for _, n := range reached {
			for _, alternative := range n.Choices() {
				child := alternative.child(step)
				if child != nil && !slices.Contains(next, child) {
					next = append(next, child)
				}
			}
		}
		reached = next
	}
	return len(reached) > 0
}

// JSONAt returns the part of a binary value that lies at a path, in [PlainJSON] and without a union's tag. The path is
// as for [Schema.HasPath], and the outermost type of s must not be a union. data must have passed [Schema.Validate].
//
// JSONAt returns nil and no error if this value has nothing at the path, as when a map lacks the key or a record on the
// way is null.
func (s *Schema) JSONAt(data []byte, path []string) ([]byte, error) {
	in := Cursor(data)
	n := s.Root
	for _, step := range path {
		child := n.child(step)
		if child == nil {
			return nil, nil
		}
		if found := in.seek(n, step); !found {
			return nil, nil
		}
		n = child
		if n.Kind == Union {
			n = in.branch(n)
		}
	}
	w := walker{data: in, form: PlainJSON, budget: budgetFor(len(data))}
	if err := w.value(n, 0); err != nil {
		return nil, errcode.InvalidPayload.Errorf("%w", err)
	}
	return w.out, nil
}

// child returns the type that one step of a path leads to: that of a record's field, or of a map's values.
// It returns nil if n is another kind, or is a record without that field.
func (n *Node) child(step string) *Node {
	switch n.Kind {
	case Record:
		if position, found := n.index[step]; found {
			return n.Fields[position].Type
		}
	case Map:
		return n.Elem
	}
	return nil
}

// seek moves from the start of a record or map n to the value of a field or key. A record must have the field.
// If a map lacks the key, the cursor stays where it is.
func (c *Cursor) seek(n *Node, name string) (found bool) {
	if n.Kind == Record {
		c.skipFields(n.Fields[:n.index[name]])
		return true
	}
	// The search goes on after a match, because the last of a repeated key wins.
	scan := *c
	for range scan.Items {
		key := scan.Bytes()
		if string(key) == name {
			*c = scan
			found = true
		}
		scan.Skip(n.Elem)
	}
	return found
}
