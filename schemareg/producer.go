package schemareg

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/topicpath"
)

// A template builds a producer's id from a topic's ids. Texts and ids alternate.
type template struct {
	texts    []string
	segments []int // where the ids are in a topic
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func parseTemplate(text string, pattern topicpath.Pattern) (t template, err error) {
	t.texts = placeholder.Split(text, -1)
	if sample := strings.Join(t.texts, "x"); !isIdentity(sample) || strings.ContainsAny(sample, "{}") {
		return t, errcode.InvalidRequest.Errorf("a definition needs a producer: an id such as gateway, or one built from the topic's ids, such as sensor-{Sensor}; not %s", errcode.Quote(text))
	}
	segments := strings.Split(pattern.String(), ".")
	var kinds []string // of the ids that every matching topic has
	for i := 0; i+1 < len(segments); i += 2 {
		kinds = append(kinds, segments[i])
	}
	for _, mark := range placeholder.FindAllString(text, -1) {
		name := mark[1 : len(mark)-1]
		i := slices.Index(kinds, name)
		if n, isNumber := parseNumber(name); isNumber {
			i = n - 1
		} else if name == "*" || slices.Contains(kinds[i+1:], name) {
			i = -1
		}
		if i < 0 || i >= len(kinds) {
			return t, errcode.InvalidRequest.Errorf("in the producer, %s must be a kind that %s has once, or the number of one of its %d ids", errcode.Quote(mark), pattern, len(kinds))
		}
		t.segments = append(t.segments, 2*i+1)
	}
	return t, nil
}

// of takes a topic that matches the template's pattern.
func (t template) of(topic topicpath.Topic) string {
	if len(t.segments) == 0 {
		return t.texts[0]
	}
	id, segments := t.texts[0], topic.Segments()
	for i, at := range t.segments {
		id += segments[at] + t.texts[i+1]
	}
	return id
}

// canBe reports whether some ids give an id.
func (t template) canBe(id string) bool {
	quoted := make([]string, len(t.texts))
	for i, text := range t.texts {
		quoted[i] = regexp.QuoteMeta(text)
	}
	return regexp.MustCompile("^" + strings.Join(quoted, ".+") + "$").MatchString(id)
}
