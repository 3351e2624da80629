package mqtt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/topicpath"
)

// A level of an MQTT topic is a kind, a raw id or an attribute. So Host/10.0.0.1/Load is Host.10~2E0~2E0~2E1.Load.
//
// No level can hold / + or #, so an id has those as ~2F ~2B and ~23. If an id holds the very text of such an
// escape, the ~ becomes ~7E. Any other ~ stands for itself, so that each level has exactly one id and the reverse.
var (
	escapeInLevel = regexp.MustCompile(`~(7E)*(2F|2B|23)`)
	levelEscaper  = strings.NewReplacer("/", "~2F", "+", "~2B", "#", "~23")
	levelDecoder  = strings.NewReplacer("~2F", "/", "~2B", "+", "~23", "#", "~7E", "~")
)

// maxLevels is more levels than any topic has. It bounds the work on a name or a filter.
const maxLevels = topicpath.MaxLen

func idOfLevel(level string) string {
	if !strings.Contains(level, "~") {
		return level
	}
	return escapeInLevel.ReplaceAllStringFunc(level, levelDecoder.Replace)
}

func levelOfID(id string) string {
	if strings.Contains(id, "~") {
		id = escapeInLevel.ReplaceAllStringFunc(id, func(escape string) string { return "~7E" + escape[1:] })
	}
	return levelEscaper.Replace(id)
}

// parseTopic returns the topic that an MQTT topic name stands for.
func parseTopic(name string) (topicpath.Topic, error) {
	levels := strings.SplitN(name, "/", maxLevels)
	if len(levels) < 3 || len(levels)%2 == 0 {
		return topicpath.Topic{}, errcode.InvalidTopic.Errorf(
			"invalid topic %s: it must be Kind/id[/Kind/id…]/Attribute, as in Sensor/7/Reading", errcode.Quote(name))
	}
	for i := 1; i < len(levels); i += 2 {
		levels[i] = idOfLevel(levels[i])
	}
	return topicpath.New(levels...)
}

// topicName is the reverse of parseTopic.
func topicName(topic topicpath.Topic) string {
	levels := topic.Segments()
	for i := 1; i < len(levels); i += 2 {
		levels[i] = levelOfID(levels[i])
	}
	return strings.Join(levels, "/")
}

// A selection is the topics that an MQTT filter matches.
//
// That is one pattern, with one exception. A final # also matches its parent level, and the parent can be a topic.
// So Site/1/Info/# wants Site.1.Info and Site.1.Info.>. One watch of Site.1.> keeps the changes of both in order.
type selection struct {
	watched topicpath.Pattern
	wanted  []topicpath.Pattern // all within watched
}

func (s selection) has(topic topicpath.Topic) bool {
	return slices.ContainsFunc(s.wanted, func(p topicpath.Pattern) bool { return p.Match(topic) })
}

// parseFilter returns the selection of an MQTT filter. It refuses a filter that no topic could match.
func parseFilter(filter string) (selection, error) {
	if strings.HasPrefix(filter, "$share/") {
		return selection{}, packet.Errorf(packet.SharedSubscriptionsRefused, "this server has no shared subscriptions")
	}
	segments := strings.SplitN(filter, "/", maxLevels)
	for i, level := range segments {
		var ok bool
		segments[i], ok = patternSegment(level, i%2 == 1)
		if !ok {
			return selection{}, errcode.InvalidTopic.Errorf(
				"invalid filter %s: no topic can have %s as level %d", errcode.Quote(filter), errcode.Quote(level), i+1)
		}
	}
	pattern, err := topicpath.ParsePattern(strings.Join(segments, "."))
	if err != nil {
		return selection{}, err
	}

	last := len(segments) - 1
	parentIsTopic := segments[last] == ">" && last >= 3 && last%2 == 1
	if !parentIsTopic {
		return selection{watched: pattern, wanted: []topicpath.Pattern{pattern}}, nil
	}
	parent, err := topicpath.ParsePattern(strings.Join(segments[:last], "."))
	if err != nil {
		return selection{}, err
	}
	entity, err := topicpath.Under(strings.Join(segments[:last-1], "."))
	return selection{watched: entity, wanted: []topicpath.Pattern{pattern, parent}}, err
}

// patternSegment returns a filter's level as a pattern spells it.
func patternSegment(level string, isID bool) (segment string, ok bool) {
	switch {
	case level == "+":
		return "*", true
	case level == "#":
		return ">", true
	case strings.ContainsAny(level, "+#"):
		return "", false
	case !isID:
		return level, !strings.ContainsAny(level, ".*>") // ParsePattern checks the rest of a name.
	}
	const anyKind = "K"
	entity, err := topicpath.NewEntity(anyKind, idOfLevel(level))
	return strings.TrimPrefix(entity.String(), anyKind+"."), err == nil
}
