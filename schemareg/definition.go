package schemareg

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/topicpath"
)

// A Definition says which type some topics hold, who writes them and who reads them. Pass it
// to [Registry.Define]. Name and Pattern are required, and so is either Producer or Producers.
type Definition struct {
	// Name is 1 to 128 ASCII letters, digits and _.-, and starts with a letter or digit.
	Name string `json:"name"`
	// Pattern selects the topics. No topic may match the patterns of two definitions.
	Pattern topicpath.Pattern `json:"pattern"`
	// Type is the full or short name of a registered type. If it is empty, the pattern's last
	// segment names the type. A stored definition always has the full name.
	Type string `json:"type"`
	// Producer is the id of the only producer that may write a topic. It may be built from
	// the topic's ids: {Sensor} stands for the id after the kind Sensor, and {2} for the
	// second id. So "sensor-{Sensor}" gives sensor-7 for Site.berlin.Sensor.7.Reading.
	// It is empty if the definition has Producers.
	Producer string `json:"producer"`
	// Producers lists up to 100 producers that may each write a topic, in place of Producer.
	// Each is written like Producer. The list {"*"} lets anyone write, whereas a Producer of "*"
	// is only a name. The registry sorts the list, and stores a list of one id as Producer.
	Producers []string `json:"producers,omitempty"`
	// Consumers are the programs that read the topics, up to 1,000. A new major of the type
	// takes no writes until each of them lists it.
	Consumers []Consumer `json:"consumers,omitempty"`
	// TTL is how long a value lasts if its envelope has no TTL. If 0, such a value stays.
	TTL Duration `json:"ttl,omitempty"`
	// DedupWindow, if not 0, replaces the store's dedup window for these topics.
	DedupWindow Duration `json:"dedup_window,omitempty"`
	// Rules are up to 32 CEL conditions, such as "value.percent <= 100". A put for which one is not true fails
	// with statestore.ErrRuleViolated. Values that are already stored are not checked.
	Rules []string `json:"rules,omitempty"`
	// History is how many changes of each topic are kept, the present one included, up to 10,000.
	// HistoryFor is how long a change is kept after the next one has replaced it. With both, a change
	// goes when it passes either limit. With neither, no history is kept.
	History    int      `json:"history,omitempty"`
	HistoryFor Duration `json:"history_for,omitempty"`
	// Description is text for people, up to 2,000 bytes.
	Description string `json:"description,omitempty"`
	// State says whether the topics take writes. If it is empty, a new definition becomes
	// [StateActive], and an existing definition keeps its state.
	State State `json:"state"`
	// DeprecationWindow is how long the definition stays deprecated before it retires.
	// It is 90 days if 0.
	DeprecationWindow Duration `json:"deprecation_window,omitempty"`

	// DeprecatedAt and SunsetAt say when the definition was deprecated, and when it retires.
	// The registry sets both, and ignores the values that a caller gives.
	DeprecatedAt time.Time `json:"deprecated_at,omitzero"`
	SunsetAt     time.Time `json:"sunset_at,omitzero"`
}

// A Consumer is a program that reads a definition's topics.
type Consumer struct {
	// ID is short text on one line, like a producer's id. On a server with authentication,
	// it is the identity of the program's token.
	ID string `json:"id"`
	// Majors lists the majors of the type that the program can read. It needs at least one.
	Majors []int `json:"majors"`
}

// A storedDefinition is a definition within a state, with its producer templates parsed.
type storedDefinition struct {
	Definition
	producers *producerSet
	// conditions caches the compiled Rules.
	conditions atomic.Pointer[[]expression.Condition]
}

// These are the limits of a Definition.
const (
	maxProducers         = 100
	maxConsumers         = 1000
	maxMajorsPerConsumer = 100
	maxDescriptionBytes  = 2000
	maxTTL               = 100 * year
	maxDeprecationWindow = 100 * year
)

var validDefinitionName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// clone returns a deep copy.
func (d Definition) clone() Definition {
	d.Producers = slices.Clone(d.Producers)
	d.Rules = slices.Clone(d.Rules)
	d.Consumers = slices.Clone(d.Consumers)
	for i := range d.Consumers {
		d.Consumers[i].Majors = slices.Clone(d.Consumers[i].Majors)
	}
	return d
}

// typeName returns Type, or the pattern's last segment if Type is empty.
func (d Definition) typeName() string {
	pattern := d.Pattern.String()
	lastSegment := pattern[strings.LastIndexByte(pattern, '.')+1:]
	return cmp.Or(d.Type, lastSegment)
}

// consumer returns a pointer into d.Consumers, or nil if no consumer has that id.
func (d Definition) consumer(id string) *Consumer {
	for i := range d.Consumers {
		if d.Consumers[i].ID == id {
			return &d.Consumers[i]
		}
	}
	return nil
}

func (c Consumer) reads(major int) bool { return slices.Contains(c.Majors, major) }

// removeMajor changes c.Majors in place.
func (c *Consumer) removeMajor(major int) {
	c.Majors = slices.DeleteFunc(c.Majors, func(m int) bool { return m == major })
}

