package schemareg

import (
	"context"
	"maps"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
)

// A rebinding lists the definitions by which a change gives topics another definition or
// type. A definition whose pattern or type has changed is in both lists: its old form is
// removed, and its new form is added. Changes to other fields do not count.
type rebinding struct {
	added, removed []*storedDefinition
}

func rebindingBetween(before, after map[string]*storedDefinition) rebinding {
	return rebinding{added: bindingsOnlyIn(after, before), removed: bindingsOnlyIn(before, after)}
}

// bindingsOnlyIn returns, in order of name, the definitions of side that other lacks, or
// that other has with a different pattern or type.
func bindingsOnlyIn(side, other map[string]*storedDefinition) []*storedDefinition {
	var found []*storedDefinition
	for _, name := range sortedKeys(side) {
		def := side[name]
		counterpart := other[name]
		if counterpart == nil || counterpart.Pattern != def.Pattern || counterpart.Type != def.Type {
			found = append(found, def)
		}
	}
	return found
}

// updateDefinitions is update for a change that may add, move or remove definitions. It
// refuses the change if two patterns would overlap, or if a topic that holds a value would
// get another type. A dry run reads no values, since its caller may have no right to see them.
func (r *Registry) updateDefinitions(ctx context.Context, mode updateMode, change changeFunc) (*transaction, error) {
	var rebound rebinding
	after, err := r.update(ctx, mode, func(tx *transaction) error {
		before := maps.Clone(tx.definitions)
		if err := change(tx); err != nil {
			return err
		}
		tx.indexPatterns()
		rebound = rebindingBetween(before, tx.definitions)
		if err := tx.checkNoOverlap(rebound.added...); err != nil {
			return err
		}
		if mode == dryRun {
			return nil
		}
		return r.checkValuesKeepTypes(ctx, tx.state, rebound)
	})
	if err != nil || mode == dryRun {
		return after, err
	}

	// A write by the old rules may have come between the check and the append. No such
	// write can come any more, so a second check is final.
	checkErr := r.checkValuesKeepTypes(ctx, after.state, rebound)
	if checkErr == nil {
		return after, nil
	}
	if errcode.Of(checkErr) == errcode.TypeMismatch {
		_, undoErr := r.As(systemActor).update(ctx, commit, rebound.undo)
		if undoErr == nil {
			return nil, checkErr
		}
	}
	return nil, errcode.OutcomeUnknown.Errorf(
		"the change is stored, but a value of another type may just have been too: %v", checkErr)
}

// undo removes the added definitions, and brings back the removed ones.
func (rebound rebinding) undo(tx *transaction) error {
	for _, def := range rebound.added {
		if err := tx.emitDefinition(TopicRemoved, def.Definition); err != nil {
			return err
		}
	}
	for _, def := range rebound.removed {
		if err := tx.emitDefinition(TopicRegistered, def.Definition); err != nil {
			return err
		}
	}
	tx.indexPatterns()
	return tx.checkNoOverlap(rebound.removed...)
}

// checkNoOverlap refuses any of defs whose pattern shares a topic with another definition's.
// The caller must have run indexPatterns since the definitions last changed.
func (s *state) checkNoOverlap(defs ...*storedDefinition) error {
	for _, def := range defs {
		for other := range s.definitionsByPattern.Overlapping(def.Pattern) {
			common, overlaps := def.Pattern.Intersect(other.Pattern)
			if overlaps && other.Name != def.Name {
				return errcode.DefinitionConflict.Errorf(
					"the definitions %s (%s) and %s (%s) both match %s; a topic can have only one",
					def.Name, def.Pattern, other.Name, other.Pattern, common)
			}
		}
	}
	return nil
}

// checkValuesKeepTypes refuses a rebinding that would leave a stored value in a topic of
// another type. s is the state after the change. To keep the scan small, it looks only for
// values whose fingerprints could be affected.
func (r *Registry) checkValuesKeepTypes(ctx context.Context, s *state, rebound rebinding) error {
	if len(rebound.added) == 0 && len(rebound.removed) == 0 {
		return nil
	}
	counts, err := r.usage.Count(ctx)
	if err != nil {
		return err
	}
	inUse := map[string]string{} // a fingerprint that some value has → its type
	for fp, schema := range s.byFingerprint {
		if counts[fp.String()] > 0 {
			inUse[fp.String()] = schema.typ
		}
	}

	// An added definition can only be wrong for values of other types.
	for _, def := range rebound.added {
		suspects := maps.Clone(inUse)
		maps.DeleteFunc(suspects, func(_, typ string) bool { return typ == def.Type })
		if err := r.checkValuesUnder(ctx, s, def, suspects); err != nil {
			return err
		}
	}
	// A removed definition's topics hold values of its own type. They keep that type without
	// the definition if their last segment names it.
	for _, def := range rebound.removed {
		attribute := s.types[def.Type].attribute
		if attribute != "" && strings.HasSuffix(def.Pattern.String(), "."+attribute) {
			continue
		}
		suspects := maps.Clone(inUse)
		maps.DeleteFunc(suspects, func(_, typ string) bool { return typ != def.Type })
		if err := r.checkValuesUnder(ctx, s, def, suspects); err != nil {
			return err
		}
	}
	return nil
}

// checkValuesUnder reads the values that match a definition's pattern and have one of the
// suspect fingerprints. It fails at the first whose topic has another type in state s.
// suspects maps each fingerprint to its type.
func (r *Registry) checkValuesUnder(
	ctx context.Context, s *state, def *storedDefinition, suspects map[string]string,
) error {
	if len(suspects) == 0 {
		return nil
	}
	for value, err := range r.usage.Find(ctx, def.Pattern, sortedKeys(suspects)) {
		if err != nil {
			return err
		}
		valueType := suspects[value.Fingerprint]
		topicType, err := s.typeOfTopic(value.Topic, s.definitionOf(value.Topic))
		if err != nil || topicType.name != valueType {
			return errcode.TypeMismatch.Errorf(
				"the definition %s cannot change the type of topics that hold a %s; "+
					"list them with /v1/state?type=%[2]s&match=%s, and delete them first",
				def.Name, valueType, def.Pattern)
		}
	}
	return nil
}
