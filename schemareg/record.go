package schemareg

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// A record is an event as the log stores it, in JSON. It lacks the Sequence, which is its
// position in the log, and has some fields that users do not see. The JSON names are
// part of the storage format.
type record struct {
	Event
	// Schema is the text of a published or identified schema, or the text with which a subject's version
	// uses its References.
	Schema string `json:"schema,omitempty"`
	// StringBecameBytes says that the schema has bytes where an earlier minor has a string.
	StringBecameBytes bool `json:"respells,omitempty"`
	// Deliberate says that the schema is not a stray minor, although an earlier minor has
	// the same fingerprint. See Schema.original.
	Deliberate bool `json:"deliberate,omitempty"`
	// Queue is the queue ID of the event's subscription.
	Queue string `json:"queue,omitempty"`
	// References are those of a subject's version.
	References []storedReference `json:"references,omitempty"`
	// WhyNoType says why an identified schema is no version of a type.
	WhyNoType string `json:"why_no_type,omitempty"`
	// Adopted says that an upstream registry has the identified schema under this id.
	Adopted bool `json:"adopted,omitempty"`
}

// A storedEvent is a record that has been applied to a state.
type storedEvent struct {
	Event
	text []byte               // the record, exactly as the log has it
	hash storage.RegistryHash // of the log up to and including this record
}

// recordsOf returns the records behind some events, or nil if there are none.
func recordsOf(events []storedEvent) [][]byte {
	var records [][]byte
	for _, e := range events {
		records = append(records, e.text)
	}
	return records
}

// apply parses the next record of the log, and changes the state by it.
func (s *state) apply(text []byte) error {
	sequence := int64(len(s.events) + 1)
	var r record
	err := json.Unmarshal(text, &r)
	if err == nil {
		err = s.applyRecord(r)
	}
	if err != nil {
		return errcode.Internal.Errorf("record %d of the registry cannot be read: %v", sequence, err)
	}
	r.Sequence = sequence
	if r.Kind == SchemaPublished {
		r.ID = s.ids.ownIDOf[r.Schema]
	}
	s.events = append(s.events, storedEvent{Event: r.Event, text: text, hash: s.registryHash().Next(text)})
	return nil
}

func (s *state) applyRecord(r record) error {
	switch r.Kind {
	case SchemaPublished:
		return s.applyPublication(r)
	case TypeConfigured:
		t := s.types[r.Type]
		t.config = t.config.overriddenBy(Config{Compatibility: r.Compatibility, DefaultMajor: r.DefaultMajor})
		s.types[r.Type] = t
	case TopicRegistered, TopicChanged, TopicActivated, TopicDeprecated, TopicRetired:
		return s.applyDefinition(r.Definition)
	case TopicRemoved:
		delete(s.definitions, r.Definition.Name)
	case Acknowledged, AcknowledgementWithdrawn:
		s.applyAcknowledgement(r.Event)
	case MajorActivated:
		s.types[r.Type] = s.types[r.Type].withStatus(r.Major, Active, r.At)
	case MajorPending:
		s.types[r.Type] = s.types[r.Type].withStatus(r.Major, Pending, r.At)
	case MajorRetired:
		s.types[r.Type] = s.types[r.Type].withStatus(r.Major, Retired, r.At)
	case SubscriptionCreated, SubscriptionStarted, SubscriptionChanged, SubscriptionRemoved:
		s.applySubscription(r)
	case ConversionRegistered, ConversionChanged, ConversionRemoved:
		s.applyConversion(r.Event)
	case SchemaIdentified:
		return s.applyIdentification(r)
	case SubjectVersionAdded, SubjectVersionDeleted, SubjectVersionRemoved:
		return s.applySubjectVersion(r)
	case SubjectLevelSet, SubjectModeSet:
		return s.applySubjectSetting(r.Event)
	case EnvelopeProfileChanged:
		s.dedupWindow = r.DedupWindow
	default:
		return fmt.Errorf("its kind, %s, is unknown to this build; upgrade statestored", errcode.Quote(string(r.Kind)))
	}
	return nil
}

// applyPublication adds a version, and also its type and its major if they are new.
func (s *state) applyPublication(r record) error {
	schema := new(Schema)
	if err := schema.init(r.Schema, r.Version); err != nil {
		return err
	}
	if !r.Deliberate {
		schema.original = s.byFingerprint[schema.Fingerprint()]
	}

	t, typeExists := s.types[schema.typ]
	if !typeExists {
		t = typeState{name: schema.typ, firstMajor: r.Version.Major}
		if attribute := attributeOf(t.name); s.typeByAttribute[attribute] == "" {
			s.typeByAttribute[attribute] = t.name
			t.attribute = attribute
		}
	}
	if !t.hasMajor(r.Version.Major) {
		t = t.withStatus(r.Version.Major, Active, r.At)
	}

	published := publishedVersion{
		Schema:            schema,
		compatibility:     r.Compatibility,
		publishedAt:       r.At,
		stringBecameBytes: r.StringBecameBytes,
	}
	position, _ := t.search(r.Version)
	// Clip makes Insert copy the slice, which earlier states still share.
	t.versions = slices.Insert(slices.Clip(t.versions), position, published)
	t.conversions = t.conversions.withEmptyCaches()
	s.types[t.name] = t
	s.indexSchema(schema)
	s.identifyVersion(schema)
	return nil
}

// applyDefinition adds a definition, or replaces the one with the same name.
func (s *state) applyDefinition(def Definition) error {
	producers, err := parseProducers(def)
	if err != nil {
		return err
	}
	s.definitions[def.Name] = &storedDefinition{Definition: def, producers: producers}
	return nil
}

// applyAcknowledgement adds a major to a consumer's list, or removes it, in each
// definition of the type that has the consumer and is not retired.
func (s *state) applyAcknowledgement(e Event) {
	s.withdrawn[acknowledgement{e.Type, e.Consumer, e.Major}] = e.Kind == AcknowledgementWithdrawn
	for name, def := range s.definitions {
		if def.Type != e.Type || def.State == StateRetired || def.consumer(e.Consumer) == nil {
			continue
		}
		changed := &storedDefinition{Definition: def.clone(), producers: def.producers}
		consumer := changed.consumer(e.Consumer)
		consumer.removeMajor(e.Major)
		if e.Kind == Acknowledged {
			consumer.Majors = append(consumer.Majors, e.Major)
			slices.Sort(consumer.Majors)
		}
		s.definitions[name] = changed
	}
}

func (s *state) applySubscription(r record) {
	name := r.Subscription.Name
	sub := r.Subscription.withQueue(r.Queue)
	switch r.Kind {
	case SubscriptionRemoved:
		delete(s.subscriptions, name)
		s.removedQueues = append(slices.Clip(s.removedQueues), r.Queue)
		return
	case SubscriptionCreated:
		sub.Starting = r.Subscription.Start == FromCurrent
	case SubscriptionChanged:
		sub.Starting = s.subscriptions[name].Starting
	case SubscriptionStarted:
		sub.Starting = false
	}
	s.subscriptions[name] = sub
}
