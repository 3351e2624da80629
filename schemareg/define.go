package schemareg

import (
	"context"
	"maps"
	"slices"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/patterntree"
	"github.com/statestored/statestored/topicpath"
)

// Define registers a definition, or replaces the one with its name, and returns
// it as it is stored. It is safe to repeat. An overlap is ErrDefinitionConflict,
// and so is a change of State that SetState would refuse. It never changes the
// type of a topic that holds a value.
func (r *Registry) Define(ctx context.Context, def Definition) (stored Definition, created bool, err error) {
	after, err := r.redefine(ctx, false, func(d *draft) error {
		created = d.definitions[def.Name] == nil
		return d.define(def)
	})
	if err != nil {
		return Definition{}, false, err
	}
	stored, err = after.definitionNamed(def.Name)
	return stored, created, err
}

// RemoveDefinition removes a draft or retired definition, which frees its name
// and its pattern. Its events stay.
func (r *Registry) RemoveDefinition(ctx context.Context, name string) error {
	_, err := r.redefine(ctx, false, func(d *draft) error {
		def, err := d.definitionNamed(name)
		if err != nil {
			return err
		}
		if def.State != StateDraft && def.State != StateRetired {
			return errcode.DefinitionConflict.Errorf("the definition %s is %s; only a draft or a retired one can be removed", name, def.State)
		}
		return d.emit(Event{Kind: TopicRemoved, Type: def.Type, Definition: def})
	})
	return err
}

func (d *draft) define(def Definition) (err error) {
	if def, err = def.normalize(); err != nil {
		return err
	}
	t, err := d.typeNamed(def.Type)
	if err != nil {
		return err
	}
	var old Definition
	if existing := d.definitions[def.Name]; existing != nil {
		old = existing.Definition
	}
	def.Type = t.name
	if err := def.follow(old, d.now); err != nil {
		return err
	}
	e := Event{Kind: TopicChanged, Type: def.Type, Definition: def, Changed: old.differences(def)}
	switch {
	case old.Name == "":
		e.Kind, e.Changed = TopicRegistered, nil
	case e.Changed == nil:
		return nil
	case def.State != old.State:
		e.Kind = eventOfState[def.State]
	}
	return d.emit(e)
}

func (s *state) setDefinition(def Definition) error {
	producer, err := parseTemplate(def.Producer, def.Pattern)
	s.definitions[def.Name] = &definition{def, producer}
	return err
}

func (s *state) indexPatterns() {
	s.byPattern = new(patterntree.Tree[*definition])
	for _, def := range s.definitions {
		s.byPattern.Add(def.Pattern, def)
	}
	s.queues = new(patterntree.Tree[string])
	for _, sub := range s.subscriptions {
		s.queues.Add(sub.Pattern, sub.ID)
	}
}

// definitionOf returns nil for an undefined topic.
func (s *state) definitionOf(topic topicpath.Topic) *definition {
	if len(s.definitions) == 0 {
		return nil
	}
	var room [1]*definition
	if matches := s.byPattern.AppendMatches(room[:0], topic); len(matches) > 0 {
		return matches[0]
	}
	return nil
}

func (s *state) definitionNamed(name string) (Definition, error) {
	if def := s.definitions[name]; def != nil {
		return def.describe(), nil
	}
	return Definition{}, errcode.DefinitionNotFound.Errorf("no topic definition is called %s", errcode.Quote(name))
}

// Definition returns a definition by its name.
func (r *Registry) Definition(ctx context.Context, name string) (Definition, error) {
	return fresh(ctx, r, func(s *state) (Definition, error) { return s.definitionNamed(name) })
}

// A DefinitionFilter selects definitions by those of its fields that are set.
type DefinitionFilter struct {
	// Producer selects those that have it as written, or can build it from ids.
	Producer string
	Consumer string
	Type     string // a full or short name
	State    State
}

// Definitions returns those that pass a filter, in order of name.
func (r *Registry) Definitions(ctx context.Context, filter DefinitionFilter) ([]Definition, error) {
	if err := filter.State.check(); err != nil {
		return nil, err
	}
	return fresh(ctx, r, func(s *state) ([]Definition, error) {
		t, err := s.typeNamed(filter.Type)
		if filter.Type != "" && err != nil {
			return nil, err
		}
		found := []Definition{}
		for _, name := range slices.Sorted(maps.Keys(s.definitions)) {
			switch def := s.definitions[name]; {
			case filter.Type != "" && def.Type != t.name:
			case filter.State != "" && def.currentState() != filter.State:
			case filter.Consumer != "" && def.consumer(filter.Consumer) == nil:
			case filter.Producer != "" && def.Producer != filter.Producer && !def.producer.canBe(filter.Producer):
			default:
				found = append(found, def.describe())
			}
		}
		return found, nil
	})
}

// A Resolution is what the registry says of one topic.
type Resolution struct {
	Topic topicpath.Topic `json:"topic"`
	// Producer is the one that may write it.
	Producer string `json:"producer"`
	State    State  `json:"state"`
	Type     string `json:"type"`
	// Version and Fingerprint are those of the newest active version, if there is one.
	Version     Version                 `json:"version,omitzero"`
	Fingerprint fingerprint.Fingerprint `json:"fingerprint,omitzero"`
	Definition  Definition              `json:"definition"`
}

// Resolve finds a topic's definition, or returns ErrDefinitionNotFound.
func (r *Registry) Resolve(ctx context.Context, topic topicpath.Topic) (Resolution, error) {
	if !topic.IsValid() {
		return Resolution{}, errcode.InvalidTopic.Errorf("the topic is missing")
	}
	return fresh(ctx, r, func(s *state) (Resolution, error) {
		def := s.definitionOf(topic)
		if def == nil {
			return Resolution{}, errcode.DefinitionNotFound.Errorf("no topic definition's pattern matches %s", topic)
		}
		res := Resolution{Topic: topic, Producer: def.producer.of(topic), Type: def.Type, Definition: def.describe()}
		res.State = res.Definition.State
		t := s.types[def.Type]
		for _, v := range t.versions {
			if t.majors[v.version.Major].status == Active {
				res.Version, res.Fingerprint = v.version, v.Fingerprint()
			}
		}
		return res, nil
	})
}
