package schemareg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// A rulesSource is the registry as its store uses it. It implements [rules.Source], which
// documents its methods. Some of them are in import.go, profile.go and subscription.go.
type rulesSource struct{ registry *Registry }

func (src rulesSource) Current() rules.Snapshot[*Schema] { return snapshot{src.registry.current()} }

func (src rulesSource) Align(ctx context.Context, partition int) error {
	if partition == leaderPartition {
		return src.registry.Refresh(ctx)
	}
	return src.registry.alignFollower(ctx, partition)
}

func (src rulesSource) Maintain(ctx context.Context) error {
	if err := src.registry.Refresh(ctx); err != nil {
		return err
	}
	for _, def := range src.registry.current().definitions {
		if def.isPastSunset() {
			// Every transaction starts by retiring what is due, so an empty change is enough.
			_, err := src.registry.update(ctx, commit, func(*transaction) error { return nil })
			return err
		}
	}
	return nil
}

func (src rulesSource) Fingerprints(ctx context.Context, name string) ([]fingerprint.Fingerprint, error) {
	return queryLatest(ctx, src.registry, func(s *state) ([]fingerprint.Fingerprint, error) {
		versions, err := s.versionsOfTypeOrMajor(name)
		if err != nil {
			return nil, err
		}
		var all []fingerprint.Fingerprint
		for _, v := range s.earliestOfEachFingerprint(versions) {
			all = append(all, v.Fingerprint())
		}
		return all, nil
	})
}

// versionsOfTypeOrMajor returns the versions of a type, such as Reading, or of one of its
// majors, such as Reading_v1.
func (s *state) versionsOfTypeOrMajor(name string) ([]publishedVersion, error) {
	t, err := s.typeNamed(name)
	if err == nil {
		return t.versions, nil
	}
	typ, major := avroname.CutMajor(name)
	if major == 0 {
		return nil, err
	}
	t, err = s.typeNamed(typ)
	if err != nil {
		return nil, err
	}
	return t.selectVersions(strconv.Itoa(major))
}

// A snapshot is the registry at one instant. It implements [rules.Snapshot], which
// documents its methods. Those about subscriptions are in subscription.go.
//
// The store calls ForTopic, Writers and Queues for each write, so they must stay cheap.
type snapshot struct{ state *state }

func (snap snapshot) Hash() storage.RegistryHash { return snap.state.registryHash() }

func (snap snapshot) Records(skip int) [][]byte {
	events := snap.state.events
	return recordsOf(events[min(skip, len(events)):])
}

func (snap snapshot) ForTopic(topic topicpath.Topic) rules.TopicRules {
	s := snap.state
	def := s.definitionOf(topic)
	if def == nil {
		return rules.TopicRules{
			Topic:       topic,
			Type:        s.typeByAttribute[topic.Attribute()],
			DedupWindow: time.Duration(s.dedupWindow),
		}
	}
	topicRules := rules.TopicRules{
		Topic:        topic,
		Type:         def.Type,
		DedupWindow:  time.Duration(cmp.Or(def.DedupWindow, s.dedupWindow)),
		Definition:   def.Name,
		Producers:    def.producers,
		TTL:          time.Duration(def.TTL),
		History:      def.historyLimits(),
		HasRules:     len(def.Rules) > 0,
		DeprecatedAt: def.DeprecatedAt,
		SunsetAt:     def.SunsetAt,
	}
	if state := def.currentState(); state == StateDraft || state == StateRetired {
		detail := fmt.Sprintf("%s takes no writes: the state of its definition, %s, is %s", topic, def.Name, state)
		topicRules.NotActive = &NotActiveError{Detail: detail}
	}
	return topicRules
}

func (snap snapshot) Writers(topic rules.TopicRules, fp fingerprint.Fingerprint, selector string) ([]*Schema, error) {
	s := snap.state
	t, err := s.typeOfTopic(topic.Topic, s.definitions[topic.Definition])
	if fp.IsValid() {
		// For a topic without a type, this gives a more exact error than err.
		return s.writerByFingerprint(topic, t, fp, selector)
	}
	if err != nil {
		return nil, err
	}

	if selector == "" {
		const advice = "; it is the default major, so name another version, or change default_major"
		major := t.settings().DefaultMajor
		return inOrderToTry(t.minors(major)), s.checkActive(t.name, major, advice)
	}
	versions, err := t.selectVersions(selector)
	if err != nil {
		return nil, err
	}
	return inOrderToTry(versions), s.checkActive(t.name, versions[0].version.Major, "")
}

// inOrderToTry returns the schemas newest first, except that those in which a string became
// bytes come last. Otherwise a producer's plain text could suddenly be taken for base64.
func inOrderToTry(versions []publishedVersion) []*Schema {
	writers := make([]*Schema, 0, len(versions))
	for _, v := range slices.Backward(versions) {
		if !v.stringBecameBytes {
			writers = append(writers, v.Schema)
		}
	}
	for _, v := range slices.Backward(versions) {
		if v.stringBecameBytes {
			writers = append(writers, v.Schema)
		}
	}
	return writers
}

// typeOfTopic returns the type that a topic holds. def is the topic's definition, or nil.
func (s *state) typeOfTopic(topic topicpath.Topic, def *storedDefinition) (typeState, error) {
	if def != nil {
		return s.types[def.Type], nil
	}
	attribute := topic.Attribute()
	if t, ok := s.types[s.typeByAttribute[attribute]]; ok {
		return t, nil
	}
	return typeState{}, errcode.TypeNotFound.Errorf(
		"a topic's last segment names its type, and no type is called %s; %s", attribute, s.typeHint(attribute))
}

// writerByFingerprint is Writers for a write that names a fingerprint. t is the topic's
// type, or zero if the topic has none.
func (s *state) writerByFingerprint(
	topic rules.TopicRules, t typeState, fp fingerprint.Fingerprint, selector string,
) ([]*Schema, error) {
	schema, err := s.schemaByFingerprint(fp)
	if err != nil {
		return nil, err
	}
	if schema.typ != t.name {
		heldType := cmp.Or(t.name, "type called "+topic.Topic.Attribute())
		decidedBy := "its last segment"
		if topic.Definition != "" {
			decidedBy = "the definition " + topic.Definition
		}
		return nil, errcode.TypeMismatch.Errorf("%s holds a %s, as %s says, but the fingerprint %s is that of %s",
			topic.Topic, heldType, decidedBy, fp, schema)
	}

	// Several minors can share the fingerprint, and a selector chooses among them.
	if selector != "" {
		versions, err := t.selectVersions(selector)
		if err != nil {
			return nil, err
		}
		i := indexOfFingerprint(versions, fp)
		if i < 0 {
			return nil, errcode.InvalidRequest.Errorf(
				"the fingerprint %s is that of %s, not of version %s; give only one of them", fp, schema, selector)
		}
		schema = versions[i].Schema
	}
	return []*Schema{schema}, s.checkActive(t.name, schema.version.Major, "")
}
