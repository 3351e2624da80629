package schemareg

import (
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// anyProducer lets anyone write, if it is the only entry of Definition.Producers.
//
// In Definition.Producer it is an id like any other. Stores of format 1 can hold such a
// definition, and an upgrade must not open its topics to everyone.
const anyProducer = "*"

// A producerSet is the parsed Producer or Producers of a definition. It implements rules.Producers.
type producerSet struct {
	isAnyone  bool
	templates []producerTemplate
}

// normalizeProducers checks Producer and Producers, and gives them their standard form: a sorted
// list without repeats, or Producer alone if the list has one id.
func (d *Definition) normalizeProducers() error {
	if len(d.Producers) > maxProducers {
		return errcode.TooLarge.Errorf("a definition can have %d producers, not %d", maxProducers, len(d.Producers))
	}
	slices.Sort(d.Producers)
	d.Producers = slices.Compact(d.Producers)
	set, err := parseProducers(*d)
	if err != nil {
		return err
	}
	if len(set.templates) == 1 { // Clients that know no lists can read this form.
		d.Producer = set.templates[0].text
		d.Producers = nil
	}
	return nil
}

func parseProducers(def Definition) (*producerSet, error) {
	texts := def.Producers
	switch {
	case len(texts) == 0:
		texts = []string{def.Producer}
	case def.Producer != "":
		return nil, errcode.InvalidRequest.Errorf("a definition has either producer or producers, not both")
	case slices.Contains(texts, anyProducer):
		if len(texts) > 1 {
			return nil, errcode.InvalidRequest.Errorf(`"*" lets anyone write, so it cannot be one of several producers`)
		}
		return &producerSet{isAnyone: true}, nil
	}

	set := &producerSet{}
	for _, text := range texts {
		template, err := parseProducerTemplate(text, def.Pattern)
		if err != nil {
			return nil, err
		}
		set.templates = append(set.templates, template)
	}
	return set, nil
}

// Allows reports whether the producer with an id may write a topic.
func (s *producerSet) Allows(topic topicpath.Topic, id string) bool {
	return s.isAnyone || slices.ContainsFunc(s.templates, func(t producerTemplate) bool { return t.expand(topic) == id })
}

// IDs returns the id that each template gives for a topic, or only anyProducer.
func (s *producerSet) IDs(topic topicpath.Topic) []string {
	if s.isAnyone {
		return []string{anyProducer}
	}
	ids := make([]string, len(s.templates))
	for i, template := range s.templates {
		ids[i] = template.expand(topic)
	}
	return ids
}

// matches reports whether text is one of the templates, or an id that may write some topic.
func (s *producerSet) matches(text string) bool {
	return s.isAnyone || slices.ContainsFunc(s.templates, func(t producerTemplate) bool {
		return t.text == text || t.matches(text)
	})
}
