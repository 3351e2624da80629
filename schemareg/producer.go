package schemareg

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// A producerTemplate is one parsed producer of a Definition. It builds a producer's id from
// literal text and a topic's ids.
//
// A topic alternates kinds and ids, and ends in an attribute. With the pattern
// Site.*.Sensor.*.Reading, the template "plc-{Site}/{2}" has
//
//	literals: "plc-", "/", ""
//	segments: 1, 3
//
// and it expands to plc-berlin/7 for the topic Site.berlin.Sensor.7.Reading.
type producerTemplate struct {
	text     string   // as the definition has it
	literals []string // the text around the placeholders: one more than there are segments
	segments []int    // for each placeholder, the index of the topic's segment that fills it
}

var placeholderSyntax = regexp.MustCompile(`\{[^{}]*\}`)

// parseProducerTemplate parses the producer of a definition with the given pattern.
func parseProducerTemplate(text string, pattern topicpath.Pattern) (producerTemplate, error) {
	template := producerTemplate{text: text, literals: placeholderSyntax.Split(text, -1)}
	sampleID := strings.Join(template.literals, "x")
	if !isValidID(sampleID) || strings.ContainsAny(sampleID, "{}") {
		return producerTemplate{}, errcode.InvalidRequest.Errorf(
			"a definition needs a producer: an id such as gateway, or one built from the topic's ids, "+
				"such as sensor-{Sensor}; not %s",
			errcode.Quote(text))
	}

	kinds := kindsOf(pattern)
	for _, placeholder := range placeholderSyntax.FindAllString(text, -1) {
		i, ok := findKind(kinds, strings.Trim(placeholder, "{}"))
		if !ok {
			return producerTemplate{}, errcode.InvalidRequest.Errorf(
				"in the producer, %s must be a kind that %s has once, or the number of one of its %d ids",
				errcode.Quote(placeholder), pattern, len(kinds))
		}
		template.segments = append(template.segments, 2*i+1) // Kind i is segment 2i, and its id follows.
	}
	return template, nil
}

// kindsOf returns the kind of each id that every topic of a pattern has. A kind may be "*".
func kindsOf(pattern topicpath.Pattern) []string {
	segments := strings.Split(pattern.String(), ".")
	var kinds []string
	for i := 0; i+1 < len(segments); i += 2 {
		kinds = append(kinds, segments[i])
	}
	return kinds
}

// findKind returns the index in kinds that a placeholder's name stands for. The name is a
// number from 1, or a kind that occurs exactly once.
func findKind(kinds []string, name string) (index int, ok bool) {
	if n, isNumber := parseNumber(name); isNumber {
		return n - 1, n >= 1 && n <= len(kinds)
	}
	index = slices.Index(kinds, name)
	if index < 0 || name == "*" {
		return 0, false
	}
	return index, !slices.Contains(kinds[index+1:], name)
}

// expand returns the id of a topic's producer. The topic must match the definition's pattern.
func (t producerTemplate) expand(topic topicpath.Topic) string {
	id := t.literals[0]
	if len(t.segments) == 0 {
		return id
	}
	topicSegments := topic.Segments()
	for i, segment := range t.segments {
		id += topicSegments[segment] + t.literals[i+1]
	}
	return id
}

// matches reports whether id fits the template, with any text in place of each placeholder.
func (t producerTemplate) matches(id string) bool {
	quoted := make([]string, len(t.literals))
	for i, literal := range t.literals {
		quoted[i] = regexp.QuoteMeta(literal)
	}
	return regexp.MustCompile("^" + strings.Join(quoted, ".+") + "$").MatchString(id)
}
