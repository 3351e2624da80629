package schemareg

import (
	"context"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// Define adds a definition, or replaces the whole definition with the same name. It returns
// the definition as it is stored, and whether it is new. It is safe to repeat.
//
// The error is [ErrDefinitionConflict] if the pattern overlaps that of another definition,
// or if [Registry.SetState] would refuse the change of State. It is
// statestore.ErrTypeMismatch if a topic that holds a value would get another type, and
// statestore.ErrInvalidExpression if a rule does not fit the type.
func (r *Registry) Define(ctx context.Context, def Definition) (stored Definition, created bool, err error) {
	report, err := r.DefineWithReport(ctx, def)
	return report.Definition, report.Created, err
}

// A DefineReport is the outcome of [Registry.DefineWithReport].
type DefineReport struct {
	// Definition is the definition as it is stored.
	Definition
	// Created is true if no definition had that name.
	Created bool `json:"-"`
	// Warnings has one for each major that a consumer lists although it is not registered,
	// one if Producer is "*", and one if the definition keeps less history than it did.
	Warnings []Warning `json:"warnings,omitempty"`
}

// DefineWithReport is [Registry.Define] that also returns warnings.
func (r *Registry) DefineWithReport(ctx context.Context, def Definition) (DefineReport, error) {
	var created bool
	after, err := r.updateDefinitions(ctx, commit, func(tx *transaction) error {
		created = tx.definitions[def.Name] == nil
		return tx.define(def)
	})
	if err != nil {
		return DefineReport{}, err
	}
	stored, err := after.definitionNamed(def.Name)
	return DefineReport{Definition: stored, Created: created, Warnings: after.warningsForDefinition(def.Name)}, err
}

// RemoveDefinition removes a definition, which frees its name and its pattern. Its events
// stay in the history. The error is [ErrDefinitionConflict] unless the definition is a draft
// or is retired. Like [Registry.Define], it refuses to change the type of a stored value.
func (r *Registry) RemoveDefinition(ctx context.Context, name string) error {
	_, err := r.updateDefinitions(ctx, commit, func(tx *transaction) error {
		def, err := tx.definitionNamed(name)
		if err != nil {
			return err
		}
		if def.State != StateDraft && def.State != StateRetired {
			return errcode.DefinitionConflict.Errorf(
				"the definition %s is %s; only a draft or a retired one can be removed", name, def.State)
		}
		return tx.emitDefinition(TopicRemoved, def)
	})
	return err
}

// define adds or replaces a definition, unless nothing would change. It does not check the
// definition against other patterns or stored values: updateDefinitions does that.
func (tx *transaction) define(def Definition) error {
	def, err := def.normalize()
	if err != nil {
		return err
	}
	t, err := tx.typeNamed(def.Type)
	if err != nil {
		return err
	}
	def.Type = t.name

	var old Definition
	existing := tx.definitions[def.Name]
	if existing != nil {
		old = existing.Definition
	}
	if err := def.continueLifecycle(old, tx.now); err != nil {
		return err
	}
	if err := tx.checkRules(def); err != nil {
		return err
	}
	if existing == nil {
		return tx.emitDefinition(TopicRegistered, def)
	}

	changed := changedFields(old, def)
	if len(changed) == 0 {
		return nil
	}
	if def.keepsLessHistoryThan(&old) {
		tx.shortenedHistories = append(tx.shortenedHistories, def.Name)
	}
	kind := TopicChanged
	if def.State != old.State {
		kind = eventForState[def.State]
	}
	return tx.emit(Event{Kind: kind, Type: def.Type, Definition: def, Changed: changed})
}

func (tx *transaction) emitDefinition(kind EventKind, def Definition) error {
	return tx.emit(Event{Kind: kind, Type: def.Type, Definition: def})
}

// definitionNamed returns a copy of a definition, which the caller may change.
func (s *state) definitionNamed(name string) (Definition, error) {
	def := s.definitions[name]
	if def == nil {
		return Definition{}, errcode.DefinitionNotFound.Errorf("no topic definition is called %s", errcode.Quote(name))
	}
	return def.describe(), nil
}

// Definition returns the definition with a name, or [ErrDefinitionNotFound].
func (r *Registry) Definition(ctx context.Context, name string) (Definition, error) {
	return queryLatest(ctx, r, func(s *state) (Definition, error) { return s.definitionNamed(name) })
}

// A DefinitionFilter selects the definitions that match all its fields that are set. The
// zero value selects every definition.
type DefinitionFilter struct {
	// Producer matches any of a definition's producers as it is written, or an id that the
	// definition can build. So "sensor-7" finds a definition with "sensor-{Sensor}". It also
	// finds the definitions that let anyone write.
	Producer string
	// Consumer matches the ID of any of a definition's consumers.
	Consumer string
	// Type is the full or short name of a registered type.
	Type string
	// State matches a definition's present state.
	State State
}

// matches reports whether a definition passes the filter. f.Type must be a full name.
func (f DefinitionFilter) matches(def *storedDefinition) bool {
	if f.Type != "" && def.Type != f.Type {
		return false
	}
	if f.State != "" && def.currentState() != f.State {
		return false
	}
	if f.Consumer != "" && def.consumer(f.Consumer) == nil {
		return false
	}
	return f.Producer == "" || def.producers.matches(f.Producer)
}

// Definitions returns the definitions that match a filter, in order of name. The error is
// [ErrTypeNotFound] if the filter names an unknown type.
func (r *Registry) Definitions(ctx context.Context, filter DefinitionFilter) ([]Definition, error) {
	if err := filter.State.check(); err != nil {
		return nil, err
	}
	return queryLatest(ctx, r, func(s *state) ([]Definition, error) {
		if filter.Type != "" {
			t, err := s.typeNamed(filter.Type)
			if err != nil {
				return nil, err
			}
			filter.Type = t.name
		}
		found := []Definition{}
		for _, name := range sortedKeys(s.definitions) {
			if def := s.definitions[name]; filter.matches(def) {
				found = append(found, def.describe())
			}
		}
		return found, nil
	})
}

// A Resolution is what a definition means for one of its topics.
type Resolution struct {
	Topic topicpath.Topic `json:"topic"`
	// Producer is the id of the only producer that may write the topic. It is empty if
	// the definition has Producers.
	Producer string `json:"producer"`
	// Producers are the ids that the definition's Producers give for the topic, or {"*"} for anyone.
	Producers []string `json:"producers,omitempty"`
	// State is the definition's present state.
	State State `json:"state"`
	// Type is the full name of the type that the topic holds.
	Type string `json:"type"`
	// Version and Fingerprint identify the highest version whose major is active. They are
	// zero if no major is active.
	Version     Version                 `json:"version,omitzero"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	// Definition is the definition whose pattern matches the topic.
	Definition Definition `json:"definition"`
}

// Resolve finds the definition of a topic, and says who may write the topic and in which
// version. The error is [ErrDefinitionNotFound] if no definition matches the topic.
func (r *Registry) Resolve(ctx context.Context, topic topicpath.Topic) (Resolution, error) {
	if !topic.IsValid() {
		return Resolution{}, errcode.InvalidTopic.Errorf("the topic is missing")
	}
	return queryLatest(ctx, r, func(s *state) (Resolution, error) {
		def := s.definitionOf(topic)
		if def == nil {
			return Resolution{}, errcode.DefinitionNotFound.Errorf("no topic definition's pattern matches %s", topic)
		}
		described := def.describe()
		resolution := Resolution{
			Topic:      topic,
			State:      described.State,
			Type:       def.Type,
			Definition: described,
		}
		if ids := def.producers.IDs(topic); def.Producer != "" {
			resolution.Producer = ids[0]
		} else {
			resolution.Producers = ids
		}
		t := s.types[def.Type]
		for _, v := range t.versions { // The last active version wins.
			if t.status(v.version.Major) == Active {
				resolution.Version = v.version
				resolution.Fingerprint = v.Fingerprint()
			}
		}
		return resolution, nil
	})
}
