package codec

import (
	"slices"

	"github.com/statestored/statestored/internal/avro/jsontext"
)

// A MergePatch is a JSON Merge Patch (RFC 7396) for a value in [PlainJSON]. It differs from the RFC in one way:
// a record cannot lose a field, so null sets the field to null.
type MergePatch struct {
	JSON jsontext.Value
	// Blind refuses a patch that fits only some values of the schema, so that its sender learns nothing about
	// the value from the outcome. Such a patch gives a part of something that need not exist: a nullable record,
	// a branch of a union, or an entry of a map.
	Blind bool
}

// Patch applies a patch to a binary value of s, and returns the new value. What the patch does not name keeps its
// bytes, and the patch {} keeps even an enum or a fixed, which the RFC would replace.
// The errors are those of [Schema.FromJSON], and quote nothing of a valid value.
func (s *Schema) Patch(data []byte, patch MergePatch, limit int) ([]byte, error) {
	if err := s.Validate(data); err != nil {
		return nil, err
	}
	isEmpty := patch.JSON.Kind() == jsontext.Object && patch.JSON.Len() == 0
	if isEmpty && (s.Root.Kind == Enum || s.Root.Kind == Fixed) {
		return slices.Clone(data), nil
	}
	return s.applyPatch(oldValue{exists: true, data: data}, patch, limit)
}

// FromPatch is [Schema.Patch] where there is no value yet. A field that the patch does not name takes its default.
func (s *Schema) FromPatch(patch MergePatch, limit int) ([]byte, error) {
	return s.applyPatch(oldValue{}, patch, limit)
}

func (s *Schema) applyPatch(old oldValue, patch MergePatch, limit int) ([]byte, error) {
	m := merger{encoder: encoder{form: PlainJSON, limit: limit, budget: maxBudget}, blind: patch.Blind}
	if err := m.merge(s.Root, old, patch.JSON, 0); err != nil {
		return nil, payloadError(err)
	}
	if err := s.Validate(m.out); err != nil { // as in FromJSON
		return nil, err
	}
	return m.out, nil
}

// An oldValue is what a part of a patch is merged into. The zero oldValue stands for nothing, as for a new map key.
type oldValue struct {
	exists bool
	data   Cursor // exactly one valid value, which may take no bytes
}

// cut reads one value of type n.
func (c *Cursor) cut(n *Node) oldValue {
	start := *c
	c.Skip(n)
	return oldValue{exists: true, data: start[:len(start)-len(*c)]}
}

// A merger is an encoder that takes from an old value whatever the JSON leaves out.
type merger struct {
	encoder
	blind bool
}

// merge appends old, as patch changes it. Only an object is merged. Any other JSON replaces the old value.
func (m *merger) merge(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	isDuration := n.Logical.Meaning == Duration
	hasMembers := n.Kind == Record || n.Kind == Map || n.Kind == Union || isDuration
	if patch.Kind() != jsontext.Object || !hasMembers {
		return m.value(n, patch, depth)
	}
	// Finding the members of the old value takes a pass over it.
	if err := m.budget.spend(n.cost + len(old.data)/valueCost); err != nil {
		return err
	}
	var err *pathError
	switch {
	case n.Kind == Union:
		err = m.mergeUnion(n, old, patch, depth)
	case isDuration:
		err = m.mergeDuration(n, old, patch, depth)
	case depth >= MaxDepth:
		err = tooDeep()
	case n.Kind == Record:
		err = m.mergeRecord(n, old, patch, depth)
	default:
		err = m.mergeMap(n, old, patch, depth)
	}
	if err != nil {
		return err
	}
	return m.checkSize()
}

// mergeOptional is merge for a place that is empty in some values of the schema.
func (m *merger) mergeOptional(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	if m.blind && old.exists {
		start := len(m.out)
		if err := m.merge(n, oldValue{}, patch, depth); err != nil {
			return err
		}
		m.out = m.out[:start]
	}
	return m.merge(n, old, patch, depth)
}

func (m *merger) mergeRecord(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	slots := make([]jsontext.Value, len(n.Fields))
	if err := m.sortIntoSlots(n, patch, slots); err != nil {
		return err
	}
	for i, field := range n.Fields {
		var oldField oldValue
		if old.exists {
			oldField = old.data.cut(field.Type)
		}
		var err *pathError
		switch {
		case slots[i].Kind() != jsontext.Absent:
			err = m.merge(field.Type, oldField, slots[i], depth+1)
		case old.exists:
			m.out = append(m.out, oldField.data...)
		case field.hasDefault():
			err = m.fieldDefault(field, depth+1)
		case m.blind:
			err = errorf("it is missing, and has no default; without a read scope, give all of %s", n)
		default:
			err = errorf("it is missing, and has neither a default nor an earlier value")
		}
		if err != nil {
			return err.inField(field.Name)
		}
	}
	return nil
}