func (c Consumer) equal(other Consumer) bool {
	return c.ID == other.ID && slices.Equal(c.Majors, other.Majors)
}

// normalize makes the checks that need no registry. It returns a copy in a standard form,
// so that two definitions which mean the same have equal fields.
func (d Definition) normalize() (Definition, error) {
	d = d.clone()
	d.Description = strings.TrimSpace(d.Description)
	d.DeprecatedAt = time.Time{}
	d.SunsetAt = time.Time{}

	if !validDefinitionName.MatchString(d.Name) {
		return d, errcode.InvalidRequest.Errorf(
			"the name %s must be 1 to 128 ASCII letters, digits and _.-, and start with a letter or digit",
			errcode.Quote(d.Name))
	}
	if !d.Pattern.IsValid() {
		return d, errcode.InvalidRequest.Errorf("a definition needs a pattern, such as Site.*.Sensor.*.Reading")
	}
	if !isValidDescription(d.Description) {
		return d, errcode.InvalidRequest.Errorf("the description must be text of at most %d bytes", maxDescriptionBytes)
	}
	d.Type = d.typeName()
	if d.Type == "*" || d.Type == ">" {
		return d, errcode.InvalidRequest.Errorf(
			"the pattern %s ends in a wildcard, so the definition needs a type", d.Pattern)
	}
	if err := d.normalizeProducers(); err != nil {
		return d, err
	}
	if err := d.State.check(); err != nil {
		return d, err
	}
	if err := normalizeConsumers(d.Consumers); err != nil {
		return d, err
	}
	if err := normalizeRules(d.Rules); err != nil {
		return d, err
	}
	if err := d.checkHistory(); err != nil {
		return d, err
	}
	if err := d.TTL.check("ttl", maxTTL); err != nil {
		return d, err
	}
	if err := d.DedupWindow.check("dedup_window", maxDedupWindow); err != nil {
		return d, err
	}
	return d, d.DeprecationWindow.check("deprecation_window", maxDeprecationWindow)
}

// isValidDescription allows no control characters except newlines and tabs.
func isValidDescription(text string) bool {
	isForbidden := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	return len(text) <= maxDescriptionBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, isForbidden)
}

// normalizeConsumers checks consumers. In place, it sorts them by id, sorts their majors,
// and drops repeated majors.
func normalizeConsumers(consumers []Consumer) error {
	if len(consumers) > maxConsumers {
		return errcode.TooLarge.Errorf("a definition can have %d consumers, not %d", maxConsumers, len(consumers))
	}
	slices.SortFunc(consumers, func(a, b Consumer) int { return strings.Compare(a.ID, b.ID) })
	for i := range consumers {
		c := &consumers[i]
		slices.Sort(c.Majors)
		c.Majors = slices.Compact(c.Majors)
		switch {
		case !isValidID(c.ID):
			return errcode.InvalidRequest.Errorf(
				"the consumer id %s must be short text on one line, with no space at either end", errcode.Quote(c.ID))
		case i > 0 && c.ID == consumers[i-1].ID:
			return errcode.InvalidRequest.Errorf("the consumer %s comes twice", errcode.Quote(c.ID))
		case !areValidMajors(c.Majors):
			return errcode.InvalidRequest.Errorf(
				"the consumer %s needs the majors that it can read, 1 to %d numbers such as [1, 2]",
				errcode.Quote(c.ID), maxMajorsPerConsumer)
		}
	}
	return nil
}

func areValidMajors(majors []int) bool {
	if len(majors) == 0 || len(majors) > maxMajorsPerConsumer {
		return false
	}
	return slices.Min(majors) >= 1 && slices.Max(majors) <= maxNumber
}

// isValidID reports whether id can identify a producer or a consumer.
func isValidID(id string) bool { return id != "" && avroenv.Producer{ID: id}.Validate() == nil }

// changedFields returns the JSON names of the fields in which two normalized definitions
// differ, or nil if there are none.
func changedFields(a, b Definition) []string {
	fields := []struct {
		name  string
		equal bool
	}{
		{"pattern", a.Pattern == b.Pattern},
		{"type", a.Type == b.Type},
		{"producer", a.Producer == b.Producer},
		{"producers", slices.Equal(a.Producers, b.Producers)},
		{"consumers", slices.EqualFunc(a.Consumers, b.Consumers, Consumer.equal)},
		{"ttl", a.TTL == b.TTL},
		{"dedup_window", a.DedupWindow == b.DedupWindow},
		{"rules", slices.Equal(a.Rules, b.Rules)},
		{"history", a.History == b.History},
		{"history_for", a.HistoryFor == b.HistoryFor},
		{"description", a.Description == b.Description},
		{"state", a.State == b.State},
		{"deprecation_window", a.DeprecationWindow == b.DeprecationWindow},
	}
	var changed []string
	for _, field := range fields {
		if !field.equal {
			changed = append(changed, field.name)
		}
	}
	return changed
}