// mergeMap writes the keys that the patch sets, and then the old keys that it does not name.
func (m *merger) mergeMap(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	var oldKeys [][]byte
	untouched := map[string]oldValue{}
	if old.exists {
		for range old.data.Items {
			key := old.data.Bytes()
			oldKeys = append(oldKeys, key)
			untouched[string(key)] = old.data.cut(n.Elem) // The last of a repeated key wins.
		}
	}

	start := len(m.out)
	count := 0
	for key, value := range patch.Members() {
		name := key.Text()
		oldEntry := untouched[string(name)]
		delete(untouched, string(name))
		if value.Kind() == jsontext.Null {
			continue
		}
		m.out = AppendBytes(m.out, name)
		if err := m.mergeOptional(n.Elem, oldEntry, value, depth+1); err != nil {
			return err.inKey(name)
		}
		count++
	}
	for _, key := range oldKeys {
		if entry := untouched[string(key)]; entry.exists {
			delete(untouched, string(key))
			m.out = AppendBytes(m.out, key)
			m.out = append(m.out, entry.data...)
			count++
		}
	}

	if count > 0 {
		m.out = slices.Insert(m.out, start, AppendLong(nil, int64(count))...)
	}
	m.endCollection()
	return nil
}

// mergeDuration keeps the parts of a duration that the patch does not name.
func (m *merger) mergeDuration(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	start := len(m.out)
	if err := m.value(n, patch, depth); err != nil || !old.exists {
		return err
	}
	for i, name := range durationParts {
		if patch.Get(name).Kind() == jsontext.Absent {
			offset := i * durationPartSize
			copy(m.out[start+offset:], old.data[offset:offset+durationPartSize])
		}
	}
	return nil
}

// mergeUnion merges an object into a union. The patch alone decides the branch: it is bare or has a tag, as the
// union's values are written. Unlike a whole value, it cannot leave out a tag, because a part may fit many branches.
func (m *merger) mergeUnion(n *Node, old oldValue, patch jsontext.Value, depth int) *pathError {
	if err := m.budget.spend(len(n.Branches) * patch.Len() / branchesPerCost); err != nil {
		return err
	}
	tagged := n.readAsTaggedPatch(patch)
	bare := reading{branch: n.unionJSON.bareBranch[jsontext.Object], value: patch}
	if n.unionJSON.alwaysTagged || !bare.hasBranch() {
		if !tagged.hasBranch() {
			return errorf(`expected {"<branch>": value} for %s, found %s`, n, patch.Describe())
		}
		return m.mergeBranch(n, old, tagged, depth)
	}

	// As in a whole value, a tag that is not needed is accepted. An object that could be bare is bare.
	bareBranch := n.Branches[bare.branch]
	if tagged.hasBranch() && bareBranch.Kind != Map && !bareBranch.hasFieldIn(patch) {
		return m.mergeBranch(n, old, tagged, depth)
	}
	return m.mergeBranch(n, old, bare, depth)
}

// mergeBranch merges a patch into one branch of the union n. An old value of another branch is dropped.
func (m *merger) mergeBranch(n *Node, old oldValue, r reading, depth int) *pathError {
	if old.exists && old.data.Long() != int64(r.branch) {
		old = oldValue{}
	}
	m.out = AppendLong(m.out, int64(r.branch))
	return m.mergeOptional(n.Branches[r.branch], old, r.value, depth)
}

// readAsTaggedPatch is [Node.readAsTagged] for a patch, which may also remove the tags of other branches.
// Comparing the values {"int": 1} and {"long": 2} gives the patch {"int": null, "long": 2}.
func (n *Node) readAsTaggedPatch(patch jsontext.Value) reading {
	found := reading{branch: noBranch}
	for key, value := range patch.Members() {
		r := reading{branch: n.branchWithLabel(key.Text()), value: value}
		switch {
		case !r.hasBranch():
			return reading{branch: noBranch}
		case value.Kind() == jsontext.Null:
		case found.hasBranch():
			return reading{branch: severalBranches}
		default:
			found = r
		}
	}
	return found
}

// hasFieldIn reports whether n is a record, and one of an object's keys names a field of it.
func (n *Node) hasFieldIn(object jsontext.Value) bool {
	for key := range object.Members() {
		if n.child(string(key.Text())) != nil {
			return true
		}
	}
	return false
}
